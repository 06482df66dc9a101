"""One attempt to go from the newest snapshot to the next. This is the order of the stages."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from texture_core.cluster.on_demand import Cluster, NoCluster
from texture_core.errors import TextureError
from texture_core.job.schema import Job
from texture_core.learning.evaluation.results import Evaluation
from texture_core.pipeline.events import Journal
from texture_core.pipeline.request import Request, refuse_empty, resolve
from texture_core.pipeline.stages.borrow import borrow
from texture_core.pipeline.stages.extract import extract
from texture_core.pipeline.stages.hold_back import Choice, choose, is_guarded
from texture_core.pipeline.stages.index import start_index
from texture_core.pipeline.stages.label import Labelled, check_labels, label, refuse_unlabelled
from texture_core.pipeline.stages.merge import Extracted, adopt
from texture_core.pipeline.stages.predict import Predicted, predict
from texture_core.pipeline.stages.publish import publish
from texture_core.pipeline.stages.reconcile import reconcile
from texture_core.pipeline.stages.settle import (
    Changes,
    count_changes,
    drop_old_readings,
    may_lose_half,
    refuse_losing_half,
    settle,
)
from texture_core.pipeline.stages.train import Lesson, train
from texture_core.pipeline.stages.training_set import TrainingSet
from texture_core.pipeline.summary import RunOptions, Stage, Summary
from texture_core.store.backend import Files
from texture_core.store.manifest import Snapshot


def attempt(
    files: Files,
    job: Job,
    options: RunOptions,
    latest: Snapshot,
    cluster: Cluster,
    journal: Journal,
) -> Summary:
    """Raises ``LostRace`` if another writer publishes first."""
    request = resolve(files, job, options, latest, journal.run.id)
    method, source = request.method, request.source
    cluster.preflight = request.preflight(cluster.is_remote)
    if not latest.number and source.list("", None, 1).files:
        cluster.workers(expected_tasks=1 << 16)  # a first run is sure to need them

    listed = reconcile(files, request.draft, source, request.rules, cluster, journal)
    refuse_empty(job, listed.draft)
    if request.label_file:
        check_labels(files, listed.draft, source, request.label_file, method.columns, cluster)

    done = Extracted(listed.draft, failures=listed.failures)
    try:
        done = _ingest(files, request, done, cluster, journal)
        draft, changes = _checked(files, request, done, cluster)
        done, taught, predicted = replace(done, draft=draft), None, Predicted(draft)
        if options.until.reaches(Stage.TRAIN):
            labelled = label(files, draft, job.labels, request.label_file, method.columns, cluster)
            indexing = options.until is Stage.PREDICT and start_index(files, draft, method, cluster)
            taught = _teach(files, job, options, request, labelled, cluster, journal)
            predicted = Predicted(taught.draft)
            if indexing:
                predicted = predict(files, taught.draft, method, indexing, cluster, journal)
    except KeyboardInterrupt:
        _publish_finished_work(files, request, done, cluster, journal)
        raise

    snapshot = publish(files, latest, predicted.draft, done.spent, cluster)
    return Summary(
        run=journal.run.id,
        store=job.store,
        snapshot=snapshot.number,
        published=snapshot is not latest,
        added=changes.added,
        changed=changes.changed,
        removed=changes.removed,
        failed=done.failures.count,
        failures=dict(done.failures.first),
        extracted=journal.extracted,
        **snapshot.counts | {"predicted": predicted.images},
        flipped=predicted.flipped,
        **_about_the_model(request, taught),
    )


def _ingest(
    files: Files, request: Request, done: Extracted, cluster: Cluster, journal: Journal
) -> Extracted:
    """Adopt what stopped runs left, and extract the rest."""
    extraction, is_in_doubt = request.extraction, may_lose_half(request.base, done.draft)
    done = done.then(adopt(done.draft, extraction, cluster))
    if is_in_doubt and not request.rules.allow_removal:
        # Reading alone tells moved images from strangers, before any of those is stored here.
        reading = replace(extraction, features={}, writes_pixels=False)
        done = done.then(extract(done.draft, reading, cluster, journal))
        draft, _ = _checked(files, request, done, cluster)
        done = done.then(Extracted(draft, list(draft.contents)))
    return done.then(extract(done.draft, extraction, cluster, journal))


def _checked(
    files: Files, request: Request, done: Extracted, cluster: Cluster
) -> tuple[Snapshot, Changes]:
    """The draft after extraction, if it is fit to publish, and what it changes."""
    base, draft, allow_removal = request.base, done.draft, request.rules.allow_removal
    if draft.reading != base.reading:
        draft = drop_old_readings(files, draft, allow_removal, cluster)
    draft = settle(files, base, draft, cluster)
    changes = count_changes(files, base, draft, cluster)
    if not allow_removal:
        refuse_losing_half(files, base, draft, changes, done.failures, cluster)
    if not draft.counts["items"]:
        causes = [f"\n  {name}: {why}" for name, why in done.failures.first.items()]
        raise TextureError(f"no readable image in {draft.source}{''.join(causes)}")
    return draft, changes


@dataclass(frozen=True)
class _Taught:
    draft: Snapshot
    labelled: Labelled
    notes: tuple[str, ...] = ()


def _teach(
    files: Files,
    job: Job,
    options: RunOptions,
    request: Request,
    labelled: Labelled,
    cluster: Cluster,
    journal: Journal,
) -> _Taught:
    """Give the draft its model: a borrowed one, none, a new one, or the one that stands."""
    draft = labelled.draft
    training = TrainingSet.of(labelled.table, draft.stack)
    lesson = Lesson(training, request.method, job.evaluation, labelled.unused_columns)
    learn = partial(train, files, draft, cluster=cluster, journal=journal)
    if job.model.origin:
        choice = Choice(borrow(files, draft, lesson, job.model.origin, cluster, journal))
    elif job.labels is None:
        return _Taught(draft.but(model=None, held_back=None), labelled)
    else:
        refuse_unlabelled(labelled, job.labels)
        is_asked_for = options.upgrade or options.accept_model
        if not is_asked_for and is_guarded(draft.model, lesson, request.job_key):
            choice = choose(files, draft, lesson, learn, cluster)
        else:
            choice = Choice(learn(lesson))
    model = choice.model.but(job_key=request.job_key)
    return _Taught(draft.but(model=model, held_back=choice.held_back), labelled, choice.notes)


def _about_the_model(request: Request, taught: _Taught | None) -> dict[str, Any]:
    if taught is None:
        return {"notes": list(request.method.notes)}
    old, model, held_back = request.base.model, taught.draft.model, taught.draft.held_back
    notes = [
        *request.method.notes,
        *taught.labelled.notes,
        *(model.notes if model else ()),
        *taught.notes,
    ]
    is_own = model is not None and not model.copied_from
    return {
        "unmatched_labels": len(taught.labelled.unmatched),
        "blank_labels": taught.labelled.blank,
        "classes": model.class_sizes if model else {},
        "trained": is_own and model is not None and not (old and old.path == model.path),
        "held_back": held_back is not None,
        "evaluation": model and model.evaluation and Evaluation.model_validate(model.evaluation),
        "notes": notes + ([held_back.message] if held_back else []),
    }


def _publish_finished_work(
    files: Files, request: Request, done: Extracted, cluster: Cluster, journal: Journal
) -> None:
    """Extraction alone: half of a new model's predictions would be worse than the old model's.

    So would half of a change of method. Its receipts remain for the next run.
    """
    if request.base.partitions and request.changes_method:
        return
    here = NoCluster(cluster.settings, cluster.run, cluster.folder)
    with suppress(TextureError):
        done = done.then(adopt(done.draft, request.extraction, here))
        draft, _ = _checked(files, request, done, here)
        # Nobody has been told of this run's failures, so the next one meets them again.
        draft = draft.but(failures_key="") if done.failures.count else draft
        publish(files, request.latest, draft, done.spent, here)
        journal.note("Stopped. The finished work is published.")
