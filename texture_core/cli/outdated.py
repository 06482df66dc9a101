"""Warn a user who has edited the job or its labels, and reads results without running it again."""

from __future__ import annotations

from texture_core.cli.terminal import command_line, tell


def tell_if_outdated(job_file: str) -> None:
    """An edit may change nothing that matters, so this is a hint and never a refusal."""
    from texture_core.job.loading import load_job, names_a_store
    from texture_core.store import runs, snapshots

    if names_a_store(job_file):
        return
    job = load_job(job_file)
    files = snapshots.open_existing(job.store)
    records = (runs.load(files, run) for run in runs.start_times(files))
    last = next((record.digests for record in records if record and record.digests), None)
    if last is None:
        return
    edited = [name for name, digest in job.file_digests().items() if digest != last.get(name)]
    if edited:
        tell(
            f"These results are older than your changes to {' and '.join(edited)}. "
            f"`{command_line('run', job_file)}` brings them up to date."
        )
