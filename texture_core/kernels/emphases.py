"""The statistics that the run, zone, distance and dependence matrices share.

Each counts things by gray level (the row, i) and by some size (the column, j), both from 1. A
kernel hands over one row at a time, and only a few sums and the columns' totals are kept.
"""

from __future__ import annotations

import math

import numpy as np

from texture_core.kernels.arrays import Array, Doubles
from texture_core.kernels.cooccurrence import n_log_n
from texture_core.kernels.jit import INT, helper, kernel, reads, writes

SUMS = writes("float64")
# The eight emphases come first, and then these.
_TOTAL, _ROW_SQUARES, _MEAN, _SPREAD, _LOGS, _SQUARES = range(8, 14)


def start(matrices: int, largest: int) -> tuple[Doubles, Array]:
    """The sums and the columns' totals of empty matrices, whose sizes reach ``largest``."""
    return np.zeros((matrices, _SQUARES + 1)), np.zeros((matrices, largest + 1), np.int64)


def statistics(sums: Doubles, columns: Array, voxels: int) -> Doubles:
    """IBSI's statistics, in its order, for each matrix. None may be empty.

    Sixteen are common to all. The last is the energy, which IBSI asks only of dependence.
    """
    values = np.empty((len(sums), 17))
    _finish(sums, columns, voxels, values)
    return values


@helper
def add_row(sums: Doubles, columns: Array, level: int, counts: Array) -> None:
    """Take in, and clear, the counts of one level by size."""
    total = small = large = 0.0
    for size in range(1, len(counts)):
        count = counts[size]
        if count:
            counts[size] = 0
            columns[size] += count
            total += count
            small += count / float(size) ** 2
            large += count * float(size) ** 2
            sums[_LOGS] += n_log_n(count)
            sums[_SQUARES] += float(count) ** 2
    high = float(level) ** 2
    sums[0] += small
    sums[1] += large
    sums[2] += total / high
    sums[3] += total * high
    sums[4] += small / high
    sums[5] += small * high
    sums[6] += large / high
    sums[7] += large * high
    sums[_TOTAL] += total
    sums[_ROW_SQUARES] += total * total
    # Welford's update keeps the variance of high levels exact.
    gap = level - sums[_MEAN]
    sums[_MEAN] += gap * (total / sums[_TOTAL])
    sums[_SPREAD] += total * gap * (level - sums[_MEAN])


@kernel((reads("float64"), reads("int64"), INT, writes("float64")))
def _finish(all_sums: Doubles, all_columns: Array, voxels: int, all_values: Doubles) -> None:
    for index in range(len(all_sums)):
        sums, columns, values = all_sums[index], all_columns[index], all_values[index]
        total = sums[_TOTAL]
        sizes, column_squares, spread = 0, 0.0, 0.0
        for size in range(len(columns)):
            sizes += size * columns[size]
        for size in range(len(columns)):
            if columns[size]:
                column_squares += float(columns[size]) ** 2
                spread += columns[size] * (size - sizes / total) ** 2
        for emphasis in range(8):
            values[emphasis] = sums[emphasis] / total
        values[8] = sums[_ROW_SQUARES] / total
        values[9] = sums[_ROW_SQUARES] / total**2
        values[10] = column_squares / total
        values[11] = column_squares / total**2
        values[12] = total / voxels
        values[13] = sums[_SPREAD] / total
        values[14] = spread / total
        values[15] = math.log2(total) - sums[_LOGS] / total if sums[_SQUARES] < total**2 else 0.0
        values[16] = sums[_SQUARES] / total**2
