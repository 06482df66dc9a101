"""A cluster that starts when it is first needed, so that a run with little to do starts none."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from texture_core.cluster.isolation import Guard
from texture_core.cluster.settings import ClusterSettings
from texture_core.cluster.tasks import Argument, Result, ThisProcess, Workers, sandboxed

if TYPE_CHECKING:
    from distributed import Client

    from texture_core.cluster.workers import DaskWorkers

_FEW_TASKS = 32
"""This many tasks on tables take about as long as a local cluster needs to start."""


def _nothing(*arguments: object) -> None:
    pass


@dataclass
class Cluster:
    settings: ClusterSettings
    run: str
    folder: str
    """A folder that all workers see, and from which they import a user's own families."""
    client: Client | None = None
    """The caller's own Dask client, which is used in place of what the settings name."""
    note: Callable[[str], None] = _nothing
    check_in: Callable[[], None] = _nothing
    """Called every few seconds while tasks run. It may raise to stop the run."""
    preflight: Callable[[], None] = _nothing
    """What each sandbox runs before any task."""
    eager: bool = False
    """Use the cluster for work on tables however little there is."""
    _exits: ExitStack = field(default_factory=ExitStack)
    _workers: DaskWorkers | None = None

    def __enter__(self) -> Cluster:
        return self

    def __exit__(self, *error: object) -> None:
        self._exits.close()

    @property
    def is_remote(self) -> bool:
        return bool(self.client or self.settings.scheduler or self.settings.kind != "local")

    @property
    def guard(self) -> Guard:
        limits = self.settings
        setup = sandboxed(self.preflight)
        return Guard(self.run, setup, (self.folder,), limits.timeout, limits.memory)

    def workers(self, expected_tasks: int = 1) -> DaskWorkers:
        """Return the workers for images and features, and start the cluster if need be."""
        if self._workers is None:
            from texture_core.cluster.connection import connect

            connection = connect(
                self.settings,
                self.guard,
                client=self.client,
                folder=self.folder,
                expected_tasks=expected_tasks,
                note=self.note,
                check_in=self.check_in,
            )
            self._workers = self._exits.enter_context(connection)
            if self.is_remote:
                self._workers.on_each(_nothing)  # any task brings the preflight with it
        return self._workers

    def for_tables(self, tasks: int) -> Workers:
        """Return the workers for small tasks on the store's tables.

        A few such tasks are not worth starting a cluster or waiting in a queue, so they run in this
        process unless the cluster is up already.
        """
        is_worth_it = self.eager or (tasks > _FEW_TASKS and self.settings.kind != "slurm")
        return self.workers(tasks) if self._workers or is_worth_it else ThisProcess()

    def map(
        self, name: str, function: Callable[[Argument], Result], arguments: Sequence[Argument], /
    ) -> Iterator[Result]:
        """Run one task on tables for each argument, and yield the results in order."""
        return self.for_tables(len(arguments)).map(name, function, arguments)


class NoCluster(Cluster):
    """Keeps all work on tables in this process: for a dry run, and for a run that is stopping."""

    def for_tables(self, tasks: int) -> Workers:
        return ThisProcess()
