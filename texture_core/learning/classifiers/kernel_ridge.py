"""Ridge regression with a Gaussian kernel, which learns its block weights and its ridge."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property

from texture_core.learning.arrays import Floats, squared_distances
from texture_core.learning.classifiers.landmarks import LandmarkRidge
from texture_core.learning.classifiers.ridge import Ridge
from texture_core.learning.scorers import KernelScorer, gaussian


class KernelRidge(Ridge):
    @property
    def start_rate(self) -> float:
        return self.settings.gamma

    @property
    def sharpness(self) -> float:
        return 6.0

    def compare(self, vectors: Floats) -> Floats:
        return squared_distances(vectors, vectors)

    def kernel(self, comparisons: Floats) -> tuple[Floats, Floats]:
        kernel = gaussian(comparisons)
        return kernel, -kernel

    def fit(self) -> KernelScorer:
        if not self.is_exact:
            return replace(self._approximation.fit(), shares=self.shares)
        return KernelScorer(self.stretch, self.stretched, self.system.weights, shares=self.shares)

    def held_out_scores(self, enough: int) -> Floats:
        return (self.system if self.is_exact else self._approximation).held_out_scores()

    @cached_property
    def _approximation(self) -> LandmarkRidge:
        return LandmarkRidge(self.sample, self.stretch, self.tuning.ridge, self.settings.seed)
