"""Ridge regression in closed form, and learning its block weights and ridge from held-out rows."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable
from functools import cached_property, partial
from typing import NamedTuple, TypeAlias

import numpy as np
from scipy.linalg import cho_solve, cholesky, lapack
from scipy.optimize import minimize

from texture_core.learning.arrays import Floats, log_sum_exp, spans
from texture_core.learning.classifiers.base import Classifier, Sample

EXACT_ROWS = 2000
"""Past this many rows, the system that has an equation for each is too slow to solve."""
TUNING_ROWS = 400
"""Weights and ridge are learned on a sample of at most this many rows."""
TUNING_ROWS_OF_NUMBERS = 800
"""One noisy number says less than a class does, and a ridge for few rows is too large for many."""
ROWS_OF_A_GROUP = 3
"""In tuning, a linked set counts as at most this many rows, since its rows err together."""
START_RIDGE = 0.005
PRIOR_DEVIATION = 1.5
"""The prior's standard deviation for the logarithm of each rate, and of the ridge."""
MAX_STEPS = 12

Loss: TypeAlias = Callable[[Floats, Floats, Floats], tuple[float, Floats]]
"""From scores, what is wanted and the rows' weights, to a sum and its gradient in the scores."""


class Tuning(NamedTuple):
    rates: Floats
    """The kernel is a function of the sum of rate * comparison over the blocks."""
    ridge: float


class RidgeSystem:
    """Solves ``(kernel + ridge / balance) weights = wanted``. It overwrites the kernel."""

    def __init__(self, kernel: Floats, sample: Sample, ridge: float) -> None:
        self._sample, self._targets = sample, sample.targets
        kernel[np.diag_indices_from(kernel)] += ridge / sample.targets.balance
        self._factor = cholesky(kernel.T, lower=True, overwrite_a=True, check_finite=False)
        self.weights = self._solve(sample.wanted)

    def held_out_scores(self, wanted: Floats | None = None) -> Floats:
        """With A the system's inverse, leaving out the rows g gives ``y[g] - A[g, g]^-1 w[g]``.

        Any other ``wanted`` columns cost only a product, under the sample's own class weights.
        """
        wanted = self._sample.wanted if wanted is None else wanted
        scores = wanted - self._solve_within_links(self._solve(wanted))
        scores[~self._targets.can_be_held_out] = np.nan
        return scores

    def loss(self, measure: Loss) -> tuple[float, Floats]:
        """The loss of the held-out scores, and its gradient in the matrix."""
        targets, inverse, wanted = self._targets, self._inverse, self._sample.wanted
        residuals = self._solve_within_links(self.weights)
        worth = np.minimum(1, ROWS_OF_A_GROUP / np.bincount(targets.links))[targets.links]
        counted = worth * targets.balance * targets.can_be_held_out
        loss, slopes = measure(wanted - residuals, wanted, counted)
        pull = self._solve_within_links(-slopes)
        spread = np.empty_like(inverse)
        for rows in targets.linked_rows:
            spread[rows] = pull[rows] @ residuals[rows].transpose(0, 2, 1) @ inverse[rows]
        return loss, inverse @ (spread - pull @ self.weights.T)

    @cached_property
    def _inverse(self) -> Floats:
        lower: Floats = lapack.dpotri(self._factor, lower=True)[0]
        return lower + np.tril(lower, -1).T

    def _solve(self, wanted: Floats) -> Floats:
        weights: Floats = cho_solve((self._factor, True), wanted, check_finite=False)
        return weights

    def _solve_within_links(self, values: Floats) -> Floats:
        solved = np.empty_like(values)
        for rows in self._targets.linked_rows:
            within = self._inverse[rows[:, :, None], rows[:, None, :]]
            solved[rows] = np.linalg.solve(within, values[rows])
        return solved


def log_loss(
    scores: Floats, wanted: Floats, counted: Floats, sharpness: float
) -> tuple[float, Floats]:
    """Return the log loss of a softmax of the scores times ``sharpness``, and its gradient."""
    logits, truth = sharpness * scores, wanted > 0
    logs = logits - log_sum_exp(logits)[:, None]
    return float(-counted @ logs[truth]), sharpness * counted[:, None] * (np.exp(logs) - truth)


def squared_loss(scores: Floats, wanted: Floats, counted: Floats) -> tuple[float, Floats]:
    slopes = counted[:, None] * (scores - wanted)
    return float(np.vdot(slopes, scores - wanted)) / 2, slopes


