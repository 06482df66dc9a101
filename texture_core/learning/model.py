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
        confidence, unfamiliarity = np.empty((2, len(features)))
        for chunk in chunks(len(features), 512):
            rows = features[chunk].astype(np.float64)
            scores = self.scorer(self.reduction(rows))
            codes[chunk] = winners(scores)
            confidence[chunk] = self.calibration(scores)[np.arange(len(rows)), codes[chunk]]
            unfamiliarity[chunk] = self.novelty(rows, self.reduction)
        unfamiliarity = unfamiliarity.round(DECIMALS)
        return Predictions(
            self.classes[codes], confidence.round(DECIMALS), unfamiliarity, unfamiliarity > 1
        )
