"""Kernel least squares for many rows: the Nyström approximation, summed chunk by chunk."""

from __future__ import annotations

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from texture_core.learning.arrays import Floats, Integers, chunks
from texture_core.learning.classifiers.base import INNER_FOLDS, Sample
from texture_core.learning.evaluation.splits import NEVER_HELD_OUT, assign_folds
from texture_core.learning.scorers import KernelScorer, gaussian_kernel

LANDMARKS = 1500


class LandmarkRidge:
    """Minimises ``sum balance * |f(x) - target|^2 + ridge * |f|^2`` over kernels at the landmarks.

    The normal equations are summed fold by fold, so leaving a fold out is a subtraction.
    """

    def __init__(self, sample: Sample, stretch: Floats, ridge: float, seed: int) -> None:
        self._sample = sample
        self._stretch = stretch
        self._centres = sample.array[sample.targets.spread(LANDMARKS, seed)] * stretch
        # Wide vectors make the kernel the main cost, and take more room than keeping it does.
        is_wide = sample.vectors.shape[1] >= len(self._centres)
        self._kept = self._kernel(sample.rows) if is_wide else None
        folds = assign_folds(sample.targets, INNER_FOLDS, seed)
        self._folds = {int(fold): np.flatnonzero(folds == fold) for fold in np.unique(folds)}
        self._parts = {fold: self._equations(rows) for fold, rows in self._folds.items()}
        self._whole = np.sum(list(self._parts.values()), axis=0)
        centres = self._centres.astype(np.float64)
        penalty = gaussian_kernel(centres, centres)
        penalty[np.diag_indices_from(penalty)] += 1e-4  # landmarks can coincide
        self._whole[:, : len(centres)] += ridge * penalty

    def fit(self) -> KernelScorer:
        return self._solve(self._whole)

    def held_out_scores(self) -> Floats:
        scores = np.full(self._sample.wanted.shape, np.nan)
        for fold, rows in self._folds.items():
            if fold != NEVER_HELD_OUT:
                weights = self._solve(self._whole - self._parts[fold]).weights
                for chunk in chunks(len(rows)):
                    scores[rows[chunk]] = self._design(rows[chunk]) @ weights
        return scores

    def _design(self, rows: Integers) -> Floats:
        return self._kernel(rows) if self._kept is None else self._kept[rows]

    def _kernel(self, rows: Integers) -> Floats:
        """Return the kernel between these rows and the landmarks."""
        vectors = self._sample.array
        kernel = np.empty((len(rows), len(self._centres)), vectors.dtype)
        for chunk in chunks(len(rows)):
            kernel[chunk] = gaussian_kernel(vectors[rows[chunk]] * self._stretch, self._centres)
        return kernel

    def _equations(self, rows: Integers) -> Floats:
        """``[K'WK, K'WY]`` for these rows."""
        targets, count = self._sample.targets, len(self._centres)
        wanted, roots = self._sample.wanted[rows], np.sqrt(targets.balance[rows])[:, None]
        equations = np.zeros((count, count + wanted.shape[1]))
        for chunk in chunks(len(rows), 4096):
            design = self._design(rows[chunk]) * roots[chunk]
            equations[:, :count] += design.T @ design
            equations[:, count:] += design.T @ (wanted[chunk] * roots[chunk])
        return equations

    def _solve(self, equations: Floats) -> KernelScorer:
        gram, moment = np.hsplit(equations, [len(self._centres)])
        # Rounding grows with the number of rows, and must not outweigh a small ridge.
        gram = np.array(gram)
        gram[np.diag_indices_from(gram)] *= 1 + 1e-11
        factor = cho_factor(gram.T, overwrite_a=True, check_finite=False)
        weights = cho_solve(factor, moment, check_finite=False)
        return KernelScorer(self._stretch, self._centres, weights)
