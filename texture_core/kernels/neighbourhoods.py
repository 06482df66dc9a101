"""The two texture matrices of a voxel's neighbourhood: tone difference and dependence."""

from __future__ import annotations

import numpy as np

from texture_core.kernels import emphases
from texture_core.kernels.arrays import Array, Doubles
from texture_core.kernels.emphases import SUMS, add_row
from texture_core.kernels.jit import INDICES, kernel, reads, writes
from texture_core.kernels.levels import CHUNK, COUNTS, LEVELS, SHORTS, WORDS, Framed

COARSEST = 1e6
"""IBSI's limit on coarseness, which would be infinite in a flat region."""
_ROWS = {
    across: np.array([(z, y) for z in range(-across, across + 1) for y in (-1, 0, 1)])
    for across in (False, True)
}
"""A neighbourhood is three voxels in each of these rows."""


def statistics(framed: Framed) -> tuple[Doubles, Doubles]:
    """A row for tone difference, unless no voxel has a neighbour, and one for dependence."""
    rows = _ROWS[framed.across].dot((framed.shape[1] * framed.shape[2], framed.shape[2]))
    gaps, dependences = np.zeros((2, framed.highest + 1, 3 * len(rows) + 1), np.int64)
    around, equal = np.empty(CHUNK + 2, np.uint32), np.empty(CHUNK + 2, np.uint16)
    _count(framed.levels, rows, around, equal, gaps, dependences)
    sums, columns = emphases.start(1, 3 * len(rows))
    tones, values = np.empty((3, framed.highest)), np.empty((1, 5))
    kinds = _take_rows(gaps, dependences, tones, sums, columns)
    _tone_statistics(tones[0, :kinds], tones[1, :kinds], tones[2, :kinds], values[0])
    return values[: kinds > 0], emphases.statistics(sums, columns, framed.voxels)


@kernel((LEVELS, INDICES, WORDS, SHORTS, COUNTS, COUNTS))
def _count(
    levels: Array, rows: Array, around: Array, equal: Array, gaps: Array, dependences: Array
) -> None:
    """``gaps[i, n]`` sums n |i - their mean| over the voxels of level i that have n neighbours.

    That is a whole number, so the sums are exact. ``gaps[i, 0]`` counts the voxels that have none.
    """
    reach = rows[-1] + 1
    for start in range(reach, len(levels) - reach, CHUNK):
        own = levels[start : min(start + CHUNK, len(levels) - reach)]
        for x in range(len(own) + 2):
            around[x] = equal[x] = 0
        for row in rows:
            near = levels[start + row - 1 :]
            # The top byte counts the levels that are not 0, and the rest adds them up.
            for x in range(len(own) + 2):
                around[x] += near[x] + (min(near[x], np.uint16(1)) << 24)
            for x in range(len(own)):
                equal[x] += (near[x] == own[x]) + (near[x + 1] == own[x]) + (near[x + 2] == own[x])
        for x in range(len(own)):
            level = own[x]
            if level:
                # This includes the voxel, which adds nothing to the gap.
                block = np.int64(around[x]) + around[x + 1] + around[x + 2]
                valid, total = block >> 24, block & 0xFFFFFF
                gaps[level, np.uintp(valid - 1)] += abs(valid * level - total) + (valid == 1)
                dependences[level, equal[x]] += 1


@kernel((reads("int64"), COUNTS, writes("float64"), SUMS, COUNTS))
def _take_rows(
    gaps: Array, dependences: Array, tones: Doubles, sums: Doubles, columns: Array
) -> int:
    """``tones`` gets each level that has voxels with neighbours, their number and their gaps."""
    kinds = 0
    for level in range(1, len(gaps)):
        voxels = 0
        for count in dependences[level]:
            voxels += count
        if voxels:
            add_row(sums[0], columns[0], level, dependences[level])
        if voxels > gaps[level, 0]:
            tones[0, kinds], tones[1, kinds], tones[2, kinds] = level, voxels - gaps[level, 0], 0
            for valid in range(1, gaps.shape[1]):
                tones[2, kinds] += gaps[level, valid] / valid
            kinds += 1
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
