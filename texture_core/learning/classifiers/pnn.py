"""The probabilistic neural network: Gaussian Parzen windows, averaged over each class."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from texture_core.learning.arrays import Floats, Integers, chunks, squared_distances
from texture_core.learning.classifiers.base import Classifier
from texture_core.learning.scorers import ParzenScorer, log_window_sums

WINDOWS = 6000
"""Past this many rows the windows sit on a sample, shared evenly by the classes."""
TUNING_ROWS = 600
SHARPNESSES = 2.0 ** np.arange(0, 9)
"""Candidates for total variance / (2 width^2)."""


class PNN(Classifier):
    def fit(self) -> ParzenScorer:
        return ParzenScorer(self._centres, self._counts, self._sharpness)

    def held_out_scores(self, enough: int) -> Floats:
        rows = self.sample.rows
        scores = np.vstack(
            [self._leave_out(rows[chunk], [self._sharpness])[0] for chunk in chunks(len(rows))]
        )
        scores[self._unscorable] = np.nan
        return scores

    @cached_property
    def _windows(self) -> Integers:
        rows = self.sample.targets.spread(WINDOWS, self.settings.seed)
        return rows[np.argsort(self.sample.targets.codes[rows], kind="stable")]

    @cached_property
    def _centres(self) -> Floats:
        return self.sample.array[self._windows]

    @cached_property
    def _counts(self) -> Integers:
        return np.bincount(self.sample.targets.codes[self._windows])

    @cached_property
    def _unscorable(self) -> Integers:
        return np.flatnonzero(~self.sample.targets.can_be_held_out)

    @cached_property
    def _sharpness(self) -> float:
        """The widest window with the best balanced accuracy when each linked set is left out."""
        targets = self.sample.targets
        candidates = (SHARPNESSES / self.sample.total_variance).tolist()
        rows = np.setdiff1d(targets.spread(TUNING_ROWS, self.settings.seed), self._unscorable)
        if not len(rows):
            return float(np.median(candidates))
        codes = targets.codes[rows]
        weights = 1 / np.bincount(codes)[codes]
        right = [weights @ (s.argmax(axis=1) == codes) for s in self._leave_out(rows, candidates)]
        return float(candidates[np.argmax(np.round(right, 9))])

    def _leave_out(self, rows: Integers, sharpnesses: list[float]) -> list[Floats]:
        links = self.sample.targets.links
        linked = links[rows, None] == links[self._windows]
        squared = squared_distances(self.sample.array[rows], self._centres)
        squared[linked] = squared.max() + 100 * self.sample.total_variance
        starts = np.cumsum(self._counts) - self._counts
        left = np.maximum(np.add.reduceat(~linked, starts, axis=1, dtype=np.intp), 1)
        return [log_window_sums(squared, self._counts, each) - np.log(left) for each in sharpnesses]
