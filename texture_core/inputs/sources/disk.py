"""The files under a folder on a disk."""

from __future__ import annotations

import errno
import os
import stat
import sys
from collections.abc import Iterator
from functools import cached_property, lru_cache
from pathlib import Path
from typing import NamedTuple

from texture_core.inputs.side_files import is_side_file
from texture_core.inputs.sources.sorted_names import LargeFolders, SortedNames
from texture_core.inputs.sources.tree import BadEntry, FileStat, Tree, cause_of, split

if sys.platform == "win32":
    from texture_core.inputs.sources.windows import change_time

_LARGE_FOLDERS = LargeFolders()
_DANGLING = "a symbolic link whose target is missing"


def stat_on_disk(location: str) -> FileStat:
    # A replaced file can keep its size and mtime, but not its ctime. Files that were unpacked
    # together can share all three, so only the inode shows that their folders were swapped.
    status = os.stat(location)
    size, changed = status.st_size, status.st_ctime_ns
    if sys.platform == "win32":
        changed = change_time(location)
    return size, f"{size} {status.st_mtime_ns} {changed} {status.st_ino}", 0, ""


class _Place(NamedTuple):
    """Where a folder really is."""

    real: str
    links: tuple[str, ...]
    """The targets of the links that led here."""
    device: int
    mount_point: str
    """This tells a bind mount from its parent, which can be on the same device."""
    is_mount: bool = False
    is_loop: bool = False


class DiskTree(Tree):
    def __init__(self, root: str, setting: str, attempt: str) -> None:
        """Trees of the same ``attempt`` share this process's listings of large folders."""
        super().__init__(root, setting)
        self._prefix = os.path.join(root, "")
        self._attempt = attempt
        self._folder = lru_cache(maxsize=64)(self._read_folder)
        self._place = lru_cache(maxsize=64)(self._find_place)

    def names(self, folder: str, start: str = "") -> Iterator[str]:
        return self._folder(folder).since(start)

    def has(self, folder: str, name: str) -> bool:
        return name in self._folder(folder)

    def stat(self, path: str) -> FileStat:
        try:
            return stat_on_disk(self._prefix + path)
        except FileNotFoundError as error:
            # Zarr would take a chunk behind a broken link for a blank one.
            while path and not os.path.lexists(self._prefix + path):
                path = path.rpartition("/")[0]
            if os.path.exists(self._prefix + path):
                raise
            raise (BadEntry(_DANGLING) if path else self.cannot_list(error)) from error

    def holds_files(self, folder: str) -> bool:
        try:
            with os.scandir(self._prefix + folder) as entries:
                return any(
                    not entry.is_dir(follow_symlinks=False)
                    or self.holds_files(f"{folder}{entry.name}/")
                    for entry in entries
                    if not is_side_file(entry.name)
                )
        except OSError as error:
            if not folder:
                raise self.cannot_list(error) from error
            return not isinstance(error, FileNotFoundError | NotADirectoryError)

    def is_loop(self, folder: str) -> bool:
        return self._place(folder).is_loop

    def is_mount(self, folder: str) -> bool:
        return self._place(folder).is_mount

    def _read_folder(self, folder: str) -> SortedNames:
        location = self._prefix + folder
        if names := _LARGE_FOLDERS.get(self._attempt, location):
            return names
        try:
            names = _scan(os.path.dirname(location))
        except OSError as error:
            if not folder:
                raise self.cannot_list(error) from error
            self._check_entry(folder)
            if not isinstance(error, FileNotFoundError | NotADirectoryError):
                raise
            return SortedNames([], {})
        _LARGE_FOLDERS.offer(self._attempt, location, names)
        return names

    def _check_entry(self, folder: str) -> None:
        parent, name = split(folder)
        if fault := self._folder(parent).faults.get(name):
            raise BadEntry(fault)

    def _find_place(self, folder: str) -> _Place:
        if not folder:
            return self._follow(self.root, ())
        self._check_entry(folder)
        above, name = split(folder)
        parent = self._place(above)
        location = parent.real.rstrip(os.sep) + os.sep + name[:-1]
        status = os.lstat(location)
        if stat.S_ISLNK(status.st_mode):
            real, links, device, mount_point, _, _ = self._follow(location, parent.links)
            leads_back = any(Path(way).is_relative_to(real) for way in (parent.real, *parent.links))
            is_loop = leads_back or Path(real).is_relative_to(self._place("").real)
        else:
            real, links, device, is_loop = location, parent.links, status.st_dev, False
            mount_point = real if real in self._mount_points else parent.mount_point
        is_mount = device != parent.device or mount_point != parent.mount_point
        return _Place(real, links, device, mount_point, is_mount, is_loop)

    def _follow(self, location: str, links: tuple[str, ...]) -> _Place:
        real = os.path.realpath(location)
        ways_up = (real, *map(str, Path(real).parents))
        mount_point = next((way for way in ways_up if way in self._mount_points), "")
        return _Place(real, (*links, real), os.stat(real).st_dev, mount_point)

    @cached_property
    def _mount_points(self) -> set[str]:
        import psutil

        return {mount.mountpoint for mount in psutil.disk_partitions(all=True)}


def _scan(location: str) -> SortedNames:
    """List a folder. An entry that cannot be followed is listed as a folder, as it may be one."""
    names: list[str] = []
    faults: dict[str, str] = {}
    with os.scandir(location) as entries:
        for entry in entries:
            name = entry.name
            if is_side_file(name):
                continue
            try:
                if not name.isascii() and (name := _printable(name)) != entry.name:
                    raise BadEntry("its name is not valid UTF-8; rename it")
                if entry.is_file():
                    names.append(name)
                elif entry.is_dir():
                    names.append(f"{name}/")
                elif entry.is_symlink() and not os.path.exists(entry):
                    raise BadEntry(_DANGLING)
            except OSError as error:
                if error.errno != errno.ELOOP:
                    faults[f"{name}/"] = cause_of(error)
    names.extend(faults)
    return SortedNames(names, faults)


def _printable(name: str) -> str:
    return name.encode(errors="backslashreplace").decode()
