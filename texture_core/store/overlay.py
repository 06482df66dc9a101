"""A view of a store whose new files stay in memory: for a dry run, and to read an old format."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from texture_core.store.backend import Content, Entry, Files


@dataclass(frozen=True)
class Overlay(Files):
    written: dict[str, bytes] = field(default_factory=dict, compare=False, repr=False)

    @property
    def _beneath(self) -> Files:
        return Files.at(self.location)

    def read(self, path: str) -> bytes:
        return self.written[path] if path in self.written else self._beneath.read(path)

    def read_ranges(self, path: str, ranges: Sequence[tuple[int, int]]) -> list[bytes]:
        if path in self.written:
            return [self.written[path][start:stop] for start, stop in ranges]
        return self._beneath.read_ranges(path, ranges)

    def exists(self, path: str) -> bool:
        return path in self.written or self._beneath.exists(path)

    def write(self, path: str, content: Content) -> None:
        self.written[path] = content if isinstance(content, bytes) else content.read()

    def create(self, path: str, content: bytes) -> bool:
        return not self.exists(path) and self.written.setdefault(path, content) is content

    def delete(self, path: str) -> None:
        self.written.pop(path, None)

    def walk(self, folder: str = "") -> Iterator[Entry]:
        """List only what is really stored, without the files in memory."""
        return self._beneath.walk(folder)

    def free_bytes(self) -> float:
        return self._beneath.free_bytes()
