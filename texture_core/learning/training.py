"""Training a model and measuring it, or measuring one that was trained elsewhere."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from texture_core.errors import UsageError
from texture_core.learning.arrays import Flags, Floats, Integers, Strings
from texture_core.learning.copies import link_copies
from texture_core.learning.evaluation import permutations
from texture_core.learning.evaluation.folds import Fold, StartFolds, in_this_process, train_and_test
from texture_core.learning.evaluation.metrics import summarise
from texture_core.learning.evaluation.outcomes import Outcomes
from texture_core.learning.evaluation.protocols import (
    check_positive,
    name_classes,
    picked_notes,
    plan,
)
from texture_core.learning.evaluation.results import FEW_IMAGES, AnyEvaluation, Evaluation
from texture_core.learning.examples import Examples, training_rows
from texture_core.learning.intervals import FEW_GROUPS
from texture_core.learning.model import DECIMALS, Model, without_axes
from texture_core.learning.novelty import Novelty
from texture_core.learning.predictor import Predictor, encode
from texture_core.learning.settings import EvaluationSettings, ModelSettings


@dataclass(frozen=True)
class Fitted:
    """A model and how it did. Each array has a row for each example, and numbers are text."""

    model: Model
    evaluation: AnyEvaluation | None
    in_training: Flags
    heldout_prediction: Strings
    """The prediction of a model that saw nothing linked to the image, or "" if it was not tested.
    """
    heldout_confidence: Floats
    heldout_probabilities: Floats
    """A column for each of the model's classes; NaN where ``suggested_label`` is blank."""
    label_probability: Floats
    """The held-out probability of the given label, under any protocol; NaN where there is none."""
    suggested_label: Strings
    """The held-out prediction under any protocol; "" where there is none.

    It equals ``heldout_prediction`` wherever there is one.
    """
    notes: list[str]


def fit(
    examples: Examples,
    model_settings: ModelSettings,
    evaluation_settings: EvaluationSettings,
    start_folds: StartFolds | None = None,
) -> Fitted:
    """Train on the training rows. The evaluation settings never change the model.

    The folds are started first, and the model is trained while they run. ``start_folds`` is not
    called if there are none.
    """
    linked = link_copies(examples, model_settings.seed)
    examples = replace(examples, links=linked.links)
    in_training = training_rows(examples)
    rows = np.flatnonzero(in_training)
    _, targets = encode(examples, rows)
    planned = plan(examples, rows, evaluation_settings, model_settings.seed)
    # A split that trains on every row needs no model of its own.
    folds = [
        Fold(split, model_settings, linked.links)
        for split in planned.splits
        if len(split.train) < len(rows)
    ]
    start_folds = start_folds or in_this_process(examples)
    wait_for_folds = start_folds(train_and_test, folds) if folds else list

    final = Predictor.train(examples, rows, model_settings, enough=len(rows))
    novelty = Novelty.fit(
        examples.features, rows, targets, final.reduction, final.inner_scores, model_settings.seed
    )
    reduction, scorer = without_axes(final.reduction, final.scorer)
    model = Model(
        final.classes,
        reduction,
        scorer,
        final.calibration,
        novelty,
        int(targets.counts.min()),
        final.poses,
    )

    tested = [
        final.test(examples, test) for train, test in planned.splits if len(train) == len(rows)
    ]
    tested += wait_for_folds()
    evaluation = None
    if tested:
        outcomes, count = Outcomes.join(tested), evaluation_settings.permutations
        if planned.protocol == "split":
            significance = permutations.of_predictions(
                examples, outcomes, model.classes, count, model_settings.seed
            )
        else:
            significance = permutations.of_features(
                examples, examples.fair(rows), count, model_settings.seed
            )
        terms = evaluation_settings.positive, model.classes, significance
        evaluation = summarise(outcomes, examples, planned.protocol, planned.description, *terms)
        if evaluation_settings.protocol == "resubstitution":
            description = "resubstitution (the training images themselves, so optimistic)"
            seen = final.test(examples, examples.fair(rows))
            optimistic = summarise(seen, examples, "resubstitution", description, *terms)
            evaluation = optimistic.model_copy(update={"held_out": evaluation})

    aside = np.flatnonzero(examples.is_test)
    if len(aside) and planned.protocol != "split":
        tested.append(final.test(examples, aside))
    # An image has one outcome, for the mistakes and the audit alike. The inner scores fill the
    # gaps, and come first where the protocol's models have too few labels to audit with.
    inner = _inner_outcomes(final, examples, rows)
    parts = [*inner, *tested] if planned.protocol == "per-class" else [*tested, *inner]
    outcomes = _by_row(parts, len(in_training), model)
    was_tested = _by_row(tested, len(in_training), model).prediction != ""
    return Fitted(
        model=model,
        evaluation=evaluation,
        in_training=in_training,
        heldout_prediction=np.where(was_tested, outcomes.prediction, ""),
        heldout_confidence=np.where(was_tested, outcomes.confidence, np.nan),
        heldout_probabilities=outcomes.probabilities,
        label_probability=outcomes.label_probability,
        suggested_label=outcomes.prediction,
        notes=[
            *_notes(examples, in_training, evaluation, calibrated=bool(inner)),
            *planned.notes,
            *(_evaluation_notes(evaluation.fair) if evaluation else ()),
            *linked.notes,
        ],
    )


