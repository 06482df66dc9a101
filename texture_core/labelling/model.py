"""A classifier on the search vectors, which is quick enough to fit after every batch."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from texture_core.learning.arrays import Floats, Integers
from texture_core.learning.calibration import Calibration
from texture_core.learning.classifiers.base import Sample
from texture_core.learning.classifiers.linear import Linear
from texture_core.learning.evaluation.splits import Targets
from texture_core.learning.predictor import fit_calibrated
from texture_core.learning.scorers import Scorer
from texture_core.learning.settings import ModelSettings

MAX_ROWS = 1200
"""A model is fitted on a sample of at most so many labels."""
_SETTINGS = ModelSettings(classifier="linear", ridge=0.01, learn_weights=False)


@dataclass(frozen=True)
class QuickModel:
    classes: Integers
    """The code of the class in each column of scores."""
    counts: Integers
    """Of each one's labels."""
    scorer: Scorer
    calibration: Calibration
    held_out: Floats
    """The training rows' scores from a fit that saw nothing linked to them, or NaN."""

    @classmethod
    def fit(cls, vectors: Floats, codes: Integers, links: Integers) -> QuickModel | None:
        """None until there are two classes."""
        classes, own = np.unique(codes, return_inverse=True)
        if len(classes) < 2:
            return None
        fitted = fit_calibrated(_classifier(vectors, own, links), len(own))
        return cls(classes, np.bincount(own), *fitted)

    def predict(self, vectors: Floats) -> Floats:
        """Each row has the code of a class and the confidence in it."""
        scores = self.scorer(vectors)
        best = scores.argmax(axis=1)
        chances = self.calibration.with_priors(scores)[np.arange(len(best)), best]
        return np.column_stack([self.classes[best], chances]).astype(np.float32)


def classify(vectors: Floats, codes: Integers, others: Floats) -> Integers:
    """The classes of ``others`` under a model of these labels, or -1 where there are none."""
    classes, own = np.unique(codes, return_inverse=True)
    if len(classes) < 2:
        return np.full(len(others), classes[0] if len(classes) else -1)
    classifier = _classifier(vectors, own, np.arange(len(own)))
    scorer = classifier.fit_balanced(0)[0] if classifier.needs_offsets else classifier.fit()
    found: Integers = classes[scorer(others).argmax(axis=1)]
    return found


def _classifier(vectors: Floats, codes: Integers, links: Integers) -> Linear:
    return Linear(Sample(vectors, Targets.of(codes, links), (vectors.shape[1],)), _SETTINGS)
