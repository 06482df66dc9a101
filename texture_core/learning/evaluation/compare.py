"""Every candidate against every classifier, then forward selection, with a nested estimate."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from texture_core.errors import UsageError
from texture_core.learning.arrays import Floats, Integers
from texture_core.learning.classifiers import CLASSIFIERS
from texture_core.learning.classifiers.base import Classifier, Sample
from texture_core.learning.copies import Linked, can_tell_copies, link_copies
from texture_core.learning.evaluation import permutations
from texture_core.learning.evaluation.errors import mean_error
from texture_core.learning.evaluation.folds import StartFolds, in_this_process
from texture_core.learning.evaluation.metrics import summarise
from texture_core.learning.evaluation.outcomes import Outcomes
from texture_core.learning.evaluation.protocols import folds_of, plan
from texture_core.learning.evaluation.results import Comparison, Trial
from texture_core.learning.evaluation.splits import Split
from texture_core.learning.examples import Examples, training_rows
from texture_core.learning.predictor import Predictor, encode, standardised
from texture_core.learning.preprocessing.reduction import Reduction
from texture_core.learning.scorers import winners
from texture_core.learning.settings import (
    REGRESSORS,
    ClassifierName,
    EvaluationSettings,
    ModelSettings,
)

MAX_COMBINED = 4
SELECTION_FOLDS = 3
"""The nested estimate selects within each training side by this many folds."""
OFFSET_ROWS = 100
"""A trial corrects its lean towards common classes on this many held-out rows."""
MAX_TRAINING_ROWS = 2000
"""A larger training side is sampled, evenly by class."""


class Selection(NamedTuple):
    """One task: a forward selection over ``splits``, whose winner is then tried on ``outer``."""

    splits: list[Split]
    settings: ModelSettings
    links: Integers
    """They replace those of the examples, which do not join near duplicates."""
    outer: Split | None = None


class Selected(NamedTuple):
    tables: list[list[Trial]]
    outcomes: Outcomes | None


def compare(
    examples: Examples,
    model_settings: ModelSettings,
    evaluation_settings: EvaluationSettings,
    start_folds: StartFolds | None = None,
) -> Comparison:
    """Compare the candidates, which are the distinct block names. Only tasks read the features."""
    seed, start_folds = model_settings.seed, start_folds or in_this_process(examples)
    linked = Linked(examples.links, [])
    if can_tell_copies(examples.blocks):
        (linked,) = start_folds(link_copies, [seed])()
    examples = replace(examples, links=linked.links)
    rows = np.flatnonzero(training_rows(examples))
    as_k_fold = evaluation_settings.model_copy(update={"protocol": "k-fold"})
    usable = evaluation_settings.protocol in ("per-class", "split")
    outer = plan(examples, rows, evaluation_settings if usable else as_k_fold, seed)
    # The label table's test images must not choose the winner.
    tabled = plan(examples, rows, as_k_fold, seed) if outer.protocol == "split" else outer
    for planned in (outer, tabled):
        if not planned.splits:
            raise UsageError(f"nothing can be compared. {planned.notes[0]}")

    def limited(split: Split) -> Split:
        chosen = encode(examples, split.train)[1].spread(MAX_TRAINING_ROWS, seed)
        return Split(split.train[chosen], split.test)

    tasks = [Selection([limited(split) for split in tabled.splits], model_settings, linked.links)]
    for split in map(limited, outer.splits):
        inner = folds_of(examples, split.train, SELECTION_FOLDS, seed)
        tasks.append(Selection(inner, model_settings, linked.links, split))
    results: list[Selected] = start_folds(select, tasks)()

    notes = list(dict.fromkeys(linked.notes + outer.notes + tabled.notes))
    if any(len(split.train) > MAX_TRAINING_ROWS for split in outer.splits):
        notes.append(f"Each model was trained on a sample of {MAX_TRAINING_ROWS:,} images.")
    if not all(task.splits for task in tasks):
        notes.append(
            "Some training sides had too few groups to select within, so the nested estimate "
            "takes the first candidate and classifier there."
        )
    winner = _winner(results[0].tables)
    return Comparison(
        description=tabled.description,
        classifiers=_classifiers(examples),
        tables=results[0].tables,
        features=winner.features,
        classifier=winner.best,
        balanced_accuracy=winner.best_accuracy,
        mae=winner.mae.get(winner.best),
        nested=summarise(
            Outcomes.join([result.outcomes for result in results[1:] if result.outcomes]),
            examples,
            outer.protocol,
            f"{outer.description}, selecting anew within each training side",
            evaluation_settings.positive,
            encode(examples, rows)[0],
            permutations.of_features(examples, examples.fair(rows), 0, seed),
        ),
        notes=notes,
    )


def select(examples: Examples, task: Selection) -> Selected:
    examples = replace(examples, links=task.links)
    candidates = list(dict.fromkeys(block.name for block in examples.blocks))
    folds = [_Fold.of(examples, split, task.settings.seed) for split in task.splits]
    tables: list[list[Trial]] = []
    chosen: list[str] = []
    while len(chosen) < min(MAX_COMBINED, len(candidates)):
        options = ([*chosen, name] for name in candidates if name not in chosen)
        tables.append([_try(examples, names, folds, task.settings) for names in options])
        chosen = _winner(tables[-1:]).features
    if task.outer is None:
        return Selected(tables, None)
    winner = _winner(tables)
    settings = task.settings.model_copy(update={"classifier": winner.best})
    predictor = Predictor.train(examples, task.outer.train, settings, only=winner.features)
    return Selected(tables, predictor.test(examples, task.outer.test))


def _winner(tables: list[list[Trial]]) -> Trial:
    """Return the best trial. Among equals that is the first, which has the fewest candidates."""
    return max((trial for table in tables for trial in table), key=lambda t: t.merit(t.best))


def _classifiers(examples: Examples) -> list[ClassifierName]:
    return list(REGRESSORS if examples.continuous else CLASSIFIERS)


@dataclass(frozen=True)
class _Fold:
    """A split with every block reduced once, for all the combinations to share."""

    names: list[str]
    train: Sample
    test: Floats
    truth: Integers | Floats
    """The test rows' class codes, or their numbers on the scale of the training values."""
    unit: float

    @classmethod
    def of(cls, examples: Examples, split: Split, seed: int) -> _Fold:
        classes, targets = encode(examples, split.train)
        reduction = Reduction.fit(examples.features, split.train, examples.blocks, seed)
        train, test = (reduction.of_rows(examples.features, rows) for rows in split)
        sample = Sample(train, targets, reduction.widths, standardised(examples, split.train))
        names = [block.name for block in examples.blocks]
        if examples.continuous:
            known, truth = (examples.values[rows] for rows in split)
            return cls(names, sample, test, (truth - known.mean()) / known.std(), known.std())
        codes = np.searchsorted(classes, np.asarray(examples.labels[split.test], str))
        return cls(names, sample, test, codes, 1.0)

    def restricted(self, names: list[str]) -> _Fold:
        kept = np.isin(self.names, names)
        columns = np.repeat(kept, self.train.widths)
        widths = tuple(np.compress(kept, self.train.widths).tolist())
        train = replace(
            self.train, vectors=self.train.array.compress(columns, axis=1), widths=widths
        )
        return replace(self, names=names, train=train, test=self.test.compress(columns, axis=1))


