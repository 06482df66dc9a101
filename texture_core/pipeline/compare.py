"""`compare`: families against classifiers on the labelled images, with the folds on the workers."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from texture_core.cluster.on_demand import Cluster
from texture_core.errors import UsageError
from texture_core.features import COMPARED, FAMILIES, RECIPES, Feature
from texture_core.inputs.labels.edits import content_of
from texture_core.job import networks
from texture_core.job.method import Method, resolve_method, suited
from texture_core.job.schema import Job
from texture_core.learning.evaluation import compare as comparing
from texture_core.learning.evaluation.results import Comparison
from texture_core.pipeline.events import Journal, Listener
from texture_core.pipeline.plan.backlog import Demand
from texture_core.pipeline.request import feature_tables, resolve, with_copies
from texture_core.pipeline.run import driving, register, until_published, update
from texture_core.pipeline.stages.extract import extract_loads, loads_of
from texture_core.pipeline.stages.gather import by_partition, folds_on_workers, locate
from texture_core.pipeline.stages.label import label
from texture_core.pipeline.stages.merge import adopt
from texture_core.pipeline.stages.publish import publish
from texture_core.pipeline.summary import RunOptions, Summary
from texture_core.settings import unknown
from texture_core.store import snapshots
from texture_core.store.backend import Files
from texture_core.store.manifest import Snapshot
from texture_core.store.places import feature_column
from texture_core.store.tables.contents import update_contents
from texture_core.store.tables.results import chosen_target


@dataclass(frozen=True)
class Compared:
    run: Summary
    """The summary of the run that first brought the store up to date."""
    target: str
    comparison: Comparison
    winner: list[dict[str, Any]]
    """The ``[[features]]`` tables that won."""


def compare(
    job: Job, families: Sequence[str], listener: Listener | None = None, target: str | None = None
) -> Compared:
    if (job.labels is None and content_of(job.edits_file) is None) or job.model.origin:
        raise UsageError("`compare` needs a job with [labels], and without model.from")
    files = Files.at(job.store)
    latest = snapshots.latest(files) if snapshots.is_store(files) else Snapshot()
    method = resolve_method(job, latest)
    if not families:
        families = [*COMPARED, *(("default", "network") if job.recipe == "hybrid" else ())]
    candidates(families, method)  # refuses a mistyped name before any work is done
    record = register(job, RunOptions(), "compare")
    with driving(job, record, None, listener) as (files, cluster, journal):
        summary = update(files, job, RunOptions(), cluster, journal)
        step = partial(_compare, files, job, families, target, cluster=cluster, journal=journal)
        return Compared(summary, *until_published(files, step, journal))


def candidates(names: Sequence[str], method: Method) -> dict[str, Feature]:
    """Return the features to compare, by name.

    A family has the x-ray paper's settings if there are any, else the job's, else its defaults.

    A recipe is one candidate. Its features are named "default 0", "default 1" and so on.
    """
    in_job = {
        name: feature
        for feature in reversed(method.features)
        for name in (feature.family.kind, feature.to_table()["kind"])
    }
    # Where a recipe is named after a family, it has the settings that suit any image.
    known = {**{kind: None for kind in FAMILIES if kind not in RECIPES}, **in_job, **COMPARED}
    chosen = {}
    for name in names:
        if name in known:
            chosen[name] = known[name] or Feature(FAMILIES[name]())
        elif name in RECIPES:
            own = method.features if name == method.recipe.name else RECIPES[name].features
            chosen |= {f"{name} {k}": feature for k, feature in enumerate(own)}
        else:
            raise UsageError(unknown("family", name, [*known, *RECIPES]))
    features = networks.with_networks(
        (suited(feature, method.options) for feature in chosen.values()),
        lambda one: one if one.is_pinned else networks.as_built(method.recipe, "", [], one),
    )
    return dict(zip(chosen, features, strict=True))


def _candidate(name: str) -> str:
    return name.partition(" ")[0]


def _compare(
    files: Files,
    job: Job,
    families: Sequence[str],
    target: str | None,
    latest: Snapshot,
    cluster: Cluster,
    journal: Journal,
) -> tuple[str, Comparison, list[dict[str, Any]]]:
    request = resolve(files, job, RunOptions(), latest, journal.run.id)
    method, draft = request.method, request.base
    chosen = candidates(families, method)
    labelled = label(files, draft, job, request, cluster)
    target = chosen_target(target, list(labelled.targets))
    training = labelled.training(target)

    # An image that only a compared family cannot measure is left out, and stays in the store.
    extraction = replace(request.extraction, features=feature_tables(chosen.values()))
    done = adopt(draft, extraction, cluster)
    wanted = by_partition(done.draft, training.table)
    demands = [Demand.on(partition, extraction.columns, ids) for partition, ids in wanted]
    if loads := loads_of(files, demands, cluster):
        # No snapshot names the copy of a network that is only compared, so `gc` deletes it.
        extraction = with_copies(files, extraction, networks.keep(files, draft, chosen.values()))
        done = done.then(
            extract_loads(done.draft, loads, extraction, cluster, journal, final=False)
        )

    columns = [feature_column(feature.key) for feature in chosen.values()]
    table, vectors = locate(files, done.draft, training.table, columns, cluster)
    measured = replace(training, table=table)
    unread = np.empty((len(table), 0), np.float32)
    examples = measured.examples(unread, method.blocks(chosen), method.moves(chosen))
    blocks = tuple(replace(block, name=_candidate(block.name)) for block in examples.blocks)
    examples = replace(examples, blocks=blocks)
    folds = folds_on_workers("compare", files, vectors, examples, cluster, journal)
    evaluation = measured.evaluation(job.evaluation)
    positive = labelled.positive(target, training, evaluation)  # `run` has refused an unknown one
    evaluation = evaluation.model_copy(update={"positive": positive})
    comparison = comparing.compare(examples, method.model, evaluation, folds)
    if left_out := len(training.table) - len(table):
        note = f"Left out because some family cannot measure them: {left_out:,} labelled images."
        comparison = comparison.model_copy(update={"notes": [*comparison.notes, note]})

    winner = [
        feature.to_table()
        for won in comparison.features
        for name, feature in chosen.items()
        if _candidate(name) == won
    ]
    models = dict(draft.models)
    if (model := models.get(target)) and not model.held_back:  # a kept model has other labels
        models[target] = model.but(comparison=comparison.model_dump(mode="json"), winner=winner)
    draft = update_contents(files, done.draft.but(models=models), cluster.map)
    publish(files, latest, draft, done.spent, cluster)
    return target, comparison, winner
