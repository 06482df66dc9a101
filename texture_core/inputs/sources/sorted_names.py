"""A folder's names in order, packed small, and remembered while the folder is listed in ranges."""

from __future__ import annotations

import threading
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from functools import lru_cache

_BLOCK = 32
_WORTH_KEEPING = 4096
_MOST_KEPT = 4_000_000


class SortedNames:
    """Sorted names, joined in blocks. They take a third of the memory of a list."""

    def __init__(self, names: list[str], faults: dict[str, str]) -> None:
        names.sort()
        self.count = len(names)
        self.faults = faults
        """The cause for each name that cannot be followed."""
        self._firsts = names[::_BLOCK]
        self._blocks = [
            "\0".join(["", *names[k : k + _BLOCK], ""]) for k in range(0, len(names), _BLOCK)
        ]

    def __contains__(self, name: str) -> bool:
        number = bisect_right(self._firsts, name) - 1
        return number >= 0 and f"\0{name}\0" in self._blocks[number]

    def since(self, start: str) -> Iterator[str]:
        for number in range(max(bisect_right(self._firsts, start) - 1, 0), len(self._blocks)):
            block = _unpack(self._blocks[number])
            yield from block[bisect_left(block, start) :]


@lru_cache(maxsize=64)
def _unpack(block: str) -> list[str]:
    return block[1:-1].split("\0")


class LargeFolders:
    """The large folders that this process has scanned for the latest attempt, up to a total."""

    def __init__(self, least: int | None = None) -> None:
        self._lock = threading.Lock()
        self._least, self._attempt, self._total = least, "", 0
        self._folders: dict[str, SortedNames] = {}

    def get(self, attempt: str, location: str) -> SortedNames | None:
        with self._lock:
            if attempt != self._attempt:
                self._attempt, self._folders, self._total = attempt, {}, 0
            return self._folders.get(location)

    def offer(self, attempt: str, location: str, names: SortedNames) -> None:
        with self._lock:
            if attempt != self._attempt or names.count < (self._least or _WORTH_KEEPING):
                return
            self._total += 0 if location in self._folders else names.count
            self._folders[location] = names
            # Two always stay, so that a folder and its masks cannot push each other out.
            while len(self._folders) > 2 and self._total > _MOST_KEPT:
                self._total -= self._folders.pop(next(iter(self._folders))).count
