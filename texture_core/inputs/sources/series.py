"""A walk that lists the slices of a DICOM series as one file.

A folder's only series is named after the folder, and any other after its first slice.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

from xxhash import xxh3_64_hexdigest

from texture_core import locations
from texture_core.inputs.options import READER_VERSION
from texture_core.inputs.sources import naming
from texture_core.inputs.sources.source import File, Recall
from texture_core.inputs.sources.tree import FileStat, cause_of, split
from texture_core.inputs.sources.walk import Walk

_UNSEEN: FileStat = (0, "", 0, "")


class _Group(NamedTuple):
    """Files that belong together, as their headers say."""

    role: str
    """One of ``grouping.Role``."""
    mark: str
    """A few bits of its series' UID: enough to see that another series has taken its place."""
    paths: list[str]


class Entry(NamedTuple):
    """A series, or a file that has turned out to be no slice of one."""

    role: str
    paths: list[str]
    found: FileStat
    note: str
    """Its role, its mark, and a digest of the stamps of all the folder's files.

    While that digest stays the same, no header is read again.
    """
    fault: str = ""
    """Why it cannot be read just now, if it cannot."""

    @property
    def members(self) -> str:
        return "\n".join(self.paths) if self.role == "series" else ""


@dataclass(kw_only=True)
class SeriesWalk(Walk):
    """All of a folder's files are grouped at once, so no range or limit cuts a series."""

    attempt: str
    recall: Recall
    entries: dict[str, Entry] = field(default_factory=dict)
    """The entry of each of ``files`` that may be DICOM."""

    def __post_init__(self) -> None:
        self.entries_in = lru_cache(maxsize=16)(self._sort)
        self._slices = 0

    def visit(self, folder: str) -> None:
        if not folder and self.holds(name := self._name_of(folder)):
            self._take_folder(folder, name)
        super().visit(folder)

    def visit_series_of(self, path: str) -> bool:
        """List the series that has this slice, under its first file. False if none has it."""
        if not self._may_be_slice(path):
            return False
        from texture_core.inputs.images.formats.dicom.survey import survey

        (own,) = survey([locations.join(self.tree.root, path)])
        if not (own.place or own.kind == "damaged"):  # Then its neighbours need not be opened.
            return False
        for entry in self.entries_in(split(path)[0]).values():
            if entry.members and path in entry.paths:
                if self.holds(entry.paths[0]):
                    self._take(entry.paths[0], entry)
                return True
        return False

    def _names(self, folder: str) -> Iterator[str]:
        for name in super()._names(folder):
            path = folder + name
            is_sorted = self.holds(path) and self._may_be_slice(path)
            if not is_sorted or path in self.entries_in(folder):
                yield name
        # Slices count towards the limit, but only now: the rest of a folder costs nothing more.
        self.limit, self._slices = max(1, self.limit - self._slices), 0

    def _stat(self) -> Callable[[str], FileStat]:
        def stat(path: str) -> FileStat:
            if not self._may_be_slice(path):
                return self.tree.stat(path)
            return self._found(path, self.entries_in(split(path)[0])[path])

        return stat

    def _take_folder(self, folder: str, name: str) -> None:
        if (entry := self.entries_in(folder).get(name)) and name not in entry.paths:
            self._take(name, entry)

    def _take(self, name: str, entry: Entry) -> None:
        try:
            self.files[name] = self._found(name, entry)
        except OSError as error:
            self._note(name, error)

    def _found(self, name: str, entry: Entry) -> FileStat:
        if entry.fault:
            raise OSError(entry.fault)
        self.entries[name] = entry
        self._slices += len(entry.paths) - 1
        return entry.found

    def _may_be_slice(self, path: str) -> bool:
        return naming.may_be_dicom(split(path)[1]) and self.is_wanted(path)

    def _name_of(self, folder: str) -> str:
        """The name for a folder's only series. In the source's own folder, it is that folder's."""
        return folder[:-1] or os.path.basename(self.tree.root.rstrip("/"))

    def _sort(self, folder: str) -> dict[str, Entry]:
        """The entries that the files directly in a folder form, by name."""
        found, faults = self._stamps(folder)
        if not found:
            return {}
        name, seen = self._name_of(folder), _digest(found, list(found))
        known = self._recalled(folder, found)
        if (groups := _as_noted(known, seen, len(found))) is None:
            groups, unread = _grouped(self.tree.root, tuple(found), seen, self.attempt)
            faults |= unread

        is_alone = sum(group.role in ("series", "frames") for group in groups) == 1
        is_alone &= bool(folder) or not (self.tree.has("", name) or self.tree.has("", f"{name}/"))
        entries = {}
        for role, mark, paths in groups:
            whole = sum(found[path][0] for path in paths), _digest(found, paths), len(paths), mark
            fault = next(filter(None, map(faults.get, paths)), "")
            entry = Entry(role, paths, whole, role if faults else f"{role} {mark} {seen}", fault)
            entries[name if is_alone and role == "series" else paths[0]] = entry
        # A series with a file that cannot be read now is not gone, and has not become shorter.
        for old in known if faults else ():
            if fault := next(filter(None, map(faults.get, paths_of(old))), ""):
                own = {*paths_of(old)}
                entries = {n: e for n, e in entries.items() if not own.issuperset(e.paths)}
                entries[old.name] = Entry("series", paths_of(old), _UNSEEN, "", fault)
        return entries

    def _stamps(self, folder: str) -> tuple[dict[str, FileStat], dict[str, str]]:
        """Stat the folder's files that may be slices. Also return why any of them failed."""
        found, faults = {}, {}
        for path in filter(self._may_be_slice, (folder + n for n in self.tree.names(folder))):
            try:
                found[path] = self.tree.stat(path)
            except FileNotFoundError:  # deleted while we looked
                continue
            except OSError as error:
                found[path], faults[path] = _UNSEEN, cause_of(error)
        return found, faults

    def _recalled(self, folder: str, found: dict[str, FileStat]) -> list[File]:
        """The entries that the last listing had for these files."""
        known, placed = [], set[str]()
        for name in (self._name_of(folder), *found):
            old = None if name in placed else self.recall(name)
            if old and split(paths_of(old)[0])[0] == folder:
                known.append(old)
                placed.update(paths_of(old))
        return known


