"""The files of a DICOM series as one series of frames."""

from __future__ import annotations

import io
import os
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, suppress
from dataclasses import replace

import numpy as np

from texture_core.errors import ImageError, prefixed
from texture_core.inputs.images.formats import dicom
from texture_core.inputs.images.formats.dicom.geometry import slice_distance
from texture_core.inputs.images.formats.dicom.survey import REQUESTS_AT_ONCE, Survey, survey
from texture_core.inputs.images.frames import Frame, InputFile, Series
from texture_core.inputs.images.guards import check_size, quietly
from texture_core.inputs.images.placement import Placement
from texture_core.inputs.images.stacks import stacked
from texture_core.locations import open_binary

_CHANGED = "it has changed since its series was listed"


def open_slices(
    locations: Sequence[str], opened: ExitStack, max_pixels: int, tags: tuple[str, ...]
) -> Series:
    """Open slices as frames in the given order. The patient and tags are the lowest slice's."""
    names = [os.path.basename(location) for location in locations]
    surveys = survey(locations, for_pixels=True)
    places = [_place(name, one) for name, one in zip(names, surveys, strict=True)]
    shape = surveys[0].shape
    for name, one in zip(names, surveys, strict=True):
        if one.shape != shape:
            raise ImageError(
                f"its slices differ in size: {names[0]} has {shape[1]} x {shape[0]} pixels, and "
                f"{name} has {one.shape[1]} x {one.shape[0]}; export the series again"
            )
    check_size(*shape, max_pixels)
    stack = stacked(places, names=names)
    if len(surveys) == 2 and _lacks_middle(surveys, float(np.linalg.norm(stack.steps[0]))):
        raise ImageError(
            f"a slice is missing between {names[0]} and {names[1]}, by their headers; "
            "copy or export the whole series again"
        )
    contents = _ReadAhead(locations, stack.frames, opened)

    def slice_at(number: int, content: bytes, tags: tuple[str, ...] = ()) -> Series:
        source = InputFile(locations[number], io.BytesIO(content), max_pixels, tags)
        if (header := surveys[number].header) and not tags:
            return dicom.series_of(replace(header, file=source.file, size=len(content)), source)
        found = dicom.read(source)
        if [(one.shape, one.count) for one in found] != [(shape, 1)]:
            raise ImageError(_CHANGED)
        return found[0]

    def read(number: int, channel: int) -> Frame:
        with prefixed(f"slice {names[number]}", ImageError):
            return slice_at(number, contents.of(number)).read(0, channel)

    first = stack.frames[0]
    with prefixed(f"slice {names[first]}", ImageError):
        lowest = slice_at(first, _content(locations[first]), tags)
    return replace(
        lowest, read=read, count=len(places), placements=lambda: places, stacks=lambda: [stack]
    )


def _lacks_middle(pair: Sequence[Survey], gap: float) -> bool:
    """Whether a slice is missing between just two, judging by their thickness or numbers."""
    headers = [one.header for one in pair if one.header]
    with suppress(ImageError), quietly():
        if headers and (distance := slice_distance(headers[0])):
            return gap > 1.9 * distance
        numbers = [n for header in headers for n in header.tags.numbers("InstanceNumber")]
        return len(numbers) == 2 and abs(numbers[0] - numbers[1]) > 1
    return False


class _ReadAhead:
    """Fetches the files that come next in ``order``, since each may take a round trip."""

    def __init__(self, locations: Sequence[str], order: Sequence[int], opened: ExitStack) -> None:
        self._locations, self._order = locations, list(order)
        self._threads = opened.enter_context(ThreadPoolExecutor(REQUESTS_AT_ONCE))
        self._coming: dict[int, Future[bytes]] = {}

    def of(self, number: int) -> bytes:
        start = self._order.index(number)
        self._coming = {
            k: self._coming.get(k) or self._threads.submit(_content, self._locations[k])
            for k in self._order[start : start + REQUESTS_AT_ONCE]
        }
        return self._coming.pop(number).result()


def _content(location: str) -> bytes:
    with open_binary(location) as file:
        return file.read()


def _place(name: str, found: Survey) -> Placement:
    if found.fault:
        raise found.fault
    with prefixed(f"slice {name}", ImageError):
        if found.place is None:
            raise ImageError(found.cause or _CHANGED)
        return found.place
