"""From class scores to probabilities, fitted on scores of rows that the scorer had not seen."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from texture_core.learning.arrays import Floats, Stored, log_sum_exp
from texture_core.learning.evaluation.splits import Targets

FIT_ROWS = 5000
UNBALANCED = 1.5
"""Classes count as equally common if the largest is at most this many times the smallest."""


@dataclass(frozen=True, eq=False)
class Calibration(Stored):
    """Probabilities are ``softmax(-slope * (gap / unit)^power)``, a gap being how far a score
    trails the best. Like the classifiers they treat all classes alike, so the largest wins.

    A prediction of a rare class is right less often than that suggests. So its confidence comes
    from the same softmax with a ``bias``, which is a multiple of the log class frequencies.
    """

    unit: float
    slope: float
    power: float
    bias: Floats

    def evidence(self, scores: Floats) -> Floats:
        """Log-likelihoods, up to a constant for each row."""
        return -self.slope * (_gaps(scores) / self.unit) ** self.power

    def __call__(self, scores: Floats) -> Floats:
        return np.exp(_log_softmax(self.evidence(scores)))

    def with_priors(self, scores: Floats) -> Floats:
        """The chance that each class is the right one, where they are as common as in training."""
        return np.exp(_log_softmax(self.evidence(scores) + self.bias))

    @classmethod
    def fit(cls, scores: Floats, targets: Targets, *, verified: bool = True) -> Calibration:
        """Fit by maximum likelihood on the rows whose scores are not NaN.

        Scores that are not ``verified`` are of training rows. They only set the unit, so that a
        typical lead counts as odds of 2 to 1.
        """
        rows = np.flatnonzero(~np.isnan(scores[:, 0]))
        rows = rows[:: -(-len(rows) // FIT_ROWS)]
        gaps = _gaps(scores[rows])
        unit = float(np.median(np.sort(gaps, axis=1)[:, 1])) or 1.0
        log_prior = np.log(targets.counts / targets.counts.max())
        log_prior *= targets.counts.max() > UNBALANCED * targets.counts.min()
        if not verified:
            return cls(unit, float(np.log(2)), 0.5, 0 * log_prior)
        # As in Platt's method, the targets hold back one row's worth of doubt, so that separable
        # classes give a confidence that grows with the evidence instead of 1.
        doubt = 1 / (len(rows) + 2)
        wanted = np.full(gaps.shape, doubt / (gaps.shape[1] - 1))
        wanted[np.arange(len(rows)), targets.codes[rows]] = 1 - doubt
        slope, power, share = _maximise_likelihood(gaps / unit, log_prior, wanted)
        return cls(unit, slope, power, share * log_prior)


def _gaps(scores: Floats) -> Floats:
    gaps: Floats = scores.max(axis=1, keepdims=True) - scores.astype(np.float64)
    return np.round(gaps, 9)


def _log_softmax(logits: Floats) -> Floats:
    return logits - log_sum_exp(logits)[:, None]


def _maximise_likelihood(gaps: Floats, log_prior: Floats, wanted: Floats) -> list[float]:
    from scipy.optimize import minimize  # not needed to apply a model

    log_gaps = np.log(np.where(gaps > 0, gaps, 1))
    start = np.array([1.0, 1.0, 0.5])
    stiffness = np.array([0.0, 4.0, 1.0])  # few rows cannot settle the power or the share

    def loss(point: Floats) -> tuple[float, Floats]:
        slope, power, share = point
        bent = np.exp(power * log_gaps) * (gaps > 0)
        logs = _log_softmax(share * log_prior - slope * bent)
        excess = np.exp(logs) - wanted
        pull = excess * bent
        gradient = [-pull.sum(), -slope * (pull * log_gaps).sum(), excess.sum(axis=0) @ log_prior]
        offset = point - start
        return stiffness @ offset**2 / 2 - (wanted * logs).sum(), gradient + stiffness * offset

    bounds = [(1e-3, 100), (0.2, 1.5), (0, 1)]
    best = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds)
    return [float(value) for value in best.x]
