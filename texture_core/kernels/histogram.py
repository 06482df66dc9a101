"""IBSI's gray levels, and the statistics that only a histogram has."""

from __future__ import annotations

import math

import numpy as np

from texture_core.kernels.arrays import Array, Mask
from texture_core.kernels.jit import DOUBLE, kernel, reads, writes

# A value that lies on a bin's edge must not fall below it because the width was rounded.
_SLACK = 1e-9


def level_of(value: float, origin: float, width: float) -> float:
    """The bin of one value, counted from 1. It is infinite where the width is far too small."""
    return float(np.floor((value - origin) * (1 / width) + _SLACK)) + 1


def discretise(
    values: Array, inside: Mask, origin: float, width: float, count: int
) -> tuple[Array, Array]:
    """Each float's level from 1 to ``count``, with 0 outside, and how often each level occurs."""
    levels, counts = np.empty(values.shape, np.uint16), np.zeros(count + 1, np.int64)
    _discretise(values.ravel(), inside.ravel(), origin, 1 / width, levels.ravel(), counts)
    return levels, counts[1:]


@kernel(
    *(
        (reads(t, 1), reads("boolean", 1), DOUBLE, DOUBLE, writes("uint16", 1), writes("int64", 1))
        for t in ("float32", "float64")
    )
)
def _discretise(
    values: Array, inside: Mask, origin: float, scale: float, levels: Array, counts: Array
) -> None:
    top = len(counts) - 2.0
    for i in range(len(values)):
        level = (values[i] - origin) * scale + _SLACK
        level = level if level > 0 else 0.0
        levels[i] = (np.int32(level if level < top else top) + 1) * inside[i]
    for level in levels:
        if level:
            counts[level] += 1


@kernel((reads("int64", 1), DOUBLE))
def describe(counts: Array, mean: float) -> tuple[float, ...]:
    """Mode, entropy and uniformity, then the highest and the lowest gradient, each with its level.

    Of several modes, the nearest to the mean counts. Other ties go to the lower level.
    """
    total = 0
    for count in counts:
        total += count
    mode = rising = falling = 0
    entropy = uniformity = 0.0
    highest, lowest = -math.inf, math.inf
    for index in range(len(counts)):
        share = counts[index] / total
        entropy -= share * math.log2(share) if share else 0.0
        uniformity += share * share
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
