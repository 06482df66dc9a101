"""Bring the listed files' images and features into the draft, and check what that changes."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace

from texture_core.cluster.on_demand import Cluster, NoCluster
from texture_core.errors import TextureError
from texture_core.pipeline.events import Journal
from texture_core.pipeline.request import Request
from texture_core.pipeline.stages.extract import extract
from texture_core.pipeline.stages.merge import Extracted, adopt
from texture_core.pipeline.stages.publish import publish
from texture_core.pipeline.stages.record import record
from texture_core.pipeline.stages.settle import (
    Changes,
    count_changes,
    drop_old_readings,
    may_lose_half,
    refuse_losing_half,
    settle,
)
from texture_core.store.backend import Files
from texture_core.store.manifest import Snapshot


def ingest(
    files: Files, request: Request, done: Extracted, cluster: Cluster, journal: Journal
) -> Extracted:
    """Adopt what stopped runs left, and extract the rest."""
    extraction, is_in_doubt = request.extraction, may_lose_half(request.base, done.draft)
    done = done.then(adopt(done.draft, extraction, cluster))
    if is_in_doubt and not request.rules.allow_removal:
        # Reading tells moved images from another source's, before any of those is stored here.
        reading = replace(extraction, features={}, writes_pixels=False)
        done = done.then(extract(done.draft, reading, cluster, journal))
        draft, _ = checked(files, request, done, cluster)
        done = done.then(Extracted(draft, list(draft.contents)))
    return done.then(extract(done.draft, extraction, cluster, journal))


def checked(
    files: Files, request: Request, done: Extracted, cluster: Cluster
) -> tuple[Snapshot, Changes]:
    """Return the draft after extraction and what it changes, or raise if it is unfit to publish."""
    base, draft, allow_removal = request.base, done.draft, request.rules.allow_removal
    if draft.reading != base.reading:
        draft = drop_old_readings(files, draft, allow_removal, cluster)
    draft = settle(files, base, draft, cluster)
    changes = count_changes(files, base, draft, cluster)
    if not allow_removal:
        refuse_losing_half(files, base, draft, changes, done.failures, cluster)
    if not draft.counts["items"]:
        causes = [f"\n  {name}: {why}" for name, why in done.failures.first.items()]
        empty = (
            "has an object in its mask" if draft.reading.get("objects") else "is more than blank"
        )
        if not causes and (request.extraction.parts or draft.counts["blank"]):
            raise TextureError(f"no readable image in {draft.source} {empty}")
        raise TextureError(f"no readable image in {draft.source}{''.join(causes)}")
    return draft, changes


def publish_finished_work(
    files: Files, request: Request, done: Extracted, cluster: Cluster, journal: Journal
) -> None:
    """After an interruption, publish the features that were extracted, and nothing else.

    Half of a new model's predictions would be worse than all of the old model's. So would half of a
    change of method or of source, and then only the receipts are left for the next run.
    """
    is_elsewhere = request.draft.source != request.base.source
    if request.base.partitions and (request.changes_method or is_elsewhere):
        return
    here = NoCluster(cluster.settings, cluster.run, cluster.folder)
    with suppress(TextureError):
        done = done.then(adopt(done.draft, request.extraction, here))
        draft, changes = checked(files, request, done, here)
        # Nobody has been told of this run's failures, so the next one meets them again.
        draft = draft.but(failures_key="") if done.failures.count else draft
        if draft != request.latest:
            draft = record(files, request.base, draft, changes.removed, here)
        publish(files, request.latest, draft, done.spent, here)
        journal.note("Stopped. The finished work is published.")
