"""The border of a region: its length, its convex hull, and how far each pixel lies from it."""

from __future__ import annotations

import math
from typing import NamedTuple, cast

import cv2
import numpy as np

from texture_core.kernels.arrays import Array, Floats, Mask
from texture_core.kernels.jit import kernel, reads, writes


class Hull(NamedTuple):
    """The convex hull of the middles of the pixels' sides, as in scikit-image."""

    area: float
    """The number of pixels whose centres it holds."""
    perimeter: float
    longest: float
    shortest: float
    """Feret diameters: its largest and smallest width."""


def padded(region: Mask) -> Array:
    """Ones in the region, within a frame of zeros that is one pixel wide."""
    framed = np.zeros([side + 2 for side in region.shape], np.uint8)
    framed[(slice(1, -1),) * region.ndim] = region
    return framed


def depth(framed: Array) -> Floats:
    """Each pixel's distance to the nearest one outside the region: 1 on its edge, 0 outside.

    It is Borgefors's 5 x 5 approximation, which is within 2% and several times as fast.
    """
    return cast(Floats, cv2.distanceTransform(framed, cv2.DIST_L2, cv2.DIST_MASK_5))


@kernel((reads("uint8"),))
def perimeter(framed: Array) -> float:
    """By Crofton's formula, from the crossings of the border in four directions."""
    straight = diagonal = 0
    for y in range(len(framed) - 1):
        row, below = framed[y], framed[y + 1]
        for x in range(len(row) - 1):
            straight += (row[x] ^ row[x + 1]) + (row[x] ^ below[x])
            diagonal += (row[x] ^ below[x + 1]) + (row[x + 1] ^ below[x])
    return math.pi / 8 * (straight + diagonal / math.sqrt(2))


def hull(framed: Array) -> Hull:
    return Hull(*_measure_hull(corners(framed)))


def corners(framed: Array) -> Array:
    """The x and y of the hull's corners in their order, counted in half pixels."""
    ends = np.empty((2 * len(framed) + 1, 2), np.int64)
    _find_ends(framed, ends)
    found = np.empty((2 * len(ends), 2), np.int64)
    return found[: _wrap(ends, found)]


_POINTS = writes("int64")


@kernel((reads("uint8"), _POINTS))
def _find_ends(framed: Array, ends: Array) -> None:
    """The first and last x on each line y, or -1. Both count half pixels, so centres are odd."""
    for y in range(len(ends)):
        ends[y, 0] = ends[y, 1] = -1
    for y in range(len(framed)):
        first = last = -1
        for x in range(framed.shape[1]):
            if framed[y, x]:
                first, last = x if first < 0 else first, x
        for line in range(2 * y, 2 * y + 3 if last >= 0 else 0):
            left, right = 2 * first + 1 - line % 2, 2 * last + 1 + line % 2
            ends[line, 0] = left if ends[line, 0] < 0 else min(left, ends[line, 0])
            ends[line, 1] = max(right, ends[line, 1])


@kernel((reads("int64"), _POINTS))
def _wrap(ends: Array, corners: Array) -> int:
    """Andrew's monotone chain, down the left side and up the right. Returns the corners' number."""
    count = 0
    for side in range(2):
        start = count
        for step in range(len(ends)):
            y = len(ends) - 1 - step if side else step
            x = ends[y, side]
            if x < 0:
                continue
            while count - start >= 2:
                x0, y0 = corners[count - 2, 0], corners[count - 2, 1]
                if (corners[count - 1, 0] - x0) * (y - y0) < (corners[count - 1, 1] - y0) * (
                    x - x0
                ):
                    break
                count -= 1
            corners[count, 0], corners[count, 1] = x, y
            count += 1
    return count


@kernel((reads("int64"),))
def _measure_hull(corners: Array) -> tuple[float, float, float, float]:
    area, longest, length, shortest = 0, 0, 0.0, math.inf
    for index in range(len(corners)):
        x, y = corners[index - 1, 0], corners[index - 1, 1]
        dx, dy = corners[index, 0] - x, corners[index, 1] - y
        # In each row of centres, the left side takes away those before it, and the right side adds
        # those up to it.
        for line in range(min(y, y + dy) | 1, max(y, y + dy), 2):
            crossing = x * dy + (line - y) * dx
            area += (dy - crossing) // (2 * dy) if dy > 0 else (crossing + dy) // (2 * dy)
        reach = 0
        for other in range(len(corners)):
            right, down = corners[other, 0] - x, corners[other, 1] - y
            longest = max(longest, right * right + down * down)
            reach = max(reach, abs(right * dy - down * dx))
        if dx or dy:
            side = math.sqrt(dx * dx + dy * dy)
            length, shortest = length + side, min(shortest, reach / side)
    return float(area), length / 2, math.sqrt(longest) / 2, shortest / 2
