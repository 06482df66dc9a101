"""What a folder on a disk and a prefix on S3 have in common: sorted names, and stamps."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator
from functools import partial
from itertools import takewhile

from texture_core.errors import TextureError

ZARR_MARKERS = (".zarray", ".zgroup", "zarr.json")

FileStat = tuple[int, str, int, str]
"""A file's size and stamp, and for a Zarr folder or a series its number of files and its layout.

The stamp changes when the file does. If the layout is unchanged, fewer files mean a loss. This is a
plain tuple for speed, because every run makes one for each file.
"""


class BadEntry(OSError):
    """An entry that may stand for a file or for a whole folder, such as a link to nothing."""


class Tree(ABC):
    """The files under a root, without side files. An instance serves one call, in one thread.

    Paths are relative, with forward slashes. A folder's ends in a slash, and the root's is "".
    ``OSError`` concerns the one path, and ``TextureError`` means that nothing can be listed.
    """

    def __init__(self, root: str, setting: str) -> None:
        self.root = root
        self._setting = setting

    @abstractmethod
    def names(self, folder: str, start: str = "") -> Iterator[str]:
        """A folder's names in order, from ``start``. A missing folder has none."""

    @abstractmethod
    def stat(self, path: str) -> FileStat: ...

    @abstractmethod
    def holds_files(self, folder: str) -> bool:
        """Whether there is a file at any depth. The search stops at the first."""

    def is_loop(self, folder: str) -> bool:
        """Whether this is a link to a folder that is inside the root or leads back to it."""
        return False

    def is_mount(self, folder: str) -> bool:
        return False

    def has(self, folder: str, name: str) -> bool:
        return next(self.names(folder, name), None) == name

    def starting_with(self, folder: str, prefix: str) -> Iterator[str]:
        return takewhile(lambda name: name.startswith(prefix), self.names(folder, prefix))

    def is_zarr(self, folder: str) -> bool:
        return any(map(partial(self.has, folder), ZARR_MARKERS))

    def cannot_list(self, error: OSError) -> TextureError:
        return TextureError(
            f"cannot list {self._setting} ({self.root}): {cause_of(error)}. Check the path, and "
            "that its disk is mounted. Nothing was changed."
        )


def cause_of(error: OSError) -> str:
    return error.strerror or str(error)


def split(path: str) -> tuple[str, str]:
    """The folder that holds a file or folder, and its name there.

    >>> split("a/b/c.png"), split("a/b/"), split("a/")
    (('a/b/', 'c.png'), ('a/', 'b/'), ('', 'a/'))
    """
    cut = path.rfind("/", 0, -1) + 1
    return path[:cut], path[cut:]
