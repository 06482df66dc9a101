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
from itertools import count
from typing import TYPE_CHECKING

import pyarrow as pa

from texture_core.errors import DamagedStoreError, UsageError
from texture_core.pipeline.context import Context, LazyCluster
from texture_core.pipeline.job import Job, load_job
from texture_core.pipeline.journal import Journal, Listener
from texture_core.pipeline.method import resolve_method
from texture_core.pipeline.summary import RunOptions, Stage, Summary
from texture_core.pipeline.update import Update, list_images
from texture_core.settings import unknown
from texture_core.store import runs, snapshots
from texture_core.store.backend import Files
from texture_core.store.runs import Run
from texture_core.store.snapshots import LostRace, Snapshot

if TYPE_CHECKING:
    from distributed import Client

_ATTEMPTS = 20
_LIBRARIES = ("numpy", "pandas", "pyarrow", "dask", "sklearn")


def run(
    job: str | os.PathLike[str] | Job,
    client: Client | None = None,
    *,
    until: str = "predict",
    retry_failed: bool = False,
    allow_removal: bool = False,
    upgrade: bool = False,
    listener: Listener | None = None,
) -> Summary:
    """Do whatever is out of date in the job's store, and nothing else.

    ``client`` is a Dask client to use in place of the job's cluster; it is left open. Unreadable
    images are counted in the summary's ``failed``. Other expected failures raise ``TextureError``.
    """
    if until not in list(Stage):
        raise UsageError(unknown("stage", until, Stage))
    options = RunOptions(Stage(until), retry_failed, allow_removal, upgrade)
    job = job if isinstance(job, Job) else load_job(job)
    return execute(job, options, register(job, options), client, listener)


def register(job: Job, options: RunOptions, command: str = "run") -> Run:
    """Check what can be checked at once, create the store if need be, and record the run."""
    files = Files.at(job.store, job.shared)
    if options.compare and (job.labels is None or job.model.origin):
        raise UsageError("`compare` needs a job with [labels], and without model.from")
    if not snapshots.is_store(files):
        resolve_method(job, Snapshot())  # a mistaken job leaves no empty store behind
    snapshots.create_store(files)
    record = Run(command=command)
    request = {"job": job.to_table(), "folder": job.folder, "options": asdict(options)}
    runs.register(files, record, request)
    return record


def execute(
    job: Job,
    options: RunOptions,
    record: Run,
    client: Client | None = None,
    listener: Listener | None = None,
) -> Summary:
    files, journal = Files.at(job.store, job.shared), Journal(record, listener)
    started, cluster = time.perf_counter(), LazyCluster(client)
    with (
        _lean_arrow(),
        _stoppable(journal) as stop,
        runs.running(files, record, stop),
        cluster.exits,
    ):
        summary = _until_published(job, options, files, journal, cluster)
        summary.seconds = round(time.perf_counter() - started, 2)
        record.summary = summary.model_dump(mode="json", exclude={"evaluation", "comparison"})
        loaded = (sys.modules[name] for name in _LIBRARIES if name in sys.modules)
        record.libraries = {library.__name__: library.__version__ for library in loaded}
    return summary


def _until_published(
    job: Job, options: RunOptions, files: Files, journal: Journal, cluster: LazyCluster
) -> Summary:
    extracted = 0
    for attempt in count(1):
        base = snapshots.latest(files)
        method = resolve_method(job, base, upgrade=options.upgrade)
        summary = Summary(run=journal.run.id, store=job.store, notes=list(method.notes))
        summary.extracted = extracted
        with journal.stage("list"):
            listing = list_images(job, method)
        context = Context(job, options, method, listing, files, journal, summary, cluster)
        try:
            Update(context, base).run()
            break
        except (LostRace, DamagedStoreError):  # `gc` may have taken what an old plan named
            if attempt == _ATTEMPTS or snapshots.latest_number(files) == base.number:
                raise
        journal.note("Another run published first. Planning again, with the work done so far.")
        extracted = summary.extracted
    return summary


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
