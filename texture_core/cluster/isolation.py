"""Run a task in a child process, and find the image that crashes, hangs or exhausts it.

Dask alone would lose a worker at each attempt and blame that worker's other tasks too. Here the
worker only waits on a pipe, so a shared cluster is safe whatever its threads and limits.
"""

from __future__ import annotations

import os
import pickle
import signal
import subprocess
import sys
import threading
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from typing import Any

import psutil

from texture_core.cluster.child import Death, send
from texture_core.errors import TextureError

_MEMORY_SETTINGS = "(see cluster.memory and images.max_side)"
_POLL_SECONDS = 0.25
# There is a child for each core, so the libraries in it must not start threads of their own.
_ONE_THREAD = {
    "MKL_NUM_THREADS": "1",
    "NUMBA_NUM_THREADS": "1",
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "OPENCV_FOR_THREADS_NUM": "1",
    "VECLIB_MAXIMUM_THREADS": "1",
}
# glibc would hand every image's memory back to the kernel and fault it in again: 6% of a run.
_REUSE_MEMORY = {"MALLOC_MMAP_THRESHOLD_": str(32 << 20), "MALLOC_TRIM_THRESHOLD_": str(128 << 20)}


@dataclass(frozen=True)
class Guard:
    """The limits and the setup of the child processes that execute one run's tasks."""

    run: str
    setup: bytes = field(repr=False)
    """A pickled task that every new child runs first, so that late workers are checked too."""
    import_path: tuple[str, ...]
    timeout: float
    memory: int | None
    """The number of bytes that each child may use."""
    memory_alone: int | None = None
    """The limit for a task that exceeded ``memory``, when it is run again on its own."""
    keeps_child: bool = True
    """Whether the child is used again. Compiling leaves too much memory behind for that."""

    def sharing(self, total: int, children: int) -> Guard:
        """Divide ``total`` bytes among the children, unless a limit is set already."""
        if self.memory or not total:
            return self
        return replace(self, memory=total // children, memory_alone=total)


class _Died(Exception):
    def __init__(self, death: Death, unit: str | None) -> None:
        self.death, self.unit = death, unit


def _death_from(status: int) -> Death:
    """Interpret the exit status of a child that this process did not kill."""
    if sys.platform != "win32" and status == -signal.SIGKILL:
        return Death("memory", f"was killed, probably for want of memory {_MEMORY_SETTINGS}")
    return Death("crash", f"crashed its process (exit status {status})")


class _Child:
    def __init__(self, guard: Guard) -> None:
        path = os.pathsep.join([*map(os.path.abspath, sys.path), *guard.import_path])
        theirs, ours = os.pipe()  # carries nothing: its closing tells the child that we are gone
        self._spare_pipe = os.fdopen(ours, "wb")
        with os.fdopen(theirs, "rb"):
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-m", "texture_core.cluster.child", str(theirs)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                pass_fds=[theirs] if sys.platform == "linux" else [],
                env={**_REUSE_MEMORY, **os.environ, **_ONE_THREAD, "PYTHONPATH": path},
            )
        assert self.process.stdin and self.process.stdout
        self._requests, self._replies = self.process.stdin, self.process.stdout
        self._unit: str | None = None
        self._seconds_on_unit = 0.0
        self._killed_because: Death | None = None
        self._is_set_up = False
        self._send(guard.setup, {}, False)

    def call(self, guard: Guard, task: bytes, fatal: dict[str, Death], careful: bool) -> bytes:
        if not self._is_set_up:
            self._receive(guard)
            self._is_set_up = True
        self._send(task, fatal, careful)
        return self._receive(guard)

    def close(self) -> None:
        self.process.kill()
        self.process.wait()

    def close_pipes(self) -> None:
        for pipe in (self._requests, self._replies, self._spare_pipe):
            with suppress(OSError):
                pipe.close()

    def _send(self, *request: Any) -> None:
        with suppress(OSError):  # a dead child shows when its reply is read
            send(self._requests, request)

    def _receive(self, guard: Guard) -> bytes:
        self._unit = None
        finished = threading.Event()
        threading.Thread(target=self._enforce_limits, args=(guard, finished), daemon=True).start()
        try:
            while True:
                match pickle.load(self._replies):
                    case "on", unit:
                        self._seconds_on_unit, self._unit = 0, unit
                    case "waited", seconds:
                        self._seconds_on_unit = max(0, self._seconds_on_unit - seconds)
                    case "result", result:
                        return bytes(result)
                    case "error", error:
                        raise error
        except (EOFError, pickle.UnpicklingError):
            status = self.process.wait()
            raise _Died(self._killed_because or _death_from(status), self._unit) from None
        finally:
            finished.set()

    def _enforce_limits(self, guard: Guard, finished: threading.Event) -> None:
        timeout, limit = guard.timeout, guard.memory
        with suppress(psutil.Error):
            process = psutil.Process(self.process.pid)
            while not self._killed_because and not finished.wait(_POLL_SECONDS):
                # Counting polls, not reading a clock, leaves out the time spent suspended.
                if process.status() != psutil.STATUS_STOPPED:
                    self._seconds_on_unit += _POLL_SECONDS
                memory = process.memory_info()
                if self._unit is not None and self._seconds_on_unit > timeout + _POLL_SECONDS:
                    self._killed_because = Death(
                        "timeout", f"took longer than {timeout:g} s (cluster.timeout)"
                    )
                elif limit and memory.rss - getattr(memory, "shared", 0) > limit:
                    self._killed_because = Death(
                        "memory",
                        f"needed more than {limit / 1e9:.2g} GB of memory {_MEMORY_SETTINGS}",
                    )
        if self._killed_because:
            self.process.kill()


