"""`run`: bring a store up to date. A first run, a resumed one and a nightly one are all this."""

from __future__ import annotations

import _thread
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from functools import partial
from itertools import count
from typing import TYPE_CHECKING, TypeVar

import pyarrow as pa

from texture_core.cluster.on_demand import Cluster
from texture_core.errors import DamagedStoreError, UsageError
from texture_core.job.loading import load_job
from texture_core.job.method import resolve_method
from texture_core.job.schema import Job
from texture_core.pipeline.attempt import attempt
from texture_core.pipeline.events import Journal, Listener
from texture_core.pipeline.summary import RunOptions, Stage, Summary
from texture_core.settings import unknown
from texture_core.store import runs, snapshots
from texture_core.store.backend import Files
from texture_core.store.manifest import Snapshot
from texture_core.store.runs import Run
from texture_core.store.snapshots import LostRace

if TYPE_CHECKING:
    from distributed import Client

_ATTEMPTS = 20
_LIBRARIES = ("numpy", "pandas", "pyarrow", "dask", "sklearn")

Result = TypeVar("Result")


def run(
    job: str | os.PathLike[str] | Job,
    client: Client | None = None,
    *,
    until: str = "predict",
    retry_failed: bool = False,
    allow_removal: bool = False,
    upgrade: bool = False,
    accept_model: bool = False,
    listener: Listener | None = None,
) -> Summary:
    """Do whatever is out of date in the job's store, as ``texture-core run`` does.

    Parameters
    ----------
    job
        A job file, or a job from ``load_job``.
    client
        A Dask client to use in place of the job's cluster. It is left open.
    until
        The last stage to do: ``ingest``, ``extract``, ``train`` or ``predict``.
    retry_failed
        Try again the files that earlier runs could not read.
    allow_removal
        Go on even if half or more of the store's images have vanished from the source.
    upgrade
        Move the store to this release's recipe and families.
    accept_model
        Take a new model even if it is much worse than the old one.
    listener
        A function that is called with each ``Note`` and ``Progress`` of the run.

    Returns
    -------
    The fields of ``run --json``. Unreadable images are counted in ``failed``, and a model that was
    not taken shows as ``held_back``. Other expected failures raise ``TextureError``.

    Examples
    --------
    >>> summary = run("job.toml")
    >>> summary.items, summary.extracted  # an earlier run measured them all
    (13, 0)
    """
    if until not in list(Stage):
        raise UsageError(unknown("stage", until, Stage))
    options = RunOptions(Stage(until), retry_failed, allow_removal, upgrade, accept_model)
    job = job if isinstance(job, Job) else load_job(job)
    return execute(job, options, register(job, options), client, listener)


def register(job: Job, options: RunOptions, command: str = "run") -> Run:
    """Check what can be checked at once, create the store if need be, and record the run."""
    files = Files.at(job.store, job.shared)
    if not snapshots.is_store(files):
        resolve_method(job, Snapshot())  # a mistaken job leaves no empty store behind
    snapshots.create_store(files)
    record = Run(command=command)
    request = {"job": job.to_table(), "folder": job.folder, "file": job.file}
    runs.register(files, record, request | {"options": asdict(options)})
    return record


def execute(
    job: Job,
    options: RunOptions,
    record: Run,
    client: Client | None = None,
    listener: Listener | None = None,
) -> Summary:
    with driving(job, record, client, listener) as (files, cluster, journal):
        return update(files, job, options, cluster, journal)


@contextmanager
def driving(
    job: Job, record: Run, client: Client | None, listener: Listener | None
) -> Iterator[tuple[Files, Cluster, Journal]]:
    """Drive a registered run: keep its heartbeat going, obey `cancel`, and end its cluster."""
    files, journal = Files.at(job.store, job.shared), Journal(record, listener)
    cluster = Cluster(
        job.cluster, record.id, job.folder, client, journal.note, journal.check_cancelled
    )
    with _lean_arrow(), _stoppable(journal) as stop, runs.running(files, record, stop), cluster:
        yield files, cluster, journal
        loaded = (sys.modules[name] for name in _LIBRARIES if name in sys.modules)
        record.libraries = {library.__name__: library.__version__ for library in loaded}


def update(
    files: Files, job: Job, options: RunOptions, cluster: Cluster, journal: Journal
) -> Summary:
    started, digests = time.perf_counter(), job.file_digests()
    step = partial(attempt, files, job, options, cluster=cluster, journal=journal)
    summary = until_published(files, step, journal)
    summary = summary.model_copy(update={"seconds": round(time.perf_counter() - started, 2)})
    journal.run.summary = summary.model_dump(mode="json", exclude={"evaluation"})
    if options.until is Stage.PREDICT:
        journal.run.digests = digests
    return summary


def until_published(files: Files, step: Callable[[Snapshot], Result], journal: Journal) -> Result:
    """Call ``step`` on the newest snapshot, and again whenever another writer gets in between."""
    for number in count(1):
        latest = snapshots.latest(files)
        try:
            return step(latest)
        except (LostRace, DamagedStoreError):  # `gc` may have taken what an old plan named
            if number == _ATTEMPTS or snapshots.latest_number(files) == latest.number:
                raise
        journal.note("Another run published first. Planning again, with the work done so far.")
    raise AssertionError


@contextmanager
def _lean_arrow() -> Iterator[None]:
    """Arrow's own allocator would hold on to 200 MB more in a run on a million images."""
    usual = pa.default_memory_pool()
    pa.set_memory_pool(pa.system_memory_pool())
    try:
        yield
    finally:
        pa.set_memory_pool(usual)


@contextmanager
def _stoppable(journal: Journal) -> Iterator[Callable[[], None]]:
    """Treat SIGTERM and a request to cancel as Ctrl-C. Yields the function that cancels."""
    if threading.current_thread() is not threading.main_thread():
        yield lambda: setattr(journal, "cancelled", True)
        return
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield lambda: _thread.interrupt_main(signal.SIGTERM)
    finally:
        signal.signal(signal.SIGTERM, previous)
