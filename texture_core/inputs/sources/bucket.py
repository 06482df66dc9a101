"""The objects under a prefix on S3, listed a page at a time from wherever they are needed."""

from __future__ import annotations

import errno
import re
import sys
from bisect import bisect_left
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from texture_core import locations
from texture_core.inputs.side_files import is_side_file
from texture_core.inputs.sources.tree import FileStat, Tree

_PAGE_KEYS = 1000
"""As many as one request returns."""
_PAGES_KEPT = 32
_NOT_A_PATH = re.compile(r"(?:^|/)\.{0,2}/|[\x00-\x1f\x7f]")


def stat_on_s3(location: str) -> FileStat:
    return _found(*locations.stat_s3(location))


def _found(size: int, tag: str) -> FileStat:
    return size, f"{size} {tag}", 0, ""


class _Page(NamedTuple):
    """All the keys with ``start <= key < stop``."""

    start: str
    stop: str | None
    keys: list[str]
    objects: dict[str, tuple[int, str]]


class BucketTree(Tree):
    """A tree on S3. It keeps recent pages, so that looking up a nearby key needs no request."""

    def __init__(self, root: str, setting: str) -> None:
        super().__init__(root, setting)
        self._pages: list[_Page] = []

    def names(self, folder: str, start: str = "") -> Iterator[str]:
        key = self._first_since(folder + start)
        while key is not None and key.startswith(folder):
            name, slash, _ = key[len(folder) :].partition("/")
            # The empty object that a console makes to stand for this folder has no name in it.
            if (name or slash) and not is_side_file(name):
                yield name + slash
            # "0" comes right after "/", so this skips the whole of a subfolder.
            key = self._first_since(f"{folder}{name}0" if slash else f"{key}\0")

    def stat(self, path: str) -> FileStat:
        found = self._page_with(path).objects.get(path)
        if found is None:
            raise FileNotFoundError(errno.ENOENT, "No such object")
        if _NOT_A_PATH.search(path):
            raise OSError("its key has //, /./, /../ or a control character; rename it")
        return _found(*found)

    def holds_files(self, folder: str) -> bool:
        return any(
            not name.endswith("/") or self.holds_files(folder + name) for name in self.names(folder)
        )

    def _first_since(self, start: str) -> str | None:
        page = self._page_with(start)
        position = bisect_left(page.keys, start)
        return page.keys[position] if position < len(page.keys) else None

    def _page_with(self, key: str) -> _Page:
        for age, page in enumerate(self._pages):
            if page.start <= key and (page.stop is None or key < page.stop):
                if age:
                    self._pages.insert(0, self._pages.pop(age))
                return page
        self._pages = [self._fetch(key), *self._pages[: _PAGES_KEPT - 1]]
        return self._pages[0]

    def _fetch(self, start: str) -> _Page:
        try:
            listed = locations.list_s3(self.root, _just_before(start))
            wanted = islice((row for row in listed if row[0] >= start), _PAGE_KEYS)
            objects = {key: (size, tag) for key, size, tag in wanted}
        except OSError as error:
            raise self.cannot_list(error) from error
        keys = list(objects)
        return _Page(start, f"{keys[-1]}\0" if len(keys) == _PAGE_KEYS else None, keys, objects)


def _just_before(key: str) -> str:
    """A key that sorts just before this one, since S3 lists only what comes after a key."""
    if not key or key[-1] <= " ":
        return key[:-1]
    return key[:-1] + chr(ord(key[-1]) - 1) + chr(sys.maxunicode)
