"""Quantiles without sorting."""

from __future__ import annotations

from texture_core.kernels.arrays import Floats


def quantile(values: Floats, share: float) -> float:
    """As ``numpy.quantile`` on 1-D values, which it reorders.

    NumPy selects one rank with vector instructions, but two with a scalar loop ten times slower.
    """
    position = share * (values.size - 1)
    rank = int(position)
    values.partition(rank)
    low = float(values[rank])
    if position == rank:
        return low
    return low + (position - rank) * (float(values[rank + 1 :].min()) - low)
