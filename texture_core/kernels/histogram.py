"""IBSI's gray levels, and the statistics of their histogram."""

from __future__ import annotations

import math

import numpy as np

from texture_core.kernels.arrays import Array, Doubles, Mask
from texture_core.kernels.cooccurrence import entropy_of
from texture_core.kernels.jit import DOUBLE, kernel, reads, writes
from texture_core.kernels.statistics import first_order_of_sorted

# A value that lies on a bin's edge must not fall below it because the width was rounded.
_SLACK = 1e-9


def level_of(value: float, origin: float, width: float) -> float:
    """The bin of one value, counted from 1. It is infinite where the width is far too small."""
    return float(np.floor((value - origin) * (1 / width) + _SLACK)) + 1


def discretise(values: Array, inside: Mask, origin: float, width: float, count: int) -> Array:
    """Each float's level from 1 to ``count``, with 0 outside."""
    levels = np.empty(values.shape, np.uint16)
    _discretise(values.ravel(), inside.ravel(), origin, 1 / width, count - 1, levels.ravel())
    return levels


def statistics(levels: Array, count: int) -> Doubles:
    """IBSI's 23 statistics of the levels that are not 0, in its order.

    The first 16 are those of any values. The energy and the root mean square are not asked for.
    """
    counts = np.zeros(count, np.int64)
    _count(levels.ravel(), counts)
    common = first_order_of_sorted(np.arange(1, count + 1, dtype=np.float32).repeat(counts))
    return np.concatenate([common[:-2], _describe(counts, common[0])])


@kernel(
    *(
        (reads(t, 1), reads("boolean", 1), DOUBLE, DOUBLE, DOUBLE, writes("uint16", 1))
        for t in ("float32", "float64")
    )
)
def _discretise(
    values: Array, inside: Mask, origin: float, scale: float, top: float, levels: Array
) -> None:
    for i in range(len(values)):
        level = (values[i] - origin) * scale + _SLACK
        level = level if level > 0 else 0.0
        levels[i] = (np.int32(level if level < top else top) + 1) * inside[i]


@kernel((reads("uint16", 1), writes("int64", 1)))
def _count(levels: Array, counts: Array) -> None:
    for level in levels:
        if level:
            counts[np.uintp(level - 1)] += 1


@kernel((reads("int64", 1), DOUBLE))
def _describe(counts: Array, mean: float) -> tuple[float, ...]:
    """Mode, entropy and uniformity, then the highest and the lowest gradient, each with its level.

    Of several modes, the nearest to the mean counts. Other ties go to the lower level.
    """
    total = counts.sum()
    mode = rising = falling = 0
    entropy, uniformity = entropy_of(counts, total), 0.0
    highest, lowest = -math.inf, math.inf
    for index in range(len(counts)):
        uniformity += (counts[index] / total) ** 2
        nearer = abs(index + 1 - mean) < abs(mode + 1 - mean)
        if counts[index] > counts[mode] or (counts[index] == counts[mode] and nearer):
            mode = index
        before, after = max(index - 1, 0), min(index + 1, len(counts) - 1)
        gradient = (counts[after] - counts[before]) / max(after - before, 1)
        if gradient > highest:
            highest, rising = gradient, index
        if gradient < lowest:
            lowest, falling = gradient, index
    return mode + 1.0, entropy, uniformity, highest, rising + 1.0, lowest, falling + 1.0
