"""Second moments of Gaussian derivatives, at the image's own resolution."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterator

import cv2
import numpy as np

from texture_core.kernels import scratch
from texture_core.kernels.arrays import Array, Doubles, Floats
from texture_core.kernels.blas import one_thread
from texture_core.kernels.jit import FLOAT, INDICES, helper, kernel, reads, writes
from texture_core.kernels.pyramid import blur, grid, pad

STEPS = ((128**2, 1), (320**2, 3), (400**2, 5), (math.inf, 7))
"""Up to so many pixels, the step between samples. No period of 2, 4 or 8 can alias an odd one."""
TILE = 768
"""Work goes tile by tile, so memory is bounded."""
_SETTING = 5
_RUN = 1024


def second_moments(plane: Floats, sigmas: tuple[float, ...], responses: int) -> Doubles:
    """The mean outer product of 1 and the roots of the responses, in units of the deviation.

    There are 11 ``responses`` for each sigma, or only the first 4, which ignore rotation.
    """
    every = np.arange(1 + len(sigmas) * responses, dtype=np.int64)
    return _mean([_products(terms, every) for terms in _terms(plane, sigmas, responses, False)])


def with_edge_moments(
    plane: Floats,
    sigmas: tuple[float, ...],
    responses: int,
    plain: Array,
    at_edges: Array,
    slope: int,
) -> tuple[Doubles, Doubles]:
    """``second_moments`` of the ``plain`` terms, and of those ``at_edges`` weighted by ``slope``.

    Five more terms can be chosen. They are how far the plane lies above and below its mean at the
    first sigma, the same at the last, and nearness to the centre.
    """
    everywhere, weighted = [], []
    for terms in _terms(plane, sigmas, responses, True):
        everywhere.append(_products(terms, plain))
        weights = terms[slope] + np.float32(1e-2)  # a flat plane has a weight too
        for term in at_edges.tolist():
            np.multiply(terms[term], weights, out=terms[term])
        weighted.append(_products(terms, at_edges))
    return _mean(everywhere), _mean(weighted)


def _products(terms: Floats, chosen: Array) -> Doubles:
    sums = np.zeros((len(chosen) + 2, len(chosen) + 2))
    _add_products(terms, chosen, sums)
    return sums[:-2, :-2]


@helper
def _three(terms: Floats, chosen: Array, first: int, start: int) -> tuple[Floats, Floats, Floats]:
    """A run of three terms. The last one stands in for any beyond it."""
    last, run = len(chosen) - 1, slice(start, start + _RUN)
    second, third = min(first + 1, last), min(first + 2, last)
    return terms[chosen[first]][run], terms[chosen[second]][run], terms[chosen[third]][run]


@kernel((reads("float32"), INDICES, writes("float64")), reorder=True)
def _add_products(terms: Floats, chosen: Array, sums: Doubles) -> None:
    """The lower triangle, in squares of 3 x 3 sums. BLAS is half as fast on so few terms."""
    for start in range(0, terms.shape[1], _RUN):
        for i in range(0, len(chosen), 3):
            a, b, c = _three(terms, chosen, i, start)
            for j in range(0, i + 1, 3):
                x, y, z = _three(terms, chosen, j, start)
                ax = ay = az = bx = by = bz = cx = cy = cz = np.float32(0)
                for k in range(len(a)):
                    ax, ay, az = ax + a[k] * x[k], ay + a[k] * y[k], az + a[k] * z[k]
                    bx, by, bz = bx + b[k] * x[k], by + b[k] * y[k], bz + b[k] * z[k]
                    cx, cy, cz = cx + c[k] * x[k], cy + c[k] * y[k], cz + c[k] * z[k]
                for k, total in enumerate((ax, ay, az, bx, by, bz, cx, cy, cz)):
                    sums[i + k // 3, j + k % 3] += total


def _mean(tiles: list[Doubles]) -> Doubles:
    sums = np.sum(tiles, axis=0)
    sums = np.where(np.tri(len(sums), dtype=bool), sums, sums.T)
    return np.asarray(sums / sums[0, 0])


def _terms(
    plane: Floats, sigmas: tuple[float, ...], responses: int, with_setting: bool
) -> Iterator[Floats]:
    """For each tile, a row for each term and a column for each sample."""
    step = next(step for pixels, step in STEPS if plane.size <= pixels)
    mean, deviation = (float(value.item()) for value in cv2.meanStdDev(plane))
    # The differences need one more pixel, and the blur of a one-pixel tile needs another.
    gain, margin = 1 / max(deviation, 1e-6), math.ceil(3 * max(sigmas)) + 2
    padded = pad(plane, margin)
    count = 1 + len(sigmas) * responses
    for top, rows, down in _tiles(plane.shape[0], step, margin, TILE):
        for left, columns, across in _tiles(plane.shape[1], step, margin, TILE):
            side = TILE + 2 * margin
            tile = np.ascontiguousarray(padded[top : top + side, left : left + side])
            terms = scratch.borrow(
                "terms", (count + with_setting * _SETTING, len(rows), len(columns))
            )
            smooth = scratch.borrow("smooth", tile.shape)
            terms[0] = 1
            for k, sigma in enumerate(sigmas):
                part = terms[1 + k * responses :][:responses]
                blur(tile, sigma, smooth, rows if step > 3 else rows[:0])
                _fill_responses(smooth, rows, columns, sigma, gain, part)
                if with_setting and k in (0, len(sigmas) - 1):
                    _fill_excess(smooth, rows, columns, mean, gain, terms[count + 2 * bool(k) :])
            if with_setting:
                np.outer(down, across, terms[-1])
            yield np.sqrt(terms, out=terms).reshape(len(terms), -1)


@functools.lru_cache(maxsize=256)
def _tiles(length: int, step: int, margin: int, tile: int) -> list[tuple[int, Array, Floats]]:
    """On one axis, each tile's start, its samples' places, and their nearness to the centre."""
    places, starts = grid(length, step), range(0, length, tile)
    parts = np.split(places, places.searchsorted(starts[1:]))
    return [
        (start, part + margin - start, np.exp(-24 * ((part + 0.5) / length - 0.5) ** 2, dtype="f"))
        for start, part in zip(starts, parts, strict=True)
    ]


@kernel((reads("float32"), INDICES, INDICES, FLOAT, FLOAT, writes("float32", 3)))
def _fill_excess(
    smooth: Floats, rows: Array, columns: Array, mean: float, gain: float, out: Floats
) -> None:
    for row in range(len(rows)):
        for column in range(len(columns)):
            excess = (smooth[rows[row], columns[column]] - mean) * gain
            out[0, row, column], out[1, row, column] = max(excess, 0), max(-excess, 0)


@kernel((reads("float32"), INDICES, INDICES, FLOAT, FLOAT, writes("float32", 3)))
def _fill_responses(
    smooth: Floats, rows: Array, columns: Array, sigma: float, gain: float, out: Floats
) -> None:
    zero, half = np.float32(0), np.float32(0.5)
    first, second = gain * sigma, gain * sigma * sigma
    for row in range(out.shape[1]):
        y = rows[row]
        above, level, below = smooth[y - 1], smooth[y], smooth[y + 1]
        for column in range(out.shape[2]):
            x = np.uint32(columns[column])  # unsigned indices need no check for wrapping
            left, right = np.uint32(x - 1), np.uint32(x + 1)
            dx = (level[right] - level[left]) * half * first
            dy = (below[x] - above[x]) * half * first
            dxx = ((level[right] - level[x]) + (level[left] - level[x])) * second
            dyy = ((below[x] - level[x]) + (above[x] - level[x])) * second
            twist = ((below[right] - below[left]) - (above[right] - above[left])) * half * second
            out[0, row, column] = max(-dxx - dyy, zero)
            out[1, row, column] = max(dxx + dyy, zero)
            out[2, row, column] = np.sqrt(dx * dx + dy * dy)
            out[3, row, column] = np.sqrt((dxx - dyy) * (dxx - dyy) + twist * twist)
            if len(out) == 4:
                continue
            out[4, row, column] = abs(dx)
            out[5, row, column] = abs(dy)
            out[6, row, column] = max(-dxx, zero)
            out[7, row, column] = max(dxx, zero)
            out[8, row, column] = max(-dyy, zero)
            out[9, row, column] = max(dyy, zero)
            out[10, row, column] = abs(twist)


@one_thread()
def logarithm(moments: Doubles) -> Array:
    """The upper triangle of ``log(moments + I / 10000)``, as long as the whole matrix."""
    values, vectors = np.linalg.eigh(moments)
    matrix = (vectors * np.log(np.maximum(values, 0) + 1e-4)) @ vectors.T
    places, gains = _triangle(len(matrix))
    return np.asarray(matrix.take(places) * gains)


@functools.cache
def _triangle(side: int) -> tuple[Array, Doubles]:
    rows, columns = np.triu_indices(side)
    return rows * side + columns, np.where(rows == columns, 1, np.sqrt(2))
