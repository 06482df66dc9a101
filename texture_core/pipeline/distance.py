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
from texture_core.pipeline.job import Job
from texture_core.pipeline.method import resolve_method
from texture_core.pipeline.planes import LISTED_FIELDS, FileWork, SourcePlanes
from texture_core.pipeline.update import list_images
from texture_core.store.snapshots import Snapshot


@dataclass(frozen=True)
class Suggestion:
    distance: int
    curve: list[float]
    """Element k - 1 is for distance k."""
    images: int
    family: GLCM
    """The job's own ``glcm``, if it has one, with the suggested distance."""


def suggest_distance(job: Job, *, sample: int, max_distance: int) -> Suggestion:
    method = resolve_method(job, Snapshot())
    own = (f.family for f in method.features if isinstance(f.family, GLCM))
    glcm = next(own, GLCM(quantize="equal-probability"))
    listing = list_images(job, method)
    files = listing.files.sort_values("file")
    chosen = files.iloc[np.unique(np.linspace(0, len(files) - 1, sample).astype(int))]
    work = [FileWork._make((*row, {})) for row in chosen[LISTED_FIELDS].to_numpy()]
    read = SourcePlanes(listing.source, method.options, work)
    used = 0

    def planes() -> Iterator[tuple[NDArray[Any], NDArray[np.bool_] | None]]:
        nonlocal used
        for file in work:
            with suppress(ImageError, OSError, StopIteration):
                plane = next(read(file))
                if plane.mask is None or plane.mask.any():
                    used += 1
                    channels = plane.pixels.reshape(-1, *plane.pixels.shape[-2:])
                    yield from ((channel, plane.mask) for channel in channels)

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
