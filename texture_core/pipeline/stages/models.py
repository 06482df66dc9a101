"""Give the draft a model for each target: a borrowed one, a new one, or the one that stands."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from texture_core.cluster.on_demand import Cluster
from texture_core.errors import UsageError, prefixed
from texture_core.inputs.labels.targets import YES, Kind
from texture_core.job.method import Method
from texture_core.job.schema import Job
from texture_core.pipeline.events import Journal
from texture_core.pipeline.request import Request
from texture_core.pipeline.stages.borrow import borrow
from texture_core.pipeline.stages.following import refuse_renumbered
from texture_core.pipeline.stages.hold_back import Choice, choose, is_guarded, is_page_work
from texture_core.pipeline.stages.label import Labelled, refuse_unlabelled
from texture_core.pipeline.stages.train import TrainingPlan, train
from texture_core.pipeline.summary import RunOptions
from texture_core.store.backend import Files
from texture_core.store.manifest import Snapshot
from texture_core.store.tables import rows
from texture_core.wording import about

FEWEST = 3
"""A finding needs this many training images with it, and as many without."""


@dataclass(frozen=True)
class ChosenModels:
    """The draft with its models, and what there is to say about them."""

    draft: Snapshot
    labelled: Labelled
    notes: dict[str, tuple[str, ...]]
    """What to tell the user about each target."""


def choose_models(
    files: Files,
    job: Job,
    options: RunOptions,
    request: Request,
    labelled: Labelled,
    cluster: Cluster,
    journal: Journal,
) -> ChosenModels:
    draft, borrowed = labelled.draft, request.method.borrowed
    # A table that has never given a label may be there for its groups, beside the page's labels.
    is_on_page = request.edits or (labelled.is_blank and not draft.models)
    is_begun = is_on_page and all(
        is_page_work(files, m, labelled, t) for t, m in draft.models.items()
    )
    if job.labels and not (borrowed or is_begun):
        refuse_unlabelled(labelled, job.labels)
    table = job.images.objects and job.labels and job.labels.file
    if table and labelled.before and not options.accept_model:
        refuse_renumbered(rows.read_table(files, labelled.before), labelled.table, table)
    learn = partial(train, files, draft, cluster=cluster, journal=journal)

    remarks = list(labelled.remarks)

    def choice_for(plan: TrainingPlan) -> Choice | None:
        if job.model.origin:
            return Choice(borrow(files, draft, plan, job.model.origin, cluster, journal))
        standing = draft.models.get(plan.target)
        if is_guarded(standing, plan, request.job_key, options) and not (
            request.edits and is_page_work(files, standing, labelled, plan.target)
        ):
            return choose(files, draft, plan, learn, cluster)
        if is_on_page and (lack := plan.training.lack):
            advice = "`texture-core label JOB` gives labels."
            remarks.append(about(plan.target, f"There is no model yet: {lack} {advice}"))
            return None
        return Choice(learn(plan).but(held_back=None))

    def choice_for_rare(plan: TrainingPlan) -> Choice | None:
        """A rare finding keeps its standing model, since the table may only be broken."""
        with suppress(UsageError):
            if (choice := choice_for(plan)) and choice.model.held_back:
                return choice
        return None

    models, notes, rare = {}, {}, set() if borrowed else _too_rare(labelled, request)
    for plan in training_plans(job, options, request, labelled):
        with prefixed(plan.target, UsageError):
            choice = choice_for_rare(plan) if plan.target in rare else choice_for(plan)
        if choice:
            models[plan.target] = choice.model.but(job_key=request.job_key)
            notes[plan.target] = choice.notes
    if left_out := sorted(rare - models.keys()):
        note = (
            f"A finding needs {FEWEST} training images with it and {FEWEST} without, so these "
            f"have no model: {', '.join(left_out)}."
        )
        if not models:
            raise UsageError(note)
        remarks.append(note)
    return ChosenModels(draft.but(models=models), replace(labelled, remarks=tuple(remarks)), notes)


def training_plans(
    job: Job, options: RunOptions, request: Request, labelled: Labelled
) -> Iterator[TrainingPlan]:
    """Yield a plan for each target of the borrowed models, or else of the labels.

    A finding that has become too rare, or has vanished, gets one only if a model stands for it.
    """
    method, standing = request.method, labelled.draft.models
    rare = set() if method.borrowed else _too_rare(labelled, request)
    if method.borrowed:
        names = method.borrowed.models
        sets = {t: labelled.training(_counterpart(t, job, method, labelled)) for t in names}
    else:
        first = [*standing] if rare & standing.keys() else []  # so that their order stays
        sets = {
            target: labelled.all_no() if target in rare else labelled.training(target)
            for target in (*first, *labelled.targets)
            if target in rare or target in labelled.targets
        }
    # The positive class is for the targets that have it. If none does, evaluation refuses it.
    positives = {t: labelled.positive(t, each, job.evaluation) for t, each in sets.items()}
    gathered: dict[str, Any] = {}
    for target, training in sets.items():
        evaluation = job.evaluation
        if any(positives.values()):
            evaluation = evaluation.model_copy(update={"positive": positives[target]})
        plan = TrainingPlan(target, training, method, evaluation, labelled.unused_columns, gathered)
        if target not in rare or is_guarded(standing.get(target), plan, request.job_key, options):
            yield plan


def _counterpart(target: str, job: Job, method: Method, labelled: Labelled) -> str | None:
    """Name the labels that test a borrowed model. An only target has no name, on either side."""
    assert method.borrowed
    models = method.borrowed.models
    columns = job.labels.label_column if job.labels else ()
    named = {name or next(iter(columns), ""): name for name in labelled.targets}
    if len(models) == len(named) == 1 and not (target and any(labelled.targets)):
        return next(iter(labelled.targets))
    if named and named.keys().isdisjoint(models):
        raise UsageError(
            f"model.from predicts {', '.join(models) or 'one target'}, and the labels give "
            f"{', '.join(named) or 'one'}; name the same in labels.label_column"
        )
    return named.get(target)


def _too_rare(labelled: Labelled, request: Request) -> set[str]:
    """Name the findings that have too few labels to learn, or that the same job has lost."""

    def is_rare(target: str) -> bool:
        table = labelled.training(target).table
        answers = table["label"].filter(~rows.among(table["split"], ["test"]))
        present = int(rows.among(answers, [YES]).sum())
        return min(present, len(answers) - present) < FEWEST

    findings = (target for target, kind in labelled.targets.items() if kind is Kind.FINDING)
    before = {t for t, model in labelled.draft.models.items() if model.job_key == request.job_key}
    return {*filter(is_rare, findings)} | (before - labelled.targets.keys() - {""})
