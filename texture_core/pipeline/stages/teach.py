"""Give the draft a model for each target: a borrowed one, a new one, or the one that stands."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

from texture_core.cluster.on_demand import Cluster
from texture_core.errors import UsageError
from texture_core.job.method import Method
from texture_core.job.schema import Job
from texture_core.pipeline.events import Journal
from texture_core.pipeline.request import Request
from texture_core.pipeline.stages.borrow import borrow
from texture_core.pipeline.stages.hold_back import Choice, choose, is_guarded
from texture_core.pipeline.stages.label import Labelled, refuse_unlabelled
from texture_core.pipeline.stages.train import Lesson, train
from texture_core.pipeline.summary import RunOptions
from texture_core.store.backend import Files
from texture_core.store.manifest import Snapshot
from texture_core.wording import about


@dataclass(frozen=True)
class Taught:
    draft: Snapshot
    labelled: Labelled
    notes: dict[str, tuple[str, ...]]
    """By target."""


def teach(
    files: Files,
    job: Job,
    options: RunOptions,
    request: Request,
    labelled: Labelled,
    cluster: Cluster,
    journal: Journal,
) -> Taught:
    draft, borrowed = labelled.draft, request.method.borrowed
    if job.labels and not borrowed:
        refuse_unlabelled(labelled, job.labels)
    learn = partial(train, files, draft, cluster=cluster, journal=journal)

    def choice_for(lesson: Lesson) -> Choice:
        if job.model.origin:
            return Choice(borrow(files, draft, lesson, job.model.origin, cluster, journal))
        if is_guarded(draft.models.get(lesson.target), lesson, request.job_key, options):
            return choose(files, draft, lesson, learn, cluster)
        return Choice(learn(lesson).but(held_back=None))

    models, notes = {}, {}
    for lesson in lessons(job, request.method, labelled):
        with _naming(lesson.target):
            choice = choice_for(lesson)
        models[lesson.target] = choice.model.but(job_key=request.job_key)
        notes[lesson.target] = choice.notes
    return Taught(draft.but(models=models), labelled, notes)


def lessons(job: Job, method: Method, labelled: Labelled) -> Iterator[Lesson]:
    """One for each target of the borrowed models, or else of the labels."""
    names = method.borrowed.models if method.borrowed else labelled.targets
    sets = {target: labelled.training(target) for target in names}
    # The positive class is for the targets that have it. If none does, evaluation refuses it.
    owners = [name for name, each in sets.items() if each.has_label(job.evaluation.positive)]
    for target, training in sets.items():
        evaluation = job.evaluation
        if owners and target not in owners:
            evaluation = evaluation.model_copy(update={"positive": None})
        yield Lesson(target, training, method, evaluation, labelled.unused_columns)


@contextmanager
def _naming(target: str) -> Iterator[None]:
    try:
        yield
    except UsageError as error:
        raise UsageError(about(target, str(error))) from None