class _Turns:
    """Let tasks run side by side, or one alone. A task that waits to be alone goes first."""

    def __init__(self) -> None:
        self._entrance = threading.Lock()
        self._change = threading.Condition()
        self._running = 0

    @contextmanager
    def shared(self) -> Iterator[None]:
        with self._entrance, self._change:
            self._running += 1
        try:
            yield
        finally:
            with self._change:
                self._running -= 1
                self._change.notify()

    @contextmanager
    def alone(self) -> Iterator[None]:
        with self._entrance:
            with self._change:
                self._change.wait_for(lambda: not self._running)
            yield


class _Pool:
    """This process's children, by run. A child is kept between tasks, with its caches warm."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._idle: dict[str, list[_Child]] = defaultdict(list)
        self._busy: dict[str, set[_Child]] = defaultdict(set)
        self._stopped: set[str] = set()
        self.turns = _Turns()

    def start(self, guard: Guard, count: int) -> None:
        with self._lock:
            missing = count - len(self._idle[guard.run]) - len(self._busy[guard.run])
            self._idle[guard.run] += [_Child(guard) for _ in range(missing)]

    def call(self, guard: Guard, task: bytes, fatal: dict[str, Death], careful: bool) -> bytes:
        child = self._take(guard)
        reusable = False
        try:
            result = child.call(guard, task, fatal, careful)
            reusable = guard.keeps_child
            return result
        finally:
            with self._lock:
                if reusable and guard.run not in self._stopped:
                    self._idle[guard.run].append(child)
                else:
                    child.close()
                    child.close_pipes()
                self._busy.get(guard.run, set()).discard(child)

    def stop(self, run: str) -> None:
        with self._lock:
            self._stopped.add(run)
            for child in self._busy.pop(run, ()):
                child.close()
        self.close_idle(run)

    def close_idle(self, run: str, keep: int = 0) -> None:
        with self._lock:
            idle = self._idle.pop(run, [])
            if keep:
                self._idle[run] = idle[:keep]
            for child in idle[keep:]:
                child.close()
                child.close_pipes()

    def _take(self, guard: Guard) -> _Child:
        with self._lock:
            if guard.run in self._stopped:
                raise TextureError("the run has stopped")
            for children in self._idle.values():  # reap those that gave up waiting for work
                children[:] = [child for child in children if child.process.poll() is None]
            idle = self._idle[guard.run]
            child = idle.pop() if idle else _Child(guard)
            self._busy[guard.run].add(child)
            return child


_POOLS: dict[int, _Pool] = {}


def _pool() -> _Pool:
    """Return this process's pool. A forked process must not use its parent's children or locks."""
    return _POOLS.setdefault(os.getpid(), _Pool())


def start_children(guard: Guard, count: int) -> None:
    """Start children early, so that they do their imports while the cluster is starting."""
    _pool().start(guard, count)


def stop_children(run: str) -> None:
    _pool().stop(run)


def run_isolated(guard: Guard, task: bytes) -> bytes:
    """Run a pickled task in a child process, and return its pickled result.

    No image is blamed the first time that the child dies, since the cause may lie outside. The
    task is run again, now reporting each unit of work before it starts it, and a unit that kills
    the child is skipped from then on. A unit is blamed for running out of memory only after it
    has been tried alone, with all the memory that there is.
    """
    pool = _pool()
    fatal: dict[str, Death] = {}
    careful = alone = False
    while True:
        try:
            with pool.turns.alone() if alone else pool.turns.shared():
                if alone:
                    pool.close_idle(guard.run, keep=1)  # they hold memory too
                return pool.call(guard, task, fatal, careful)
        except _Died as died:
            if died.death.kind == "memory" and guard.memory_alone and not alone:
                guard, alone = replace(guard, memory=guard.memory_alone), True
            elif careful and died.unit is None:
                raise TextureError(
                    f"a task {died.death.cause}. It was not working on an image at the time, so "
                    "leaving images out will not help."
                ) from None
            elif careful and died.unit is not None:
                fatal[died.unit] = died.death
            careful = True
