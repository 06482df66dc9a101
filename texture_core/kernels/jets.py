"""Second moments of Gaussian derivatives, at the image's own resolution."""

from __future__ import annotations

import functools

import cv2
import numpy as np

from texture_core.kernels.arrays import Array, Doubles, Floats
from texture_core.kernels.blas import one_thread
from texture_core.kernels.jit import FLOAT, INT, kernel, reads, writes
from texture_core.kernels.pyramid import blur

DENSE_PIXELS = 128 * 128
"""A larger plane is sampled at every third pixel, which no period of 2, 4 or 8 can alias."""
TILE = 768
"""Work goes tile by tile, so memory is bounded. A multiple of the sampling step."""


@one_thread()
def second_moments(plane: Floats, sigmas: tuple[float, ...], responses: int) -> Doubles:
    """The mean outer product of 1 and the roots of the responses, in units of the deviation.

    There are 11 ``responses`` for each sigma, or only the first 4, which ignore rotation.
    """
    step = 1 if plane.size <= DENSE_PIXELS else 3
    gain = 1 / max(float(cv2.meanStdDev(plane)[1].item()), 1e-6)
    margin = int(np.ceil(3 * max(sigmas))) + 1
    padded: Array = cv2.copyMakeBorder(plane, margin, margin, margin, margin, cv2.BORDER_REFLECT)
    total = np.zeros((1 + len(sigmas) * responses,) * 2)
    for top in range(0, plane.shape[0], TILE):
        for left in range(0, plane.shape[1], TILE):
            tile = padded[top : top + TILE + 2 * margin, left : left + TILE + 2 * margin]
            height, width = (len(range(margin, side - margin, step)) for side in tile.shape)
            roots = np.empty((len(total), height, width), np.float32)
            roots[0] = 1
            for sigma, part in zip(
                sigmas, roots[1:].reshape(len(sigmas), -1, height, width), strict=True
            ):
                _fill_responses(blur(tile, sigma), margin, step, sigma, gain, part)
            terms = np.sqrt(roots, out=roots).reshape(len(total), -1)
            total += terms @ terms.T
    return total / float(total[0, 0])


@kernel((reads("float32"), INT, INT, FLOAT, FLOAT, writes("float32", 3)))
def _fill_responses(
    smooth: Floats, margin: int, step: int, sigma: float, gain: float, out: Floats
) -> None:
    zero, half = np.float32(0), np.float32(0.5)
    first, second = gain * sigma, gain * sigma * sigma
    for row in range(out.shape[1]):
        y = margin + row * step
        above, level, below = smooth[y - 1], smooth[y], smooth[y + 1]
        for column in range(out.shape[2]):
            x = np.uint32(margin + column * step)  # unsigned indices need no check for wrapping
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
