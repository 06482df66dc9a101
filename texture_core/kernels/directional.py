"""The two texture matrices that have a direction: co-occurrence and run length.

One count for each voxel and direction serves both. A voxel that begins a run is counted by the
level behind it, which gives the unequal pairs. Any other is counted by how far into its run it
lies, which gives the equal pairs and the runs.

With many levels, a table of all their pairs would be large and nearly empty. The pairs are then
counted apart, level by level, so that only one row of each matrix exists at a time.
"""

from __future__ import annotations

from typing import Any, TypeAlias

import numpy as np

from texture_core.kernels import cooccurrence, emphases, scratch
from texture_core.kernels.arrays import Array, Doubles
from texture_core.kernels.cooccurrence import add_cell, finish
from texture_core.kernels.emphases import SUMS, add_row
from texture_core.kernels.jit import INDICES, helper, kernel, writes
from texture_core.kernels.levels import COUNTS, LEVELS, PLACES, SHORTS, WORDS, Framed, sort

Tables: TypeAlias = tuple[Doubles, Doubles]
"""The statistics of each direction that counts anything, and of all directions merged."""

_FEW_LEVELS = 256
_TABLE, _STACK = writes("uint32"), writes("int64", 3)


def statistics(framed: Framed, of_pairs: bool, of_runs: bool) -> dict[str, Tables]:
    """Of ``cm``, ``rlm`` or both."""
    found = {}
    together = of_pairs and framed.highest**2 <= min(16 * framed.voxels, _FEW_LEVELS**2)
    if together or of_runs:
        triangles, found["rlm"] = _pairs_and_runs(framed, framed.highest if together else 0)
    if together:
        values = cooccurrence.statistics(triangles)
        found["cm"] = values[1:], values[:1]
    elif of_pairs:
        found["cm"] = _pairs_by_level(framed)
    return found


def _pairs_and_runs(framed: Framed, paired: int) -> tuple[Array, Tables]:
    """The triangles that hold any pairs, with the merged one first, and the runs' statistics.

    ``paired`` is the number of levels, or 0 to count runs alone.
    """
    levels, steps, longest = framed.levels, framed.steps, max(framed.shape)
    places = scratch.borrow("places", (framed.voxels + 1,), np.uint32)
    _find(levels, places)
    marks = scratch.borrow("marks", levels.shape, np.uint16)
    table = np.zeros((paired + 1 + longest, framed.highest + 1), np.uint32)
    triangles = np.zeros((len(steps) + 1, paired, paired), np.int64)
    merged, row = np.zeros((longest, framed.highest + 1), np.uint32), np.zeros(longest, np.int64)
    sums, columns = emphases.start(len(steps) + 1, longest)
    kept = _count(levels, steps, places[:-1], marks, table, triangles, merged, row, sums, columns)
    each = emphases.statistics(sums[:-1], columns[:-1], framed.voxels)
    in_all = emphases.statistics(sums[-1:], columns[-1:], framed.voxels * len(steps))
    return triangles[: kept + 1 if kept else 0], (each[:, :-1], in_all[:, :-1])


def _pairs_by_level(framed: Framed) -> Tables:
    count, ways = framed.highest, len(framed.steps)
    places, ends = sort(framed.levels, count)
    row, met = np.zeros((count + 1, ways), np.uint32), np.empty(count + 1, np.uint32)
    histograms, totals = np.zeros((ways + 1, 3, 2 * count), np.int64), np.zeros((ways + 1, 3))
    values = np.empty((ways + 1, cooccurrence.STATISTICS))
    kept = _by_level(
        framed.levels, framed.steps, places, ends, row, met, histograms, totals, values
    )
    return values[:kept][:-1], values[:kept][-1:]


@kernel((LEVELS, WORDS))
def _find(levels: Array, places: Array) -> None:
    found = 0
    for place in range(len(levels)):
        places[np.uintp(found)] = place
        found += levels[place] != 0


