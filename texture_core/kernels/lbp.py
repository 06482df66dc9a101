"""Rotation-invariant uniform local binary patterns.

A sample is interpolated along the rows first, and then between two of them. The first step is the
same for all the samples at one horizontal offset, whichever row's pixel they serve. So it is done
once for each offset, which gives a *line*, and a ring buffer keeps the lines of the last few rows.
"""

from __future__ import annotations

import math
from functools import lru_cache
from typing import Any, NamedTuple

import cv2
import numba
import numpy as np

from texture_core.kernels import lanes, scratch
from texture_core.kernels.arrays import Array, Floats, Mask
from texture_core.kernels.intensity import framed
from texture_core.kernels.jit import helper, kernel, reads, writes
from texture_core.kernels.lanes import BLOCK, load_four, store, store_bytes

_TIE = 1e-6
_COPIES = 8  # of each counter, so that a run of equal codes does not wait on one


class _Circle(NamedTuple):
    """Rows and columns count from the corner of the square about the circle."""

    footprint: Array
    """The pixels of that square that a code involves."""
    starts: Array
    """The number of the first line that lies at or after each column, and then of all lines."""
    across: Floats
    """How far each line lies beyond its column."""
    places: Array
    """For each sample, where its two lines lie in the ring, counted from the oldest row."""
    down: Floats
    """Their weights."""


def histograms(
    pixels: Array,
    mask: Mask | None,
    low: float,
    scale: float,
    points: int,
    radius: float,
    bands: int,
) -> Array:
    """Counts of the points + 2 codes of (pixels - low) * scale in each band."""
    circle = _circle(points, radius)
    height, width = (side - len(circle.footprint) + 1 for side in pixels.shape)
    counts = np.zeros((bands, (points + 3) * _COPIES), np.int64)
    if height > 0 and width > 0:
        valid = np.zeros((height, width + -width % BLOCK), np.uint8)
        if mask is None:
            valid[:, :width] = 1
        else:
            eroded = cv2.erode(mask.view(np.uint8), circle.footprint, anchor=(0, 0))
            valid[:, :width] = eroded[:height, :width]
        lines = len(circle.footprint) * len(circle.across)
        ring = scratch.borrow("lines", (BLOCK << lines.bit_length(),))
        tallies = scratch.borrow("tallies", (4, height * BLOCK), np.uint8)
        places = scratch.borrow("places", (height * BLOCK,), np.uint16)
        plane, words = framed(pixels, mask, low, scale, 0, outside=0), tallies[3].view(np.uint64)
        _count(plane, circle, valid.view(np.uint64), ring, tallies, words, places, counts)
    totals: Array = counts.reshape(bands, -1, _COPIES).sum(axis=2)
    return totals[:, :0:-1]


@lru_cache(maxsize=256)
def _circle(points: int, radius: float) -> _Circle:
    reach, angles = math.ceil(radius), 2 * np.pi * np.arange(points) / points
    y, x = np.round([-radius * np.sin(angles), radius * np.cos(angles)], 9)
    offsets, lines = np.unique(x, return_inverse=True)
    (columns, across), (rows, down) = _between(offsets + reach), _between(y + reach)
    footprint = np.zeros((2 * reach + 1,) * 2, np.uint8)
    footprint[rows[:, :, None], columns[lines, None]] = footprint[reach, reach] = 1
    places = (rows * len(offsets) + lines[:, None]) * BLOCK
    starts = columns[:, 0].searchsorted(range(columns.max() + 2))
    return _Circle(footprint, starts, across[:, 1].copy(), places, down)


def _between(positions: Array) -> tuple[Array, Floats]:
    """On a grid line floor and ceiling coincide, so a pixel of weight 0 is never involved."""
    pixels = np.column_stack([np.floor(positions), np.ceil(positions)]).astype(np.int64)
    return pixels, np.column_stack([1 - positions % 1, positions % 1]).astype(np.float32)


