"""The process in which tasks really run, so that an image can kill it but not its Dask worker.

It reads pickled tasks from standard input, answers on standard output, and ends when its parent
does. Only the standard library is imported here: a task brings what it needs.
"""

from __future__ import annotations

import faulthandler
import os
import pickle
import queue
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import IO, Any, Literal, TypeVar

from texture_core.errors import TextureError

_IDLE_SECONDS = 300
_MARGIN_SECONDS = 10
_QUIET_SECONDS = 1

Result = TypeVar("Result")


@dataclass(frozen=True)
class Death:
    """How a unit of work ended the process that was on it."""

    kind: Literal["crash", "timeout", "memory"]
    cause: str
    """Words that follow the unit's name, such as "crashed its process"."""


@dataclass
class Watch:
    """How a task tells its parent which of its units of work it is on."""

    report: Callable[[str | None], None]
    fatal: dict[str, Death]
    """Units that killed earlier attempts. The task must pass over them."""
    careful: bool
    """Report every unit, to find a culprit. Otherwise reports are only a sign of life."""
    _last_report: float = float("-inf")

    def begin(self, unit: str) -> None:
        now = time.monotonic()
        if self.careful or now - self._last_report > _QUIET_SECONDS:
            self._last_report = now
            self.report(unit)

    def pause(self) -> None:
        """What follows is no image's fault, and has no time limit."""
        self._last_report = float("-inf")
        self.report(None)


Task = Callable[[Watch], Result]


def send(pipe: IO[bytes], message: object) -> None:
    pickle.dump(message, pipe, pickle.HIGHEST_PROTOCOL)
    pipe.flush()


def _listen(requests: queue.SimpleQueue[Any]) -> None:
    try:
        while True:
            requests.put(pickle.load(sys.stdin.buffer))
    finally:
        os._exit(0)


def _portable(error: Exception) -> Exception:
    """The parent may be unable to import a bug's exception class, so its traceback goes as text."""
    if isinstance(error, TextureError) or (
        type(error).__module__ == "builtins" and isinstance(error, OSError)
    ):
        return error
    return RuntimeError("a task failed:\n" + "".join(traceback.format_exception(error)))


def _report(replies: IO[bytes], timeout: float, unit: str | None) -> None:
    # The parent enforces the timeout. If it is killed, this ends even a hang that holds the GIL.
    if unit is None:
        faulthandler.cancel_dump_traceback_later()
    else:
        faulthandler.dump_traceback_later(timeout + _MARGIN_SECONDS, exit=True)
    send(replies, ("on", unit))


def _serve() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the driver's to handle
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # a stray print must not garble a reply
    requests: queue.SimpleQueue[Any] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(requests,), daemon=True).start()
    try:
        while True:
            task, fatal, careful, timeout = requests.get(timeout=_IDLE_SECONDS)
            watch = Watch(partial(_report, replies, timeout), fatal, careful)
            try:
                reply: tuple[str, object] = "result", pickle.dumps(pickle.loads(task)(watch))
            except Exception as error:
                reply = "error", _portable(error)
            faulthandler.cancel_dump_traceback_later()
            send(replies, reply)
    finally:
        os._exit(1)


if __name__ == "__main__":
    _serve()
