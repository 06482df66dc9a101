"""Map tasks over a Dask cluster, leaving nothing behind on it."""

from __future__ import annotations

import asyncio
import importlib.metadata
import pickle
import queue
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import suppress
from dataclasses import dataclass
from itertools import count, islice
from typing import Any

from distributed import Client, Future, KilledWorker, Worker, get_worker
from distributed.comm.core import CommClosedError

from texture_core.cluster.child import Result, Task
from texture_core.cluster.isolation import Guard, run_isolated, stop_children
from texture_core.errors import TextureError, WorkerMismatch

_LOOK_SECONDS = 2.0
_TASKS_AHEAD = 3
"""Tasks in flight for each thread: enough to keep it busy, with the graph kept small."""


def _run_on(worker: Worker, guard: Guard, task: bytes) -> bytes:
    guard = guard.sharing(worker.memory_manager.memory_limit or 0, worker.state.nthreads)
    try:
        return run_isolated(guard, task)
    except WorkerMismatch as error:
        raise WorkerMismatch(f"worker {worker.address} {error}") from None


def _run_task(guard: Guard, task: bytes) -> bytes:
    return _run_on(get_worker(), guard, task)


async def _run_now(guard: Guard, task: bytes, dask_worker: Worker) -> bytes:
    return await asyncio.to_thread(_run_on, dask_worker, guard, task)


@dataclass
class Workers:
    client: Client
    guard: Guard
    note: Callable[[str], None]
    tend: Callable[[], None]
    """Called every few seconds; may replace lost workers, or raise to stop the run."""
    patience: float
    """How long to wait while there is no worker."""

    def __post_init__(self) -> None:
        self._numbers = count()
        self._threads: dict[str, int] = {}
        self._checked: set[str] = set()
        self._looked = float("-inf")
        self._last_staffed = time.monotonic()

    @property
    def threads(self) -> int:
        return max(1, sum(self._threads.values()))

    def wait_for_first(self) -> None:
        self._look()
        if not self._threads:
            self.note("Waiting for workers")
        while not self._threads:
            time.sleep(0.2)
            self._look()

    def on_each(self, task: Task[Result], addresses: Iterable[str] = ()) -> dict[str, Result]:
        """Run at once on these workers (by default all), however busy they are."""
        where = list(addresses or self._threads)
        results = self._broadcast(where, _run_now, self.guard, pickle.dumps(task))
        for result in results.values():
            if isinstance(result, Exception):
                raise result
        return {address: pickle.loads(result) for address, result in results.items()}

    def start(self, name: str, task: Task[Result]) -> Callable[[], Result]:
        """Begin one task now. Returns the function that waits for its result."""
        future = self._submit(name, task)
        return lambda: pickle.loads(self._result(future))

    def map(self, name: str, tasks: Iterable[Task[Result]]) -> Iterator[tuple[int, Result]]:
        """Each task's position and result, as they finish. ``tasks`` is consumed as needed."""
        waiting = enumerate(tasks)
        in_flight: dict[Any, tuple[int, Future[bytes]]] = {}
        finished: queue.SimpleQueue[Future[bytes]] = queue.SimpleQueue()
        try:
            while True:
                room = max(0, _TASKS_AHEAD * self.threads - len(in_flight))
                for position, task in islice(waiting, room):
                    future = self._submit(name, task)
                    future.add_done_callback(finished.put)
                    in_flight[future.key] = position, future
                if not in_flight:
                    return
                self._look()
                with suppress(queue.Empty):
                    position, future = in_flight.pop(finished.get(timeout=0.5).key)
                    result = self._result(future)
                    future.release()
                    yield position, pickle.loads(result)
        finally:
            for _, future in in_flight.values():
                future.release()

    def close(self) -> None:
        with suppress(Exception):  # with the cluster gone, idle children end by themselves
            if self.client.status == "running":
                self.client.run(stop_children, self.guard.run, on_error="ignore")

    def _submit(self, name: str, task: Task[Result]) -> Future[bytes]:
        key = name, self.guard.run, next(self._numbers)
        future: Future[bytes] = self.client.submit(
            _run_task, self.guard, pickle.dumps(task), key=key
        )
        return future

    def _result(self, future: Future[bytes]) -> bytes:
        while True:
            try:
                return bytes(future.result(timeout=_LOOK_SECONDS))
            except TimeoutError:
                if future.status == "error":
                    raise
                self._look()  # its worker left with the result, and Dask is computing it again
            except KilledWorker as error:
                raise TextureError(
                    f"workers keep dying, the last at {error.last_worker.address}. See their logs; "
                    "finished batches are kept for the next run."
                ) from None
            except CancelledError:
                raise _scheduler_lost() from None
            except ImportError:  # from a worker that has only just joined
                self._looked = float("-inf")
                self._look()
                raise

    def _look(self) -> None:
        """Notice workers that joined or left, and check the new ones."""
        now = time.monotonic()
        if self._threads and now - self._looked < _LOOK_SECONDS:
            return
        self._looked = now
        self.tend()
        try:
            self._threads = self.client.nthreads()
        except Exception as error:  # Dask has no one exception for a closed client
            raise _scheduler_lost() from error
        if self._threads:
            self._last_staffed = now
        elif now - self._last_staffed > self.patience:
            raise TextureError(
                f"the cluster has had no workers for {self.patience:g} s. "
                "Start some, or raise cluster.wait."
            )
        if joined := self._threads.keys() - self._checked:
            self._check_versions(list(joined))
            self._checked |= joined

    def _check_versions(self, addresses: list[str]) -> None:
        # A function from the standard library, which even a worker without our package can run.
        ours = importlib.metadata.version("texture-core")
        versions = self._broadcast(addresses, importlib.metadata.version, "texture-core")
        for address, theirs in versions.items():
            if theirs != ours:
                has = f"texture-core {theirs}" if isinstance(theirs, str) else "no texture-core"
                raise WorkerMismatch(
                    f"worker {address} has {has}, and this machine has {ours}. "
                    "Install the same release there and restart the worker."
                )

    def _broadcast(self, addresses: list[str], function: Any, *arguments: Any) -> dict[str, Any]:
        """Results or exceptions, without the workers that left meanwhile."""
        results = self.client.run(function, *arguments, workers=addresses, on_error="return")
        left = {address for address, result in results.items() if _has_left(result)}
        return {address: result for address, result in results.items() if address not in left}


def _has_left(result: object) -> bool:
    return isinstance(result, CommClosedError) or (
        isinstance(result, OSError) and "Timed out trying to connect" in str(result)
    )


def _scheduler_lost() -> TextureError:
    return TextureError("lost the Dask scheduler. Finished batches are kept for the next run.")
