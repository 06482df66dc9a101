"""A linear model on the blocks, stretched by their learned weights. It keeps no training row."""

from __future__ import annotations

import math
from dataclasses import replace
from functools import cached_property, partial

from texture_core.learning.arrays import Floats
from texture_core.learning.classifiers.centres import cross_fitted, discriminant
from texture_core.learning.classifiers.descent import Descent, Objective
from texture_core.learning.classifiers.ridge import Ridge, log_loss, squared_loss
from texture_core.learning.scorers import LinearScorer

START_RATE = 0.25
"""The slope of the default recipe's Gaussian kernel, so that a ridge means the same to both."""
INTERCEPT = 100.0
"""The kernel's constant term. It is large, so that the ridge spares the bias."""
LOGIT_PENALTY = 3.0
"""Logistic regression's penalty on the weights of the logits, in multiples of the ridge."""
LOGIT_CURVATURE = 0.02
"""A typical p * (1 - p). It only affects how soon the descent gets there."""


class Linear(Ridge):
    """Ridge regression in closed form. With many rows, classes get the better logistic loss."""

    @property
    def start_rate(self) -> float:
        return START_RATE

    @property
    def sharpness(self) -> float:
        """The more rivals a class has, the further it must lead them."""
        return 4 + 2 * math.log(len(self.sample.targets.counts))

    def compare(self, vectors: Floats) -> Floats:
        return vectors @ vectors.T

    def kernel(self, comparisons: Floats) -> tuple[Floats, float]:
        comparisons += INTERCEPT
        return comparisons, 1.0

    def fit(self) -> LinearScorer:
        if not self.is_exact:
            return replace(self._descent.fit(), shares=self.shares)
        dual = self.system.weights
        bias = 0 * dual[0]
        if self._finds_centres:
            mix, bias = discriminant(self.system.held_out_scores(), self.sample.targets)
            dual = dual @ mix
        weights = self.stretch[:, None] * (self.stretched.T @ dual)
        return LinearScorer(weights, INTERCEPT * dual.sum(axis=0) + bias, shares=self.shares)

    def held_out_scores(self, enough: int) -> Floats:
        if not self.is_exact:
            return self._descent.held_out_scores(enough)
        scores = self.system.held_out_scores()
        if self._finds_centres:
            return cross_fitted(scores, self.sample.targets, self.settings.seed)
        return scores

    @property
    def _finds_centres(self) -> bool:
        """Whether to use `centres.py`. With two classes, neither can lie between others."""
        return self.settings.learn_weights and len(self.sample.targets.counts) > 2

    @cached_property
    def _descent(self) -> Descent:
        ridge, sharpness = self.tuning.ridge, self.sharpness
        objective = Objective(squared_loss, 1.0, ridge)
        if self.sample.values is None:
            objective = Objective(
                partial(log_loss, sharpness=sharpness),
                LOGIT_CURVATURE * sharpness**2,
                LOGIT_PENALTY * ridge * sharpness**2,
            )
        return Descent(self.sample, self.stretch, objective, self.settings.seed)
