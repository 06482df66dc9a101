"""The files of a DICOM series as one series of frames. Only one of them is open at a time."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace

from texture_core.errors import ImageError
from texture_core.inputs.images.formats import open_series
from texture_core.inputs.images.formats.dicom.survey import Survey, survey
from texture_core.inputs.images.frames import Frame, Series
from texture_core.inputs.images.placement import Placement
from texture_core.inputs.images.stacks import stacked

_CHANGED = "it has changed since its series was listed"


def open_slices(locations: Sequence[str], max_pixels: int, tags: tuple[str, ...]) -> Series:
    """The frames are numbered as the files are given. Patient and tags are the lowest slice's."""
    names, surveys = [os.path.basename(location) for location in locations], survey(locations)
    places = [_place(name, one) for name, one in zip(names, surveys, strict=True)]
    shape = surveys[0].shape
    for name, one in zip(names, surveys, strict=True):
        if one.shape != shape:
            raise ImageError(
                f"its slices differ in size: {names[0]} has {shape[1]} x {shape[0]} pixels, and "
                f"{name} has {one.shape[1]} x {one.shape[0]}; export the series again"
            )
    stack = stacked(places, names=names)

    @contextmanager
    def opened(number: int) -> Iterator[Series]:
        with _blaming(names[number]), ExitStack() as exits:
            _, found = open_series(locations[number], exits, max_pixels, tags)
            if [(one.shape, one.count) for one in found] != [(shape, 1)]:
                raise ImageError(_CHANGED)
            yield found[0]

    def read(number: int, channel: int) -> Frame:
        with opened(number) as own:
            return own.read(0, channel)

    with opened(stack.frames[0]) as lowest:
        return replace(
            lowest, read=read, count=len(places), placements=lambda: places, stacks=lambda: [stack]
        )


def _place(name: str, found: Survey) -> Placement:
    if found.fault:
        raise found.fault
    with _blaming(name):
        if found.place is None:
            raise ImageError(found.cause or _CHANGED)
        return found.place


@contextmanager
def _blaming(name: str) -> Iterator[None]:
    try:
        yield
    except ImageError as error:
        raise ImageError(f"slice {name}: {error}") from None
