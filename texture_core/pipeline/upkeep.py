"""`verify` and `gc`, with their tasks on the job's cluster when the store is large."""

from __future__ import annotations

from datetime import timedelta
from functools import partial

from texture_core.cluster.on_demand import Cluster
from texture_core.cluster.settings import ClusterSettings
from texture_core.job.loading import load_job, names_a_store, on_cluster
from texture_core.pipeline.worker.preflight import sees_the_store
from texture_core.store import runs, snapshots
from texture_core.store.backend import Files
from texture_core.store.runs import Run
from texture_core.store.upkeep import collection, verification


def open_for_upkeep(
    job_or_store: str, workers: int | None, scheduler: str | None
) -> tuple[Files, Cluster]:
    """Open the store and its cluster.

    Given ``workers`` or ``scheduler``, the cluster is used however small the store is.
    """
    if names_a_store(job_or_store):
        store, folder = job_or_store, ""
        settings = ClusterSettings(**on_cluster({}, workers, scheduler))
    else:
        job = load_job(job_or_store, workers=workers, scheduler=scheduler)
        store, folder, settings = job.store, job.folder, job.cluster
    files = snapshots.open_existing(store)
    preflight = partial(sees_the_store, files)
    return files, Cluster(
        settings, Run().id, folder, preflight=preflight, eager=bool(workers or scheduler)
    )


def verify(files: Files, cluster: Cluster, *, repair: bool) -> verification.Verification:
    with cluster:
        found = verification.verify(files, cluster.map)
        if repair and found.damage:
            with runs.maintenance(files, "repair") as run:
                verification.repair(files, run.id, found, cluster.map)
    return found


def collect(
    files: Files, cluster: Cluster, grace: timedelta, *, unused_features: bool
) -> collection.Collected:
    with cluster:
        return collection.collect(files, grace, cluster.map, unused_features=unused_features)
