"""A trained model. Loading and applying one needs NumPy alone."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from texture_core.errors import UsageError
from texture_core.learning.arrays import Flags, Floats, Stored, Strings, chunks
from texture_core.learning.calibration import Calibration
from texture_core.learning.novelty import Novelty
from texture_core.learning.preprocessing.reduction import Reduction
from texture_core.learning.scorers import Scorer, winners

DECIMALS = 6


@dataclass(frozen=True)
class Predictions:
    label: Strings
    confidence: Floats
    """The probability that the label is right."""
    unfamiliarity: Floats
    """The distance from the training images; about 1 in 100 images like them exceed 1."""
    unfamiliar: Flags
    probabilities: Floats
    """Calibrated, with a column for each of the model's classes."""


@dataclass(frozen=True, eq=False)
class Model(Stored):
    classes: Strings
    reduction: Reduction
    scorer: Scorer
    calibration: Calibration
    novelty: Novelty

    def predict(self, features: Floats) -> Predictions:
        """Work is in double precision and results are rounded, so batching changes nothing."""
        width = self.reduction.maps[-1].columns.stop
        if features.shape[1:] != (width,):
            raise UsageError(f"the model needs rows of {width} features, not {features.shape[1:]}")
        codes = np.empty(len(features), np.intp)
        unfamiliarity = np.empty(len(features))
        probabilities = np.empty((len(features), len(self.classes)))
        for chunk in chunks(len(features), 512):
            rows = features[chunk].astype(np.float64)
            scores = self.scorer(self.reduction(rows))
            codes[chunk] = winners(scores)
            probabilities[chunk] = self.calibration(scores).round(DECIMALS)
            unfamiliarity[chunk] = self.novelty(rows, self.reduction)
        unfamiliarity = unfamiliarity.round(DECIMALS)
        confidence = probabilities[np.arange(len(codes)), codes]
        return Predictions(
            self.classes[codes], confidence, unfamiliarity, unfamiliarity > 1, probabilities
        )
