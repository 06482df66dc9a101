"""A trained model. Loading and applying one needs NumPy alone."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from texture_core.errors import UsageError
from texture_core.learning.arrays import Flags, Floats, Stored, Strings, chunks, spans
from texture_core.learning.calibration import Calibration
from texture_core.learning.examples import FEW_ROWS
from texture_core.learning.intervals import Intervals
from texture_core.learning.novelty import Novelty
from texture_core.learning.poses import NAMES, Poses, upright
from texture_core.learning.preprocessing.reduction import Reduction
from texture_core.learning.scorers import LinearScorer, Scorer, winners

DECIMALS = 6
_TIMES_AS_LONG = 3


@dataclass(frozen=True)
class Predictions:
    label: Strings
    """A class, or the text of a number."""
    confidence: Floats
    """The probability that the label is right; NaN for a number."""
    unfamiliarity: Floats
    """The distance from the training images; about 1 in 100 images like them exceed 1."""
    unfamiliar: Flags
    probabilities: Floats
    """A column for each of the model's classes, all treated alike. The label has the largest."""
    pose: Strings
    """How the image lies beside the training images; "" where the features cannot tell."""
    estimates: Floats | None = None
    """For numbers, three columns: the prediction and the two ends of its 90% interval."""

    def minding_sizes(self, pixels: ArrayLike, largest: int) -> Predictions:
        """An image with far more ``pixels`` than the ``largest`` in training is unfamiliar too.

        Features see it reduced, so a whole slide could otherwise pass for one of its tiles.
        """
        if not largest:
            return self
        excess = (np.sqrt(np.asarray(pixels) / largest) / _TIMES_AS_LONG).round(DECIMALS)
        unfamiliarity = np.where(excess > 1, excess.clip(self.unfamiliarity), self.unfamiliarity)
        return replace(self, unfamiliarity=unfamiliarity, unfamiliar=unfamiliarity > 1)

    def columns(self) -> dict[str, NDArray[Any]]:
        """The columns that users see."""
        columns: dict[str, NDArray[Any]] = {"prediction": self.label, "confidence": self.confidence}
        if self.estimates is not None:
            names = ("prediction", "prediction_low", "prediction_high")
            columns = dict(zip(names, self.estimates.T, strict=True))
        return columns | {
            "unfamiliarity": self.unfamiliarity,
            "unfamiliar": self.unfamiliar,
            "pose": self.pose,
        }


def needs_review(confidence: Floats, unfamiliar: Flags, below: float | None) -> Flags:
    """``below`` is ``model.review_below``. A number has no confidence, and is never under it."""
    return unfamiliar | (confidence < (below or 0))


@dataclass(frozen=True, eq=False)
class Model(Stored):
    classes: Strings
    """Empty in a model that predicts numbers, whose scorer gives one column."""
    reduction: Reduction
    scorer: Scorer
    calibration: Calibration | Intervals
    novelty: Novelty
    smallest_class: int | None = None
    """The number of training images in the smallest class."""
    poses: Poses | None = None

    @property
    def keeps_rows(self) -> str | None:
        """Why training images' features can be read from this model; None if they cannot."""
        if self.scorer.keeps_rows:
            return "its classifier keeps them"
        if self.novelty.references is not None:
            return "release 0.1.0 trained it, and kept them to judge unfamiliar images by"
        if (self.smallest_class or 0) < FEW_ROWS:
            return f"it learned a class from fewer than {FEW_ROWS} images"
        return None

    @property
    def shares(self) -> Floats | None:
        """What each block counts for, adding up to 1; None unless the classifier learned that."""
        return self.scorer.shares

    @property
    def continuous(self) -> bool:
        return isinstance(self.calibration, Intervals)

    def predict(self, features: Floats) -> Predictions:
        """Work is in double precision and results are rounded, so batching changes nothing."""
        width = self.reduction.maps[-1].columns.stop
        if features.shape[1:] != (width,):
            raise UsageError(f"the model needs rows of {width} features, not {features.shape[1:]}")
        scores = np.empty((len(features), len(self.classes) or 1))
        unfamiliarity, pose = np.empty(len(features)), np.empty(len(features), NAMES.dtype)
        for chunk in chunks(len(features), 512):
            rows, pose[chunk] = upright(features[chunk], self.poses)
            scores[chunk] = self.scorer(self.reduction(rows))
            unfamiliarity[chunk] = self.novelty(rows, self.reduction, scores[chunk])
        unfamiliarity = unfamiliarity.round(DECIMALS)
        novelty = unfamiliarity, unfamiliarity > 1
        if isinstance(self.calibration, Intervals):
            estimates, none = self.calibration(scores), np.full(len(scores), np.nan)
            return Predictions(
                estimates[:, 0].astype(str), none, *novelty, scores[:, :0], pose, estimates
            )
        codes, probabilities = winners(scores), self.calibration(scores).round(DECIMALS)
        confidence = self.calibration.with_priors(scores)[np.arange(len(codes)), codes]
        return Predictions(
            self.classes[codes], confidence.round(DECIMALS), *novelty, probabilities, pose
        )


def without_axes(reduction: Reduction, scorer: Scorer) -> tuple[Reduction, Scorer]:
    """Fold any PCA into a linear scorer, which then gives the same scores.

    The axes are not kept, because training rows could be recovered from them.
    """
    if not isinstance(scorer, LinearScorer):
        return reduction, scorer
    weights = [
        scorer.weights[span] if part.axes is None else part.axes @ scorer.weights[span]
        for part, span in zip(reduction.maps, spans(reduction.widths), strict=True)
    ]
    maps = tuple(replace(part, axes=None) for part in reduction.maps)
    return Reduction(maps), replace(scorer, weights=np.vstack(weights))
