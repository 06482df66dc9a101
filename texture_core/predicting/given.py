"""The files, folders and arrays that a user gives, read through the same sources as a job's."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import partial
from glob import escape, glob
from typing import Any, NamedTuple

import numpy as np

from texture_core import locations
from texture_core.errors import ImageError, UsageError
from texture_core.inputs.images.reading import Plane, open_image, path_or_array
from texture_core.inputs.item import BlankPart
from texture_core.inputs.options import ReadOptions
from texture_core.inputs.sources.folder import OpenImage
from texture_core.inputs.sources.given import file_of, open_given
from texture_core.inputs.sources.series import is_whole_source, paths_of
from texture_core.inputs.sources.source import OpenFile

_READ_ERRORS = ImageError, OSError, MemoryError
_LISTED_AT_ONCE = 8192
_MISSING = "there is no such file or folder"


class Failure(NamedTuple):
    id: str
    cause: str


@dataclass(frozen=True)
class Given:
    """One file or array, whose items have yet to be found."""

    name: str
    open: Callable[[], AbstractContextManager[OpenFile]]
    prefix: str = ""
    """Goes before the ids of its items."""
    selector: str = ""
    """The ending of the id of the wanted plane, object or tile, if not all are wanted."""
    is_named: bool = True
    """False for what was found in a folder, which need not be an image."""

    def planes(self) -> Iterator[tuple[str, Plane] | Failure]:
        is_empty = True
        try:
            with self.open() as found:
                for position in range(found.count):
                    for result in self._parts(found, position):
                        is_empty = False
                        yield result
            if is_empty and self.is_named:
                lacks = "no such part" if self.selector else "nothing to measure"
                raise ImageError(f"it has {lacks}" if found.count else "it is not an image")
        except _READ_ERRORS as error:
            yield failure(self.prefix + self.name + self.selector, error)

    def _parts(self, found: OpenFile, position: int) -> Iterator[tuple[str, Plane] | Failure]:
        """As in a job, blank tiles and planes that the mask leaves empty are passed over."""
        item, wanted = found.item(position), self.name + self.selector
        if self.selector and not f"{wanted}@".startswith(f"{item.id}@"):
            return
        try:
            parts = found.parts(position)
        except _READ_ERRORS as error:
            yield failure(self.prefix + item.id, error)
            return
        for part in parts:
            name = item.at(part).id
            if self.selector and wanted not in (name, item.id):
                continue
            try:
                plane = found.read(position, found.count, part)
                if not plane.is_unmarked:
                    yield self.prefix + name, plane
            except BlankPart:
                continue
            except _READ_ERRORS as error:
                yield failure(self.prefix + name, error)


def failure(name: str, error: Exception) -> Failure:
    if isinstance(error, MemoryError):
        return Failure(name, "it needs more memory than there is")
    return Failure(name, getattr(error, "strerror", None) or str(error))


def is_path(value: object) -> bool:
    return isinstance(value, str | os.PathLike)


def paired(images: Any, masks: Any, options: ReadOptions) -> list[tuple[Any, Any]]:
    """Each image with its mask. An array is one image if it can be, and otherwise a stack."""
    if hasattr(images, "__array_interface__"):  # such as a Pillow image
        images = np.asanyarray(images)
    shape: tuple[int, ...] = getattr(images, "shape", ())
    has_channels = isinstance(options.channel, tuple)
    axes = 2 + options.volumes
    is_one = 2 <= len(shape) <= axes or (
        len(shape) == axes + 1 and (has_channels or shape[-1] <= 4)
    )
    images = [images] if is_one or is_path(images) else list(images)
    is_for_all = masks is None or is_path(masks) or getattr(masks, "ndim", 0) in (2, axes)
    masks = [masks] * len(images) if is_for_all else list(masks)
    if len(masks) != len(images):
        raise UsageError("give one mask, or None, for each image")
    return list(zip(images, masks, strict=True))


def find(
    pairs: list[tuple[Any, Any]], options: ReadOptions, spacing: Sequence[float] = ()
) -> Iterator[Given | Failure]:
    """Ids are paths as they were given, and an array's is its place in the list.

    In a folder that is given alone they start below it, as they would in a store.
    """
    joined: set[str] = set()
    for number, (image, mask) in enumerate(pairs):
        if not is_path(image):
            yield Given(
                str(number), partial(_open_array, str(number), image, mask, options, spacing)
            )
        elif mask is None or is_path(mask):
            masks = None if mask is None else os.fspath(mask)
            yield from _at(os.fspath(image), masks, options, len(pairs) == 1, joined)
        else:
            raise UsageError(f"the mask of the file {image} must be a file too")


def _at(
    name: str, masks: str | None, options: ReadOptions, is_alone: bool, joined: set[str]
) -> Iterator[Given | Failure]:
    """``joined`` collects the images that are made of several files, so that each comes once."""
    location = file_of(name)
    selector = name.removeprefix(location)
    if os.path.abspath(location) + selector in joined:
        return
    pattern = options.name_pattern
    if not (locations.is_s3(location) or os.path.exists(location)):
        channels = glob(escape(location).replace("[*]", "*")) if pattern and pattern.joins else []
        if not channels:
            yield Failure(name, _MISSING)
            return
        location = channels[0]
    source = open_given(location, masks, options)
    only = getattr(source, "only", "").rstrip("/")
    folder = location.replace(os.sep, "/").rstrip("/").split("/")
    above = "".join(f"{part}/" for part in folder[:-1])
    folder = folder[: -1 - only.count("/")] if only else [] if is_alone else folder
    prefix = "".join(f"{part}/" for part in folder)
    start: str | None = ""
    while start is not None:
        listing = source.list(start, None, _LISTED_AT_ONCE)
        if locations.is_s3(location) and not (start or listing.files or listing.unreadable):
            yield Failure(name, _MISSING)
        yield from (Failure(prefix + path, cause) for path, cause in listing.unreadable.items())
        for file in listing.files:
            is_itself = is_whole_source(file)
            before = above if is_itself else prefix
            image, is_named = before + file.name + selector, is_itself or bool(only)
            if not file.aside and image not in joined:
                yield Given(file.name, partial(source.open, file), before, selector, is_named)
            if file.members:
                joined.add(image)
            if file.note and only:  # A shell may give every slice, and each would list them all.
                joined.update(locations.join(source.root, p) + selector for p in paths_of(file))
        start = listing.rest


@contextmanager
def _open_array(
    name: str, pixels: Any, mask: Any, options: ReadOptions, spacing: Sequence[float]
) -> Iterator[OpenFile]:
    with open_image(
        np.asanyarray(pixels), options, mask=path_or_array(mask), spacing=spacing
    ) as image:
        yield OpenImage(name, image, {})
