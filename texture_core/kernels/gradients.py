"""Histograms of gradient directions in small cells, and descriptors made of them."""

from __future__ import annotations

import functools
from typing import cast

import cv2
import numpy as np

from texture_core.kernels.arrays import Array, Floats
from texture_core.kernels.blas import one_thread
from texture_core.kernels.jit import FLOAT, INDICES, kernel, reads, writes
from texture_core.kernels.lanes import WIDTH, load, store
from texture_core.kernels.mixture import blank_descriptors
from texture_core.kernels.pyramid import CELL, blur, centrality, grid, pad, rescale, stretch
from texture_core.kernels.resample import resize

DIRECTIONS = 8
SPAN = 3
"""A descriptor is a square of this many cells a side."""

_ANGLES = np.arange(DIRECTIONS) * 2 * np.pi / DIRECTIONS
_RIGHT, _UP = np.cos(_ANGLES).astype(np.float32), np.sin(_ANGLES).astype(np.float32)
_CELL_BLUR = np.array([0.12, 0.76, 0.12], np.float32)
_LINE = SPAN * DIRECTIONS
_PADDING = 3
_DENSE_SIZE = 210
"""On a larger level, descriptors lie two cells apart."""


def cells(plane: Floats) -> Floats:
    """Each cell's mean of ``|g| max(cos a, 0)^4`` for 8 directions at angles a to gradient g."""
    padded = pad(plane, _PADDING)
    smooth = blur(padded, 0.66, np.empty_like(padded))
    means = np.empty((plane.shape[0] // CELL, plane.shape[1] // CELL, DIRECTIONS), np.float32)
    _fill_cells(smooth, means, np.empty((3 + DIRECTIONS, plane.shape[1]), np.float32))
    return means


@kernel((reads("float32"), writes("float32", 3), writes("float32")))
def _fill_cells(smooth: Floats, means: Floats, scratch: Floats) -> None:
    width = scratch.shape[1]
    right, up, scale, sums = scratch[0], scratch[1], scratch[2], scratch[3:]
    for row in range(means.shape[0]):
        for direction in range(DIRECTIONS):
            for x in range(width):
                sums[direction, x] = 0
        for y in range(row * CELL, (row + 1) * CELL):
            above, level, below = smooth[y + 2, 2:], smooth[y + 3, 2:], smooth[y + 4, 2:]
            for x in range(width):
                right[x] = level[x + 2] - level[x]
                up[x] = above[x + 1] - below[x + 1]
            for x in range(width):
                squared = right[x] * right[x] + up[x] * up[x] + np.float32(1e-12)
                scale[x] = np.float32(0.5 / CELL**2) / (squared * np.sqrt(squared))
            for direction in range(DIRECTIONS):
                cos, sin, total = _RIGHT[direction], _UP[direction], sums[direction]
                for x in range(width):
                    along = max(right[x] * cos + up[x] * sin, np.float32(0))
                    along *= along
                    total[x] += along * along * scale[x]
        for column in range(means.shape[1]):
            for direction in range(DIRECTIONS):
                mean = np.float32(0)
                for x in range(CELL):
                    mean += sums[direction, column * CELL + x]
                means[row, column, direction] = mean


def descriptors(plane: Floats, share: float) -> Floats:
    """The position in -0.5..0.5, and roots of the normalised histograms of 3 x 3 cells.

    A descriptor weighs more the more contrast it has and the nearer it is to the centre, and a
    little more the coarser its level. ``share`` multiplies the weights.
    """
    histograms = cast(Floats, cv2.sepFilter2D(cells(plane), -1, _CELL_BLUR, _CELL_BLUR))
    height, width, _ = histograms.shape
    step = 1 if max(plane.shape) <= _DENSE_SIZE else 2
    rows, columns = grid(height - SPAN + 1, step), grid(width - SPAN + 1, step)
    found = blank_descriptors(len(rows) * len(columns), 2 + SPAN * _LINE)
    gain = share * step**2 / max(plane.shape) ** 0.3
    _fill_descriptors(
        np.sqrt(histograms), np.einsum("ijk->ij", histograms), rows, columns, gain, found
    )
    return found


@kernel((reads("float32", 3), reads("float32"), INDICES, INDICES, FLOAT, writes("float32")))
def _fill_descriptors(
    roots: Floats, totals: Floats, rows: Array, columns: Array, gain: float, out: Floats
) -> None:
    height, width, _ = roots.shape
    for at in range(len(rows) * len(columns)):
        row, column = rows[at // len(columns)], columns[at % len(columns)]
        y = np.float32((row + SPAN / 2) / height - 0.5)
        x = np.float32((column + SPAN / 2) / width - 0.5)
        found, corner = out[at], row * width + column
        contrast = np.float32(0)
        for line in range(SPAN):
            for cell in range(SPAN):
                contrast += totals[row + line, column + cell]
        scale = np.float32(1) / np.sqrt(contrast + np.float32(0.02))
        for line in range(SPAN):  # two vectors that overlap cover a line
            source, target = (corner + line * width) * DIRECTIONS, 3 + line * _LINE
            store(found, target, load(roots, source) * scale)
            store(found, target + _LINE - WIDTH, load(roots, source + _LINE - WIDTH) * scale)
        found[0] = gain * contrast / (contrast + np.float32(0.15)) * centrality(x, y)
        found[1], found[2] = x, y


@one_thread()
def layout(plane: Floats, square: int, side: int) -> Floats:
    """Roots of the cells of the plane made square, averaged on a coarser grid; of unit length."""
    roots = np.sqrt(cells(stretch(rescale(plane, (square, square)))))
    pooling = _pooling(len(roots), side)
    coarse = pooling @ (pooling @ roots.reshape(len(roots), -1)).reshape(side, len(roots), -1)
    return cast(Floats, coarse / max(float(np.linalg.norm(coarse)), 0.1))


@functools.cache
def _pooling(count: int, side: int) -> Floats:
    """Blurring and shrinking along one axis, as a matrix."""
    blurred = cv2.GaussianBlur(np.eye(count, dtype=np.float32), (1, 7), 1)
    return resize(cast(Floats, blurred), (side, count))
