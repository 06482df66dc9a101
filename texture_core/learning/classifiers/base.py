from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from texture_core.learning.arrays import Floats, Integers
from texture_core.learning.calibration import UNBALANCED
from texture_core.learning.classifiers.balance import class_offsets
from texture_core.learning.evaluation.splits import Targets, k_fold
from texture_core.learning.preprocessing.reduction import moments
from texture_core.learning.rows import LazyRows, Matrix
from texture_core.learning.scorers import Scorer
from texture_core.learning.settings import ModelSettings

INNER_FOLDS = 5


@dataclass(frozen=True)
class Sample:
    """Scaled and reduced training vectors, with every class present."""

    vectors: Matrix
    targets: Targets
    widths: tuple[int, ...]
    """The widths of the blocks that lie side by side in each vector."""
    values: Floats | None = None
    """For regression, a row of standardised values for each vector. All codes are then 0."""

    @property
    def rows(self) -> Integers:
        return np.arange(len(self.vectors))

    @cached_property
    def array(self) -> Floats:
        """All the vectors at once, for the classifiers that need them so."""
        return self.vectors.load() if isinstance(self.vectors, LazyRows) else self.vectors

    @cached_property
    def wanted(self) -> Floats:
        """What least squares fits: the values, or else the classes."""
        return self.targets.centred_one_hot(self.rows) if self.values is None else self.values

    @cached_property
    def variances(self) -> Floats:
        return moments(self.vectors, self.rows)[1]

    @property
    def total_variance(self) -> float:
        return float(self.variances.sum()) or 1.0

    def take(self, rows: Integers) -> Sample:
        values = None if self.values is None else self.values[rows]
        return Sample(self.vectors[rows], self.targets.take(rows), self.widths, values)


class Classifier(ABC):
    """One classifier at work on one sample. It gives every class the same prior."""

    leans_to_common_classes: ClassVar[bool] = False
    """True if it can fit its training rows exactly, so that class weights have no effect."""

    def __init__(self, sample: Sample, settings: ModelSettings) -> None:
        self.sample = sample
        self.settings = settings

    @property
    def needs_offsets(self) -> bool:
        counts = self.sample.targets.counts
        return self.leans_to_common_classes and bool(counts.max() > UNBALANCED * counts.min())

    def fit_balanced(self, enough: int) -> tuple[Scorer, Floats]:
        """``fit`` and ``held_out_scores``, both corrected for any lean to common classes."""
        scorer, scores = self.fit(), self.held_out_scores(enough)
        if not self.needs_offsets:
            return scorer, scores
        offsets = class_offsets(scores, self.sample.targets, self.settings.seed)
        return scorer.shifted(offsets), scores + offsets

    @abstractmethod
    def fit(self) -> Scorer: ...

    @abstractmethod
    def held_out_scores(self, enough: int) -> Floats:
        """Each row's scores from a fit that saw no row linked to it; NaN where there is none.

        The work may stop once ``enough`` rows have theirs.
        """


class RefittedClassifier(Classifier):
    """A classifier with no closed form for held-out scores: they come from inner folds."""

    @abstractmethod
    def fit_rows(self, rows: Integers) -> Scorer: ...

    def fit(self) -> Scorer:
        return self.fit_rows(self.sample.rows)

    def held_out_scores(self, enough: int) -> Floats:
        targets = self.sample.targets
        scores = np.full((len(targets), len(targets.counts)), np.nan)
        # With few labels each one counts, and models that lack a fifth would understate confidence.
        folds = int(np.clip(3000 // len(targets), INNER_FOLDS, 15))
        for train, test in k_fold(targets, folds, self.settings.seed):
            scores[test] = self.fit_rows(train)(self.sample.array[test])
            enough -= len(test)
            if enough <= 0:
                break
        return scores
