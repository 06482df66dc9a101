"""IBSI's six texture matrices and their statistics, written as the standard prints them."""

import itertools

import numpy as np
from scipy import ndimage


def texture(levels, count, region, approach, matrices):
    """The values of ``radiomics.texture.values``."""
    flat = approach == "2d" or levels.ndim == 2
    steps = [s for s in itertools.product((-1, 0, 1), repeat=3) if s > (0, 0, 0)]
    steps = [s for s in steps if not (flat and s[0])]
    levels, region = np.array(levels, int, ndmin=3), np.array(region, ndmin=3)
    parts = [slice(z, z + 1) for z in range(len(levels))] if flat else [slice(None)]
    parts = [(levels[part], region[part]) for part in parts if levels[part].any()]
    values = []
    for name in matrices:
        build, summarise = _MATRICES[name]
        # For each slice and direction, a matrix and the number of voxels behind it.
        found = [
            [(matrix, np.count_nonzero(part)) for matrix in build(part, count, inside, steps)]
            for part, inside in parts
        ]
        every = [one for row in found for one in row]
        if name in ("cm", "rlm"):
            ways = [[[one] for one in every], found]
            ways += [list(zip(*found, strict=True)), [every]] if approach == "2d" else []
        else:
            ways = [found, [every]] if approach == "2d" else [found]
        for groups in ways:
            merged = [_merge(group) for group in groups]
            if name == "cm":
                merged = [one for one in merged if one[0].any()] or merged
            if name == "ngt":
                merged = [one for one in merged if one[0][:, 0].any()] or merged
            values.extend(np.mean([summarise(*one) for one in merged], axis=0))
    return np.array(values)


def _merge(group):
    width = max(matrix.shape[1] for matrix, _ in group)
    wide = [np.pad(matrix, ((0, 0), (0, width - matrix.shape[1]))) for matrix, _ in group]
    return sum(wide), sum(voxels for _, voxels in group)


def _neighbour(levels, step):
    return np.roll(np.pad(levels, 1), [-s for s in step], (0, 1, 2))[1:-1, 1:-1, 1:-1]


def _around(levels, steps):
    return np.array([_neighbour(levels, sign * np.array(s)) for s in steps for sign in (1, -1)])


def _table(count, levels, columns, width=None):
    matrix = np.zeros((count, width or max(columns)))
    np.add.at(matrix, (np.array(levels) - 1, np.array(columns) - 1), 1)
    return matrix


def _pairs(levels, count, region, steps):
    for step in steps:
        other = _neighbour(levels, step)
        both = (levels > 0) & (other > 0)
        matrix = _table(count, levels[both], other[both], count)
        yield matrix + matrix.T


def _connected(levels, structure, measure):
    """The level and the measure of each connected group of equal voxels."""
    rows, columns = [], []
    for level in np.unique(levels[levels > 0]):
        labels, found = ndimage.label(levels == level, structure)
        rows += [level] * found
        columns += list(measure(labels, np.arange(1, found + 1)))
    return rows, columns


def _sizes(labels, numbers):
    return np.bincount(labels.ravel())[numbers]


def _runs(levels, count, region, steps):
    for step in steps:
        line = np.zeros((3, 3, 3), bool)
        for sign in (-1, 0, 1):
            line[tuple(1 + sign * np.array(step))] = True
        yield _table(count, *_connected(levels, line, _sizes))


def _zones(levels, count, region, steps):
    yield _table(count, *_connected(levels, np.ones((3, 3, 3)), _sizes))


def _distances(levels, count, region, steps):
    margin = ((0, 0), (1, 1), (1, 1)) if len(steps) == 4 else ((1, 1),) * 3
    depth = ndimage.distance_transform_cdt(np.pad(region | (levels > 0), margin), "taxicab")
    depth = depth[tuple(slice(before, -after or None) for before, after in margin)]

    def least(labels, numbers):
        return ndimage.minimum(depth, labels, numbers)

    yield _table(count, *_connected(levels, np.ones((3, 3, 3)), least))


def _tones(levels, count, region, steps):
    around = _around(levels, steps)
    neighbours = (around > 0).sum(0)
    valid = (levels > 0) & (neighbours > 0)
    gaps = abs(levels[valid] - around.sum(0)[valid] / neighbours[valid])
    yield np.transpose([np.bincount(levels[valid] - 1, w, count) for w in (None, gaps)])


