"""The process in which tasks really run, so that an image can kill it but not its Dask worker.

It reads pickled tasks from standard input, answers on standard output, and ends when its parent
does. No other library is imported here: a task brings what it needs.
"""

from __future__ import annotations

import os
import pickle
import queue
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import IO, Any, Literal, TypeVar

from texture_core.errors import TextureError
from texture_core.locations import s3

_IDLE_SECONDS = 300
_QUIET_SECONDS = 1
_WAIT_SECONDS = 0.25

Result = TypeVar("Result")


@dataclass(frozen=True)
class Death:
    """How a process died while it worked on one unit, which is a file or an item."""

    kind: Literal["crash", "timeout", "memory"]
    cause: str
    """Words that follow the unit's name, such as "crashed its process"."""


@dataclass
class Watch:
    """How a task tells its parent which of its units of work it is on."""

    report: Callable[[str | None], None]
    fatal: dict[str, Death]
    """The units that killed earlier attempts. The task must skip them."""
    careful: bool
    """Whether to report every unit, so that the one that kills the process can be named. Otherwise
    a report is sent about once a second, as a sign of life.
    """
    _last_report: float = float("-inf")

    def begin(self, unit: str) -> None:
        """Report that work on this unit starts, and with it the unit's time limit."""
        now = time.monotonic()
        if self.careful or now - self._last_report > _QUIET_SECONDS:
            self._last_report = now
            self.report(unit)

    def pause(self) -> None:
        """Report that no unit is being worked on, so that no image is blamed for what follows.

        The time limit does not apply until the next ``begin``.
        """
        self._last_report = float("-inf")
        self.report(None)


Task = Callable[[Watch], Result]


def send(pipe: IO[bytes], message: object) -> None:
    pickle.dump(message, pipe, pickle.HIGHEST_PROTOCOL)
    pipe.flush()


def _take_pipes() -> tuple[IO[bytes], IO[bytes]]:
    """Move the parent's pipes away from standard input and output.

    A stray print must not garble a reply. And on Windows, loading a library waits for any thread
    that is reading standard input.
    """
    pipes = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    return pipes


def _end_with_parent() -> None:
    """Have the kernel end this process when the parent's spare pipe closes.

    ``_listen`` cannot do so during a hang that holds the GIL, and a timer would take time spent
    suspended for such a hang.
    """
    if sys.platform == "linux":
        import fcntl

        pipe = int(sys.argv[1])
        fcntl.fcntl(pipe, fcntl.F_SETOWN, os.getpid())
        fcntl.fcntl(pipe, fcntl.F_SETSIG, signal.SIGKILL)
        fcntl.fcntl(pipe, fcntl.F_SETFL, os.O_ASYNC)


def _listen(pipe: IO[bytes], requests: queue.SimpleQueue[Any]) -> None:
    try:
        while True:
            requests.put(pickle.load(pipe))
    finally:
        os._exit(0)


def _report_waiting(tell: Callable[[str, object], None]) -> None:
    """Report the time spent waiting for S3, which must not count towards an image's limit."""
    while True:
        start = time.monotonic()
        time.sleep(_WAIT_SECONDS)
        if s3.is_waiting():
            tell("waited", time.monotonic() - start)


def _next_request(requests: queue.SimpleQueue[Any]) -> Any:
    """Wait for a request, and return None if the parent has sent none for a long time.

    The wait is counted in steps of a second, so that time spent suspended does not count.
    """
    for _ in range(_IDLE_SECONDS):
        with suppress(queue.Empty):
            return requests.get(timeout=1)
    return None


def _portable(error: Exception) -> Exception:
    """The parent may be unable to import a bug's exception class, so its traceback goes as text."""
    if isinstance(error, TextureError) or (
        type(error).__module__ == "builtins" and isinstance(error, OSError)
    ):
        return error
    return RuntimeError("a task failed:\n" + "".join(traceback.format_exception(error)))


def _serve() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the driver's to handle
    _end_with_parent()
    pipe, replies = _take_pipes()
    sending = threading.Lock()

    def tell(kind: str, value: object) -> None:
        with sending:
            send(replies, (kind, value))

    threading.Thread(target=_report_waiting, args=(tell,), daemon=True).start()
    requests: queue.SimpleQueue[Any] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(pipe, requests), daemon=True).start()
    try:
        while request := _next_request(requests):
            task, fatal, careful = request
            watch = Watch(lambda unit: tell("on", unit), fatal, careful)
            try:
                reply: tuple[str, object] = "result", pickle.dumps(pickle.loads(task)(watch))
            except Exception as error:
                reply = "error", _portable(error)
            tell(*reply)
    finally:
        os._exit(1)


if __name__ == "__main__":
    _serve()
