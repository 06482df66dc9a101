"""What a run says as it goes: to whoever listens, and to its record in the store."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime

from texture_core.store.runs import Run

_LOG_LINES = 500


@dataclass(frozen=True)
class Note:
    text: str


@dataclass(frozen=True)
class Progress:
    stage: str
    done: int
    total: int
    """Zero where the stage cannot be counted."""
    finished: bool = False


Listener = Callable[[Note | Progress], None]


@dataclass
class Journal:
    """Passes a run's notes and progress to its listener, and keeps them in the run's record."""

    run: Run
    listener: Listener | None = None
    cancelled: bool = False
    extracted: int = 0
    """The images measured so far, including those of attempts that lost a race to publish."""

    def check_cancelled(self) -> None:
        if self.cancelled:
            raise KeyboardInterrupt

    def note(self, text: str) -> None:
        self._log(text)
        self._tell(Note(text))

    @contextmanager
    def stage(self, name: str, total: int = 0) -> Iterator[Callable[[int], None]]:
        """Time a stage, and yield a function to call with each number of finished units."""
        run, started = self.run, time.perf_counter()

        def advance(units: int) -> None:
            run.done += units
            self._tell(Progress(name, run.done, total))

        run.stage, run.done, run.total = name, 0, total
        advance(0)
        try:
            yield advance
        finally:
            seconds = time.perf_counter() - started
            run.seconds = {**run.seconds, name: round(run.seconds.get(name, 0) + seconds, 3)}
            self._log(f"{name}: " + (f"{run.done:,} in " if total else "") + f"{seconds:.1f} s")
            self._tell(Progress(name, run.done, total, finished=True))

    def _log(self, text: str) -> None:
        self.run.log = [*self.run.log[-_LOG_LINES:], f"{datetime.now(UTC):%H:%M:%S} {text}"]

    def _tell(self, event: Note | Progress) -> None:
        if self.listener:
            self.listener(event)
