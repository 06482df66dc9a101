"""Run tasks on a Dask cluster, each in a sandbox, and leave nothing behind on it."""

from __future__ import annotations

import asyncio
import pickle
import queue
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import count, islice
from typing import Any, Generic

from distributed import Client, Future, KilledWorker, Worker, get_worker
from distributed.comm.core import CommClosedError

from texture_core.cluster.isolation import Guard, run_isolated, stop_children
from texture_core.cluster.releases import installed_release, release_mismatch
from texture_core.cluster.tasks import Pending, Result, Workers, sandboxed
from texture_core.errors import TextureError, WorkerMismatch

_REFRESH_SECONDS = 2.0
_FETCH_SECONDS = 120.0
_TASKS_AHEAD = 3
"""This many tasks in flight keep a thread busy, and keep Dask's graph small."""


def _run_on(worker: Worker, guard: Guard, task: bytes) -> bytes:
    guard = guard.sharing(worker.memory_manager.memory_limit or 0, worker.state.nthreads)
    try:
        return run_isolated(guard, task)
    except WorkerMismatch as error:
        raise WorkerMismatch(f"worker {worker.address} {error}") from None


def _run_task(guard: Guard, task: bytes, *needs: bytes) -> bytes:
    return _run_on(get_worker(), guard, sandboxed(task, *needs))


async def _run_now(guard: Guard, task: bytes, dask_worker: Worker) -> bytes:
    return await asyncio.to_thread(_run_on, dask_worker, guard, task)


@dataclass(frozen=True)
class _Submitted(Generic[Result]):
    workers: DaskWorkers
    future: Future[bytes]

    def result(self) -> Result:
        result: Result = pickle.loads(self.workers.fetch(self.future))
        return result


@dataclass
class DaskWorkers(Workers):
    client: Client
    guard: Guard
    note: Callable[[str], None]
    check_in: Callable[[], None]
    """Called every few seconds; may replace lost workers, or raise to stop the run."""
    patience: float
    """How long to wait while there is no worker."""

    def __post_init__(self) -> None:
        self._numbers = count()
        self._threads: dict[str, int] = {}
        self._checked: set[str] = set()
        self._refreshed = float("-inf")
        self._last_had_workers = time.monotonic()

    @property
    def threads(self) -> int:
        return max(1, sum(self._threads.values()))

    def wait_for_first(self) -> None:
        self._refresh()
        if not self._threads:
            self.note("Waiting for workers")
        while not self._threads:
            time.sleep(0.2)
            self._refresh()

    def on_each(
        self, task: Callable[[], Result], addresses: Iterable[str] = (), keeps_child: bool = True
    ) -> dict[str, Result]:
        """Run at once on these workers (by default all), however busy they are."""
        where = list(addresses or self._threads)
        guard = replace(self.guard, keeps_child=keeps_child)
        results = self._broadcast(where, _run_now, guard, sandboxed(task))
        for result in results.values():
            if isinstance(result, Exception):
                raise result
        return {address: pickle.loads(result) for address, result in results.items()}

    def submit(
        self, name: str, task: Callable[..., Result], *needs: Pending[Any]
    ) -> Pending[Result]:
        key = name, self.guard.run, next(self._numbers)  # the dashboard groups tasks by name
        futures = map(_future, needs)
        # Dask would shuffle tasks that come together, and the largest batches are to go first.
        future = self.client.submit(
            _run_task, self.guard, pickle.dumps(task), *futures, key=key, fifo_timeout="0s"
        )
        return _Submitted(self, future)

    def completed(self, tasks: Iterable[Pending[Result]]) -> Iterator[tuple[int, Result]]:
        waiting = enumerate(tasks)
        in_flight: dict[Any, tuple[int, Pending[Result]]] = {}
        finished: queue.SimpleQueue[Future[bytes]] = queue.SimpleQueue()
        try:
            while True:
                room = max(0, _TASKS_AHEAD * self.threads - len(in_flight))
                for position, task in islice(waiting, room):
                    _future(task).add_done_callback(finished.put)
                    in_flight[_future(task).key] = position, task
                if not in_flight:
                    return
                self._refresh()
                with suppress(queue.Empty):
                    position, task = in_flight.pop(finished.get(timeout=0.5).key)
                    result = task.result()
                    _future(task).release()
                    yield position, result
        finally:
            for _, task in in_flight.values():
                _future(task).release()

    def close(self) -> None:
        with suppress(Exception):  # with the cluster gone, idle children end by themselves
            if self.client.status == "running":
                self.client.run(stop_children, self.guard.run, on_error="ignore")

    def fetch(self, future: Future[bytes]) -> bytes:
        while True:
            try:
                self._wait_for(future)
                return bytes(future.result(timeout=_FETCH_SECONDS))
            except TimeoutError:
                if future.status == "error":
                    raise
                self._refresh()  # its worker left with the result, and Dask is computing it again
            except KilledWorker as error:
                raise TextureError(
                    f"workers keep dying, the last at {error.last_worker.address}. See their logs; "
                    "finished batches are kept for the next run."
                ) from None
            except CancelledError as error:
                raise _scheduler_lost(error) from None
            except ImportError:  # from a worker that has only just joined
                self._refreshed = float("-inf")
                self._refresh()
                raise

    def _wait_for(self, future: Future[bytes]) -> None:
        """Wait without fetching the result, since a short timeout would break off its transfer."""
        if not future.done():
            done = threading.Event()
            future.add_done_callback(lambda _: done.set())
            while not done.wait(_REFRESH_SECONDS):
                self._refresh()

    def _refresh(self) -> None:
        """Notice workers that joined or left, and check the new ones."""
        now = time.monotonic()
        if self._threads and now - self._refreshed < _REFRESH_SECONDS:
            return
        self._refreshed = now
        self.check_in()
        self._threads = self._ask_for_threads()
        if self._threads:
            self._last_had_workers = now
        elif now - self._last_had_workers > self.patience:
            raise TextureError(
                f"the cluster has had no workers for {self.patience:g} s. "
                "Start some, or raise cluster.wait."
            )
        if joined := self._threads.keys() - self._checked:
            self._check_versions(list(joined))
            self._checked |= joined

    def _ask_for_threads(self) -> dict[str, int]:
        try:
            with suppress(OSError):  # one connection can break, or time out during a suspension
                return dict(self.client.nthreads())
            return dict(self.client.nthreads())
        except Exception as error:  # Dask has no one exception for a closed client
            raise _scheduler_lost(error) from error

    def _check_versions(self, addresses: list[str]) -> None:
        for address, theirs in self._broadcast(addresses, installed_release).items():
            if mismatch := release_mismatch(theirs):
                raise WorkerMismatch(f"worker {address} {mismatch}")

    def _broadcast(self, addresses: list[str], function: Any, *arguments: Any) -> dict[str, Any]:
        """Return each worker's result or exception, and leave out the workers that have gone."""
        results = self.client.run(function, *arguments, workers=addresses, on_error="return")
        left = {address for address, result in results.items() if _has_left(result)}
        return {address: result for address, result in results.items() if address not in left}


def _future(task: Pending[Any]) -> Future[bytes]:
    assert isinstance(task, _Submitted)
    return task.future


def _has_left(result: object) -> bool:
    return isinstance(result, CommClosedError) or (
        isinstance(result, OSError) and "Timed out trying to connect" in str(result)
    )


def _scheduler_lost(error: BaseException) -> TextureError:
    return TextureError(
        f"lost the Dask scheduler. Finished batches are kept for the next run. Dask said: {error}"
    )
