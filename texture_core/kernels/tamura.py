"""The per-pixel parts of Tamura, Mori and Yamawaki's features.

Planes are ``framed``, with values in 0..255 and a margin of ``MARGIN``.
"""

from __future__ import annotations

import math

import numpy as np

from texture_core.kernels import lanes, scratch
from texture_core.kernels.arrays import Array, Floats
from texture_core.kernels.jit import INT, kernel, reads, writes
from texture_core.kernels.lanes import WIDTH, load, maximum, store

MARGIN = 32  # the largest window
BINS = 16

_THRESHOLD = 12
_DISTANCE = 4
_TIE = 4e-4  # above rounding noise, and below the least difference of two 8-bit window means
_TANGENTS = tuple(math.tan((k + 0.5) * math.pi / BINS) for k in range(BINS // 2))


def direction_pairs(plane: Floats, shape: tuple[int, int]) -> Array:
    """Edge pixels by their direction, and by that of the pixel four steps along their edge.

    The last column is for those whose partner is no edge pixel. Both ways along the edge count.
    """
    stride = plane.shape[1]
    angles = np.pi * np.arange(BINS + 1) / BINS
    steps = np.rint(_DISTANCE * np.cos(angles)) - np.rint(_DISTANCE * np.sin(angles)) * stride
    bins = scratch.borrow("directions", plane.shape, np.uint8)
    bins.fill(BINS)
    counts = np.zeros((BINS, BINS + 1), np.int64)
    row, places = scratch.borrow("codes", (stride,)), scratch.borrow("places", (stride,), np.uint32)
    _directions(plane, *shape, row, bins)
    _count_pairs(bins.ravel(), stride, *shape, steps.astype(np.int64), places, counts)
    return counts


def coarseness(plane: Floats, shape: tuple[int, int]) -> float:
    """The mean size of the window that differs most from the next. It overwrites ``plane``."""
    best = scratch.borrow("best", (2, shape[0], lanes.whole_vectors(shape[1])))
    best.fill(0)
    _best_windows(plane, best[0], best[1])
    sizes = best[1]
    return float(sizes.sum(axis=1).sum(dtype=np.float64) / max(np.count_nonzero(sizes > 0), 1))


@kernel((writes("float32"), writes("float32"), writes("float32")))
def _best_windows(means: Floats, strongest: Floats, sizes: Floats) -> None:
    height, width = sizes.shape
    stride = means.shape[1]
    half = 1
    while half < MARGIN:
        size = 2 * half
        # Each value becomes the mean of the window that has it at its top left.
        for y in range(MARGIN, MARGIN + height):
            for at in range(y * stride + MARGIN, y * stride + MARGIN + width, WIDTH):
                below = at + half * stride
                upper = load(means, at) + load(means, at + half)
                store(means, at, (upper + (load(means, below) + load(means, below + half))) * 0.25)
        for y in range(height):
            for x in range(0, width, WIDTH):
                at = (y + MARGIN) * stride + x + MARGIN
                right, lower = at - half * stride, at - half
                across = abs(load(means, right) - load(means, right - size))
                down = abs(load(means, lower) - load(means, lower - size * stride))
                difference = maximum(across, maximum(down, -1))
                place = y * width + x
                record = load(strongest, place)
                wins = difference >= record - _TIE
                store(sizes, place, maximum(wins * size, load(sizes, place)))
                store(strongest, place, maximum(difference, record))
        half = size


@kernel((reads("float32"), INT, INT, writes("float32", 1), writes("uint8")))
def _directions(plane: Floats, height: int, width: int, row: Floats, bins: Array) -> None:
    """The bin of the edge's direction, counter-clockwise from "right"; ``BINS`` off the edges."""
    stride = plane.shape[1]
    for y in range(MARGIN, MARGIN + height):
        for x in range(0, width, WIDTH):
            at = y * stride + x + MARGIN
            right = down = load(plane, at) * 0  # NaN where the centre is invalid
            for step in (-1, 0, 1):
                right += load(plane, at + step * stride + 1) - load(plane, at + step * stride - 1)
                down += load(plane, at + stride + step) - load(plane, at - stride + step)
            steep = lanes.zeros()
            for tangent in _TANGENTS:
                steep += abs(right) >= abs(down) * tangent
            mirrored = (steep >= 1) * (1 - (right * down >= 0))
            direction = steep + mirrored * (BINS - 2 * steep)
            edge = abs(right) + abs(down) >= 2 * (_THRESHOLD + _TIE)
            store(row, x, BINS + edge * (direction - BINS))
        target = bins[y, MARGIN:]
        for x in range(width):
            target[x] = np.int32(row[x])


@kernel((reads("uint8", 1), INT, INT, INT, reads("int64", 1), writes("uint32", 1), writes("int64")))
def _count_pairs(
    bins: Array, stride: int, height: int, width: int, steps: Array, places: Array, counts: Array
) -> None:
    for y in range(MARGIN, MARGIN + height):
        start = y * stride + MARGIN
        row = bins[start:]
        # Listing the edge pixels first avoids a branch that could not be predicted.
        found = 0
        for x in range(width):
            places[np.uintp(found)] = x
            found += row[x] < BINS
        for index in range(found):
            at, direction = start + places[index], row[places[index]]
            counts[direction, bins[np.uintp(at + steps[direction])]] += 1
            counts[direction, bins[np.uintp(at - steps[direction])]] += 1
