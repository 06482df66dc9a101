"""Co-occurrence matrices and their statistics."""

import numpy as np


def count_pairs(codes, levels, offsets):
    h, w = codes.shape
    out = np.zeros((len(offsets), levels, levels))
    for k, (dy, dx) in enumerate(offsets):
        if dy < h and abs(dx) < w:
            a = codes[: h - dy, max(0, -dx) : w - max(0, dx)].astype(int)
            b = codes[dy:, max(0, dx) : w + min(0, dx)]
            m = np.bincount((a * (levels + 1) + b).ravel(), minlength=(levels + 1) ** 2)
            m = m.reshape(levels + 1, -1)[:-1, :-1]
            out[k] = m + m.T
    return out


def _entropy(p):
    return -np.sum(p[p > 0] * np.log2(p[p > 0]))


def statistics(matrices):
    return np.array([_statistics(m.copy()) for m in matrices])


def _statistics(p):
    n = len(p)
    if not p.any():
        p[0, 0] = 1
    p /= p.sum()
    i, j = np.indices(p.shape) + 1
    d, s = abs(i - j), i + j
    mean = (i * p).sum()
    var = ((i - mean) ** 2 * p).sum()
    hxy, hx, dm = _entropy(p), _entropy(p.sum(0)), (d * p).sum()
    return [
        p.max(), mean, var, hxy, dm, ((d - dm) ** 2 * p).sum(),
        _entropy(np.bincount(d.ravel(), p.ravel())), 2 * mean, ((s - 2 * mean) ** 2 * p).sum(),
        _entropy(np.bincount(s.ravel(), p.ravel())), (p * p).sum(), (d * d * p).sum(), dm,
        (p / (1 + d)).sum(), (p / (1 + d / n)).sum(), (p / (1 + d * d)).sum(),
        (p / (1 + (d / n) ** 2)).sum(), (p[d > 0] / d[d > 0] ** 2).sum(),
        ((i - mean) * (j - mean) * p).sum() / var if var > 1e-14 else 1, (i * j * p).sum(),
        *(((s - 2 * mean) ** k * p).sum() for k in (2, 3, 4)),
        (hxy - 2 * hx) / hx if hx > 0 else 0, np.sqrt(max(0, 1 - np.exp(-2 * (2 * hx - hxy)))),
    ]  # fmt: skip
