"""Histograms of gradient directions in small cells, and descriptors made of them."""

from __future__ import annotations

import functools
from typing import Any, cast

import cv2
import numpy as np

from texture_core.kernels import lanes, scratch
from texture_core.kernels.arrays import Array, Floats
from texture_core.kernels.blas import one_thread
from texture_core.kernels.jit import FLOAT, INDICES, helper, kernel, reads, writes
from texture_core.kernels.lanes import WIDTH, load, load_8, maximum, store
from texture_core.kernels.mixture import blank_descriptors
from texture_core.kernels.pyramid import CELL, FALLOFF, blur, grid, pad, rescale_smoothly, stretch
from texture_core.kernels.resample import resize

DIRECTIONS = 8
SPAN = 3
"""A descriptor is a square of this many cells a side."""

_LEAK = 0.12
"""The share of a cell that each neighbour gets, along the rows and then the columns."""
_PADDING = 3
_DENSE_SIZE = 210
"""On a larger level, descriptors lie two cells apart."""


def cells(plane: Floats) -> Floats:
    """Each cell's mean of ``|g| max(cos a, 0)^4`` for 8 directions at angles a to gradient g."""
    padded = pad(plane, _PADDING)
    smooth = blur(padded, 0.66, scratch.borrow("smooth", padded.shape))
    means = np.empty((plane.shape[0] // CELL, plane.shape[1] // CELL, DIRECTIONS), np.float32)
    _fill_cells(smooth, means, scratch.borrow("directions", (2, WIDTH, WIDTH)))
    return means


@helper
def _both_ways(sums: Any, along: Any, scale: Any) -> Any:
    """Add a gradient to the sums of a direction and of its opposite."""
    ahead, cube = maximum(along, 0), along * along * along * scale
    return sums[0] + ahead * cube, sums[1] + (along - ahead) * cube


@kernel((reads("float32"), writes("float32", 3), writes("float32", 3)))
def _fill_cells(smooth: Floats, means: Floats, work: Floats) -> None:
    stride, sums, histogram = smooth.shape[1], work[0], work[1]
    for row in range(len(means)):
        for left in range(0, means.shape[1] * CELL, WIDTH):
            east = northeast = north = northwest = lanes.zeros(), lanes.zeros()
            for y in range(row * CELL, (row + 1) * CELL):
                at = (y + _PADDING) * stride + left + _PADDING
                right = load(smooth, at + 1) - load(smooth, at - 1)
                up = load(smooth, at - stride) - load(smooth, at + stride)
                squared = right * right + up * up + 1e-12
                scale = 0.5 / CELL**2 / (squared * lanes.sqrt(squared))
                east, north = _both_ways(east, right, scale), _both_ways(north, up, scale)
                northeast = _both_ways(northeast, up + right, scale * 0.25)
                northwest = _both_ways(northwest, up - right, scale * 0.25)
            for direction, pair in enumerate((east, northeast, north, northwest)):
                store(sums, direction * WIDTH, pair[0])
                store(sums, (direction + DIRECTIONS // 2) * WIDTH, pair[1])
            columns = lanes.load_transposed(sums, 0, WIDTH)
            for x in range(0, WIDTH, CELL):
                if (left + x) // CELL < means.shape[1]:
                    store(
                        histogram, 0, columns[x] + columns[x + 1] + columns[x + 2] + columns[x + 3]
                    )
                    store(means[row], (left + x) // CELL * DIRECTIONS, load_8(histogram, 0))


def descriptors(plane: Floats, share: float) -> Floats:
    """The position in -0.5..0.5, and roots of the normalised histograms of 3 x 3 cells.

    A descriptor weighs more the more contrast it has and the nearer it is to the centre, and a
    little more the coarser its level. ``share`` multiplies the weights.
    """
    means = cells(plane)
    height, width, _ = means.shape
    step = 1 if max(plane.shape) <= _DENSE_SIZE else 2
    rows, columns = grid(height - SPAN + 1, step), grid(width - SPAN + 1, step)
    found = blank_descriptors(len(rows) * len(columns), 2 + SPAN * SPAN * DIRECTIONS)
    roots, totals = np.empty_like(means), np.empty((height, width), np.float32)
    _fill_roots(means, roots, totals)
    gain = share * step**2 / max(plane.shape) ** 0.3
    _fill_descriptors(
        roots, totals, rows, columns, _nearness(height), _nearness(width), gain, found
    )
    return found


@functools.cache
def _nearness(count: int) -> Floats:
    """On an axis of so many cells, each descriptor's position and its factor of the weight."""
    places = (np.arange(count) + SPAN / 2) / count - 0.5
    return np.column_stack([places, np.exp(-FALLOFF * places**2)]).astype(np.float32)


@helper
def _mixed(line: Floats, left: int, column: int, right: int) -> Any:
    sides = load_8(line, left * DIRECTIONS) + load_8(line, right * DIRECTIONS)
    return load_8(line, column * DIRECTIONS) * (1 - 2 * _LEAK) + sides * _LEAK


@kernel((reads("float32", 3), writes("float32", 3), writes("float32")))
def _fill_roots(means: Floats, roots: Floats, totals: Floats) -> None:
    """The histograms after they have leaked into their neighbours: their roots and their sums."""
    height, width = totals.shape
    for row in range(height):
        above, below = means[abs(row - 1)], means[height - 1 - abs(height - 2 - row)]
        for column in range(width):
            near = abs(column - 1), column, width - 1 - abs(width - 2 - column)
            sides = _mixed(above, *near) + _mixed(below, *near)
            histogram = _mixed(means[row], *near) * (1 - 2 * _LEAK) + sides * _LEAK
            store(roots[row], column * DIRECTIONS, lanes.sqrt(histogram))
            totals[row, column] = lanes.total(histogram)


@kernel(
    (
        reads("float32", 3),
        reads("float32"),
        INDICES,
        INDICES,
        *[reads("float32")] * 2,
        FLOAT,
        writes("float32"),
    )
)
def _fill_descriptors(
    roots: Floats,
    totals: Floats,
    rows: Array,
    columns: Array,
    down: Floats,
    across: Floats,
    gain: float,
    out: Floats,
) -> None:
    width, at = totals.shape[1], 0
    for row in rows:
        for column in columns:
            found, contrast = out[at], np.float32(0)
            for line in range(SPAN):
                for cell in range(SPAN):
                    contrast += totals[np.uintp(row + line), np.uintp(column + cell)]
            scale = np.float32(1) / np.sqrt(contrast + np.float32(0.02))
            for line in range(SPAN):
                for cell in range(SPAN):
                    root = load_8(roots, ((row + line) * width + column + cell) * DIRECTIONS)
                    store(found, 3 + (line * SPAN + cell) * DIRECTIONS, root * scale)
            nearness = down[row, 1] * across[column, 1]
            found[0] = gain * contrast / (contrast + np.float32(0.15)) * nearness
            found[1], found[2] = across[column, 0], down[row, 0]
            at += 1


@one_thread()
def layout(plane: Floats, square: int, side: int) -> Floats:
    """Roots of the cells of the plane made square, averaged on a coarser grid; of unit length."""
    roots = np.sqrt(cells(stretch(rescale_smoothly(plane, (square, square)))))
    pooling = _pooling(len(roots), side)
    coarse = pooling @ (pooling @ roots.reshape(len(roots), -1)).reshape(side, len(roots), -1)
    return cast(Floats, coarse / max(float(np.linalg.norm(coarse)), 0.1))


@functools.cache
def _pooling(count: int, side: int) -> Floats:
    """Blurring and shrinking along one axis, as a matrix."""
    blurred = cv2.GaussianBlur(np.eye(count, dtype=np.float32), (1, 7), 1)
    return resize(cast(Floats, blurred), (side, count))
