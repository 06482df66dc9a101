"""Rotation-invariant uniform local binary patterns."""

from __future__ import annotations

import math
from functools import lru_cache

import numpy as np

from texture_core.kernels import lanes, scratch
from texture_core.kernels.arrays import Array, Floats
from texture_core.kernels.jit import INT, helper, kernel, reads, writes
from texture_core.kernels.lanes import BLOCK, load_four, maximum, store

_TIE = 1e-6
_COPIES = 4  # of each counter, so that a run of equal codes does not wait on one


def histograms(
    plane: Floats, shape: tuple[int, int], points: int, radius: float, bands: int
) -> Array:
    """Counts of the points + 2 codes in each band, for a ``framed`` plane of an image's shape."""
    reach = math.ceil(radius)
    height, width = (max(side - 2 * reach, 0) for side in shape)
    counts = np.zeros((bands, (points + 3) * _COPIES), np.int64)
    row = scratch.borrow("codes", (width + BLOCK,))
    places = scratch.borrow("places", (width,), np.uint32)
    _count(plane, *_circle(points, radius, plane.shape[1]), reach, height, row, places, counts)
    totals: Array = counts.reshape(bands, -1, _COPIES).sum(axis=2)
    return totals[:, 1:]


@lru_cache(maxsize=256)
def _circle(points: int, radius: float, stride: int) -> tuple[Array, Floats]:
    """Each sample's four pixels, as flat offsets, and their bilinear weights."""
    angles = 2 * np.pi * np.arange(points) / points
    y, x = np.round([-radius * np.sin(angles), radius * np.cos(angles)], 9)
    # On a grid line floor and ceiling coincide, so a pixel of weight 0 is never involved.
    rows, columns = ((np.floor(z), np.ceil(z)) for z in (y, x))
    offsets = [row * stride + column for row in rows for column in columns]
    weights = [down * right for down in (1 - y % 1, y % 1) for right in (1 - x % 1, x % 1)]
    return np.stack(offsets, axis=1).astype(np.int64), np.stack(weights, axis=1).astype(np.float32)


@helper
def _sample(plane: Floats, at: int, offsets: Array, weights: Floats, point: int) -> Floats:
    sample: Floats = load_four(plane, at + offsets[point, 0]) * weights[point, 0]
    for corner in range(1, 4):
        sample += load_four(plane, at + offsets[point, corner]) * weights[point, corner]
    return sample


@kernel(
    (
        reads("float32"),
        reads("int64"),
        reads("float32"),
        INT,
        INT,
        writes("float32", 1),
        writes("uint32", 1),
        writes("int64"),
    )
)
def _count(
    plane: Floats,
    offsets: Array,
    weights: Floats,
    reach: int,
    height: int,
    row: Floats,
    places: Array,
    counts: Array,
) -> None:
    """Code c is counted in bin c + 1. Bin 0 takes the pixels that involve an invalid one."""
    points, bands, width = len(offsets), len(counts), len(places)
    for band in range(bands):
        tally = counts[band]
        for y in range(height * band // bands, height * (band + 1) // bands):
            for x in range(0, width, BLOCK):
                at = (y + reach) * plane.shape[1] + x + reach
                threshold = touched = load_four(plane, at) - _TIE
                first = last = ones = adjacent = lanes.four_zeros()
                for point in range(points):
                    sample = _sample(plane, at, offsets, weights, point)
                    bit = sample >= threshold
                    if point == 0:
                        first = bit
                    touched += sample
                    ones += bit
                    adjacent += bit * last
                    last = bit
                arcs = ones - (adjacent + first * last)
                code = maximum(ones, (arcs >= 2) * (points + 1))
                store(row, x, maximum(code + 1 + touched * 0, 0))
            for x in range(width):
                places[x] = np.int32(row[x]) * _COPIES + x % _COPIES
            for x in range(width):
                tally[places[x]] += 1
