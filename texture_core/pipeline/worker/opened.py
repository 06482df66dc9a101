"""What a worker keeps from one batch to the next."""

from __future__ import annotations

from contextlib import ExitStack, suppress

from texture_core.inputs.sources.source import File, OpenFile, Source
from texture_core.pipeline.plan.backlog import backlog_of
from texture_core.texts import release_memory


class _LastOpened:
    """Keeps the last file open, since finding a large file's items again can take seconds."""

    def __init__(self) -> None:
        self._exits = ExitStack()
        self._open: dict[tuple[Source, File], OpenFile] = {}

    def open(self, source: Source, file: File) -> OpenFile:
        if (source, file) not in self._open:
            self.close()
            self._open[source, file] = self._exits.enter_context(source.open(file))
        return self._open[source, file]

    def close(self) -> None:
        self._open.clear()
        with suppress(OSError):  # a fault that reading has met already
            self._exits.close()


LAST_OPENED = _LastOpened()


def make_room() -> None:
    """Free what extraction kept between batches, since later tasks need the memory for tables."""
    LAST_OPENED.close()
    backlog_of.cache_clear()
    release_memory()