def _dependences(levels, count, region, steps):
    equal = (_around(levels, steps) == levels).sum(0)
    yield _table(count, levels[levels > 0], equal[levels > 0] + 1)


def _entropy(p):
    return -(p[p > 0] * np.log2(p[p > 0])).sum()


def _of_pairs(matrix, voxels):
    count = len(matrix)
    if not matrix.any():
        matrix = _table(count, [1], [1], count)
    p = matrix / matrix.sum()
    i, j = np.indices(p.shape) + 1
    gap, marginal = abs(i - j), p.sum(1)
    mean = (i * p).sum()
    variance = ((i - mean) ** 2 * p).sum()
    independent = np.outer(marginal, marginal)
    hxy1 = -(p[p > 0] * np.log2(independent[p > 0])).sum()
    flat = np.count_nonzero(marginal) == 1
    return [
        p.max(),
        mean,
        variance,
        _entropy(p),
        (gap * p).sum(),
        ((gap - (gap * p).sum()) ** 2 * p).sum(),
        _entropy(np.bincount(gap.ravel(), p.ravel())),
        ((i + j) * p).sum(),
        ((i + j - 2 * mean) ** 2 * p).sum(),
        _entropy(np.bincount((i + j).ravel(), p.ravel())),
        (p**2).sum(),
        (gap**2 * p).sum(),
        (gap * p).sum(),
        (p / (1 + gap)).sum(),
        (p / (1 + gap / count)).sum(),
        (p / (1 + gap**2)).sum(),
        (p / (1 + (gap / count) ** 2)).sum(),
        (p[gap > 0] / gap[gap > 0] ** 2).sum(),
        1 if flat else ((i - mean) * (j - mean) * p).sum() / variance,
        (i * j * p).sum(),
        *(((i + j - 2 * mean) ** order * p).sum() for order in (2, 3, 4)),
        0 if flat else (_entropy(p) - hxy1) / _entropy(marginal),
        np.sqrt(max(1 - np.exp(-2 * (_entropy(independent) - _entropy(p))), 0)),
    ]


def _of_sizes(matrix, voxels):
    total = matrix.sum()
    p = matrix / total
    i, j = np.indices(p.shape) + 1.0
    powers = [(0, -2), (0, 2), (-2, 0), (2, 0), (-2, -2), (2, -2), (-2, 2), (2, 2)]
    return [
        *((p * i**a * j**b).sum() for a, b in powers),
        *((matrix.sum(axis) ** 2).sum() / total**n for axis in (1, 0) for n in (1, 2)),
        total / voxels,
        *(((k - (k * p).sum()) ** 2 * p).sum() for k in (i, j)),
        _entropy(p),
    ]


def _of_dependences(matrix, voxels):
    return [*_of_sizes(matrix, voxels), ((matrix / matrix.sum()) ** 2).sum()]


def _of_tones(matrix, voxels):
    (present,) = np.nonzero(matrix[:, 0])
    n, s = matrix[present].T
    if len(present) == 0:
        return [1e6, 0, 0, 0, 0]
    i, p, total, kinds = present + 1, n / n.sum(), n.sum(), len(present)
    gap, both = abs(np.subtract.outer(i, i)), np.add.outer(p, p)
    weighted = (p * s).sum()
    spread = abs(np.subtract.outer(i * n, i * n)).sum() / total
    return [
        min(1 / weighted, 1e6) if weighted else 1e6,
        (np.outer(p, p) * gap**2).sum() / max(kinds * (kinds - 1), 1) * s.sum() / total,
        weighted / spread if spread else 0,
        (gap * np.add.outer(p * s, p * s) / both).sum() / total,
        (both * gap**2).sum() / s.sum() if s.any() else 0,
    ]


_MATRICES = {
    "cm": (_pairs, _of_pairs),
    "rlm": (_runs, _of_sizes),
    "szm": (_zones, _of_sizes),
    "dzm": (_distances, _of_sizes),
    "ngt": (_tones, _of_tones),
    "ngl": (_dependences, _of_dependences),
}
