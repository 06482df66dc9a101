"""The one interface to a source: list a range of its files, find a file's items, read one."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from functools import lru_cache
from typing import TYPE_CHECKING, ClassVar, NamedTuple, Protocol

from xxhash import xxh3_64_intdigest

from texture_core.inputs.item import WHOLE, Item, Part

if TYPE_CHECKING:
    from texture_core.inputs.images.reading import Plane


class File(NamedTuple):
    """What is listed, and read again when it changes: a file with its mask, the files that are
    one image's channels or slices, a Zarr folder, or a run of images in one chunk of a stack.
    """

    name: str
    """The path under the source. For a run, its first index, padded so that names sort."""
    size: int
    signature: int
    """An int64 that covers the name, and changes whenever reading could give something else."""
    items: int = 1
    """How many items to expect. Only a stack knows before it is read."""
    chunks: int = 0
    """The stored Zarr chunks behind it, or the slices of a series."""
    layout: int = 0
    """An int32. While it stays the same, fewer ``chunks`` means that some were lost."""
    mask: str = ""
    problem: str = ""
    """Why it cannot be used if it turns out to be an image, such as having no mask."""
    aside: str = ""
    """Why it is passed over: it is a "mask", "thumbnail", unwanted "channel" or DICOM "aside"."""
    members: str = ""
    """The paths of a series' slices, or of the channels of A01_w*.tif, one a line."""
    note: str = ""
    """What the listing learnt from DICOM headers, for the next one. It has none of their text."""


Recall = Callable[[str], File | None]
"""Gives what the last listing had under a name."""


def no_earlier_listing(name: str) -> None:
    """The recall of a first listing."""


@dataclass(frozen=True)
class Listing:
    files: list[File]
    """In order of name."""
    unreadable: dict[str, str] = field(default_factory=dict)
    """Causes, by file or folder. A folder's name ends in a slash, and may precede the range.

    None of these is in ``files``. Ask ``fault_over`` about a file that is no longer listed.
    """
    mounts: list[str] = field(default_factory=list)
    """The folders over or in the range that are on another file system than their parent.

    Each ends in a slash.
    """
    rest: str | None = None
    """Where to go on, if the listing stopped at its limit before the end of its range."""

    def fault_over(self, name: str) -> str | None:
        """Why this file, or a folder above it, is unreadable.

        A link to nothing may have been a file or a folder, so the final slash does not count.
        """
        while name and self.unreadable:
            if cause := self.unreadable.get(name) or self.unreadable.get(f"{name}/"):
                return cause
            name = name.rpartition("/")[0]
        return None


class OpenFile(Protocol):
    """A file whose items have been found, and none of them decoded."""

    @property
    def format(self) -> str:
        """Blank where the content is in no known format."""

    @property
    def count(self) -> int: ...

    def item(self, position: int) -> Item: ...

    def parts(self, position: int) -> Sequence[Part]:
        """The objects or tiles of that plane, as ``ImageFile.parts`` finds them."""

    def read(self, position: int, until: int = 0, part: Part = WHOLE) -> Plane:
        """``until`` says that the positions before it will be read next, in order.

        Bad content raises ``ImageError``, and a fault that may pass raises ``OSError``.
        """


@dataclass(frozen=True)
class Source(ABC):
    """Small enough to travel in every task."""

    root: str
    masks: str | None

    is_stack: ClassVar[bool] = False
    """A stack's images are independent: one file's items neither fail together nor are linked."""

    @abstractmethod
    def list(
        self, start: str, stop: str | None, limit: int, recall: Recall = no_earlier_listing
    ) -> Listing:
        """The files with ``start <= name < stop``, up to about ``limit`` expected items.

        No file is opened, except to find the DICOM series in a folder that ``recall`` does not
        know as it is now.
        """

    def glance(self, limit: int) -> Listing:
        """The first files, with no series found among them, so that none is opened."""
        return self.list("", None, limit)

    @abstractmethod
    def open(self, file: File) -> AbstractContextManager[OpenFile]:
        """Raises as ``OpenFile.read`` does."""

    @abstractmethod
    def expected(self, file: File) -> tuple[Item, ...]:
        """The file's items, as far as can be told without opening it."""

    def metadata(self, name: str) -> dict[str, str]:
        """What the pattern says of a listed file, unread. Empty if the name does not fit."""
        return {}

    @abstractmethod
    def is_empty(self, folder: str) -> bool:
        """Whether this folder under the source is missing or holds nothing."""

    @abstractmethod
    def landmarks(self) -> dict[str, object]:
        """A few files and their stamps, equal on any machine that sees the same images."""


def signer(salt: str) -> Callable[[str], int]:
    """Gives odd int64 values, so that zero can mean "try again"."""
    seed = xxh3_64_intdigest(salt.encode())
    return lambda text: xxh3_64_intdigest(text.encode(), seed) >> 1 | 1


@lru_cache(maxsize=16)
def sign_layout(text: str) -> int:
    """An int32. Stores compare it across releases, so neither it nor its text may change."""
    number = xxh3_64_intdigest(text.encode(), xxh3_64_intdigest(b"")) & 0xFFFFFFFF | 1
    return number - (number >> 31 << 32)