def score(model: Model, examples: Examples, settings: EvaluationSettings) -> Fitted:
    """Test a model that was trained elsewhere on all the examples, whatever their split.

    The caller leaves out the images that the model has seen.
    """
    rows, labels = np.arange(len(examples.labels)), np.asarray(examples.labels, str)
    if examples.continuous and not model.continuous:
        raise UsageError("model.from predicts classes, but labels.continuous asks for numbers")
    examples = replace(examples, continuous=model.continuous)
    if not model.continuous:
        check_positive(settings, np.union1d(labels, model.classes))
    no_scores = np.empty((0, len(model.classes)))
    predictor = Predictor(
        model.classes, model.reduction, model.scorer, model.calibration, no_scores, model.poses
    )
    tested = [predictor.test(examples, rows)] if len(rows) else []
    evaluation = None
    notes, fair = picked_notes(examples), examples.fair(rows)
    if len(fair) and settings.protocol != "none":
        scored = tested[0].take(fair)
        description = "an external test of a model trained elsewhere"
        significance = permutations.of_predictions(
            examples, scored, model.classes, settings.permutations, seed=0
        )
        terms = settings.positive, model.classes, significance
        evaluation = summarise(scored, examples, "external", description, *terms)
        if not model.continuous:
            notes += _unshared_class_notes(model.classes, labels)
        notes += _evaluation_notes(evaluation)
    outcomes = _by_row(tested, len(rows), model)
    return Fitted(
        model=model,
        evaluation=evaluation,
        in_training=np.zeros(len(rows), bool),
        heldout_prediction=outcomes.prediction,
        heldout_confidence=outcomes.confidence,
        heldout_probabilities=outcomes.probabilities,
        label_probability=outcomes.label_probability,
        suggested_label=outcomes.prediction,
        notes=notes,
    )


def _inner_outcomes(final: Predictor, examples: Examples, rows: Integers) -> list[Outcomes]:
    scored = ~np.isnan(final.inner_scores[:, 0])
    return (
        [final.outcomes(examples, rows[scored], final.inner_scores[scored])] if scored.any() else []
    )


def _by_row(parts: list[Outcomes], count: int, model: Model) -> Outcomes:
    """Each row's first outcome, and blanks for rows without one."""
    joined = Outcomes.join([*parts, Outcomes.blank(np.arange(count), len(model.classes))])
    first = joined.take(np.unique(joined.rows, return_index=True)[1])
    return replace(
        first,
        confidence=first.confidence.round(DECIMALS),
        probabilities=first.probabilities.round(DECIMALS),
    )


def _unshared_class_notes(classes: Strings, labels: Strings) -> Iterator[str]:
    if len(unknown := np.setdiff1d(labels, classes)):
        yield (
            f"Images of {name_classes(unknown)} count as wrong: the model knows only "
            f"{name_classes(classes)}."
        )
    if len(untested := np.setdiff1d(classes, labels)):
        yield f"The accuracy leaves out {name_classes(untested)}: there was no image to test."


def _evaluation_notes(evaluation: AnyEvaluation) -> list[str]:
    notes = _tiny_class_notes(evaluation) if isinstance(evaluation, Evaluation) else []
    if evaluation.too_few_groups:
        notes.append(
            f"{evaluation.independent_groups:,} independent groups or images are too few to tell "
            f"any result from chance: even a perfect one has p = {evaluation.smallest_p:.2g}. "
            "More groups would help; more images of the same groups would not."
        )
    return notes


def _tiny_class_notes(evaluation: Evaluation) -> list[str]:
    tiny = evaluation.tiny_classes
    others = evaluation.mean_recall(without=tiny)
    if not tiny or others is None:
        return []
    return [
        f"Fewer than {FEW_IMAGES} images were scored in {name_classes(np.array(tiny))}, but every "
        f"class counts alike in the balanced accuracy. The mean recall of the rest is {others:.1%}."
    ]


def _notes(
    examples: Examples, in_training: Flags, evaluation: AnyEvaluation | None, *, calibrated: bool
) -> list[str]:
    notes = []
    if dropped := int((~in_training & ~examples.is_test).sum()):
        notes.append(
            f"Left out of training for sharing a file, pixels, a patient or a group with a test "
            f"image: {dropped:,} of the labelled images."
        )
    if evaluation and evaluation.protocol != "split" and examples.is_test.any():
        notes.append(
            'The test images are neither trained on nor in this accuracy; protocol = "split" '
            "scores them."
        )
    if examples.continuous:
        if len(np.unique(examples.links[in_training])) < FEW_GROUPS:
            notes.append(
                f"Prediction intervals from fewer than {FEW_GROUPS} independent groups or images "
                "may hold less than 90% of new labels."
            )
    elif not calibrated:
        notes.append(
            "Confidence is a cautious guess, not a calibrated probability: no image can be held "
            "out without losing its class."
        )
    return notes
