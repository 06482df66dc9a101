"""Give the draft its model: a borrowed one, none, a new one, or the one that stands."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial

from texture_core.cluster.on_demand import Cluster
from texture_core.job.schema import Job
from texture_core.pipeline.events import Journal
from texture_core.pipeline.request import Request
from texture_core.pipeline.stages.borrow import borrow
from texture_core.pipeline.stages.hold_back import Choice, choose, is_guarded
from texture_core.pipeline.stages.label import Labelled, refuse_unlabelled
from texture_core.pipeline.stages.train import Lesson, train
from texture_core.pipeline.stages.training_set import TrainingSet
from texture_core.pipeline.summary import RunOptions
from texture_core.store.backend import Files
from texture_core.store.manifest import Snapshot


@dataclass(frozen=True)
class Taught:
    draft: Snapshot
    labelled: Labelled
    notes: tuple[str, ...] = ()


def teach(
    files: Files,
    job: Job,
    options: RunOptions,
    request: Request,
    labelled: Labelled,
    cluster: Cluster,
    journal: Journal,
) -> Taught:
    draft = labelled.draft
    training = TrainingSet.of(labelled.table, draft.stack)
    lesson = Lesson(training, request.method, job.evaluation, labelled.unused_columns)
    learn = partial(train, files, draft, cluster=cluster, journal=journal)
    if job.model.origin:
        choice = Choice(borrow(files, draft, lesson, job.model.origin, cluster, journal))
    elif job.labels is None:
        return Taught(draft.but(model=None, held_back=None), labelled)
    else:
        refuse_unlabelled(labelled, job.labels)
        if is_guarded(draft.model, lesson, request.job_key, options):
            choice = choose(files, draft, lesson, learn, cluster)
        else:
            choice = Choice(learn(lesson))
    model = choice.model.but(job_key=request.job_key)
    return Taught(draft.but(model=model, held_back=choice.held_back), labelled, choice.notes)
