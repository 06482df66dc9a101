"""One-against-one support vector machines with a Gaussian kernel."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from texture_core.learning.arrays import Floats, Integers
from texture_core.learning.classifiers.base import RefittedClassifier
from texture_core.learning.classifiers.landmarks import LandmarkRidge
from texture_core.learning.scorers import PairwiseScorer, Scorer, gaussian_kernel

EXACT_ROWS = 8000
"""Past this many rows the machine is a least-squares one, on landmarks."""


class SVM(RefittedClassifier):
    leans_to_common_classes = True

    def fit(self) -> Scorer:
        return super().fit() if self._is_exact else self._approximation.fit()

    def held_out_scores(self, enough: int) -> Floats:
        if self._is_exact:
            return super().held_out_scores(enough)
        return self._approximation.held_out_scores()

    def fit_rows(self, rows: Integers) -> PairwiseScorer:
        # Imported here because it takes most of a second, and no other classifier needs it.
        from sklearn import config_context
        from sklearn.svm import SVC

        kernel = (
            self._kernel if len(rows) == len(self._kernel) else self._kernel[rows].take(rows, 1)
        )
        codes = self.sample.targets.codes[rows]
        balance = dict(enumerate(self.sample.targets.take(rows).class_weights))
        machine = SVC(
            C=self.settings.cost, kernel="precomputed", class_weight=balance, random_state=0
        )
        with config_context(assume_finite=True, skip_parameter_validation=True):
            machine.fit(np.ascontiguousarray(kernel, np.float64), codes)
        count = len(machine.classes_)
        bias = np.zeros((count, count))
        # For two classes alone, scikit-learn's sign favours the second.
        bias[np.triu_indices(count, 1)] = machine.intercept_ * (-1 if count == 2 else 1)
        centres = self.sample.array[rows[machine.support_]] * self._stretch
        return PairwiseScorer(
            self._stretch, centres, machine.n_support_, machine.dual_coef_, bias - bias.T
        )

    @property
    def _is_exact(self) -> bool:
        return len(self.sample.vectors) <= EXACT_ROWS

    @cached_property
    def _stretch(self) -> Floats:
        factor = (self.settings.gamma / self.sample.total_variance) ** 0.5
        return np.full(self.sample.vectors.shape[1], factor, np.float32)

    @cached_property
    def _kernel(self) -> Floats:
        vectors = self.sample.array * self._stretch
        return gaussian_kernel(vectors, vectors)

    @cached_property
    def _approximation(self) -> LandmarkRidge:
        return LandmarkRidge(self.sample, self._stretch, 1 / self.settings.cost, self.settings.seed)
