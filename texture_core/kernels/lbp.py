"""Local binary patterns."""

import numpy as np


def histograms(unit, mask, points, radius, bands):
    r = int(np.ceil(radius))
    h, w = unit.shape[0] - 2 * r, unit.shape[1] - 2 * r
    out = np.zeros((bands, points + 2))
    if min(h, w) <= 0:
        return out
    plane = unit if mask is None else np.where(mask, unit, np.float32("nan"))
    at = lambda y, x: plane[r + y : r + y + h, r + x : r + x + w]  # noqa: E731
    bits, valid = [], np.ones((h, w), bool)
    for t in np.arange(points) * 2 * np.pi / points:
        y, x = round(-radius * np.sin(t), 9), round(radius * np.cos(t), 9)
        y0, x0 = int(np.floor(y)), int(np.floor(x))
        d = sum(
            np.float32(a * b) * (at(y0 + i, x0 + j) - at(0, 0))
            for i, a in enumerate((1 - y + y0, y - y0))
            for j, b in enumerate((1 - x + x0, x - x0))
            if a * b
        )
        bits.append(d >= -1e-6)
        valid &= d == d
    bits = np.array(bits)
    codes = np.where((bits != np.roll(bits, 1, 0)).sum(0) <= 2, bits.sum(0), points + 1)
    for b in range(bands):
        rows = slice(h * b // bands, h * (b + 1) // bands)
        out[b] = np.bincount(codes[rows][valid[rows]], minlength=points + 2)
    return out
