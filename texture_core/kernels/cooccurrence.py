"""Counting pairs of gray levels, and the 25 statistics of the counts.

Pairs are unordered, so they are kept in a *triangle*: ``counts[i, j]``, i <= j, is the number of
pairs with levels i and j. The symmetric matrix is the triangle plus its transpose.
"""

from __future__ import annotations

import math
from typing import Any, TypeAlias

import numpy as np

from texture_core.kernels.arrays import Array, Doubles
from texture_core.kernels.jit import INT, helper, kernel, reads, writes

Totals: TypeAlias = tuple[float, float, float]
"""Over a matrix's cells: the largest, the sum of squares, and the sum of n log n."""

STATISTICS = 25
_FEW_PIXELS = 2048
"""Below this, clearing and adding up copies of the counters costs more than they save."""
_COUNTS = np.arange(2048, dtype=np.float64)
_N_LOG_N: Doubles = _COUNTS * np.log2(np.maximum(_COUNTS, 1))


def count_pairs(codes: Array, levels: int, offsets: Array) -> Array:
    """A triangle for each (rows >= 0, columns) offset. The code ``levels`` pairs with nothing."""
    # Neighbouring pairs mostly hit one counter, and each would wait for the last. So they take
    # turns among 2**spread copies of it, as many as the cache holds.
    spread = 0 if codes.size < _FEW_PIXELS or levels > 128 else 3 if levels <= 32 else 1
    table = np.empty((levels + 1) ** 2 << spread, np.uint32)
    places = np.empty(codes.shape[1], np.uint32)
    triangles = np.zeros((len(offsets), levels, levels), np.int64)
    _count(codes, offsets, spread, table, places, triangles)
    return triangles


def symmetric(triangles: Array) -> Array:
    matrices: Array = triangles + triangles.swapaxes(-1, -2)
    return matrices


def statistics(triangles: Array) -> Doubles:
    """IBSI's statistics, in its order, for each triangle. No pairs count as a flat image."""
    values = np.empty((len(triangles), STATISTICS))
    _summarise(triangles, np.empty((3, 2 * triangles.shape[1]), np.int64), values)
    return values


_TABLE = writes("uint32", 1)


@kernel((reads("uint16"), reads("int64"), INT, _TABLE, _TABLE, writes("int64", 3)))
def _count(
    codes: Array, offsets: Array, spread: int, table: Array, places: Array, triangles: Array
) -> None:
    height, width = codes.shape
    levels = triangles.shape[1]
    copies = 1 << spread
    side, step, turn = np.uint32((levels + 1) * copies), np.uint32(copies), np.uint32(copies - 1)
    for index in range(len(offsets)):
        down, right = offsets[index, 0], offsets[index, 1]
        length = width - abs(right)
        for place in range(len(table)):
            table[place] = 0
        for y in range(height - down):
            first, second = codes[y, max(-right, 0) :], codes[y + down, max(right, 0) :]
            for x in range(length):
                low, high = min(first[x], second[x]), max(first[x], second[x])
                places[x] = low * side + high * step + (np.uint32(x) & turn)
            for x in range(length):
                table[places[x]] += 1
        for i in range(levels):
            row, counters = triangles[index, i, i:], table[i * (levels + 2) * copies :]
            for copy in range(copies):
                for j in range(len(row)):
                    row[j] += counters[np.uintp(j * copies + copy)]


@helper
def n_log_n(count: int) -> float:
    """A count's part in an entropy."""
    return float(_N_LOG_N[count]) if count < len(_N_LOG_N) else count * math.log2(count)


@helper
def entropy_of(counts: Any, total: float) -> float:
    entropy = 0.0
    for count in counts:
        if count:
            entropy -= count / total * math.log2(count / total)
    return entropy


@helper
def _moment(counts: Any, total: float, centre: float, order: int) -> float:
    moment = 0.0
    for value in range(len(counts)):
        if counts[value]:
            term = counts[value] / total
            for _ in range(order):
                term *= value - centre
            moment += term
    return moment


