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
from texture_core.kernels.jit import FLOAT, INDICES, kernel, reads, writes
from texture_core.kernels.pyramid import blur, grid, pad

STEPS = ((128**2, 1), (320**2, 3), (400**2, 5), (math.inf, 7))
"""Up to so many pixels, the step between samples. No period of 2, 4 or 8 can alias an odd one."""
TILE = 768
"""Work goes tile by tile, so memory is bounded."""
_SETTING = 5


@one_thread()
def second_moments(plane: Floats, sigmas: tuple[float, ...], responses: int) -> Doubles:
    """The mean outer product of 1 and the roots of the responses, in units of the deviation.

    There are 11 ``responses`` for each sigma, or only the first 4, which ignore rotation.
    """
    return _mean([_products(terms) for terms in _terms(plane, sigmas, responses, False)])


@one_thread()
def with_edge_moments(
    plane: Floats, sigmas: tuple[float, ...], responses: int, chosen: Array, slope: int
) -> tuple[Doubles, Doubles]:
    """``second_moments``, and those of the ``chosen`` terms weighted by the term ``slope``.

    Five more terms can be chosen. They are how far the plane lies above and below its mean at the
    first sigma, the same at the last, and nearness to the centre.
    """
    plain, weighted = [], []
    for terms in _terms(plane, sigmas, responses, True):
        plain.append(_products(terms[:-_SETTING]))
        edges = terms[chosen]
        edges *= terms[slope] + np.float32(1e-2)  # a flat plane has a weight too
        weighted.append(_products(edges))
    return _mean(plain), _mean(weighted)


def _products(terms: Floats) -> Doubles:
    return (terms @ terms.T).astype(np.float64)


def _mean(tiles: list[Doubles]) -> Doubles:
    sums = np.sum(tiles, axis=0)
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
                _fill_responses(blur(tile, sigma, smooth), rows, columns, sigma, gain, part)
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
