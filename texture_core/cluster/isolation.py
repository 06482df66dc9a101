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
import time
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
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
    """The terms on which one run's tasks are executed."""

    run: str
    setup: bytes = field(repr=False)
    """A pickled task that every new child runs first, so that late workers are checked too."""
    import_path: tuple[str, ...]
    timeout: float
    memory: int | None


class _Died(Exception):
    def __init__(self, death: Death, unit: str | None) -> None:
        self.death, self.unit = death, unit


def _death_from(status: int) -> Death:
    """What an exit status means, when this process did not cause it."""
    if sys.platform != "win32" and status == -signal.SIGKILL:
        return Death("memory", f"was killed, probably for want of memory {_MEMORY_SETTINGS}")
    return Death("crash", f"crashed its process (exit status {status})")


class _Child:
    def __init__(self, guard: Guard) -> None:
        path = os.pathsep.join([*map(os.path.abspath, sys.path), *guard.import_path])
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", "texture_core.cluster.child"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={**_REUSE_MEMORY, **os.environ, **_ONE_THREAD, "PYTHONPATH": path},
        )
        assert self.process.stdin and self.process.stdout
        self._requests, self._replies = self.process.stdin, self.process.stdout
        self._guard = guard
        self._unit: str | None = None
        self._since = 0.0
        self._killed_because: Death | None = None
        self._is_set_up = False
        self._send(guard.setup, {}, False)

    def call(self, task: bytes, fatal: dict[str, Death], careful: bool) -> bytes:
        if not self._is_set_up:
            self._receive()
            self._is_set_up = True
        self._send(task, fatal, careful)
        return self._receive()

    def close(self) -> None:
        self.process.kill()
        self.process.wait()

    def close_pipes(self) -> None:
        for pipe in (self._requests, self._replies):
            with suppress(OSError):
                pipe.close()

    def _send(self, *request: Any) -> None:
        with suppress(OSError):  # a dead child shows when its reply is read
            send(self._requests, (*request, self._guard.timeout))

    def _receive(self) -> bytes:
        self._unit = None
        finished = threading.Event()
        threading.Thread(target=self._enforce_limits, args=(finished,), daemon=True).start()
        try:
            while (reply := pickle.load(self._replies))[0] == "on":
                self._since, self._unit = time.monotonic(), reply[1]
        except (EOFError, pickle.UnpicklingError):
            status = self.process.wait()
            raise _Died(self._killed_because or _death_from(status), self._unit) from None
        finally:
            finished.set()
        kind, value = reply
        if kind == "error":
            raise value
        return bytes(value)

    def _enforce_limits(self, finished: threading.Event) -> None:
        timeout, limit = self._guard.timeout, self._guard.memory
        with suppress(psutil.Error):
            process = psutil.Process(self.process.pid)
            while not self._killed_because and not finished.wait(_POLL_SECONDS):
                memory = process.memory_info()
                if self._unit is not None and time.monotonic() - self._since > timeout:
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


class _Pool:
    """This process's children, by run. A child is kept between tasks, with its caches warm."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._idle: dict[str, list[_Child]] = defaultdict(list)
        self._busy: dict[str, set[_Child]] = defaultdict(set)
        self._stopped: set[str] = set()

    def start(self, guard: Guard, count: int) -> None:
        with self._lock:
            missing = count - len(self._idle[guard.run]) - len(self._busy[guard.run])
            self._idle[guard.run] += [_Child(guard) for _ in range(missing)]

    def call(self, guard: Guard, task: bytes, fatal: dict[str, Death], careful: bool) -> bytes:
        child = self._take(guard)
        reusable = False
        try:
            result = child.call(task, fatal, careful)
            reusable = True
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
            for child in self._idle.pop(run, ()):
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


_POOL = _Pool()


def start_children(guard: Guard, count: int) -> None:
    """Optional: lets children do their imports while the cluster is still starting."""
    _POOL.start(guard, count)


def stop_children(run: str) -> None:
    _POOL.stop(run)


def run_isolated(guard: Guard, task: bytes) -> bytes:
    """The pickled result of a pickled task.

    A first death blames nobody, since it may have come from outside. The task is run again,
    reporting each unit before it starts it, and a unit that kills it then is passed over.
    """
    fatal: dict[str, Death] = {}
    with suppress(_Died):
        return _POOL.call(guard, task, fatal, careful=False)
    while True:
        try:
            return _POOL.call(guard, task, fatal, careful=True)
        except _Died as died:
            if died.unit is None:
                raise TextureError(
                    f"a task {died.death.cause}, through no image's fault."
                ) from None
            fatal[died.unit] = died.death
