"""`run --dry-run`: the plan and its cost, with nothing written."""

from __future__ import annotations

import math

from texture_core.cluster.local import local_workers
from texture_core.pipeline.changes import count_changes, in_id_order
from texture_core.pipeline.context import Context, LazyCluster
from texture_core.pipeline.estimate import estimate, too_large
from texture_core.pipeline.job import Job
from texture_core.pipeline.journal import Journal
from texture_core.pipeline.labelling import attach_labels
from texture_core.pipeline.method import resolve_method
from texture_core.pipeline.plan import Plan
from texture_core.pipeline.summary import Forecast, RunOptions, Stage, Summary
from texture_core.pipeline.training import TrainingSet, model_key
from texture_core.pipeline.update import Update, list_images
from texture_core.store import items, snapshots
from texture_core.store.backend import Files
from texture_core.store.runs import Run
from texture_core.store.snapshots import Snapshot


def forecast(job: Job, options: RunOptions) -> Forecast:
    files, journal = Files.at(job.store), Journal(Run())
    base = snapshots.latest(files) if snapshots.check_claimable(files) else Snapshot()
    method = resolve_method(job, base, upgrade=options.upgrade)
    listing = list_images(job, method)
    summary = Summary(run="", store=job.store, notes=list(method.notes))
    context = Context(job, options, method, listing, files, journal, summary, LazyCluster(None))
    update = Update(context, base)
    plan = update.plan()

    cost, free = estimate(plan, listing, context.guard()), files.free_bytes()
    if cost.disk_bytes > free:
        context.note(f"It will not fit: {too_large(cost.disk_bytes, free)}")
    adopted = count_changes(update.before, plan.table)
    new_files = int((~items.among(plan.to_read["file"], plan.table["file"])).sum())
    usable = plan.table["status"] == items.OK
    total = int(usable.sum()) + new_files

    key = _model_key(context, plan) if options.until.reaches(Stage.TRAIN) else None
    is_new_model = key is not None and key != (base.model and base.model.key)
    stale = int((usable & (plan.table["model"] != key)).sum()) + len(plan.to_read)
    workers = local_workers(job.cluster)
    return Forecast(
        store=job.store,
        items=total,
        added=adopted.added + new_files,
        changed=adopted.changed + len(plan.to_read) - new_files,
        removed=adopted.removed,
        failed=len(update.faults),
        extracted=len(plan) if plan.extraction.features else 0,
        predicted=min(stale, total) if key is not None and options.until is Stage.PREDICT else 0,
        trained=is_new_model and not method.borrowed,
        estimated_seconds=round(cost.cpu_seconds / workers, 1),
        workers=workers,
        estimated_bytes=cost.disk_bytes,
        free_bytes=int(free) if math.isfinite(free) else None,
        notes=summary.notes,
    )


def _model_key(context: Context, plan: Plan) -> str | None:
    """None without a model; "" if it depends on files that have yet to be read."""
    if context.method.borrowed:
        return context.method.borrowed.model.key
    if context.job.labels is None:
        return None
    if len(plan.to_measure) or not (plan.table["status"] == items.OK).any():
        return ""
    unread = [{"id": f, "file": f, "status": items.OK} for f in plan.to_read["file"]]
    expected = items.to_frame(items.to_arrow(unread))
    expected = expected[~items.among(expected["file"], plan.table["file"])]
    table = in_id_order(items.concat(plan.table, expected), context.listing.source.stack)
    table = attach_labels(context, table).table
    to_read = items.among(table["file"], plan.to_read["file"])
    if (to_read & ((table["label"] != "") | bool(context.job.labels.dicom_tag))).any():
        return ""
    return model_key(context, TrainingSet.of(table, context.method.columns))
