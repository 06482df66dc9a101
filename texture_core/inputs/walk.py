"""Every file under a folder or an S3 prefix, with a stamp that changes when the file does."""

from __future__ import annotations

import errno
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from texture_core import locations
from texture_core.inputs.side_files import is_side_file


class Found(NamedTuple):
    path: str
    """Relative, with forward slashes."""
    size: int
    stamp: str
    chunks: int = 0
    """Of a Zarr folder that counts as one file: the files in it."""
    layout: str = ""
    """While this stays the same, fewer ``chunks`` means that some were lost."""


@dataclass
class Walk:
    files: list[Found] = field(default_factory=list)
    unreadable: dict[str, str] = field(default_factory=dict)
    """Causes, by path. A folder's path ends in a slash."""


def fault_over(path: str, unreadable: Mapping[str, str]) -> str | None:
    """Why this path, or a folder above it, is unreadable."""
    above = (path, *map(str, PurePosixPath(path).parents))
    places = (place + end for place in above for end in ("", "/"))
    return next((unreadable[place] for place in places if place in unreadable), None)


def walk(root: str, pass_over: Callable[[str], bool] = lambda folder: False) -> Walk:
    """Side files, texture-core stores and the folders that ``pass_over`` accepts are left out.

    Raises ``OSError`` if ``root`` itself cannot be listed.
    """
    found = Walk()
    if locations.is_s3(root):
        _walk_s3(root, found)
    else:
        real = Path(root).resolve()
        _Walker(real, found, pass_over).visit(root, "", (real,))
    return found


def stamp_file(location: str) -> tuple[int, str]:
    """The size and stamp that a walk would give this file."""
    if locations.is_s3(location):
        size, tag = locations.stat_s3(location)
        return size, f"{size} {tag}"
    status = os.stat(location)
    return status.st_size, _stamp(status)


def _stamp(status: os.stat_result) -> str:
    # A replaced file can keep its size and mtime, but not its ctime.
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


@dataclass
class _Walker:
    root: Path
    found: Walk
    pass_over: Callable[[str], bool]

    def visit(self, folder: str, prefix: str, links: tuple[Path, ...]) -> None:
        with os.scandir(folder) as listing:
            entries = list(listing)
        if prefix and any(entry.name == locations.STORE_MARKER for entry in entries):
            return
        for entry in entries:
            if is_side_file(entry.name):
                continue
            path = prefix + entry.name
            if not path.isascii() and (printable := _printable(path)) != path:
                self.found.unreadable[printable] = "its name is not valid UTF-8; rename it"
                continue
            try:
                if entry.is_dir():
                    path += "/"
                    self._enter(entry, path, links)
                elif entry.is_file():
                    status = entry.stat()
                    self.found.files.append(Found(path, status.st_size, _stamp(status)))
                elif entry.is_symlink() and not os.path.exists(entry):
                    # Its target may be a lost mount that held a whole folder.
                    self.found.unreadable[path] = "a symbolic link whose target is missing"
            except FileNotFoundError:
                continue  # deleted while we looked
            except OSError as error:
                if error.errno != errno.ELOOP:
                    self.found.unreadable[path] = error.strerror or str(error)

    def _enter(self, entry: os.DirEntry[str], prefix: str, links: tuple[Path, ...]) -> None:
        if self.pass_over(prefix):
            return
        if entry.is_symlink():
            target = Path(entry).resolve()
            here = Path(entry).parent.resolve()
            leads_back = any(place.is_relative_to(target) for place in (here, *links))
            if leads_back or target.is_relative_to(self.root):
                return
            links = (*links, target)
        self.visit(entry.path, prefix, links)


def _printable(path: str) -> str:
    return path.encode(errors="backslashreplace").decode()


def _walk_s3(root: str, found: Walk) -> None:
    objects = list(locations.list_s3(root))
    marker = f"/{locations.STORE_MARKER}"
    stores = tuple(path.removesuffix(marker) + "/" for path, *_ in objects if path.endswith(marker))
    for path, size, tag in objects:
        hidden = path.startswith(stores) or any(map(is_side_file, path.split("/")))
        if not hidden and not path.endswith("/"):
            found.files.append(Found(path, size, f"{size} {tag}"))
