"""Training on some rows of the examples, and predicting others."""

from __future__ import annotations

from collections.abc import Container
from dataclasses import dataclass, replace

import numpy as np

from texture_core.errors import UsageError
from texture_core.learning.arrays import Floats, Integers, Strings, chunks
from texture_core.learning.calibration import Calibration
from texture_core.learning.classifiers import CLASSIFIERS
from texture_core.learning.classifiers.base import Classifier, Sample
from texture_core.learning.evaluation.outcomes import Outcomes
from texture_core.learning.evaluation.splits import Targets
from texture_core.learning.examples import Examples
from texture_core.learning.intervals import Intervals
from texture_core.learning.preprocessing.reduction import Reduction
from texture_core.learning.scorers import Scorer, winners
from texture_core.learning.settings import ModelSettings

CALIBRATION_ROWS = 300
"""Held-out rows that suffice to calibrate the model of one split."""
MAX_CLASSES = 500
_CHECK = (
    "check the labels, and that the test split and the images linked to it leave some to train on"
)


def encode(examples: Examples, rows: Integers) -> tuple[Strings, Targets]:
    """The classes among these rows, and the rows' targets. Numbers are one nameless class."""
    if examples.continuous:
        if len(values := np.unique(examples.values[rows])) < 2:
            found = f"all are {values[0]:g}" if len(values) else "there are none"
            raise UsageError(f"training needs labels of at least two values, but {found}; {_CHECK}")
        return np.empty(0, str), Targets.of(np.zeros(len(rows), np.intp), examples.links[rows])
    classes, codes = np.unique(np.asarray(examples.labels[rows], str), return_inverse=True)
    if len(classes) < 2:
        found = f"all are labelled {str(classes[0])!r}" if len(classes) else "there are none"
        raise UsageError(f"training needs images of at least two classes, but {found}; {_CHECK}")
    if len(classes) > MAX_CLASSES:
        raise UsageError(
            f"the labels name {len(classes):,} classes and the limit is {MAX_CLASSES}; check that "
            "the label column holds classes, not names or measurements"
        )
    return classes, Targets.of(codes, examples.links[rows])


def standardised(examples: Examples, rows: Integers) -> Floats | None:
    """The ``values`` of a sample of these rows."""
    if not examples.continuous:
        return None
    values = examples.values[rows, None]
    scaled: Floats = (values - values.mean()) / values.std()
    return scaled


def fit_calibrated(classifier: Classifier, enough: int) -> tuple[Scorer, Calibration, Floats]:
    """The scorer, its calibration, and the held-out scores that the calibration rests on."""
    scorer, scores = classifier.fit_balanced(enough)
    sample = classifier.sample
    if np.isnan(scores).all():
        return (
            scorer,
            Calibration.fit(scorer(sample.vectors), sample.targets, verified=False),
            scores,
        )
    return scorer, Calibration.fit(scores, sample.targets), scores


@dataclass(frozen=True)
class Predictor:
    """Everything that is fitted on one training side."""

    classes: Strings
    reduction: Reduction
    scorer: Scorer
    calibration: Calibration | Intervals
    inner_scores: Floats
    """Of the training rows, each held out in turn; NaN where it was not."""

    @classmethod
    def train(
        cls,
        examples: Examples,
        rows: Integers,
        settings: ModelSettings,
        enough: int = CALIBRATION_ROWS,
        only: Container[str] | None = None,
    ) -> Predictor:
        """Calibrate on ``enough`` held-out rows, and use ``only`` the blocks of these names."""
        classes, targets = encode(examples, rows)
        reduction = Reduction.fit(examples.features, rows, examples.blocks, settings.seed, only)
        vectors = reduction.held_if_small(examples.features, rows)
        sample = Sample(vectors, targets, reduction.widths, standardised(examples, rows))
        if not examples.continuous:
            classifier = CLASSIFIERS[settings.classifier](sample, settings)
            return cls(classes, reduction, *fit_calibrated(classifier, enough))
        regressor = CLASSIFIERS[settings.for_numbers().classifier](sample, settings)
        scorer, scores = regressor.fit(), regressor.held_out_scores(enough)
        intervals = Intervals.fit(scores, examples.values[rows], targets.links)
        return cls(classes, reduction, scorer, intervals, scores)

    def test(self, examples: Examples, rows: Integers) -> Outcomes:
        scores = [
            self.scorer(self.reduction(examples.features[rows[chunk]].astype(np.float64)))
            for chunk in chunks(len(rows))
        ]
        return self.outcomes(examples, rows, np.vstack(scores))

    def outcomes(self, examples: Examples, rows: Integers, scores: Floats) -> Outcomes:
        blank = Outcomes.blank(rows)
        if isinstance(self.calibration, Intervals):
            estimates = self.calibration(scores)
            return replace(blank, prediction=estimates[:, 0].astype(str), estimates=estimates)
        codes, chances = winners(scores), self.calibration.with_priors(scores)
        given = np.asarray(examples.labels[rows], str)[:, None] == self.classes
        evidence = self.calibration.evidence(scores)
        return replace(
            blank,
            prediction=self.classes[codes],
            confidence=chances[np.arange(len(rows)), codes],
            label_probability=(chances * given).sum(axis=1),
            margin=evidence[:, -1] - evidence[:, 0],
            probabilities=self.calibration(scores),
        )