@helper
def add_cell(histograms: Array, totals: Totals, low: int, gap: int, count: int) -> Totals:
    """Take in all the pairs of the levels ``low`` and ``low + gap``, which count from 0.

    The statistics need no more of a matrix than its ``histograms`` of levels, differences and
    sums, and the ``totals`` that this returns.
    """
    histograms[0, np.uintp(low)] += count
    histograms[0, np.uintp(low + gap)] += count
    histograms[1, np.uintp(gap)] += count
    histograms[2, np.uintp(2 * low + gap)] += count
    # In the symmetric matrix a count lies twice, or doubled on the diagonal.
    cell = count if gap else 2 * count
    peak, squares, logs = totals
    return max(peak, cell), squares + 2.0 * count * cell, logs + n_log_n(cell) * (2 if gap else 1)


@helper
def finish(histograms: Array, totals: Totals, levels: int, values: Doubles) -> None:
    """Fill in the statistics of the cells that were added."""
    width = histograms.shape[1] // 2
    marginal, differences, sums = histograms[0, :width], histograms[1, :width], histograms[2]
    peak, squares, logs = totals
    pairs = float(differences.sum())
    if pairs == 0:
        marginal[0], differences[0], sums[0] = 2, 1, 1
        pairs, peak, squares, logs = 1.0, 2.0, 4.0, 2.0
    cells = 2 * pairs

    mean = _moment(marginal, cells, 0.0, 1)
    variance = _moment(marginal, cells, mean, 2)
    mean_gap = _moment(differences, pairs, 0.0, 1)
    contrast = _moment(differences, pairs, 0.0, 2)
    tendency = _moment(sums, pairs, 2 * mean, 2)
    covariance = (tendency - contrast) / 4
    flat = variance == 0
    entropy = 0.0 if flat else math.log2(cells) - logs / cells
    level_entropy = entropy_of(marginal, cells)
    shared = 2 * level_entropy - entropy
    inverse = inverse_normalised = moment = moment_normalised = inverse_variance = 0.0
    for gap in range(len(differences)):
        if not differences[gap]:
            continue
        share = differences[gap] / pairs
        inverse += share / (1 + gap)
        inverse_normalised += share / (1 + gap / levels)
        moment += share / (1 + gap * gap)
        moment_normalised += share / (1 + gap * gap / (levels * levels))
        inverse_variance += share / (gap * gap) if gap else 0.0

    mean += 1  # IBSI counts levels from 1
    results = (
        peak / cells,
        mean,
        variance,
        entropy,
        mean_gap,
        _moment(differences, pairs, mean_gap, 2),
        entropy_of(differences, pairs),
        2 * mean,
        tendency,
        entropy_of(sums, pairs),
        squares / (cells * cells),
        contrast,
        mean_gap,
        inverse,
        inverse_normalised,
        moment,
        moment_normalised,
        inverse_variance,
        1.0 if flat else covariance / variance,
        covariance + mean * mean,
        tendency,
        _moment(sums, pairs, 2 * mean - 2, 3),
        _moment(sums, pairs, 2 * mean - 2, 4),
        0.0 if flat else -shared / level_entropy,
        math.sqrt(max(1 - math.exp(-2 * shared), 0.0)),
    )
    for column in range(STATISTICS):
        values[column] = results[column]


@kernel((reads("int64", 3), writes("int64"), writes("float64")))
def _summarise(triangles: Array, histograms: Array, values: Doubles) -> None:
    levels = triangles.shape[1]
    for index in range(len(triangles)):
        histograms[:] = 0
        totals = (0.0, 0.0, 0.0)
        for i in range(levels):
            row = triangles[index, i, i:]
            for gap in range(len(row)):
                if row[gap]:
                    totals = add_cell(histograms, totals, i, gap, row[gap])
        finish(histograms, totals, levels, values[index])
