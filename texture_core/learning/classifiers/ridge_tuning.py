"""Kernel ridge in closed form, and learning its block weights and ridge from held-out rows."""

from __future__ import annotations

from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_solve, cholesky, lapack
from scipy.optimize import minimize

from texture_core.learning.arrays import Floats, log_sum_exp, spans, squared_distances
from texture_core.learning.classifiers.base import Sample
from texture_core.learning.evaluation.splits import Targets
from texture_core.learning.scorers import gaussian
from texture_core.learning.settings import ModelSettings

PRIOR_DEVIATION = 1.5
"""Of the logarithm of each rate, and of the ridge, about its start."""
SHARPNESS = 6.0
"""Scores times this are taken for logits. It is fixed: a fitted one overfits with few labels."""
MAX_STEPS = 12


class Tuning(NamedTuple):
    rates: Floats
    """The kernel is ``exp(-sum of rate * squared distance)`` over the blocks."""
    ridge: float


class RidgeSystem:
    """Solves ``(kernel + ridge / balance) weights = targets``. It overwrites the kernel."""

    def __init__(self, kernel: Floats, targets: Targets, ridge: float) -> None:
        self._targets = targets
        self._wanted = targets.centred_one_hot(np.arange(len(targets)))
        kernel[np.diag_indices_from(kernel)] += ridge / targets.balance
        self._factor = cholesky(kernel.T, lower=True, overwrite_a=True, check_finite=False)
        self.weights: Floats = cho_solve((self._factor, True), self._wanted, check_finite=False)

    def held_out_scores(self) -> Floats:
        """With A the system's inverse, leaving out the rows g gives ``y[g] - A[g, g]^-1 w[g]``."""
        scores = self._wanted - self._solve_within_links(self.weights)
        scores[~self._targets.can_be_held_out] = np.nan
        return scores

    def loss(self) -> tuple[float, Floats]:
        """The class-balanced log loss of the held-out scores, and its gradient in the matrix."""
        targets, inverse = self._targets, self._inverse
        counted = targets.balance * targets.can_be_held_out
        residuals = self._solve_within_links(self.weights)
        logits = SHARPNESS * (self._wanted - residuals)
        logs = logits - log_sum_exp(logits)[:, None]
        truth = self._wanted > 0
        pull = self._solve_within_links(SHARPNESS * counted[:, None] * (truth - np.exp(logs)))
        spread = np.empty_like(inverse)
        for rows in targets.linked_rows:
            spread[rows] = pull[rows] @ residuals[rows].transpose(0, 2, 1) @ inverse[rows]
        return float(-counted @ logs[truth]), inverse @ (spread - pull @ self.weights.T)

    @cached_property
    def _inverse(self) -> Floats:
        lower: Floats = lapack.dpotri(self._factor, lower=True)[0]
        return lower + np.tril(lower, -1).T

    def _solve_within_links(self, values: Floats) -> Floats:
        solved = np.empty_like(values)
        for rows in self._targets.linked_rows:
            within = self._inverse[rows[:, :, None], rows[:, None, :]]
            solved[rows] = np.linalg.solve(within, values[rows])
        return solved


def tune(sample: Sample, start: Tuning, settings: ModelSettings) -> Tuning:
    """Minimise the leave-one-group-out loss, under a log-normal prior that is centred on the start.

    The loss is a sum over the rows, so few labels move the start little and many move it far.
    """
    free = np.append(np.full(len(start.rates), settings.learn_weights), settings.ridge is None)
    if not free.any() or not sample.targets.can_be_held_out.any():
        return start
    blocks = (sample.vectors[:, span].astype(np.float64) for span in spans(sample.widths))
    distances = np.stack([squared_distances(block, block) for block in blocks])

    def moved(steps: Floats) -> Tuning:
        factors = np.exp(PRIOR_DEVIATION * free * steps)
        return Tuning(start.rates * factors[:-1], float(start.ridge * factors[-1]))

    def objective(steps: Floats) -> tuple[float, Floats]:
        loss, slopes = loss_and_slopes(moved(steps), distances, sample.targets)
        return loss + float(steps @ steps) / 2, PRIOR_DEVIATION * free * slopes + steps

    best = minimize(
        objective,
        np.zeros(len(free)),
        jac=True,
        method="L-BFGS-B",
        bounds=[(-4, 4)] * len(free),
        options={"maxiter": MAX_STEPS, "ftol": 1e-3},
    )
    return moved(best.x)


def loss_and_slopes(tuning: Tuning, distances: Floats, targets: Targets) -> tuple[float, Floats]:
    """The held-out loss, and its derivatives in the logarithms of the rates and of the ridge."""
    kernel = gaussian(np.tensordot(tuning.rates, distances, 1))
    loss, gradient = RidgeSystem(kernel.copy(), targets, tuning.ridge).loss()
    by_rate = -tuning.rates * np.tensordot(distances, gradient * kernel, 2)
    return loss, np.append(by_rate, tuning.ridge * np.diag(gradient) @ (1 / targets.balance))
