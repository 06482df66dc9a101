"""Histograms of gradient directions in small cells, and descriptors made of them."""

from __future__ import annotations

from typing import cast

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from texture_core.kernels.arrays import Floats
from texture_core.kernels.jit import kernel, reads, writes
from texture_core.kernels.mixture import Descriptors
from texture_core.kernels.pyramid import CELL, blur, grid, stretch
from texture_core.kernels.resample import resize

DIRECTIONS = 8
SPAN = 3
"""A descriptor is a square of this many cells a side."""

_ANGLES = np.arange(DIRECTIONS) * 2 * np.pi / DIRECTIONS
_RIGHT, _UP = np.cos(_ANGLES).astype(np.float32), np.sin(_ANGLES).astype(np.float32)
_CELL_BLUR = np.array([0.12, 0.76, 0.12], np.float32)
_DENSE_SIZE = 210


def cells(plane: Floats) -> Floats:
    """Each cell's mean of ``|g| max(cos a, 0)^4`` for 8 directions at angles a to gradient g."""
    padded = cv2.copyMakeBorder(blur(plane, 0.66), 1, 1, 1, 1, cv2.BORDER_REPLICATE)
    means = np.empty((plane.shape[0] // CELL, plane.shape[1] // CELL, DIRECTIONS), np.float32)
    _fill_cells(cast(Floats, padded), means, np.empty((3 + DIRECTIONS, plane.shape[1]), np.float32))
    return means


@kernel((reads("float32"), writes("float32", 3), writes("float32")))
def _fill_cells(padded: Floats, means: Floats, scratch: Floats) -> None:
    width = scratch.shape[1]
    right, up, scale, sums = scratch[0], scratch[1], scratch[2], scratch[3:]
    for row in range(means.shape[0]):
        for direction in range(DIRECTIONS):
            for x in range(width):
                sums[direction, x] = 0
        for y in range(row * CELL, (row + 1) * CELL):
            above, level, below = padded[y], padded[y + 1], padded[y + 2]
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


def descriptors(plane: Floats) -> Descriptors:
    """Roots of the normalised histograms of 3 x 3 cells, with their position in -0.5..0.5.

    A descriptor weighs more the more contrast it has, the nearer it is to the centre and the
    coarser its level.
    """
    histograms = cast(Floats, cv2.sepFilter2D(cells(plane), -1, _CELL_BLUR, _CELL_BLUR))
    height, width, _ = histograms.shape
    step = 1 if max(plane.shape) <= _DENSE_SIZE else 2
    rows, columns = grid(height - SPAN + 1, step), grid(width - SPAN + 1, step)
    windows = sliding_window_view(np.sqrt(histograms), (SPAN, SPAN, DIRECTIONS))
    roots = windows[rows[:, None], columns, 0].reshape(-1, SPAN * SPAN * DIRECTIONS)
    contrast = np.einsum("ij,ij->i", roots, roots)
    roots /= np.sqrt(contrast + 0.02)[:, None]
    across, down = (columns + SPAN / 2) / width - 0.5, (rows + SPAN / 2) / height - 0.5
    position = np.array([np.tile(across, len(rows)), np.repeat(down, len(columns))], np.float32)
    weights = contrast / (contrast + 0.15) * np.exp(-4 * np.square(position).sum(axis=0))
    return Descriptors(roots.T, position, weights * (step**2 / max(plane.shape)))


def layout(plane: Floats, square: int, side: int) -> Floats:
    """Roots of the cells of the plane made square, averaged on a coarser grid; of unit length."""
    roots = np.sqrt(cells(stretch(resize(plane, (square, square)))))
    coarse = np.dstack([resize(blur(roots[..., k], 1), (side, side)) for k in range(DIRECTIONS)])
    return cast(Floats, coarse / max(float(np.linalg.norm(coarse)), 0.1))