@helper
def _add_lines(plane: Floats, at: int, circle: _Circle, ring: Floats, newest: int) -> None:
    right = load_four(plane, at)
    for column in range(len(circle.starts) - 1):
        left, right = right, load_four(plane, at + column + 1)
        for line in range(np.uintp(circle.starts[column]), np.uintp(circle.starts[column + 1])):
            value = left + (right - left) * circle.across[line]
            store(ring, (newest + np.intp(line) * BLOCK) & (len(ring) - 1), value)


@helper
def _is_darker(ring: Floats, oldest: int, circle: _Circle, point: int, threshold: Any) -> Any:
    upper = load_four(ring, (oldest + circle.places[point, 0]) & (len(ring) - 1))
    lower = load_four(ring, (oldest + circle.places[point, 1]) & (len(ring) - 1))
    return lanes.negative(upper * circle.down[point, 0] - threshold + lower * circle.down[point, 1])


@helper
def _compare(
    ring: Floats, oldest: int, circle: _Circle, centre: Any, tallies: Array, at: int
) -> None:
    """Tally a block's darker samples, and its changes along the circle.

    The first sample has a tally of its own, so that none exceeds a byte.
    """
    first = last = _is_darker(ring, oldest, circle, 0, centre - _TIE)
    others = changes = none = first ^ first
    for point in range(1, len(circle.down)):
        bit = _is_darker(ring, oldest, circle, point, centre - _TIE)
        others, changes, last = others - bit, changes - (bit ^ last), bit
    store_bytes(tallies[0], at, none - first)
    store_bytes(tallies[1], at, others)
    store_bytes(tallies[2], at, changes)


@helper
def _add_codes(tallies: Array, places: Array, counts: Array) -> None:
    """The bins take the codes from the last down, after one for pixels that are left out."""
    first, others, changes, valid = tallies[0], tallies[1], tallies[2], tallies[3]
    for k in range(len(places)):
        # A conditional expression here would keep the loop from being vectorised.
        is_uniform = (changes[k] < 3) & valid[k]
        places[k] = (np.uint16(first[k] + others[k]) + 1) * is_uniform + valid[k]
    height, bands = len(places) // BLOCK, len(counts)
    for band in range(bands):
        tally, top, bottom = counts[band], height * band // bands, height * (band + 1) // bands
        for k in range(top * BLOCK, bottom * BLOCK, _COPIES):
            for copy in range(_COPIES):
                tally[np.uintp(places[np.uintp(k + copy)] * _COPIES + copy)] += 1


@kernel(
    (
        reads("float32"),
        numba.typeof(_circle(4, 1)),  # type: ignore[no-untyped-call]
        reads("uint64"),
        writes("float32", 1),
        writes("uint8"),
        writes("uint64", 1),
        writes("uint16", 1),
        writes("int64"),
    )
)
def _count(
    plane: Floats,
    circle: _Circle,
    valid: Array,
    ring: Floats,
    tallies: Array,
    words: Array,
    places: Array,
    counts: Array,
) -> None:
    """Down one block of columns after another. ``valid`` and ``words`` hold eight flags in one.

    ``words`` views the last of the ``tallies``, which takes the block's flags.
    """
    reach, stride, row = len(circle.footprint) // 2, plane.shape[1], len(circle.across) * BLOCK
    for left in range(0, 8 * valid.shape[1], BLOCK):
        for y in range(-2 * reach, len(valid)):
            at = (y + 2 * reach) * stride + left
            _add_lines(plane, at, circle, ring, (y + 2 * reach) * row)
            if y < 0:
                continue
            flags = np.uint64(0)
            for k in range(BLOCK // 8):
                words[np.uintp(y * BLOCK // 8 + k)] = word = valid[y, np.uintp(left // 8 + k)]
                flags |= word
            if flags:
                centre = load_four(plane, at - reach * stride + reach)
                _compare(ring, y * row, circle, centre, tallies, y * BLOCK)
        _add_codes(tallies, places, counts)
