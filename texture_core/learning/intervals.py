"""From scores to predicted numbers, with an interval that rests on held-out errors."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from texture_core.learning.arrays import Floats, Integers, Stored

COVERAGE = 0.9
FEW_GROUPS = 9
"""With fewer groups the coverage cannot be promised.

The largest of n errors exceeds only n in n + 1 new ones.
"""
DIGITS = 5
"""Predictions keep this many significant digits of the labels' standard deviation."""


@dataclass(frozen=True, eq=False)
class Intervals(Stored):
    """The prediction is ``centre + unit * score``, give or take ``reach``."""

    centre: float
    unit: float
    reach: float

    def __call__(self, scores: Floats) -> Floats:
        """Return three columns: the prediction, and the two ends of its interval."""
        estimates = self.centre + self.unit * scores.astype(np.float64)
        decimals = DIGITS - 1 - int(np.floor(np.log10(self.unit)))
        ends: Floats = estimates + self.reach * np.array([0, -1, 1])
        return ends.round(decimals)

    @classmethod
    def fit(cls, scores: Floats, values: Floats, links: Integers) -> Intervals:
        """Fit on ``scores``, which are held-out predictions of the standardised values, or NaN.

        Where nothing could be held out, the errors are those of always guessing the mean.
        """
        centre, unit = float(values.mean()), float(values.std())
        scored = ~np.isnan(scores[:, 0])
        if not scored.any():
            return cls(centre, unit, float(np.abs(values - centre).max()))
        errors = np.abs(centre + unit * scores[scored, 0] - values[scored])
        return cls(centre, unit, _reach(errors, links[scored]))


def _reach(errors: Floats, links: Integers) -> float:
    """Conformal prediction takes the quantile at ``COVERAGE * (1 + 1 / n)`` of n errors.

    Linked images tend to miss together, so n is the number of independent errors that would make
    the coverage as uncertain as these do.
    """
    covered = errors <= np.quantile(errors, COVERAGE)
    variance = np.square(np.bincount(links, covered - COVERAGE)).sum() / len(errors) ** 2
    level = COVERAGE + max(variance / (1 - COVERAGE), COVERAGE / len(errors))
    return float(np.quantile(errors, min(level, 1), method="inverted_cdf"))