def _absolute_loss(scores: Floats, wanted: Floats, counted: Floats) -> tuple[float, Floats]:
    """A Laplace loss at its best scale, so that a few wrong labels do not set the weights."""
    errors = scores - wanted
    sizes = np.hypot(errors, 0.01)  # smooth at zero, for the optimiser
    scales = counted @ sizes / counted.sum()
    return float(counted.sum() * np.log(scales).sum()), counted[:, None] * errors / sizes / scales


class Ridge(Classifier):
    """Least squares with a kernel in which each block has a rate. It also fits real values."""

    leans_to_common_classes = True

    @property
    @abstractmethod
    def start_rate(self) -> float:
        """The rate from which tuning starts, for vectors of unit total variance."""

    @property
    @abstractmethod
    def sharpness(self) -> float:
        """The factor from scores to logits in tuning. A fitted one overfits with few labels."""

    @abstractmethod
    def compare(self, vectors: Floats) -> Floats:
        """A number for each pair of rows, which adds up over blocks."""

    @abstractmethod
    def kernel(self, comparisons: Floats) -> tuple[Floats, Floats | float]:
        """The kernel and its derivative in the comparisons, which it may overwrite."""

    @property
    def is_exact(self) -> bool:
        return len(self.sample.vectors) <= EXACT_ROWS

    @cached_property
    def tuning(self) -> Tuning:
        """Minimises the leave-one-group-out loss, under a log-normal prior about the start.

        The loss is a sum over the rows, so few labels move the start little and many move it far.
        """
        settings, count = self.settings, len(self.sample.widths)
        rates = np.full(count, self.start_rate / self.sample.total_variance)
        start = Tuning(rates, settings.ridge or START_RIDGE)
        free = np.append(np.full(count, settings.learn_weights), settings.ridge is None)
        if not free.any() or not self._tuning_sample.targets.can_be_held_out.any():
            return start

        def moved(steps: Floats) -> Tuning:
            factors = np.exp(PRIOR_DEVIATION * free * steps)
            return Tuning(start.rates * factors[:-1], float(start.ridge * factors[-1]))

        def objective(steps: Floats) -> tuple[float, Floats]:
            loss, slopes = self.loss_and_slopes(moved(steps))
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

    def loss_and_slopes(self, tuning: Tuning) -> tuple[float, Floats]:
        """The held-out loss, and its derivatives in the logarithms of the rates and the ridge."""
        sample, comparisons = self._tuning_sample, self._comparisons
        kernel, derivative = self.kernel(np.tensordot(tuning.rates, comparisons, 1))
        of_classes: Loss = partial(log_loss, sharpness=self.sharpness)
        measure = of_classes if sample.values is None else _absolute_loss
        loss, gradient = RidgeSystem(kernel, sample, tuning.ridge).loss(measure)
        by_rate = tuning.rates * np.tensordot(comparisons, gradient * derivative, 2)
        by_ridge = tuning.ridge * np.diag(gradient) @ (1 / sample.targets.balance)
        return loss, np.append(by_rate, by_ridge)

    @cached_property
    def stretch(self) -> Floats:
        """One factor a column, after which every block's rate is 1."""
        return np.repeat(np.sqrt(self.tuning.rates), self.sample.widths).astype(np.float32)

    @property
    def shares(self) -> Floats:
        variances = [self.sample.variances[span].sum() for span in spans(self.sample.widths)]
        shares: Floats = self.tuning.rates * variances
        shares /= shares.sum() or 1.0
        return shares

    @cached_property
    def stretched(self) -> Floats:
        return self.sample.array * self.stretch

    @cached_property
    def system(self) -> RidgeSystem:
        kernel, _ = self.kernel(self.compare(self.stretched.astype(np.float64)))
        return RidgeSystem(kernel, self.sample, self.tuning.ridge)

    @cached_property
    def _tuning_sample(self) -> Sample:
        count = TUNING_ROWS if self.sample.values is None else TUNING_ROWS_OF_NUMBERS
        return self.sample.take(self.sample.targets.spread(count, self.settings.seed))

    @cached_property
    def _comparisons(self) -> Floats:
        vectors, widths = self._tuning_sample.array, self.sample.widths
        return np.stack([self.compare(vectors[:, s].astype(np.float64)) for s in spans(widths)])
