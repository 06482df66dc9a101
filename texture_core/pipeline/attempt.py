"""One attempt to go from the newest snapshot to the next. This is the order of the stages."""

from __future__ import annotations

from dataclasses import replace

from texture_core.cluster.on_demand import Cluster
from texture_core.job import networks
from texture_core.job.schema import Job
from texture_core.pipeline.events import Journal
from texture_core.pipeline.request import refuse_empty, resolve, with_copies
from texture_core.pipeline.stages.check_labels import check_labels
from texture_core.pipeline.stages.index import start_index
from texture_core.pipeline.stages.ingest import checked, ingest, publish_finished_work
from texture_core.pipeline.stages.label import label
from texture_core.pipeline.stages.merge import Extracted
from texture_core.pipeline.stages.models import choose_models
from texture_core.pipeline.stages.predict import Predicted, predict
from texture_core.pipeline.stages.publish import publish
from texture_core.pipeline.stages.reconcile import reconcile
from texture_core.pipeline.stages.record import record
from texture_core.pipeline.stages.summarise import summarise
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
    """Run the stages and publish the result. Raises ``LostRace`` if another writer is first."""
    request = resolve(files, job, options, latest, journal.run.id)
    method, source = request.method, request.source
    cluster.preflight = request.preflight(cluster.is_remote)
    if not latest.number and source.glance(1).files:
        cluster.workers(expected_tasks=1 << 16)  # a first run is sure to need them

    listed = reconcile(files, request.draft, source, request.rules, cluster, journal)
    refuse_empty(job, listed.draft)
    if options.until.reaches(Stage.TRAIN):
        check_labels(files, listed.draft, job.labels, request, cluster)

    draft = networks.keep(files, listed.draft, method.features)
    request = replace(request, extraction=with_copies(files, request.extraction, draft))
    done = Extracted(draft, failures=listed.failures)
    try:
        done = ingest(files, request, done, cluster, journal)
        draft, changes = checked(files, request, done, cluster)
        done, chosen, predicted = replace(done, draft=draft), None, Predicted(draft)
        if options.until.reaches(Stage.TRAIN):
            labelled = label(files, draft, job, request, cluster)
            indexing = options.until is Stage.PREDICT and start_index(files, draft, method, cluster)
            chosen = choose_models(files, job, options, request, labelled, cluster, journal)
            predicted = Predicted(chosen.draft)
            if indexing:
                predicted = predict(files, chosen.draft, method, indexing, cluster, journal)
    except KeyboardInterrupt:
        publish_finished_work(files, request, done, cluster, journal)
        raise

    draft = predicted.draft
    if draft != latest:
        draft = record(files, request.base, draft, changes.removed, cluster)
    snapshot = publish(files, latest, draft, done.spent, cluster)
    return summarise(
        job.store, request, snapshot, changes, done.failures, chosen, predicted, journal
    )
