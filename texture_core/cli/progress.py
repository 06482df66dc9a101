"""Progress on stderr: bars on a terminal, and plain lines in a log."""

from __future__ import annotations

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from texture_core.cli.terminal import in_time, tell
from texture_core.pipeline.events import Listener, Note, Progress

_LINE_SECONDS = 10


@contextmanager
def showing_progress() -> Iterator[Listener]:
    if sys.stderr.isatty():
        with _bars() as listener:
            yield listener
    else:
        yield _Lines()


class _Lines:
    def __init__(self) -> None:
        self._started = self._shown = 0.0

    def __call__(self, event: Note | Progress) -> None:
        now = time.monotonic()
        if isinstance(event, Note):
            tell(event.text)
        elif event.finished:
            count = f"{event.done:,} of {event.total:,}" if event.total else "done"
            tell(f"{event.stage}: {count} in {in_time(now - self._started)}")
        elif not event.done:
            self._started = self._shown = now
            tell(f"{event.stage} ...")
        elif now - self._shown > _LINE_SECONDS:
            self._shown = now
            tell(f"{event.stage}: {event.done:,} of {event.total:,}")


@contextmanager
def _bars() -> Iterator[Listener]:
    from rich import progress
    from rich.console import Console

    bars = progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TextColumn("{task.fields[count]}"),
        progress.TimeElapsedColumn(),
        progress.TimeRemainingColumn(),
        console=Console(stderr=True, markup=False, highlight=False),
        refresh_per_second=4,
    )

    def show(event: Note | Progress) -> None:
        if isinstance(event, Note):
            tell(event.text)
            return
        if not event.done and not event.finished:
            bars.add_task(event.stage, total=event.total or None, count="")
        if event.total:
            bars.update(
                bars.task_ids[-1], completed=event.done, count=f"{event.done:,}/{event.total:,}"
            )
        elif event.finished:
            bars.update(bars.task_ids[-1], total=1, completed=1)

    with bars:
        yield show
