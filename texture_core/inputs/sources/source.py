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
    """The unit that is listed, and that is read again when it changes.

    It is a file with its mask, the files of one image's channels or slices, a Zarr folder, or a run
    of images in one chunk of a stack.
    """

    name: str
    """The path under the source. A run has its first index, padded so that names sort."""
    size: int
    signature: int
    """An int64 that covers the name, and changes whenever reading could give something else."""
    items: int = 1
    """How many items to expect. Only a stack knows before it is read."""
    chunks: int = 0
    """The number of stored Zarr chunks behind it, or of slices in a series."""
    layout: int = 0
    """An int32 hash of its structure. If it is unchanged, fewer ``chunks`` means a loss."""
    mask: str = ""
    problem: str = ""
    """Why it cannot be used if it turns out to be an image, such as having no mask."""
    aside: str = ""
    """Why it is skipped, if it is: "mask", "thumbnail", "channel" (unwanted) or "aside" (DICOM)."""
    members: str = ""
    """The paths of a series' slices, or of the channels of A01_w*.tif, one a line."""
    note: str = ""
    """What the next listing needs in order to skip the DICOM headers. It has none of their text."""
    own_signature: int = 0
    """Where it is paired with a mask, a signature of the image alone."""


Recall = Callable[[str], File | None]
"""Gives what the last listing had under a name."""


def no_earlier_listing(name: str) -> None:
    """The ``Recall`` for a first listing, which knows no file."""


@dataclass(frozen=True)
class Listing:
    files: list[File]
    """In order of name."""
    unreadable: dict[str, str] = field(default_factory=dict)
    """The cause for each file or folder that could not be read. None of them is in ``files``.

    A folder's name ends in a slash, and may sort before the range. Use ``fault_over`` to learn
    whether a file that is no longer listed is affected.
    """
    mounts: list[str] = field(default_factory=list)
    """The mount points in or above the range, each with a final slash.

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
    """An open file whose items have been found, but not decoded."""

    @property
    def format(self) -> str:
        """The format's name, or a blank if the content is in no known format."""

    @property
    def count(self) -> int: ...

    def item(self, position: int) -> Item: ...

    def parts(self, position: int) -> Sequence[Part]:
        """The objects or tiles of that plane, as ``ImageFile.parts`` finds them."""

    def read(self, position: int, until: int = 0, part: Part = WHOLE) -> Plane:
        """Decode one item. ``until`` hints that the positions up to it will be read next.

        Bad content raises ``ImageError``, and a fault that may pass raises ``OSError``.
        """


@dataclass(frozen=True)
class Source(ABC):
    """A collection of images. It is small enough to be sent with every task."""

    root: str
    masks: str | None

    is_stack: ClassVar[bool] = False
    """In a stack, the items of one ``File`` do not fail together and do not form a group."""

    @abstractmethod
    def list(
        self, start: str, stop: str | None, limit: int, recall: Recall = no_earlier_listing
    ) -> Listing:
        """The files with ``start <= name < stop``, up to about ``limit`` expected items.

        No file is opened, except to find the DICOM series in a folder that ``recall`` does not
        know as it is now.
        """

    def glance(self, limit: int) -> Listing:
        """List the first files without opening any, and so without grouping DICOM series."""
        return self.list("", None, limit)

    @abstractmethod
    def open(self, file: File) -> AbstractContextManager[OpenFile]:
        """Open a listed file. It raises the same errors as ``OpenFile.read``."""

    @abstractmethod
    def expected(self, file: File) -> tuple[Item, ...]:
        """The file's items, as far as can be told without opening it."""

    def metadata(self, name: str) -> dict[str, str]:
        """The parts of a listed name under the pattern. It is empty if the name does not fit."""
        return {}

    @abstractmethod
    def is_empty(self, folder: str) -> bool:
        """Whether this folder under the source is missing or holds nothing."""

    @abstractmethod
    def landmarks(self) -> dict[str, object]:
        """A few files with their stamps, to check that a worker sees the same images."""


def signer(salt: str) -> Callable[[str], int]:
    """A function that hashes stamps to an odd int64. A store uses zero for "try again"."""
    seed = xxh3_64_intdigest(salt.encode())
    return lambda text: xxh3_64_intdigest(text.encode(), seed) >> 1 | 1


@lru_cache(maxsize=16)
def sign_layout(text: str) -> int:
    """Hash a layout to an int32. Stores keep it, so neither the hash nor its text may change."""
    number = xxh3_64_intdigest(text.encode(), xxh3_64_intdigest(b"")) & 0xFFFFFFFF | 1
    return number - (number >> 31 << 32)
