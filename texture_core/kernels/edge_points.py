"""Terzopoulos and Zucker's edge points, and the co-occurrence of their headings."""

from __future__ import annotations

import numpy as np

from texture_core.kernels import intensity, lanes
from texture_core.kernels.arrays import Array, Floats
from texture_core.kernels.jit import helper, kernel, reads, writes
from texture_core.kernels.lanes import WIDTH, load, maximum, store

HEADINGS = 8
# (rows, columns) of a step along each heading, counter-clockwise from "right".
_STEPS = np.array([(0, 1), (-1, 1), (-1, 0), (-1, -1), (0, -1), (1, -1), (1, 0), (1, 1)])
_REACH = 2


def respond(codes: Array, levels: int) -> tuple[Array, Array]:
    """Twice the operator's magnitude, or -1 where its window is not all valid; and the heading."""
    plane = intensity.framed(codes, codes < levels, 0, 1, _REACH)
    magnitude, heading = np.empty(codes.shape, np.int16), np.empty(codes.shape, np.uint8)
    regions, row = np.empty((HEADINGS, WIDTH), np.float32), np.empty(plane.shape[1], np.float32)
    _respond(plane, _STEPS @ (plane.shape[1], 1), regions, row, magnitude, heading)
    return magnitude, heading


def thin(magnitude: Array, heading: Array) -> Array:
    """The heading of strong responses that no stronger one lies across; ``HEADINGS`` elsewhere."""
    responding = np.count_nonzero(magnitude >= 0)
    total = magnitude.sum(dtype=np.int64) + (magnitude.size - responding)
    across = np.roll(_STEPS @ (magnitude.shape[1], 1), 2)
    strong = np.flatnonzero(magnitude > total // max(responding, 1))
    points = np.full_like(heading, HEADINGS)
    _thin(magnitude.ravel(), heading.ravel(), strong, across, points.ravel())
    return points


def count_neighbours(points: Array, reach: int) -> Array:
    """Pairs of points within a city-block distance, by their headings, as a triangle."""
    height, width = points.shape
    padded = np.full((height + reach, width + reach), HEADINGS, np.uint8)
    padded[:height, :width] = points
    # Each pair once, from the point that comes first in reading order.
    steps = [
        down * padded.shape[1] + right
        for down in range(reach + 1)
        for right in range(down - reach if down else 1, reach - down + 1)
    ]
    counts = np.zeros((HEADINGS, HEADINGS + 1), np.int64)
    _count(padded.ravel(), np.flatnonzero(padded < HEADINGS), np.array(steps), counts)
    ordered = counts[:, :HEADINGS]
    triangle: Array = np.triu(ordered) + np.triu(ordered.T, 1)
    return triangle


@helper
def _region(plane: Floats, at: int, steps: Array, i: int) -> Floats:
    """Twice the sum over region i: two pixels on its ray, and half of each knight's move beside."""
    near = at + steps[i]
    knights = load(plane, near + steps[(i - 1) % HEADINGS]) + load(
        plane, near + steps[(i + 1) % HEADINGS]
    )
    total: Floats = 2 * (load(plane, near) + load(plane, near + steps[i])) + knights
    return total


@kernel(
    (
        reads("float32"),
        reads("int64", 1),
        writes("float32"),
        writes("float32", 1),
        writes("int16"),
        writes("uint8"),
    )
)
def _respond(
    plane: Floats, steps: Array, regions: Floats, row: Floats, magnitude: Array, heading: Array
) -> None:
    height, width = magnitude.shape
    for y in range(height):
        for x in range(0, width, WIDTH):
            at = (y + _REACH) * plane.shape[1] + x + _REACH
            total = load(plane, at) * 0  # NaN where the centre is invalid
            for i in range(HEADINGS):
                region = _region(plane, at, steps, i)
                store(regions, i * WIDTH, region)
                total += region
            # One number orders by magnitude, and then by the lowest heading.
            best = lanes.zeros() + (HEADINGS - 1)
            for i in range(HEADINGS):
                left = lanes.zeros()
                for turn in range(1, 4):
                    left += load(regions, (i + turn) % HEADINGS * WIDTH)
                best = maximum(best, (8 * left - 3 * total) * HEADINGS + (HEADINGS - 1 - i))
            store(row, x, maximum(best, -1))
        for x in range(width):
            key = np.int32(row[x])
            magnitude[y, x], heading[y, x] = key // HEADINGS, HEADINGS - 1 - key % HEADINGS


_PLACES = reads("int64", 1)


@kernel((reads("int16", 1), reads("uint8", 1), _PLACES, _PLACES, writes("uint8", 1)))
def _thin(magnitude: Array, heading: Array, strong: Array, across: Array, points: Array) -> None:
    for at in strong:
        # Only pixels two or more from the border respond, so these neighbours exist.
        step = across[heading[at]]
        before = max(magnitude[at - 2 * step], magnitude[at - step])
        after = max(magnitude[at + step], magnitude[at + 2 * step])
        points[at] = max(heading[at], HEADINGS * (magnitude[at] < max(before, after)))


@kernel((reads("uint8", 1), _PLACES, _PLACES, writes("int64")))
def _count(points: Array, places: Array, steps: Array, counts: Array) -> None:
    for at in places:
        tally = counts[points[at]]
        for step in steps:
            tally[points[np.uintp(at + step)]] += 1
