"""The two texture matrices of zones, which are connected voxels of one level: size and distance.

One pass labels the voxels, and remembers the labels only as far back as a neighbour can lie. A
voxel takes the label of an earlier neighbour, or starts a new *part*; parts that meet are joined.
"""

from __future__ import annotations

import numpy as np

from texture_core.kernels import emphases, scratch
from texture_core.kernels.arrays import Array, Doubles, Mask
from texture_core.kernels.emphases import SUMS, add_row
from texture_core.kernels.jit import INDICES, INT, helper, kernel, reads, writes
from texture_core.kernels.levels import (
    CHUNK,
    COUNTS,
    LEVELS,
    PLACES,
    Frame,
    directions,
    histogram,
    sort,
)

_SHORTS, _WORDS = writes("uint16", 1), writes("uint32", 1)
_FAR = 2**16 - 2


def _choices(across: bool) -> Array:
    """For each set of equal earlier neighbours, as bits: the first, and those left to join.

    Neighbours that touch the first are already in its zone. The empty set gets a last, spare way.
    """
    ways = directions(across)
    sets = np.arange(1 << len(ways))
    bits = 1 << np.arange(len(ways))
    touching = (abs(ways[:, None] - ways).max(axis=2) <= 1) @ bits
    first = (sets[:, None] & bits > 0).argmax(axis=1)
    return np.stack([first, sets & ~touching[first]], axis=1).astype(np.uint16)


_CHOICES = {4: _choices(False), 13: _choices(True)}


def depths(frame: Frame, levels: Array, region: Mask) -> Array:
    """The fewest steps along the axes from each voxel to one outside the region and the levels."""
    depth = frame.holding("depths", region)
    _, height, width = frame.shape
    _deepen(levels, width, height * width if len(frame.steps) > 4 else len(depth), depth)
    return depth


def statistics(levels: Array, steps: Array, ends: Array, depth: Array) -> tuple[Doubles, Doubles]:
    """A row for the size-zone matrix, and one for the distance-zone matrix."""
    voxels = int(ends[-1])
    # Every voxel may be a part, but memory that is never touched costs nothing.
    part_levels = scratch.borrow("part levels", (voxels + 1,), np.uint16)
    parents, sizes, distances = scratch.borrow("parts", (3, voxels + 1), np.uint32)
    labels = scratch.borrow("labels", (1 << int(steps.max() + CHUNK).bit_length(),), np.uint32)
    links = scratch.borrow("links", (CHUNK,), np.uint16)
    choices = _CHOICES[len(steps)]
    parts = _label(
        levels, steps, depth, choices, links, labels, part_levels, parents, sizes, distances
    )
    largest, deepest = _merge(part_levels[:parts], parents, sizes, distances)
    zone_ends = histogram(part_levels[:parts], len(ends) - 1)
    zones = sort(part_levels[:parts], zone_ends)
    values = []
    for measures, most in ((sizes, largest), (distances, deepest)):
        sums, columns = emphases.start(1, most)
        _tally(zones, zone_ends, measures, np.zeros(columns.shape, np.int64), sums, columns)
        values.append(emphases.statistics(sums, columns, voxels)[:, : emphases.STATISTICS])
    return values[0], values[1]


@kernel((LEVELS, INT, INT, _SHORTS))
def _deepen(levels: Array, row_step: int, slice_step: int, depth: Array) -> None:
    for x in range(len(depth)):
        depth[x] = _FAR if depth[x] | levels[x] else 0
    for step in (row_step, slice_step):
        lines = len(depth) // step
        for turn in range(2 * lines - 2):
            # There and back again.
            here, last = lines - 1 - abs(turn + 2 - lines), lines - 1 - abs(turn + 1 - lines)
            line, before = depth[here * step :], depth[last * step :]
            for x in range(step):
                line[x] = min(line[x], np.uint16(before[x] + 1))
    rightward = leftward = 0
    for x in range(len(depth)):
        mirror = np.uintp(len(depth) - 1 - x)
        rightward = depth[x] = min(rightward + 1, depth[x])
        leftward = depth[mirror] = min(leftward + 1, depth[mirror])


@helper
def _root(parents: Array, part: int) -> int:
    while parents[part] != part:
        parents[part] = parents[parents[part]]
        part = parents[part]
    return part


@kernel((LEVELS, INDICES, LEVELS, reads("uint16"), _SHORTS, _WORDS, _SHORTS, *[_WORDS] * 3))
def _label(
    levels: Array,
    steps: Array,
    depth: Array,
    choices: Array,
    links: Array,
    labels: Array,
    part_levels: Array,
    parents: Array,
    sizes: Array,
    distances: Array,
) -> int:
    parts, ring = 0, len(labels) - 1
    reach = 0
    for step in steps:
        reach = max(reach, step)
    for start in range(reach, len(levels), CHUNK):
        own = levels[start : start + CHUNK]
        for x in range(len(own)):
            links[x] = 0
        for way in range(len(steps)):
            behind, bit = levels[start - steps[way] :], np.uint16(1 << way)
            for x in range(len(own)):
                links[x] |= bit if behind[x] == own[x] else np.uint16(0)
        for x in range(len(own)):
            level = own[x]
            if level:
                place, equal = start + x, links[x]
                new = np.uintp(parts)
                part_levels[new], parents[new], sizes[new], distances[new] = level, parts, 0, _FAR
                part = labels[np.uintp((place - steps[choices[equal, 0]]) & ring)]
                part = part if equal else np.uint32(parts)
                parts += equal == 0
                labels[np.uintp(place & ring)] = part
                sizes[part] += 1
                distances[part] = min(distances[part], depth[np.uintp(place)])
                while choices[equal, 1]:
                    equal = choices[equal, 1]
                    other = labels[np.uintp((place - steps[choices[equal, 0]]) & ring)]
                    first, second = _root(parents, part), _root(parents, other)
                    parents[max(first, second)] = min(first, second)
    return parts


@kernel((_SHORTS, PLACES, _WORDS, _WORDS))
def _merge(part_levels: Array, parents: Array, sizes: Array, distances: Array) -> tuple[int, int]:
    """Leave each zone's level, size and distance with its first part. Give the largest of both."""
    largest = deepest = 0
    for part in range(len(part_levels) - 1, -1, -1):
        parent = parents[part]
        if parent == part:
            largest, deepest = max(largest, sizes[part]), max(deepest, distances[part])
        else:
            part_levels[part] = 0
            sizes[parent] += sizes[part]
            distances[parent] = min(distances[parent], distances[part])
    return largest, deepest


@kernel((PLACES, INDICES, PLACES, COUNTS, SUMS, COUNTS))
def _tally(
    zones: Array, ends: Array, measures: Array, row: Array, sums: Doubles, columns: Array
) -> None:
    for level in range(1, len(ends)):
        most = 0
        for zone in zones[ends[level - 1] : ends[level]]:
            row[0, measures[zone]] += 1
            most = max(most, measures[zone])
        if most:
            add_row(sums[0], columns[0], level, row[0, : most + 1])