@helper
def _mark(levels: Array, step: int, paired: int, marks: Array) -> None:
    """A run's first voxel gets the level behind it, or 0; its k-th after that, ``paired + k``."""
    top = np.uint16(paired)
    for x in range(step):
        marks[x] = 0
    for start in range(step, len(levels), step):
        own, behind = levels[start : start + step], levels[start - step :]
        marked, earlier = marks[start:], marks[start - step :]
        for x in range(len(own)):
            further, other = np.uint16(max(earlier[x], top) + 1), min(behind[x], top)
            marked[x] = further if own[x] == behind[x] else other


@helper
def _tabulate(
    levels: Array, step: int, places: Array, paired: int, marks: Array, table: Any
) -> None:
    """Count the voxels by mark and level."""
    if step > 1:
        _mark(levels, step, paired, marks)
        for k in range(len(places)):
            table[marks[places[k]], levels[places[k]]] += 1
        return
    # Along a row each mark waits for the last. Bits spare it a branch that is hard to predict.
    run = np.int64(0)
    for k in range(len(places)):
        level, behind = levels[places[k]], levels[np.uintp(places[k] - 1)]
        equal = (np.int64(level ^ behind) - 1) >> 63
        run = (run + 1) & equal
        mark = min((behind | equal) & 0xFFFF, paired) + run
        table[np.uintp(mark), level] += 1


@helper
def _take_pairs(table: Array, triangle: Array, merged: Array) -> int:
    """Fill the triangle, add it to the merged one, and give its number of pairs."""
    paired, pairs = len(triangle), 0
    for low in range(paired):
        equal, mark = 0, paired + 1
        while table[mark, low + 1]:
            equal += table[mark, low + 1]
            mark += 1
        for high in range(low, paired):
            count = np.int64(table[low + 1, high + 1]) + table[high + 1, low + 1]
            count = equal if high == low else count
            triangle[low, high] = count
            merged[low, high] += count
            pairs += count
    return pairs


@helper
def _take_runs(longer: Array, row: Array, sums: Doubles, columns: Array) -> None:
    """Take in, and clear, a table of how many runs of each level are longer than 0, 1, 2, ..."""
    for level in range(1, longer.shape[1]):
        length = 0
        while longer[length, level]:
            row[length + 1] = longer[length, level] - longer[length + 1, level]
            longer[length, level] = 0
            length += 1
        if length:
            add_row(sums, columns, level, row[: length + 1])


@kernel((LEVELS, INDICES, PLACES, SHORTS, _TABLE, _STACK, _TABLE, writes("int64", 1), SUMS, COUNTS))
def _count(
    levels: Array,
    steps: Array,
    places: Array,
    marks: Array,
    table: Array,
    triangles: Array,
    merged: Array,
    row: Array,
    sums: Doubles,
    columns: Array,
) -> int:
    """Give the number of directions with pairs, whose triangles follow the merged one."""
    paired, kept = triangles.shape[1], 0
    longer = table[paired:]
    for way in range(len(steps) + 1):
        if way < len(steps):
            _tabulate(levels, steps[way], places, paired, marks, table)
            kept += _take_pairs(table, triangles[kept + 1], triangles[0]) > 0
            # Whatever lies behind a run's first voxel, the run is longer than 0.
            for behind in range(paired):
                for level in range(table.shape[1]):
                    longer[0, level] += table[behind, level]
                    table[behind, level] = 0
            for level in range(1, table.shape[1]):
                length = 0
                while longer[length, level]:
                    merged[length, level] += longer[length, level]
                    length += 1
        _take_runs(longer if way < len(steps) else merged, row, sums[way], columns[way])
    return kept


@kernel((LEVELS, INDICES, PLACES, INDICES, _TABLE, WORDS, _STACK, SUMS, writes("float64")))
def _by_level(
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
    """Give the number of matrices with pairs, whose statistics come first in ``values``."""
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
        # The row holds each pair from both ends, and the lower level takes it.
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
