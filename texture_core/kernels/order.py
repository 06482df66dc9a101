"""Exact quantiles, without sorting all the values."""

from __future__ import annotations

import math

import numpy as np

from texture_core.kernels import lanes, scratch
from texture_core.kernels.arrays import Floats
from texture_core.kernels.jit import FLOAT, kernel, reads, writes
from texture_core.kernels.lanes import WIDTH, load

_SAMPLE = 1024
_GOLDEN = (math.sqrt(5) - 1) / 2


def quantile(values: Floats, share: float) -> float:
    """As ``numpy.quantile``, for a whole number of vectors of finite values.

    A sample brackets the answer, and only the values inside the bracket are put in order.
    """
    position = share * (values.size - 1)
    rank, next_rank = math.floor(position), math.ceil(position)
    inside = scratch.borrow("bracket", values.shape)
    sample = inside[: min(_SAMPLE, values.size)]
    _draw(values, sample)
    sample.sort()
    middle, doubt = share * len(sample), 3 * math.sqrt(share * (1 - share) * len(sample)) + 2
    low = float(sample[int(middle - doubt)]) if middle > doubt else -math.inf
    high = float(sample[int(middle + doubt)]) if middle + doubt < len(sample) else math.inf
    below, count = _bracket(values, low, high, inside)
    if not below <= rank <= next_rank < below + count:
        below, count = _bracket(values, -math.inf, math.inf, inside)
    # NumPy selects one rank with vector instructions, but two with a far slower loop.
    inside[:count].partition(rank - below)
    first, second = float(inside[rank - below]), float(inside[next_rank - below : count].min())
    return first + (position - rank) * (second - first)


@kernel((reads("float32", 1), writes("float32", 1)))
def _draw(values: Floats, sample: Floats) -> None:
    """Steps of the golden ratio cover an image evenly, whatever its width."""
    for index in range(len(sample)):
        turns = index * _GOLDEN
        sample[index] = values[int((turns - np.floor(turns)) * len(values))]


@kernel((reads("float32", 1), FLOAT, FLOAT, writes("float32", 1)))
def _bracket(values: Floats, low: float, high: float, inside: Floats) -> tuple[int, int]:
    """How many values are below ``low``, and how many up to ``high`` were copied."""
    reached = count = 0
    for at in range(0, len(values), WIDTH):
        vector = load(values, at)
        reached += lanes.count(vector >= low)
        wanted = (vector >= low) * (high >= vector)
        lanes.store_where(inside, count, vector, wanted)
        count += lanes.count(wanted)
    return len(values) - reached, count
