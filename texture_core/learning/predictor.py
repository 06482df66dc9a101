"""Training on some rows of the examples, and predicting others."""

from __future__ import annotations

from collections.abc import Container
from dataclasses import dataclass, replace

import numpy as np

from texture_core.errors import UsageError
from texture_core.learning.arrays import Floats, Integers, Strings, chunks, spans
from texture_core.learning.calibration import Calibration
from texture_core.learning.classifiers import CLASSIFIERS
from texture_core.learning.classifiers.base import Classifier, Sample
from texture_core.learning.classifiers.linear import Linear
from texture_core.learning.classifiers.ridge import TUNING_ROWS
from texture_core.learning.evaluation.outcomes import Outcomes
from texture_core.learning.evaluation.splits import Targets
from texture_core.learning.examples import Examples
from texture_core.learning.intervals import Intervals
from texture_core.learning.poses import Poses, Twin, learn_poses, upright
from texture_core.learning.preprocessing.reduction import Reduction
from texture_core.learning.scorers import Scorer, winners
from texture_core.learning.settings import ModelSettings

CALIBRATION_ROWS = 300
"""This many held-out rows suffice to calibrate the model of one split."""
MAX_CLASSES = 500
_TRIAL = ModelSettings(classifier="linear", ridge=0.25, learn_weights=False)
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
    """Scale the rows' numbers to mean 0 and variance 1, or return None for classes."""
    if not examples.continuous:
        return None
    values = examples.values[rows, None]
    scaled: Floats = (values - values.mean()) / values.std()
    return scaled


def fit_calibrated(
    classifier: Classifier, enough: int, real: Targets | None = None
) -> tuple[Scorer, Calibration, Floats]:
    """The scorer, its calibration, and the held-out scores that the calibration rests on.

    Where the sample ends in added rows, ``real`` has the targets of those before them. Only they
    show how common each class is.
    """
    scorer, scores = classifier.fit_balanced(enough)
    targets = real or classifier.sample.targets
    scores = scores[: len(targets)]
    verified = not np.isnan(scores).all()
    basis = scores if verified else scorer(classifier.sample.vectors)[: len(targets)]
    return scorer, Calibration.fit(basis, targets, verified=verified), scores


def _by_evidence(
    reduction: Reduction, examples: Examples, rows: Integers, targets: Targets, seed: int
) -> Reduction:
    """Zero the blocks that need evidence, if their held-out scores do not follow the labels.

    Such a block is blank where it does not apply, as colour is in a gray picture. That is evidence
    only if it holds for most of some class. Otherwise two gray strays would claim all gray images.
    """
    columns = spans([block.width for block in examples.blocks])
    tried = {c.start for c, b in zip(columns, examples.blocks, strict=True) if b.needs_evidence}
    chosen, maps = targets.spread(TUNING_ROWS, seed), list(reduction.maps)
    targets, values = targets.take(chosen), standardised(examples, rows)
    counted = targets.balance * targets.can_be_held_out
    for k, part in enumerate(maps):
        if part.start not in tried or not part.scale.any():
            continue
        features = examples.features[rows[chosen]]
        is_blank = part.is_blank(features)
        if (np.bincount(targets.codes, is_blank) <= targets.counts / 2).all():
            if is_blank.any():
                own = Reduction.fit(features, np.flatnonzero(~is_blank), examples.blocks, seed)
                part = next(one for one in own.maps if one.start == part.start)
            maps[k] = part = replace(part, skips_blanks=True)
        if counted.any():
            wanted = None if values is None else values[chosen]
            sample = Sample(part(features), targets, (part.width,), wanted)
            scores = np.nan_to_num(Linear(sample, _TRIAL).held_out_scores(len(chosen)))
            agreement = counted * (scores * sample.wanted).sum(axis=1)
            if agreement.mean() < agreement.std() / len(chosen) ** 0.5:
                maps[k] = replace(part, mean=0 * part.mean, scale=0 * part.scale, gain=0.0)
    return Reduction(tuple(maps))


def _with_twins(
    sample: Sample, twins: list[Twin], features: Floats, reduction: Reduction
) -> Sample:
    """Add a moved copy of each image as an example of its class's ``Twin``, linked to the image."""
    targets = sample.targets
    parts = [(sample.array, targets.codes, targets.links)]
    for twin in twins:
        rows = np.flatnonzero(targets.codes == twin.code)
        moved = reduction(twin.of(features[rows]))
        parts.append((moved, np.full(len(rows), twin.other), targets.links[rows]))
    vectors, codes, links = map(np.concatenate, zip(*parts, strict=True))
    return Sample(vectors, Targets(codes, links), sample.widths)


@dataclass(frozen=True)
class Predictor:
    """Everything that is fitted on one training side."""

    classes: Strings
    reduction: Reduction
    scorer: Scorer
    calibration: Calibration | Intervals
    inner_scores: Floats
    """The held-out scores of the training rows, with NaN where a row was not held out."""
    poses: Poses | None = None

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
        if settings.learn_weights:
            reduction = _by_evidence(reduction, examples, rows, targets, settings.seed)
        poses, twins = learn_poses(examples, rows, targets, reduction, settings.seed)
        vectors = reduction.held_if_small(examples.features, rows)
        sample = Sample(vectors, targets, reduction.widths, standardised(examples, rows))
        if not examples.continuous:
            if twins:
                sample = _with_twins(sample, twins, examples.features[rows], reduction)
            classifier = CLASSIFIERS[settings.classifier](sample, settings)
            return cls(classes, reduction, *fit_calibrated(classifier, enough, targets), poses)
        regressor = CLASSIFIERS[settings.for_numbers().classifier](sample, settings)
        scorer, scores = regressor.fit(), regressor.held_out_scores(enough)
        intervals = Intervals.fit(scores, examples.values[rows], targets.links)
        return cls(classes, reduction, scorer, intervals, scores, poses)

    def test(self, examples: Examples, rows: Integers) -> Outcomes:
        scores = []
        for chunk in chunks(len(rows)):
            features, _ = upright(examples.features[rows[chunk]], self.poses)
            scores.append(self.scorer(self.reduction(features)))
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
