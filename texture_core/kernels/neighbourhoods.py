"""The two texture matrices of a voxel's neighbourhood: tone difference and dependence."""

from __future__ import annotations

import numpy as np

from texture_core.kernels import emphases, scratch
from texture_core.kernels.arrays import Array, Doubles
from texture_core.kernels.emphases import SUMS, add_row
from texture_core.kernels.jit import INDICES, kernel, reads, writes
from texture_core.kernels.levels import CHUNK, COUNTS, LEVELS

COARSEST = 1e6
"""IBSI's limit on coarseness, which would be infinite in a flat region."""


def statistics(levels: Array, steps: Array, ends: Array) -> tuple[Doubles, Doubles]:
    """A row for tone difference, unless no voxel has a neighbour, and one for dependence."""
    width = 2 * len(steps) + 2
    gaps, dependences = np.zeros((2, len(ends), width), np.int64)
    around = scratch.borrow("around", (CHUNK,), np.uint32)
    tallies = scratch.borrow("tallies", (CHUNK,), np.uint16)
    _count(levels, steps, around, tallies, gaps, dependences)
    sums, columns = emphases.start(1, width - 1)
    tones, values = np.empty((3, len(ends))), np.empty((1, 5))
    kinds = _take_rows(ends, gaps, dependences, tones, sums, columns)
    _tone_statistics(tones[0, :kinds], tones[1, :kinds], tones[2, :kinds], values[0])
    return values[: kinds > 0], emphases.statistics(sums, columns, int(ends[-1]))


@kernel((LEVELS, INDICES, writes("uint32", 1), writes("uint16", 1), COUNTS, COUNTS))
def _count(
    levels: Array, steps: Array, around: Array, tallies: Array, gaps: Array, dependences: Array
) -> None:
    """``gaps[i, n]`` sums n |i - mean| over the voxels of level i that have n neighbours.

    That is a whole number, so the sums are exact. ``gaps[i, 0]`` counts the voxels that have none.
    """
    reach = 0
    for step in steps:
        reach = max(reach, step)
    for start in range(reach, len(levels) - reach, CHUNK):
        own = levels[start : min(start + CHUNK, len(levels) - reach)]
        any_level = 0
        for x in range(len(own)):
            around[x] = tallies[x] = 0
            any_level |= own[x]
        if not any_level:
            continue
        for step in steps:
            ahead, behind = levels[start + step :], levels[start - step :]
            for x in range(len(own)):
                first, second, level = ahead[x], behind[x], own[x]
                around[x] += first + second
                # Valid neighbours are counted in the low byte, and equal ones in the high.
                equal = (first == level) + (second == level)
                tallies[x] += min(first, np.uint16(1)) + min(second, np.uint16(1)) + 256 * equal
        for x in range(len(own)):
            level = own[x]
            if level:
                valid, equal = np.int64(tallies[x] & 255), tallies[x] >> 8
                gaps[level, valid] += abs(valid * level - around[x]) + (valid == 0)
                dependences[level, equal + 1] += 1


@kernel((INDICES, reads("int64"), COUNTS, writes("float64"), SUMS, COUNTS))
def _take_rows(
    ends: Array, gaps: Array, dependences: Array, tones: Doubles, sums: Doubles, columns: Array
) -> int:
    """``tones`` gets each level that has voxels with neighbours, their number and their gaps."""
    kinds = 0
    for level in range(1, len(ends)):
        voxels = ends[level] - ends[level - 1]
        if voxels:
            add_row(sums[0], columns[0], level, dependences[level])
            tones[0, kinds], tones[1, kinds], tones[2, kinds] = level, voxels - gaps[level, 0], 0
            for valid in range(1, gaps.shape[1]):
                tones[2, kinds] += gaps[level, valid] / valid
            kinds += voxels > gaps[level, 0]
    return kinds


@kernel((*[reads("float64", 1)] * 3, writes("float64", 1)), reorder=True)
def _tone_statistics(levels: Doubles, voxels: Doubles, gaps: Doubles, values: Doubles) -> None:
    kinds = len(levels)
    total = all_gaps = weighted = 0.0
    # Each of these four sums is over the pairs of levels, taken once.
    contrast = unevenness = complexity = strength = 0.0
    for i in range(kinds):
        level, n, s = levels[i], voxels[i], gaps[i]
        total += n
        all_gaps += s
        weighted += n * s
        for j in range(i):
            gap, both = level - levels[j], n + voxels[j]
            contrast += n * voxels[j] * gap * gap
            unevenness += abs(level * n - levels[j] * voxels[j])
            complexity += gap * (n * s + voxels[j] * gaps[j]) / both
            strength += both * gap * gap
    values[0] = min(total / weighted, COARSEST) if weighted else COARSEST
    values[1] = 2 * contrast * all_gaps / (total**3 * kinds * (kinds - 1)) if kinds > 1 else 0.0
    values[2] = weighted / (2 * unevenness) if unevenness else 0.0
    values[3] = 2 * complexity / total
    values[4] = 2 * strength / (total * all_gaps) if all_gaps else 0.0
