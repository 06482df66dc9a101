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

MAX_ROWS = 1500
"""A model is fitted on a sample of at most so many labels."""
_SETTINGS = ModelSettings(classifier="linear", ridge=0.01, learn_weights=False)


@dataclass(frozen=True)
class QuickModel:
    classes: Integers
    """The code of the class in each column of scores."""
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
        sample = Sample(vectors, Targets.of(own, links), (vectors.shape[1],))
        return cls(classes, *fit_calibrated(Linear(sample, _SETTINGS), len(own)))

    def predict(self, vectors: Floats) -> Floats:
        """Each row has the code of a class and the confidence in it."""
        scores = self.scorer(vectors)
        best = scores.argmax(axis=1)
        chances = self.calibration.with_priors(scores)[np.arange(len(best)), best]
        return np.column_stack([self.classes[best], chances]).astype(np.float32)
