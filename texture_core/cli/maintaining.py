"""Commands that look after a store."""

from __future__ import annotations

from dataclasses import asdict
from datetime import timedelta
from typing import Annotated

import typer

from texture_core.cli.running import Scheduler, Workers
from texture_core.cli.terminal import AsJson, JobOrStore, counted, in_bytes, say, say_json


def verify(
    job: JobOrStore,
    repair: Annotated[
        bool, typer.Option("--repair", help="Forget what is damaged, so that `run` rebuilds it.")
    ] = False,
    workers: Workers = None,
    scheduler: Scheduler = None,
    as_json: AsJson = False,
) -> None:
    """Check that the store is not damaged."""
    from texture_core.pipeline import upkeep

    found = upkeep.verify(*upkeep.open_for_upkeep(job, workers, scheduler), repair=repair)
    damaged = {path: damage.problem for path, damage in sorted(found.damage.items())}
    repaired = bool(repair and damaged)
    if as_json:
        counts = {"snapshots": len(found.snapshots), "pieces": found.pieces}
        say_json({**counts, "damaged": damaged, "repaired": repaired})
    else:
        for path, problem in damaged.items():
            say(f"{path} {problem}")
        say(
            f"Checked {counted(found.pieces, 'piece')} in "
            f"{counted(len(found.snapshots), 'snapshot')}: {len(found.damage) or 'none'} damaged."
        )
        if found.damage:
            step = "" if repaired else "`texture-core verify --repair`, then "
            say(f"To rebuild them from the source, use {step}`texture-core run`.")
    if found.damage and not repaired:
        raise typer.Exit(1)


def gc(
    job: JobOrStore,
    grace: Annotated[
        float,
        typer.Option(min=0, max=1e6, metavar="HOURS", help="Keep what was in use this recently."),
    ] = 12,
    unused_features: Annotated[
        bool, typer.Option("--unused-features", help="Also drop families the job no longer uses.")
    ] = False,
    workers: Workers = None,
    scheduler: Scheduler = None,
    as_json: AsJson = False,
) -> None:
    """Free disk space by deleting outdated results."""
    from texture_core.pipeline import upkeep

    files, cluster = upkeep.open_for_upkeep(job, workers, scheduler)
    done = upkeep.collect(files, cluster, timedelta(hours=grace), unused_features=unused_features)
    if as_json:
        say_json(asdict(done))
        return
    expired = counted(done.expired_snapshots, "old snapshot")
    say(f"Freed {in_bytes(done.freed_bytes)}, and removed {expired}.")
    if not done.compacted:
        say("The disk was too full to compact the store. `gc --grace 0` frees the most.")
    if done.waiting_bytes:
        say(
            f"{in_bytes(done.waiting_bytes)} more, with any deleted images' pixels, is kept for "
            f"readers and running jobs. A `gc` in {grace:g} hours or later deletes it."
        )
