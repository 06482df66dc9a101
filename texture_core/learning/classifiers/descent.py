"""A linear model of many rows, from passes that each sum a loss and its gradient over batches."""

from __future__ import annotations

from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from texture_core.learning.arrays import Floats, chunks
from texture_core.learning.classifiers.base import INNER_FOLDS, Sample
from texture_core.learning.classifiers.ridge import Loss
from texture_core.learning.evaluation.splits import NEVER_HELD_OUT, assign_folds
from texture_core.learning.preprocessing.reduction import spectrum
from texture_core.learning.rows import LazyRows
from texture_core.learning.scorers import LinearScorer

MAX_PASSES = 20
PRECONDITIONER_ROWS = 2000
MAX_WEIGHTS = 1 << 20
"""The inner folds' models share their passes with the whole one, up to this many weights in all."""


class Objective(NamedTuple):
    """``sum of balance * loss + penalty * |weights / stretch|^2 / 2``."""

    loss: Loss
    curvature: float
    """The loss's typical second derivative in a score, near the solution."""
    penalty: float


class Descent:
    """Preconditioned L-BFGS. Batches are added in order, so where they are done changes nothing."""

    def __init__(self, sample: Sample, stretch: Floats, objective: Objective, seed: int) -> None:
        self._sample, self._rows = sample, LazyRows.of(sample.vectors)
        self._stretch, self._objective = stretch[:, None], objective
        self._seed, self._folds = seed, assign_folds(sample.targets, INNER_FOLDS, seed)
        # Each model leaves out one fold. The first is the whole one, so its fold has no rows.
        left_out = [INNER_FOLDS, *np.setdiff1d(self._folds, [NEVER_HELD_OUT]).tolist()]
        at_once = max(1, MAX_WEIGHTS // (len(stretch) * sample.wanted.shape[1]))
        self._rounds = [left_out[chunk] for chunk in chunks(len(left_out), at_once)]

    def fit(self) -> LinearScorer:
        models, own = self._first_round, slice(self._sample.wanted.shape[1])
        return LinearScorer(models.weights[:, own].astype(float), models.bias[own].astype(float))

    def held_out_scores(self, enough: int) -> Floats:
        scores = np.full(self._sample.wanted.shape, np.nan)
        for number, folds in enumerate(self._rounds):
            rows, own = np.nonzero(self._folds[:, None] == folds)
            if len(rows) and enough > 0:
                models = self._solve(folds) if number else self._first_round
                by_model = np.vstack(list(self._rows.select(rows).batches(models)))
                scores[rows] = by_model.reshape(len(rows), len(folds), -1)[range(len(rows)), own]
                enough -= len(rows)
        return scores

    @cached_property
    def _first_round(self) -> LinearScorer:
        return self._solve(self._rounds[0])

    def _solve(self, folds: list[int]) -> LinearScorer:
        """The models that leave out each of these folds, side by side."""
        wanted, (loss, curvature, penalty) = self._sample.wanted, self._objective
        counted = self._sample.targets.balance[:, None] * (self._folds[:, None] != folds)
        shape = len(self._stretch) + 1, len(folds) * wanted.shape[1]
        # The first step has length 1. In this unit it gives scores of about the wanted size.
        unit = float(curvature * len(folds) * np.square(wanted).sum()) ** 0.5

        def models(point: Floats) -> tuple[LinearScorer, Floats]:
            weights = self._precondition(unit * point.reshape(shape))
            return LinearScorer(self._stretch * weights[:-1], weights[-1]), weights[:-1]

        def objective(point: Floats) -> tuple[float, Floats]:
            scorer, weights = models(point)
            total = penalty * float(np.square(weights).sum(dtype=np.float64)) / 2
            gradient = np.zeros(shape)
            for part, slopes in self._rows.batches(partial(_sums, loss, scorer), wanted, counted):
                total += part
                gradient += slopes
            gradient[:-1] = self._stretch * gradient[:-1] + penalty * weights
            return total, unit * self._precondition(gradient).ravel().astype(np.float64)

        options = {"maxfun": MAX_PASSES, "ftol": 1e-5}
        start = np.zeros(shape).ravel()
        return models(minimize(objective, start, jac=True, method="L-BFGS-B", options=options).x)[0]

    def _precondition(self, values: Floats) -> Floats:
        """Times the inverse root of an estimate of the Hessian. The last row is the bias."""
        axes, along, of_bias = self._preconditioner
        weights, bias = np.vsplit(values.astype(axes.dtype), [-1])
        # Directions outside the axes are taken to be like the last of them.
        weights = along[-1] * weights + axes @ ((along - along[-1])[:, None] * (axes.T @ weights))
        return np.vstack([weights, of_bias * bias])

    @cached_property
    def _preconditioner(self) -> tuple[Floats, Floats, float]:
        rows = self._sample.targets.spread(PRECONDITIONER_ROWS, self._seed)
        scatter, axes = spectrum(self._rows[rows] * self._stretch.T, len(rows) // 2)
        curvature = self._objective.curvature * len(self._rows)
        along = (curvature * scatter / len(rows) + self._objective.penalty) ** -0.5
        return axes, along, curvature**-0.5


def _sums(
    loss: Loss, models: LinearScorer, vectors: Floats, wanted: Floats, counted: Floats
) -> tuple[float, Floats]:
    """One batch's loss and gradient. ``counted`` has a column for each of the models."""
    scores = np.hsplit(models(vectors).astype(np.float64), counted.shape[1])
    losses, parts = zip(*map(loss, scores, [wanted] * len(scores), counted.T), strict=True)
    slopes = np.hstack(parts).astype(vectors.dtype)
    slopes[np.abs(slopes) < 1e-20] = 0  # denormal products are slow
    return sum(losses), np.vstack([(slopes.T @ vectors).T, slopes.sum(axis=0)])
