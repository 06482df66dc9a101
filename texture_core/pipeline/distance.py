"""`suggest-distance`: the chi-square curve of a sample of a job's images."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from texture_core.errors import ImageError
from texture_core.features import GLCM
from texture_core.features.displacement import chi_square_curve, choose_distance
from texture_core.inputs.images.plane import Plane
from texture_core.inputs.sources.source import File, Source
from texture_core.job.method import resolve_method
from texture_core.job.schema import Job
from texture_core.pipeline.request import source_of, with_channels
from texture_core.store.manifest import Snapshot

_LISTED_AT_ONCE = 16384
_PARTS_A_PLANE = 16


@dataclass(frozen=True)
class Suggestion:
    distance: int
    curve: list[float]
    """Element k - 1 is for distance k."""
    images: int
    family: GLCM
    """The job's own ``glcm``, if it has one, with the suggested distance."""


def suggest_distance(job: Job, *, sample: int, max_distance: int) -> Suggestion:
    method, _ = with_channels(job, resolve_method(job, Snapshot()), Snapshot())
    own = (f.family for f in method.features if isinstance(f.family, GLCM))
    glcm = next(own, GLCM(quantize="equal-probability"))
    source, used = source_of(job, method), 0

    def planes() -> Iterator[tuple[NDArray[Any], NDArray[np.bool_] | None]]:
        nonlocal used
        for file, position in _spread(source, sample):
            for plane in _some_parts(source, file, position):
                if plane.mask is None or plane.mask.any():
                    used += 1
                    shown = plane.slice()
                    channels = shown.pixels.reshape(-1, *shown.pixels.shape[-2:])
                    yield from ((channel, shown.mask) for channel in channels)

    curve = chi_square_curve(
        planes(),
        max_distance=max_distance,
        size=glcm.size,
        levels=glcm.levels,
        quantize=glcm.quantize,
    )
    distance = choose_distance(curve)
    return Suggestion(
        distance, curve.tolist(), used, glcm.model_copy(update={"distances": (distance,)})
    )


def _some_parts(source: Source, file: File, position: int) -> Iterator[Plane]:
    """Yield the plane, or a few of its objects or tiles. What cannot be read is left out."""
    with suppress(ImageError, OSError), source.open(file) as found:
        parts = found.parts(position) if position < found.count else []
        for part in parts[:: len(parts) // _PARTS_A_PLANE + 1]:
            with suppress(ImageError):
                yield found.read(position, part=part)


def _spread(source: Source, count: int) -> Iterator[tuple[File, int]]:
    """Yield files and positions in them, evenly spaced over the source."""
    files: list[File] = []
    start: str | None = ""
    while start is not None:
        listing = source.list(start, None, _LISTED_AT_ONCE)
        files += [file for file in listing.files if not file.aside]
        start = listing.rest
    firsts = np.cumsum([0, *(file.items for file in files)])
    for item in np.unique(np.linspace(0, firsts[-1] - 1, count).astype(int)) if files else ():
        number = int(np.searchsorted(firsts, item, "right")) - 1
        yield files[number], int(item - firsts[number])
