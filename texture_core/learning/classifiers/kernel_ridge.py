"""Kernel ridge regression on one-hot labels, which learns its block weights and its ridge."""

from __future__ import annotations

from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_solve, cholesky, lapack

from texture_core.learning.arrays import Floats, spans, squared_distances
from texture_core.learning.classifiers.balance import balanced_log_loss
from texture_core.learning.classifiers.base import Classifier, Sample
from texture_core.learning.classifiers.landmarks import LandmarkRidge
from texture_core.learning.scorers import KernelScorer, gaussian, gaussian_kernel
from texture_core.learning.settings import ModelSettings
from texture_core.learning.splits import Targets

EXACT_ROWS = 2000
"""Past this many rows the solution is built on landmarks."""
TUNING_ROWS = 400
"""Weights and ridge are learned on a sample of at most this many rows."""
START_RIDGE = 0.02
STEP = 4.0
MAX_STEPS = 2


class Tuning(NamedTuple):
    emphasis: Floats
    """What each block's squared distance is multiplied by."""
    ridge: float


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
        rows = self.sample.targets.spread(TUNING_ROWS, self.settings.seed)
        return tune(self.sample.take(rows), self.settings)

    @cached_property
    def _stretch(self) -> Floats:
        rates = _rates(self.sample, self.tuning.emphasis, self.settings.gamma)
        return np.repeat(np.sqrt(rates), self.sample.widths).astype(np.float32)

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
        root = lapack.dtrtri(self._factor, lower=True)[0].T  # A = root @ root.T
        scores = self._wanted.copy()
        for rows in self._targets.linked_rows:
            part = root[rows]
            scores[rows] -= np.linalg.solve(part @ part.transpose(0, 2, 1), self.weights[rows])
        scores[~self._targets.can_be_held_out] = np.nan
        return scores


def tune(sample: Sample, settings: ModelSettings) -> Tuning:
    """Walk each block's emphasis, then the ridge, up or down while the held-out loss falls."""
    count = len(sample.widths)
    start = np.append(np.ones(count), settings.ridge or START_RIDGE)
    free = list(range(count)) if settings.learn_weights and count > 1 else []
    if settings.ridge is None:
        free.append(count)
    if not free or not sample.targets.can_be_held_out.any():
        return Tuning(start[:count], float(start[count]))

    blocks = (sample.vectors[:, span].astype(np.float64) for span in spans(sample.widths))
    distances = np.stack([squared_distances(block, block) for block in blocks])

    def loss(point: Floats) -> float:
        rates = _rates(sample, point[:count], settings.gamma)
        system = RidgeSystem(
            gaussian(np.tensordot(rates, distances, 1)), sample.targets, point[count]
        )
        return balanced_log_loss(system.held_out_scores(), sample.targets)

    best, lowest = start, loss(start)
    for index in free:
        for factor in (1 / STEP, STEP):
            for _ in range(MAX_STEPS):
                trial = best.copy()
                trial[index] *= factor
                if (value := loss(trial)) > 0.99 * lowest:
                    break
                best, lowest = trial, value
            if best[index] != start[index]:
                break
    return Tuning(best[:count], float(best[count]))


def _rates(sample: Sample, emphasis: Floats, gamma: float) -> Floats:
    """Each block's factor in the kernel's exponent: gamma over the emphasised total variance."""
    total = float(np.repeat(emphasis, sample.widths) @ sample.variances)
    return emphasis * (gamma / (total or 1.0))
