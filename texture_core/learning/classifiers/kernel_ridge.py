"""Kernel ridge regression on one-hot labels, which learns its block weights and its ridge."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from texture_core.learning.arrays import Floats
from texture_core.learning.classifiers.base import Classifier
from texture_core.learning.classifiers.landmarks import LandmarkRidge
from texture_core.learning.classifiers.ridge_tuning import RidgeSystem, Tuning, tune
from texture_core.learning.scorers import KernelScorer, gaussian_kernel

EXACT_ROWS = 2000
"""Past this many rows the solution is built on landmarks."""
TUNING_ROWS = 400
"""Weights and ridge are learned on a sample of at most this many rows."""
START_RIDGE = 0.005


class KernelRidge(Classifier):
    leans_to_common_classes = True

    def fit(self) -> KernelScorer:
        if not self._is_exact:
            return self._approximation.fit()
        return KernelScorer(self._stretch, self._centres, self._system.weights)

    def held_out_scores(self, enough: int) -> Floats:
        return (self._system if self._is_exact else self._approximation).held_out_scores()

    @property
    def _is_exact(self) -> bool:
        return len(self.sample.vectors) <= EXACT_ROWS

    @cached_property
    def tuning(self) -> Tuning:
        sample, settings = self.sample, self.settings
        rates = np.full(len(sample.widths), settings.gamma / sample.total_variance)
        rows = sample.targets.spread(TUNING_ROWS, settings.seed)
        return tune(sample.take(rows), Tuning(rates, settings.ridge or START_RIDGE), settings)

    @cached_property
    def _stretch(self) -> Floats:
        return np.repeat(np.sqrt(self.tuning.rates), self.sample.widths).astype(np.float32)

    @cached_property
    def _centres(self) -> Floats:
        return self.sample.vectors * self._stretch

    @cached_property
    def _system(self) -> RidgeSystem:
        centres = self._centres.astype(np.float64)
        return RidgeSystem(
            gaussian_kernel(centres, centres), self.sample.targets, self.tuning.ridge
        )

    @cached_property
    def _approximation(self) -> LandmarkRidge:
        return LandmarkRidge(self.sample, self._stretch, self.tuning.ridge, self.settings.seed)
