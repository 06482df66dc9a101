"""Read the planes of listed files, whether the source is a folder or a stack."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import Any, NamedTuple

from texture_core import locations
from texture_core.errors import ImageError, UsageError
from texture_core.inputs.images.reading import Plane, read_images
from texture_core.inputs.listing import Source
from texture_core.inputs.options import ReadOptions


def read_plane(name: str, **options: Any) -> Plane:
    """The one plane that ``file`` or ``file#k`` names. The options are those of ``read_images``."""
    file, _, index = name.rpartition("#")
    if os.path.exists(name) or not (file and index.isdigit()):
        file, index = name, ""
    try:
        plane = next(islice(read_images(file, **options), int(index or 0), None), None)
    except FileNotFoundError as error:
        raise UsageError(f"{error.filename or file} does not exist") from None
    if plane is None:
        raise ImageError(f"{file} has no plane {index}" if index else f"{file} is not an image")
    if plane.index is not None and not index:
        raise UsageError(f"{file} has several planes; name one, such as {file}#0")
    return plane


class FileWork(NamedTuple):
    """A row of the listing, and what the store has for it."""

    file: str
    signature: int
    chunks: int
    layout: int
    mask: str
    mask_problem: str
    held: Mapping[str, frozenset[str]]
    """The columns already stored for this file's planes, by digest."""


LISTED_FIELDS = list(FileWork._fields[:-1])


class SourcePlanes:
    def __init__(
        self,
        source: Source,
        options: ReadOptions,
        coming: Sequence[FileWork],
        dicom_tag: str | None = None,
    ) -> None:
        self._source, self._options, self._dicom_tag = source, options, dicom_tag
        self._stack = None
        if source.stack:
            from texture_core.inputs.stack import StackReader

            self._stack = StackReader(source, [int(work.file) for work in coming], options)

    def __call__(self, work: FileWork) -> Iterator[Plane]:
        if self._stack is not None:
            yield self._stack.read(int(work.file), work.chunks)
            return
        source, options = self._source, self._options
        for plane in read_images(
            locations.join(source.root, work.file),
            mask=locations.join(source.masks, work.mask) if source.masks and work.mask else None,
            mask_value=options.mask_value,
            channel=options.channel,
            max_side=options.max_side,
            max_pixels=options.max_pixels,
            dicom_tag=self._dicom_tag,
        ):
            if work.mask_problem:  # only now is it known to be an image, which needs a mask
                raise ImageError(work.mask_problem)
            yield plane
