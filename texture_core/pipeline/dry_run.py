"""`run --dry-run`: the first stages of a run, on a view of the store that keeps nothing."""

from __future__ import annotations

import math

from texture_core.cluster.local import local_workers
from texture_core.cluster.on_demand import Cluster, NoCluster
from texture_core.inputs.labels.selector import select_all
from texture_core.job.schema import Job
from texture_core.pipeline.events import Journal
from texture_core.pipeline.plan.estimate import estimate, too_large
from texture_core.pipeline.request import Request, refuse_empty, resolve
from texture_core.pipeline.stages.check_labels import check_labels, named_files
from texture_core.pipeline.stages.extract import outstanding
from texture_core.pipeline.stages.hold_back import is_guarded, is_held_back
from texture_core.pipeline.stages.label import label
from texture_core.pipeline.stages.merge import adopt
from texture_core.pipeline.stages.models import training_plans
from texture_core.pipeline.stages.reconcile import reconcile
from texture_core.pipeline.stages.settle import count_changes, refuse_losing_half, settle
from texture_core.pipeline.stages.train import TrainingPlan
from texture_core.pipeline.summary import Forecast, RunOptions, Stage
from texture_core.store import snapshots
from texture_core.store.backend import Files
from texture_core.store.manifest import Snapshot
from texture_core.store.overlay import Overlay
from texture_core.store.runs import Run


def forecast(job: Job, options: RunOptions) -> Forecast:
    files, journal = Overlay(Files.at(job.store).location), Journal(Run())
    latest = snapshots.latest(files) if snapshots.check_claimable(files) else Snapshot()
    request = resolve(files, job, options, latest, journal.run.id)
    base, extraction = request.base, request.extraction
    here = NoCluster(job.cluster, journal.run.id, job.folder)

    listed = reconcile(files, request.draft, request.source, request.rules, here, journal)
    refuse_empty(job, listed.draft)
    if options.until.reaches(Stage.TRAIN):
        check_labels(files, listed.draft, job.labels, request, here)
    draft = settle(files, base, adopt(listed.draft, extraction, here).draft, here)
    loads = outstanding(files, draft, extraction.columns, here)
    changes, new = count_changes(files, base, draft, here), sum(load.new_items for load in loads)
    if not new and not options.allow_removal:
        refuse_losing_half(files, base, draft, changes, listed.failures, here)

    cost, free, workers = (
        estimate(loads, extraction, here.guard),
        files.free_bytes(),
        local_workers(job.cluster),
    )
    notes = list(request.method.notes)
    if cost.disk_bytes > free:
        notes.append(f"It will not fit: {too_large(cost.disk_bytes, free)}")
    to_read = sum(load.items for load in loads if load.of_files)
    changed, kept = changes.changed + to_read - new, draft.counts["items"]
    waiting = sum(load.items for load in loads) - to_read
    if extraction.parts:
        is_recut = draft.reading != base.reading
        new, kept = (to_read, 0) if is_recut else (new, kept)
        new, to_read = round(new * cost.parts_a_file), round(to_read * cost.parts_a_file)
    total = kept + new

    has_labels = (job.labels and job.labels.has_origin) or (request.edits and request.edits.targets)
    has_model = bool(has_labels or job.model.origin) and options.until.reaches(Stage.TRAIN)
    is_new_model = has_model and _gives_new_model(files, job, options, request, draft, here)
    unpredicted = (
        total
        if is_new_model
        else to_read + max(0, draft.counts["items"] - draft.counts["predicted"])
    )
    return Forecast(
        store=job.store,
        kind=request.method.options.kind,
        items=total,
        added=changes.added + new,
        changed=changed,
        removed=changes.removed,
        failed=listed.failures.count,
        extracted=to_read + waiting if extraction.features else 0,
        predicted=min(total, unpredicted) if has_model and options.until is Stage.PREDICT else 0,
        trained=is_new_model and not job.model.origin,
        estimated_seconds=round(cost.cpu_seconds / workers, 1),
        workers=workers,
        estimated_bytes=cost.disk_bytes,
        free_bytes=int(free) if math.isfinite(free) else None,
        notes=notes,
    )


def _gives_new_model(
    files: Files, job: Job, options: RunOptions, request: Request, draft: Snapshot, here: Cluster
) -> bool:
    """Foresee whether the run will train. A labelled file that is unread counts as changed."""
    method, table = request.method, request.label_file
    if method.borrowed:
        return draft.models_key != draft.but(models=method.borrowed.models).models_key
    if not draft.models:
        return True
    goes_by_names = table and table.goes_by_names and not table.from_metadata
    selector = table.selector if table and goes_by_names else select_all
    unread = named_files(files, draft, request, selector, here, unread=True).to_pylist()
    if request.edits and not (job.labels and job.labels.has_origin):
        unread = list({*unread} & {row.id for row in request.edits.rows})
    by_folder = job.labels is not None and job.labels.folders
    if any(not by_folder or "/" in name for name in unread):
        return True
    labelled = label(files, draft, job, request, here)

    def stands(plan: TrainingPlan) -> bool:
        standing = draft.models.get(plan.target)
        return standing is not None and (
            plan.model_key == standing.key
            or (
                is_held_back(standing, plan)
                and is_guarded(standing, plan, request.job_key, options)
            )
        )

    wanted = list(training_plans(job, options, request, labelled))
    return len(wanted) != len(draft.models) or not all(map(stands, wanted))
