"""`compare`: families against classifiers on the labelled images, with the folds on the workers."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar

import numpy as np

from texture_core.cluster.child import Watch
from texture_core.errors import UsageError
from texture_core.features import COMPARED, FAMILIES, Feature
from texture_core.learning.examples import Examples
from texture_core.pipeline.context import Context, Draft
from texture_core.pipeline.method import Method
from texture_core.pipeline.training import TrainingSet
from texture_core.settings import unknown
from texture_core.store.backend import Files
from texture_core.store.items import feature_column
from texture_core.store.segments import Vectors


def candidates(names: Sequence[str], method: Method) -> dict[str, Feature]:
    """By name: the x-ray paper's settings, else the job's own, else the family's defaults."""
    in_job = {
        name: feature
        for feature in reversed(method.features)
        for name in (feature.family.kind, feature.to_table()["kind"])
    }
    known = {**dict.fromkeys(FAMILIES), **in_job, **COMPARED}
    for name in names:
        if name not in known:
            raise UsageError(unknown("family", name, known))
    return {name: known[name] or Feature(FAMILIES[name]()) for name in names}


@dataclass(frozen=True)
class _StoredExamples:
    """Examples whose features each worker reads from the store, once."""

    files: Files
    vectors: Vectors
    without_features: Examples
    _last: ClassVar[dict[bytes, Examples]] = {}

    def apply(self, function: Callable[[Examples, Any], Any], argument: Any, watch: Watch) -> Any:
        key = self.vectors.segments.tobytes() + self.without_features.labels.tobytes()
        if key not in self._last:
            self._last.clear()
            self._last[key] = replace(self.without_features, features=self.vectors.read(self.files))
        return function(self._last[key], argument)


def compare(context: Context, draft: Draft, chosen: Mapping[str, Feature]) -> Draft:
    from texture_core.learning.evaluation.compare import compare

    columns = [feature_column(feature.family.key) for feature in chosen.values()]
    training = TrainingSet.of(draft.table, columns)
    examples = training.examples(
        np.empty((len(training.rows), 0), np.float32), context.method.blocks(chosen)
    )
    stored = _StoredExamples(context.files, Vectors.of(training.rows, columns), examples)

    def run_all(function: Callable[[Examples, Any], Any], arguments: Sequence[Any]) -> list[Any]:
        workers = context.workers(len(arguments))
        results = {}
        with context.journal.stage("compare", len(arguments)) as advance:
            tasks = (partial(stored.apply, function, argument) for argument in arguments)
            for k, result in workers.map("compare", tasks):
                results[k] = result
                advance(1)
        return [results[k] for k in range(len(arguments))]

    evaluation = training.evaluation(context.job.evaluation)
    comparison = compare(
        examples, context.method.model, evaluation, lambda *job: partial(run_all, *job)
    )
    context.summary.comparison = comparison
    assert draft.snapshot.model is not None
    winner = [chosen[name].to_table() for name in comparison.features]
    context.summary.winner = winner
    record = {"comparison": comparison.model_dump(mode="json"), "winner": winner}
    return draft.changing(model=draft.snapshot.model.model_copy(update=record))
