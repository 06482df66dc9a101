"""A walk in which the files that are one image's channels have one name, such as A01_w*.tif."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from texture_core.inputs.sources.channel_choice import ChannelChoice
from texture_core.inputs.sources.sorted_names import LargeFolders, SortedNames
from texture_core.inputs.sources.tree import FileStat
from texture_core.inputs.sources.walk import Walk, entry_towards, fold_zarr, is_passed_over

_LONG = 64
_LONG_RUNS = LargeFolders(least=_LONG)
_JOINER = "\1"
"""It sorts before every character of a name, so that entries sort by their first field."""


class Member(NamedTuple):
    image: str
    channel: str
    path: str
    """The path of the channel's file. That of a Zarr folder ends in a slash."""


@dataclass(kw_only=True)
class JoiningWalk(Walk):
    """Lists each image once, under a name that has a star in place of the channel.

    That name does not sort where the image's files do, but all of them begin alike. So a folder's
    names are taken in runs with the same beginning, and each run is grouped and sorted. A run is a
    few names if the channel comes last in the pattern. If it comes first, the run is the whole
    folder, and is cached.
    """

    choice: ChannelChoice
    asides: Callable[[list[str]], dict[str, str]]
    """Finds the masks and thumbnails, whose names may fit the pattern too."""
    attempt: str

    members: dict[str, list[tuple[str, str]]] = field(default_factory=dict)
    """Each image's channels, wanted or not, with their files."""

    def is_wanted(self, name: str) -> bool:
        """A file of an unwanted channel is listed by itself, so that it is counted."""
        if name in self.members:
            return True
        is_taken = any(self.choice.takes(member.channel) for member in self._members_among([name]))
        return not is_taken and super().is_wanted(name)

    def _takes_all(self) -> bool:
        return False

    def _stat(self) -> Callable[[str], FileStat]:
        return self._stat_together

    def _stat_together(self, name: str) -> FileStat:
        if name not in self.members:
            return self.tree.stat(name)
        total, stamps, count, layouts = 0, "", 0, ""
        for channel, path in self.members[name]:
            if self.choice.takes(channel):
                size, stamp, chunks, layout = (
                    fold_zarr(self.tree, path) if path[-1] == "/" else self.tree.stat(path)
                )
                total, count = total + size, count + chunks
                stamps, layouts = f"{stamps}{path} {stamp} ", layouts + layout
        if self.choice.pattern.depth and len(self.members[name]) < len(self.choice.wanted):
            for channel in self.choice.wanted:  # A folder that cannot be read is not an empty one.
                with suppress(FileNotFoundError, NotADirectoryError):
                    self.tree.stat(name.replace("*", channel))
        return total, stamps, count, layouts

    def _names(self, folder: str) -> Iterator[str]:
        first = entry_towards(folder, self.start)
        last, members = "", list[tuple[str, str]]()
        for entry in self._entries(folder, first):
            name, channel, path = entry.rsplit(_JOINER, 2)
            if name != last and members:
                self.members[folder + last], members = members, []
                yield last
            last = name
            if not path and name >= first:
                yield name
            elif path and folder + name >= self.start:
                members.append((channel, path))
        if members:
            self.members[folder + last] = members
            yield last

    def _entries(self, folder: str, first: str) -> Iterator[str]:
        """Yield "name, channel, path" in sorted order. The last two are blank for other entries."""
        begins = self.choice.pattern.common_start(first)
        names = self.tree.names(folder, first if begins is None else begins)
        name = next(names, None)
        while name is not None:
            begins = self.choice.pattern.common_start(name)
            place = f"{self.tree.root}\0{folder}{begins}"
            if begins is None:
                yield name + 2 * _JOINER
                name = next(names, None)
            elif known := _LONG_RUNS.get(self.attempt, place):
                yield from known.since(first)
                names = self.tree.names(folder, begins + chr(0x10FFFF))
                name = next(names, None)
            else:
                run = [folder + name]
                while (name := next(names, None)) is not None and name.startswith(begins):
                    run.append(folder + name)
                entries = sorted(self._joined(run, len(folder)))
                if len(entries) >= _LONG:
                    _LONG_RUNS.offer(self.attempt, place, SortedNames(entries, {}))
                yield from entries

    def _joined(self, run: list[str], cut: int) -> list[str]:
        members = self._members_among(self._beneath(run, self.choice.pattern.depth))
        taken = {path for _, channel, path in members if self.choice.takes(channel)}
        entries = [
            f"{image[cut:]}{_JOINER}{channel}{_JOINER}{path}" for image, channel, path in members
        ]
        return entries + [path[cut:] + 2 * _JOINER for path in run if path not in taken]

    def _beneath(self, paths: list[str], depth: int) -> list[str]:
        """The entries ``depth`` folders down. The walk itself reports any unreadable folder."""
        if not depth:
            return paths
        found: list[str] = []
        for folder in paths:
            with suppress(OSError):
                if folder[-1] == "/" and not (
                    self._leaves_out(folder)
                    or is_passed_over(self.tree, folder)
                    or self.tree.is_zarr(folder)
                ):
                    found += (folder + name for name in self.tree.names(folder))
        return self._beneath(found, depth - 1)

    def _members_among(self, paths: Iterable[str]) -> list[Member]:
        members, has_filter = [], self.is_included or self.is_excluded
        for path in paths:
            name = path.rstrip("/")
            if (
                (place := self.choice.place(name))
                and (not has_filter or super().is_wanted(name))
                and (name == path or self._may_be_zarr(path))
            ):
                members.append(tuple.__new__(Member, (*place, path)))
        asides = self.asides([member.path.rstrip("/") for member in members])
        return [m for m in members if m.path.rstrip("/") not in asides] if asides else members

    def _may_be_zarr(self, folder: str) -> bool:
        """An unreadable entry, such as a broken link, counts, so that its image is reported."""
        try:
            return self.tree.is_zarr(folder)
        except OSError:
            return True
