"""A plane or a volume at the points of another grid, by one axis after another."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from texture_core.kernels.arrays import PIXEL_TYPES, Array, Doubles
from texture_core.kernels.jit import INT, helper, kernel, reads, writes

# A cubic spline depends on every pixel, but on those beyond this distance by less than 1e-7.
CUBIC_REACH = 13
_POLE = math.sqrt(3) - 2


class Taps(NamedTuple):
    """For each new point on an axis, a row of the pixels that it is made of, and their weights."""

    pixels: Array
    weights: Doubles

    @classmethod
    def at(cls, positions: Doubles, cubic: bool) -> Taps:
        below = np.floor(positions)
        rest = (positions - below)[:, None]
        if not rest.any():
            offsets, weights = np.arange(1), np.ones_like(rest)
        elif cubic:
            offsets = np.arange(1 - CUBIC_REACH, CUBIC_REACH + 1)
            # The four B-splines around a point, each with the filter that finds its coefficient.
            knots = np.arange(-1, 3)
            gaps = abs(knots - rest)
            splines = (2 - gaps) ** 3 - 4 * np.maximum(1 - gaps, 0) ** 3
            weights = (splines[:, :, None] * _POLE ** abs(knots[:, None] - offsets)).sum(axis=1)
            weights /= weights.sum(axis=1, keepdims=True)
        else:
            offsets, weights = np.arange(2), np.hstack([1 - rest, rest])
        return cls(below.astype(np.int64)[:, None] + offsets, weights)

    def within(self, start: int, length: int) -> Taps:
        """For an array that begins at pixel ``start``. Beyond its ends, the last pixel repeats."""
        return Taps(np.clip(self.pixels - start, 0, length - 1), self.weights)

    @property
    def span(self) -> slice:
        return slice(int(self.pixels[0, 0]), int(self.pixels[-1, -1]) + 1)


_ONE_SLICE = Taps(np.zeros((1, 1), np.int64), np.ones((1, 1)))


def interpolate(pixels: Array, axes: Sequence[Taps], rounded: bool = False) -> Array:
    """The values at every combination of the axes' points, as floats. It copies no pixels."""
    deep, down, across = (_ONE_SLICE, *axes)[-3:]
    shape = [len(axis.pixels) for axis in (deep, down, across)]
    values = np.empty(shape, np.promote_types(pixels.dtype, np.float32))
    recent = np.empty((down.pixels.shape[1], across.span.stop - across.span.start))
    volume = pixels.reshape(-1, *pixels.shape[-2:])
    line = np.empty(recent.shape[1])
    _interpolate(volume, *deep, *down, *across, int(rounded), recent, line, values)
    return values.reshape(shape[-len(axes) :])


@helper
def _clear(total: Doubles) -> None:
    for x in range(len(total)):
        total[x] = 0


@helper
def _add(values: Array, weight: float, total: Doubles) -> None:
    for x in range(len(total)):
        total[x] += weight * values[x]


_AXES = (reads("int64"), reads("float64")) * 3
_SPACE = (writes("float64"), writes("float64", 1))


@kernel(
    *(
        (reads(t, 3), *_AXES, INT, *_SPACE, writes(np.promote_types(t, "float32").name, 3))
        for t in PIXEL_TYPES
    ),
)
def _interpolate(
    volume: Array,
    slices: Array,
    by_slice: Doubles,
    rows: Array,
    by_row: Doubles,
    columns: Array,
    by_column: Doubles,
    rounded: int,
    recent: Doubles,
    line: Doubles,
    values: Array,
) -> None:
    """``recent`` holds the last few rows that were interpolated across the slices."""
    left = columns[0, 0]
    for z in range(len(slices)):
        newest = -1
        for y in range(len(rows)):
            _clear(line)
            for tap in range(rows.shape[1]):
                row = recent[rows[y, tap] % len(recent)]
                if rows[y, tap] > newest:
                    newest = rows[y, tap]
                    _clear(row)
                    for layer in range(slices.shape[1]):
                        _add(volume[slices[z, layer], newest, left:], by_slice[z, layer], row)
                _add(row, by_row[y, tap], line)
            for x in range(len(columns)):
                value = 0.0
                for tap in range(columns.shape[1]):
                    value += by_column[x, tap] * line[np.uintp(columns[x, tap] - left)]
                # Halves go to the even neighbour, and noise must not decide what is a half.
                values[z, y, x] = np.rint(np.rint(value * 2.0**20) / 2.0**20) if rounded else value
