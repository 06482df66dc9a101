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
    DIRECTIONS,
    LEVELS,
    PLACES,
    SHORTS,
    WORDS,
    Framed,
    in_frame,
    sort,
)

_FAR = 2**16 - 2


def _choices(across: bool) -> Array:
    """For each set of equal earlier neighbours, as bits: the one to follow, and those left to join.

    Neighbours that touch are in one zone already, so the best choice leaves the fewest. The empty
    set follows the voxel itself, which counts as one more direction.
    """
    ways = DIRECTIONS[across]
    bits = 1 << np.arange(len(ways))
    sets = np.arange(2 * bits[-1])
    members = sets[:, None] & bits > 0
    left = sets[:, None] & ~((abs(ways[:, None] - ways).max(axis=2) <= 1) @ bits)
    best = np.where(members, members.sum(axis=1)[left], len(ways)).argmin(axis=1)
    rest = left[sets, best]
    best[0] = len(ways)
    return np.stack([best, rest], axis=1).astype(np.uint16)


_CHOICES = {across: _choices(across) for across in DIRECTIONS}


def depths(framed: Framed, region: Mask) -> Array:
    """The fewest steps along the axes from each voxel to one outside the region and the levels."""
    depth = in_frame("marks", region, framed.shape, framed.across)
    _, height, width = framed.shape
    slice_step = height * width if framed.across else len(depth)
    _deepen(framed.levels, width, slice_step, np.empty(CHUNK + width, np.uint16), depth)
    return depth


def statistics(framed: Framed, depth: Array) -> tuple[Doubles, Doubles]:
    """A row for the size-zone matrix, and one for the distance-zone matrix."""
    # Every voxel may be a part, but memory that is never touched costs nothing.
    room = framed.voxels + CHUNK
    part_levels = scratch.borrow("part levels", (room,), np.uint16)
    sizes, distances = scratch.borrow("part measures", (2, room), np.uint32)
    parents = scratch.borrow("places", (room,), np.uint32)
    steps, choices = np.concatenate([framed.steps, [0]]), _CHOICES[framed.across]
    labels = scratch.borrow("recent labels", (1 << int(steps[-2] + CHUNK).bit_length(),), np.uint32)
    work = np.empty((2, CHUNK), np.uint16)
    parts = _label(
        framed.levels, steps, depth, choices, work, labels, part_levels, parents, sizes, distances
    )
    largest, deepest = _merge(part_levels[:parts], parents, sizes, distances)
    del parents  # Sorting needs the room.
    zones, ends = sort(part_levels[:parts], framed.highest)
    values = []
    for measures, most in ((sizes, largest), (distances, deepest)):
        sums, columns = emphases.start(1, most)
        _tally(zones, ends, measures, np.zeros(columns.shape, np.int64), sums, columns)
        values.append(emphases.statistics(sums, columns, framed.voxels)[:, :-1])
    return values[0], values[1]


@helper
def _lower(depths: Array, others: Array, gap: int) -> None:
    for x in range(min(len(depths), len(others))):
        depths[x] = min(depths[x], np.uint16(others[x] + gap))


@kernel((LEVELS, INT, INT, SHORTS, SHORTS))
def _deepen(levels: Array, width: int, slice_step: int, spare: Array, depth: Array) -> None:
    """Take in one axis after another. The frame ends every line along them with a 0."""
    for x in range(len(depth)):
        depth[x] = _FAR if depth[x] | levels[x] else 0
    for step in (width, slice_step):
        for start in range(step, len(depth), step):
            _lower(depth[start : start + step], depth[start - step :], 1)
        for start in range(len(depth) - step, 0, -step):
            _lower(depth[start - step : start], depth[start:], 1)
    # Within rows, gaps that double vectorise, as a sweep from pixel to pixel would not.
    length = len(spare) // width * width
    for start in range(0, len(depth), length):
        rows, gap, deepest = depth[start : start + length], 1, np.uint16(0)
        for x in range(len(rows)):
            deepest = max(deepest, rows[x])
        while gap < deepest and gap < width:
            for x in range(len(rows)):
                spare[x] = rows[x]
            _lower(rows[gap:], spare, gap)
            _lower(rows, spare[gap : len(rows)], gap)
            gap *= 2


@helper
def _root(parents: Array, part: int) -> int:
    while parents[part] != part:
        parents[part] = parents[parents[part]]
        part = parents[part]
    return part


@helper
def _link(levels: Array, start: int, steps: Array, links: Array) -> None:
    """Set a bit for each direction in which the earlier neighbour has the same level."""
    own = levels[start:]
    for x in range(len(links)):
        links[x] = 0
    for way in range(len(steps)):
        behind, bit = levels[start - steps[way] :], np.uint16(1 << way)
        for x in range(len(links)):
            links[x] |= bit if behind[x] == own[x] else np.uint16(0)


@kernel((LEVELS, INDICES, LEVELS, reads("uint16"), writes("uint16"), WORDS, SHORTS, *[WORDS] * 3))
def _label(
    levels: Array,
    steps: Array,
    depth: Array,
    choices: Array,
    work: Array,
    labels: Array,
    part_levels: Array,
    parents: Array,
    sizes: Array,
    distances: Array,
) -> int:
    """Give the number of parts. A part's parent is an earlier one of its zone, or itself."""
    parts, ready, ring = 0, 0, len(labels) - 1
    for start in range(steps[-2], len(levels), CHUNK):
        own, own_depth = levels[start : start + CHUNK], depth[start:]
        links, meetings, met = work[0, : len(own)], work[1], 0
        _link(levels, start, steps[:-1], links)
        for new in range(ready, parts + CHUNK):
            parents[new], sizes[new], distances[new] = new, 0, _FAR
        ready = parts + CHUNK
        # Only the last of these three loops has branches that are hard to predict.
        for x in range(len(own)):
            if own[x]:
                here, equal = np.uintp((start + x) & ring), links[x]
                labels[here] = parts
                labels[here] = labels[np.uintp((start + x - steps[choices[equal, 0]]) & ring)]
                parts += equal == 0
                meetings[np.uintp(met)] = x
                met += choices[equal, 1] != 0
        for x in range(len(own)):
            if own[x]:
                part = labels[np.uintp((start + x) & ring)]
                part_levels[part] = own[x]
                sizes[part] += 1
                distances[part] = min(distances[part], own_depth[x])
        for x in meetings[:met]:
            part, equal = labels[(start + x) & ring], choices[links[x], 1]
            while equal:
                other = labels[(start + x - steps[choices[equal, 0]]) & ring]
                if parents[other] != parents[part]:
                    first, second = _root(parents, part), _root(parents, other)
                    parents[max(first, second)] = min(first, second)
                equal = choices[equal, 1]
    return parts


@kernel((SHORTS, PLACES, WORDS, WORDS))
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
