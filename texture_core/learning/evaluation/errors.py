"""The figures for predicted numbers, each with an interval over linked sets."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import stdtrit

from texture_core.learning.arrays import Floats, Integers
from texture_core.learning.evaluation.outcomes import ranks
from texture_core.learning.evaluation.splits import Targets

JACKKNIFE_PARTS = 100
"""More linked sets than this are left out several at a time."""
_NEARLY_ONE = 1 - 1e-12


def error_figures(truth: Floats, predicted: Floats, links: Integers) -> dict[str, Any]:
    """Fields of a ``RegressionEvaluation``.

    Each interval is found on a scale without bounds, so that it keeps within the figure's own.
    """
    parts = Targets.of(links, links).links % JACKKNIFE_PARTS

    def with_interval(
        name: str,
        measure: Callable[[Floats, Floats], float],
        stretch: Callable[[Floats], Floats],
        restore: Callable[[Floats], Floats],
    ) -> dict[str, Any]:
        value, ends = measure(truth, predicted), None
        if parts.any():
            kept = (parts != part for part in range(parts.max() + 1))
            others = stretch(np.array([measure(truth[k], predicted[k]) for k in kept]))
            freedom = len(others) - 1
            reach = np.minimum(stdtrit(freedom, 0.975) * np.sqrt(freedom * others.var()), 20)
            ends = restore(stretch(np.array(value)) + np.array([-reach, reach]))
        return {
            name: None if np.isnan(value) else value,
            f"{name}_interval": None if ends is None or np.isnan(ends).any() else sorted(ends),
        }

    return {
        **with_interval("mae", mean_error, _log, np.exp),
        **with_interval("r2", _r2, lambda r2: _log(1 - r2), lambda x: 1 - np.exp(x)),
        **with_interval(
            "rank_correlation", _rank_correlation, lambda r: np.arctanh(r * _NEARLY_ONE), np.tanh
        ),
        "baseline_mae": mean_error(truth, np.median(truth, keepdims=True)),
    }


def mean_error(truth: Floats, predicted: Floats) -> float:
    return float(np.abs(predicted - truth).mean())


def _r2(truth: Floats, predicted: Floats) -> float:
    if not np.ptp(truth):
        return np.nan
    return float(1 - np.square(predicted - truth).mean() / truth.var())


def _rank_correlation(truth: Floats, predicted: Floats) -> float:
    if not (np.ptp(truth) and np.ptp(predicted)):
        return np.nan
    return float(np.corrcoef(ranks(truth), ranks(predicted))[0, 1])


def _log(values: Floats) -> Floats:
    return np.log(np.maximum(values, 1e-300))
