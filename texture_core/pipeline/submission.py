"""Runs that nobody waits for: submit one, see how runs are going, cancel one."""

from __future__ import annotations

from itertools import islice

from texture_core.cluster import slurm
from texture_core.errors import TextureError, UsageError
from texture_core.job.schema import Job
from texture_core.pipeline.summary import RunOptions
from texture_core.store import runs, snapshots
from texture_core.store.backend import Files
from texture_core.store.runs import Run


def submit(job: Job, options: RunOptions) -> str:
    """Start the driver on the job's cluster (without one, here) and return the run's id."""
    from texture_core.cluster.detach import detach, detach_on_scheduler
    from texture_core.pipeline.run import register

    files = Files.at(job.store, job.shared)
    run = register(job, options, "submit")
    driver = ["-P", "-m", "texture_core.pipeline.detached", job.store, run.id]
    try:
        _fetch_networks(files, job, options)
        if job.cluster.kind == "slurm":
            slurm_job = slurm.submit_driver(job.cluster, job.folder, run.id, [*driver, "--slurm"])
            runs.note_slurm_job(files, run.id, slurm_job)
        elif job.cluster.scheduler:
            detach_on_scheduler(job.cluster.scheduler, driver)
        else:
            detach(driver)
    except TextureError as error:
        runs.save(files, run.model_copy(update={"state": "failed", "error": str(error)}))
        raise
    return run.id


def _fetch_networks(files: Files, job: Job, options: RunOptions) -> None:
    """Download the job's networks into the user's cache now, since the driver may be offline."""
    from texture_core.job.method import resolve_method
    from texture_core.job.networks import networks_of

    if job.recipe == "hybrid" or any(table.get("kind") == "network" for table in job.features):
        latest = snapshots.latest(files)
        for network in networks_of(resolve_method(job, latest, upgrade=options.upgrade).features):
            if network.digest not in latest.networks:
                network.files()


def recent_runs(files: Files, count: int) -> list[Run]:
    """Return the latest runs, the newest first."""
    found = (find_run(files, run) for run in runs.start_times(files))
    return list(islice(filter(None, found), count))


def find_run(files: Files, run: str) -> Run | None:
    """Load a run's record. A queued run whose driver can no longer start is shown as dead."""
    record = runs.load(files, run)
    if record and record.state == "queued":
        slurm_job = runs.slurm_job(files, run)
        live = slurm.live_jobs([slurm_job]) if slurm_job else None
        is_lost = slurm_job not in live if live is not None else not slurm_job and record.is_silent
        record = runs.load(files, run)  # it may have started meanwhile
        if record and record.state == "queued" and is_lost:
            record.state = "dead"
    return record


def named_run(files: Files, run: str) -> Run:
    if run not in runs.start_times(files) or (record := find_run(files, run)) is None:
        raise UsageError(f"{files.location} has no run {run!r}. `texture-core status` lists them.")
    return record


def cancel(files: Files, run: str | None = None) -> Run:
    """Ask a run (by default the only active one) to publish its finished work and stop."""
    candidates = [named_run(files, run)] if run else recent_runs(files, 50)
    active = [record for record in candidates if record.active and record.command != "gc"]
    if not active:
        raise TextureError(f"run {run} has ended already" if run else "no run is active")
    if len(active) > 1:
        raise UsageError(f"name one of the active runs: {', '.join(r.id for r in active)}")
    (record,) = active
    runs.ask_to_cancel(files, record.id)
    if record.state == "queued":
        if (slurm_job := runs.slurm_job(files, record.id)) and slurm.live_jobs([slurm_job]):
            slurm.cancel_job(slurm_job)
        runs.save(files, record.model_copy(update={"state": "cancelled"}))
    return record