def _try(
    examples: Examples, names: list[str], folds: list[_Fold], settings: ModelSettings
) -> Trial:
    folds, figures = [fold.restricted(names) for fold in folds], {}
    measure = _mean_error if examples.continuous else _balanced_accuracy
    for name in _classifiers(examples):
        fitting = (CLASSIFIERS[name](fold.train, settings) for fold in folds)
        figures[name] = measure(fitting, folds) if folds else 0.0
    if examples.continuous:
        return Trial(features=names, mae=figures)
    return Trial(features=names, balanced_accuracy=figures)


def _mean_error(regressors: Iterable[Classifier], folds: list[_Fold]) -> float:
    errors = [
        fold.unit * mean_error(np.asarray(fold.truth, float), regressor.fit()(fold.test)[:, 0])
        for regressor, fold in zip(regressors, folds, strict=True)
    ]
    return float(np.average(errors, weights=[len(fold.test) for fold in folds]))


def _balanced_accuracy(classifiers: Iterable[Classifier], folds: list[_Fold]) -> float:
    from sklearn.metrics import recall_score  # only a process that runs trials needs it

    truth = np.concatenate([fold.truth for fold in folds])
    predicted = [_predict(c, fold.test) for c, fold in zip(classifiers, folds, strict=True)]
    recall = recall_score(
        truth, np.concatenate(predicted), labels=np.unique(truth), average="macro"
    )
    return round(float(recall), 9)


def _predict(classifier: Classifier, vectors: Floats) -> Integers:
    """Trials need no confidence, so most need no held-out scores either."""
    if classifier.needs_offsets:
        return winners(classifier.fit_balanced(OFFSET_ROWS)[0](vectors))
    return winners(classifier.fit()(vectors))
