"""The two texture matrices that have a direction: co-occurrence and run length.

Each function gives a row of statistics for each direction, and one for the directions merged.
"""

from __future__ import annotations

import numpy as np

from texture_core.kernels import cooccurrence, emphases, scratch
from texture_core.kernels.arrays import Array, Doubles
from texture_core.kernels.cooccurrence import add_cell, finish
from texture_core.kernels.emphases import SUMS, add_row
from texture_core.kernels.jit import INDICES, kernel, writes
from texture_core.kernels.levels import CHUNK, COUNTS, LEVELS, PLACES

_SORTED = (LEVELS, INDICES, PLACES, INDICES)
_WORK = writes("uint32", 1)


def pairs(levels: Array, steps: Array, places: Array, ends: Array) -> tuple[Doubles, Doubles]:
    """Of the co-occurrence matrices. Those without pairs are left out."""
    count, matrices = len(ends) - 1, len(steps) + 1
    histograms = np.zeros((matrices, 3, 2 * count), np.int64)
    totals, values = np.zeros((matrices, 3)), np.empty((matrices, cooccurrence.STATISTICS))
    row = np.zeros((count + 1, len(steps)), np.uint32)
    met = np.empty(count + 1, np.uint32)
    kept = _pairs(levels, steps, places, ends, row, met, histograms, totals, values)
    return values[:kept][:-1], values[:kept][-1:]


def runs(
    levels: Array, steps: Array, places: Array, ends: Array, longest: int
) -> tuple[Doubles, Doubles]:
    """Of the run-length matrices."""
    sums, columns = emphases.start(len(steps) + 1, longest)
    heads = scratch.borrow("heads", (CHUNK,), np.uint32)
    _runs(levels, steps, places, ends, heads, np.zeros(columns.shape, np.int64), sums, columns)
    each = emphases.statistics(sums[:-1], columns[:-1], len(places))
    merged = emphases.statistics(sums[-1:], columns[-1:], len(places) * len(steps))
    return each[:, : emphases.STATISTICS], merged[:, : emphases.STATISTICS]


@kernel((*_SORTED, writes("uint32"), _WORK, writes("int64", 3), SUMS, writes("float64")))
def _pairs(
    levels: Array,
    steps: Array,
    places: Array,
    ends: Array,
    row: Array,
    met: Array,
    histograms: Array,
    totals: Doubles,
    values: Doubles,
) -> int:
    merged = len(steps)
    for level in range(1, len(ends)):
        own = places[ends[level - 1] : ends[level]]
        for place in own:
            for way in range(merged):
                ahead, behind = np.uintp(place + steps[way]), np.uintp(place - steps[way])
                first, second = levels[ahead], levels[behind]
                row[first, way] += 1
                row[second, way] += 1
        # Among many levels, a rare one finds its few counts sooner by looking round again.
        found = min(2 * merged * len(own), len(met))
        for k in range(found):
            if found < len(met):
                step = steps[k // 2 % merged]
                met[k] = levels[own[k // (2 * merged)] + (step if k % 2 else -step)]
            else:
                met[k] = k
        for other in met[:found]:
            counts, gap, in_all = row[other], other - level, 0
            for way in range(merged + 1 if gap >= 0 else 0):
                count = in_all if way == merged else np.int64(counts[way]) >> (gap == 0)
                if count:
                    in_all += count
                    so_far = (totals[way, 0], totals[way, 1], totals[way, 2])
                    so_far = add_cell(histograms[way], so_far, level - 1, gap, count)
                    totals[way, 0], totals[way, 1], totals[way, 2] = so_far
            for way in range(merged):
                counts[way] = 0
    kept = 0
    for way in range(merged + 1):
        if totals[way, 0]:
            so_far = (totals[way, 0], totals[way, 1], totals[way, 2])
            finish(histograms[way], so_far, len(ends) - 1, values[kept])
            kept += 1
    return kept


@kernel((*_SORTED, _WORK, COUNTS, SUMS, COUNTS))
def _runs(
    levels: Array,
    steps: Array,
    places: Array,
    ends: Array,
    heads: Array,
    rows: Array,
    sums: Doubles,
    columns: Array,
) -> None:
    for level in range(1, len(ends)):
        longest = 0
        for start in range(ends[level - 1], ends[level], CHUNK):
            own = places[start : min(start + CHUNK, ends[level])]
            # Runs are followed side by side, and dropped as they end. To follow one at a time
            # would cost a mispredicted branch for each.
            for way in range(len(steps)):
                step, going, length = steps[way], 0, 0
                for k in range(len(own)):
                    place = own[k]
                    heads[np.uintp(going)] = place
                    going += levels[np.uintp(place - step)] != level
                while going:
                    length += 1
                    before, going = going, 0
                    for k in range(before):
                        place = heads[k]
                        heads[np.uintp(going)] = place
                        going += levels[np.uintp(place + length * step)] == level
                    rows[way, length] += before - going
                    rows[-1, length] += before - going
                longest = max(longest, length)
        for way in range(len(rows) if longest else 0):
            add_row(sums[way], columns[way], level, rows[way, : longest + 1])
