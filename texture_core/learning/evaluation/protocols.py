"""Evaluation protocols: which rows train, which are scored, and what the user should know."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace

import numpy as np

from texture_core.errors import UsageError
from texture_core.learning.arrays import Integers, Strings
from texture_core.learning.evaluation import splits
from texture_core.learning.evaluation.outcomes import means, ranks
from texture_core.learning.evaluation.splits import Split, Targets
from texture_core.learning.examples import Examples
from texture_core.learning.predictor import encode
from texture_core.learning.settings import EvaluationSettings, ProtocolName
from texture_core.settings import unknown

MAX_LEFT_OUT = 1000
"""``leave-one-out`` trains once for each linked set, and refuses more than this many."""
MAX_STRATA = 10
"""Numbers are cut into at most this many ranges, which every fold has its share of."""


@dataclass(frozen=True)
class EvaluationPlan:
    protocol: ProtocolName
    description: str
    splits: list[Split]
    """Rows of the examples. Empty when there is no fair accuracy to give."""
    notes: list[str] = field(default_factory=list)


def plan(
    examples: Examples, rows: Integers, settings: EvaluationSettings, seed: int
) -> EvaluationPlan:
    """The held-out splits of the protocol, given the rows that may be trained on."""
    classes = np.unique(np.asarray(examples.labels, str))
    if not examples.continuous:
        check_positive(settings, classes)
    if settings.protocol == "none":
        return EvaluationPlan("none", "no evaluation", [])
    draft = _PLANNERS[settings.protocol](examples, rows, settings, seed)
    sides = (Split(train, examples.fair(test)) for train, test in draft.splits)
    draft = replace(draft, splits=[split for split in sides if len(split.test)])
    tested = np.concatenate([rows[:0], *(split.test for split in draft.splits)])
    if examples.continuous:
        note = (
            "No error is given: it needs two groups of images that share no file, pixels, patient "
            "or group, and labels that still differ when one is left out. Label more groups."
        )
        return draft if draft.splits else replace(draft, notes=[note])
    unscored = np.setdiff1d(classes, np.asarray(examples.labels[tested], str))
    picked = picked_notes(examples)
    if len(classes) - len(unscored) < 2 and picked:
        note = (
            "No accuracy is given yet: it needs such images of two classes, each in two groups or "
            "more. The labelling page's offers include them."
        )
        return EvaluationPlan(draft.protocol, draft.description, [], [*picked, note])
    if len(classes) - len(unscored) < 2:
        note = (
            "No accuracy is given: it needs two classes with images to test that share no file, "
            f"pixels, patient or group with the training images, and {name_classes(unscored)} "
            "had none. Label images from more groups."
        )
        return EvaluationPlan(draft.protocol, draft.description, [], [note])
    notes = [*draft.notes, *picked]
    if len(unscored):
        notes.append(
            f"The accuracy leaves out {name_classes(unscored)}, with no {'such ' * bool(picked)}"
            "image to test. To be tested, a class needs images from two or more files, patients "
            "or groups."
        )
    return EvaluationPlan(draft.protocol, draft.description, draft.splits, notes)


def picked_notes(examples: Examples) -> list[str]:
    if examples.picked is None or not examples.picked.any():
        return []
    return [
        "Only images that were drawn at random, or that the job itself labels, are scored: "
        f"{(~examples.picked).sum():,} of {len(examples.picked):,}. The rest were picked on the "
        "labelling page for what they show, and would bias the accuracy."
    ]


def check_positive(settings: EvaluationSettings, classes: Strings) -> None:
    if settings.positive is not None and settings.positive not in classes:
        raise UsageError(
            f"evaluation.positive: {unknown('class', settings.positive, classes.tolist())}"
        )


def name_classes(classes: Strings) -> str:
    """A phrase for a note, such as "the classes 'a', 'b'"."""
    names = ", ".join(map(repr, classes[:5].tolist()))
    rest = f" and {len(classes) - 5} more" if len(classes) > 5 else ""
    return f"the {'class' if len(classes) == 1 else 'classes'} {names}{rest}"


def among(rows: Integers, parts: Iterable[Split]) -> list[Split]:
    """Splits of positions within ``rows``, as splits of those rows."""
    return [Split(rows[train], rows[test]) for train, test in parts]


def folds_of(examples: Examples, rows: Integers, count: int, seed: int) -> list[Split]:
    """Grouped folds of these rows, each with its share of every class or range of numbers."""
    _, targets = encode(examples, rows)
    if not examples.continuous:
        return among(rows, splits.k_fold(targets, count, seed))
    values = examples.values
    order = ranks(means(values[rows, None], targets.links)[:, 0])
    strata = (order - 1) * np.clip(len(order) // count, 1, MAX_STRATA) // len(order)
    codes = np.unique(strata, return_inverse=True)[1][targets.links]
    parts = splits.k_fold(Targets(codes, targets.links), count, seed)
    return [split for split in among(rows, parts) if np.ptp(values[split.train])]


def _fair_folds(examples: Examples, rows: Integers, count: int, seed: int) -> list[Split]:
    if examples.continuous:
        return folds_of(examples, rows, count, seed)
    _, targets = encode(examples, rows)
    parts = splits.k_fold(targets, count, seed)
    return among(rows, splits.equalise_training_sides(parts, targets, seed))


def _k_fold(
    examples: Examples, rows: Integers, settings: EvaluationSettings, seed: int
) -> EvaluationPlan:
    sets = encode(examples, rows)[1].links_per_class
    # A smaller class is tested in as many of the folds as it has sets.
    folds = int(np.clip(sets.max(), 2, settings.folds))
    notes = []
    if folds < settings.folds:
        limit = "there are only" if examples.continuous else "no class has more than"
        notes.append(
            f"Using {folds} folds instead of {settings.folds}: {limit} {folds} "
            "independent images or groups."
        )
    parts = _fair_folds(examples, rows, folds, seed)
    return EvaluationPlan("k-fold", f"{folds}-fold cross-validation", parts, notes)


def _leave_one_out(
    examples: Examples, rows: Integers, settings: EvaluationSettings, seed: int
) -> EvaluationPlan:
    _, targets = encode(examples, rows)
    count = int(targets.links.max()) + 1
    if count > MAX_LEFT_OUT:
        raise UsageError(
            f"leave-one-out would train {count:,} models and the limit is {MAX_LEFT_OUT:,}; "
            'use protocol = "k-fold"'
        )
    unit = "image" if count == len(rows) else "group"
    parts = _fair_folds(examples, rows, count, seed)
    return EvaluationPlan("leave-one-out", f"leaving one {unit} out", parts)


def _per_class(
    examples: Examples, rows: Integers, settings: EvaluationSettings, seed: int
) -> EvaluationPlan:
    if examples.continuous:
        raise UsageError(
            'a continuous target has no classes for evaluation.protocol = "per-class"; use "k-fold"'
        )
    classes, targets = encode(examples, rows)
    parts = splits.per_class(targets, settings.per_class, settings.repeats, seed)
    short = np.zeros(len(classes), bool)
    for part in parts:
        short |= np.bincount(targets.codes[part.train]) < settings.per_class
    notes = []
    if short.any():
        notes.append(
            f"Fewer than {settings.per_class} images were trained on in "
            f"{name_classes(classes[short])}, for want of more to spare."
        )
    description = f"training on {settings.per_class} images a class, {len(parts)} times"
    return EvaluationPlan("per-class", description, among(rows, parts), notes)


def _split(
    examples: Examples, rows: Integers, settings: EvaluationSettings, seed: int
) -> EvaluationPlan:
    test = np.flatnonzero(examples.is_test)
    if not len(test):
        raise UsageError(
            'protocol = "split" needs test images: give the label table a "split" column with '
            '"train" or "test" in each row'
        )
    unseen = np.setdiff1d(np.asarray(examples.labels[test], str), encode(examples, rows)[0])
    notes = []
    if len(unseen) and not examples.continuous:
        notes.append(f"Test images of {name_classes(unseen)} count as wrong: none was trained on.")
    return EvaluationPlan("split", "the label table's split", [Split(rows, test)], notes)


_PLANNERS: dict[
    ProtocolName, Callable[[Examples, Integers, EvaluationSettings, int], EvaluationPlan]
] = {
    "k-fold": _k_fold,
    "per-class": _per_class,
    "split": _split,
    "leave-one-out": _leave_one_out,
    "resubstitution": _k_fold,  # the held-out figure that goes beside it
}
