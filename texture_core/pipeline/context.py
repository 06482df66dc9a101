"""What the stages of a run share."""

from __future__ import annotations

import pickle
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any

import pandas as pd
import pyarrow as pa

from texture_core.cluster.isolation import Guard
from texture_core.inputs.listing import Listing
from texture_core.pipeline import preflight
from texture_core.pipeline.job import Job
from texture_core.pipeline.journal import Journal
from texture_core.pipeline.method import Method
from texture_core.pipeline.summary import RunOptions, Summary
from texture_core.store.backend import Files
from texture_core.store.snapshots import Snapshot

if TYPE_CHECKING:
    from distributed import Client

    from texture_core.cluster.workers import Workers


@dataclass(frozen=True)
class Draft:
    """The next snapshot in the making. Each stage returns one that would be sound to publish."""

    snapshot: Snapshot
    table: pd.DataFrame

    def changing(self, table: pd.DataFrame | None = None, **fields: Any) -> Draft:
        pa.default_memory_pool().release_unused()  # or each stage's leftovers add up
        snapshot = self.snapshot.model_copy(update=fields)
        return Draft(snapshot, self.table if table is None else table)


@dataclass
class LazyCluster:
    """Starts on first use, so that a run with nothing to do starts none."""

    client: Client | None
    exits: ExitStack = field(default_factory=ExitStack)
    workers: Workers | None = None


@dataclass(frozen=True)
class Context:
    job: Job
    options: RunOptions
    method: Method
    listing: Listing
    files: Files
    journal: Journal
    summary: Summary
    cluster: LazyCluster

    def note(self, text: str) -> None:
        """Something that belongs with the result, not just in the log."""
        if text not in self.summary.notes:
            self.summary.notes.append(text)

    def guard(self, *, remote: bool = False) -> Guard:
        check = preflight.Preflight(
            self.files if remote else None,
            self.journal.run.id,
            self.listing.source.root,
            preflight.witness(self.listing.witnesses) if remote else {},
            {feature.key: feature.table for feature in self.method.recipe.features},
        )
        limits = self.job.cluster
        return Guard(
            self.journal.run.id,
            pickle.dumps(check),
            (self.job.folder,),
            limits.timeout,
            limits.memory,
        )

    def workers(self, expected_tasks: int = 1) -> Workers:
        if self.cluster.workers is None:
            from texture_core.cluster.connection import connect

            settings, client = self.job.cluster, self.cluster.client
            remote = bool(client or settings.scheduler or settings.kind != "local")
            workers = self.cluster.exits.enter_context(
                connect(
                    settings,
                    self.guard(remote=remote),
                    client=client,
                    folder=self.job.folder,
                    expected_tasks=expected_tasks,
                    note=self.journal.note,
                    tend=self.journal.check_cancelled,
                )
            )
            if remote:
                workers.on_each(preflight.has_kernels)  # any task brings the checks with it
            self.cluster.workers = workers
        return self.cluster.workers

    def compile_kernels(self, tables: list[dict[str, Any]]) -> None:
        """On one worker of each host; the others then load them from its cache."""
        workers = self.workers()
        kernels = workers.on_each(preflight.has_kernels)
        cold = [address for address, warm in kernels.items() if not warm]
        if hosts := {address.rpartition(":")[0]: address for address in cold}:
            with self.journal.stage("compile kernels (first run only)"):
                workers.on_each(partial(preflight.compile_kernels, tables), hosts.values())
