"""The least distance to a class mean: Euclidean, or under the pooled covariance."""

from __future__ import annotations

import numpy as np

from texture_core.learning.arrays import Floats, Integers, chunks
from texture_core.learning.classifiers.base import RefittedClassifier
from texture_core.learning.preprocessing.reduction import spectrum
from texture_core.learning.scorers import LinearScorer

COVARIANCE_ROWS = 20_000
"""The pooled covariance comes from a sample of at most this many rows."""


class NearestMean(RefittedClassifier):
    def fit_rows(self, rows: Integers) -> LinearScorer:
        vectors, codes = self.sample.array, self.sample.targets.codes
        counts = np.bincount(codes[rows])
        shares = np.diag(1 / counts)
        means = np.zeros((len(counts), vectors.shape[1]))
        for chunk in chunks(len(rows)):
            means += shares[:, codes[rows[chunk]]] @ vectors[rows[chunk]]
        # -|x - mean|^2 / 2, less the term in x alone, which all classes share.
        weights = self._whiten(means, rows)
        return LinearScorer(weights, -0.5 * np.einsum("cd,dc->c", means, weights))

    def _whiten(self, means: Floats, rows: Integers) -> Floats:
        """The inverse covariance times each mean, as columns."""
        return means.T


class Mahalanobis(NearestMean):
    def _whiten(self, means: Floats, rows: Integers) -> Floats:
        if len(rows) > COVARIANCE_ROWS:
            rows = rows[self.sample.targets.take(rows).spread(COVARIANCE_ROWS, self.settings.seed)]
        residuals = self.sample.array[rows].astype(np.float64)
        for chunk in chunks(len(rows)):
            residuals[chunk] -= means[self.sample.targets.codes[rows[chunk]]]
        freedom, width = max(len(rows) - len(means), 1), means.shape[1]
        scatter, axes = spectrum(residuals)
        variances = scatter / freedom
        if variances[0] <= 1e-12 * self.sample.total_variance:
            return means.T
        along = axes.T @ means.T
        if (
            len(variances) == width
            and freedom >= 2 * width
            and variances[-1] > 1e-10 * variances[0]
        ):
            return axes @ (along / variances[:, None])
        shrinkage = _oracle_shrinkage(variances, width, freedom)
        floor = shrinkage * variances.sum() / width
        inside = along / ((1 - shrinkage) * variances + floor)[:, None]
        weights: Floats = axes @ inside + (means.T - axes @ along) / floor
        return weights


def _oracle_shrinkage(eigenvalues: Floats, width: int, freedom: int) -> float:
    """The oracle approximating shrinkage of Chen, Wiesel, Eldar and Hero, towards the identity."""
    squares, trace = float(np.square(eigenvalues).sum()), float(eigenvalues.sum())
    excess = (freedom + 1) * (squares - trace**2 / width)
    return (squares + trace**2) / max(excess, squares + trace**2)