def is_whole_source(file: File) -> bool:
    """Whether this is a series in the source's own folder, and so is named after the source."""
    paths = paths_of(file)
    return bool(file.note) and "/" not in paths[0] and file.name != paths[0]


def paths_of(file: File) -> list[str]:
    """A series' slices, or else the file itself."""
    return (file.members or file.name).split("\n")


def _digest(found: dict[str, FileStat], paths: list[str]) -> str:
    stamps = "\0".join(f"{path} {found[path][1]}" for path in paths)
    return xxh3_64_hexdigest(stamps.encode(), READER_VERSION)


def _as_noted(known: list[File], seen: str, count: int) -> list[_Group] | None:
    """The groups of the last listing, if it saw all ``count`` files just as they are now."""
    notes = [old.note.split() for old in known]
    if any(note[2:3] != [seen] for note in notes):
        return None
    groups = [_Group(n[0], n[1], paths_of(old)) for n, old in zip(notes, known, strict=True)]
    return groups if sum(len(group.paths) for group in groups) == count else None


@lru_cache(maxsize=4)
def _grouped(
    root: str, paths: tuple[str, ...], *version: str
) -> tuple[list[_Group], dict[str, str]]:
    """Group the files by their headers. Also return why any of them could not be read.

    The result is cached, because a range may end within a folder that the next range needs too.
    ``version`` serves only as a key of that cache.
    """
    from texture_core.inputs.images.formats.dicom.grouping import group
    from texture_core.inputs.images.formats.dicom.survey import survey

    found = dict(zip(paths, survey([locations.join(root, path) for path in paths]), strict=True))
    groups = [
        _Group(role, xxh3_64_hexdigest(found[files[0]].series.encode())[:4], files)
        for role, files in group(found)
    ]
    return groups, {path: cause_of(one.fault) for path, one in found.items() if one.fault}
