"""A linear model on the blocks, stretched by their learned weights. It keeps no training row."""

from __future__ import annotations

from texture_core.learning.arrays import Floats
from texture_core.learning.classifiers.ridge import Ridge
from texture_core.learning.scorers import LinearScorer

START_RATE = 0.25
"""The slope of the default recipe's Gaussian kernel, so that a ridge means the same to both."""
INTERCEPT = 100.0
"""The kernel's constant term. It is large, so that the ridge spares the bias."""


class Linear(Ridge):
    @property
    def start_rate(self) -> float:
        return START_RATE

    def compare(self, vectors: Floats) -> Floats:
        return vectors @ vectors.T

    def kernel(self, comparisons: Floats) -> tuple[Floats, float]:
        comparisons += INTERCEPT
        return comparisons, 1.0

    def fit(self) -> LinearScorer:
        dual = self.system.weights
        weights = self.stretch[:, None] * (self.stretched.T @ dual)
        return LinearScorer(weights, INTERCEPT * dual.sum(axis=0), shares=self.shares)

    def held_out_scores(self, enough: int) -> Floats:
        return self.system.held_out_scores()
