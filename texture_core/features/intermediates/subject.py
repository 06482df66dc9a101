"""The subject of an image at many sizes: what ``fisher``, ``patches`` and ``layout`` share."""

from __future__ import annotations

import math
from typing import NamedTuple

from texture_core import kernels
from texture_core.features.image import Image
from texture_core.kernels.arrays import Floats

# Part of the keys of the families above: raise it when trimming or the levels change any value.
SUBJECT_VERSION = 3

SIZES = tuple(round(400 / 2 ** (step / 3)) for step in range(14))
"""The longer side of each level: 400 to 20, three levels an octave."""
_ENLARGEMENT, _LEAST_REACH = 2.2, 159


class Level(NamedTuple):
    size: int
    plane: Floats
    share: float
    """Under 1 for the top level of a small image, so that values change smoothly with its size."""


def field(image: Image) -> Floats:
    """The image without the bands that a collimator or padding leaves."""
    return kernels.pyramid.peel(image.filled())


def subject(image: Image) -> Floats:
    """The field without its blank borders."""
    return kernels.pyramid.trim(image.shared(field))


def unpeeled(image: Image) -> Floats:
    """The subject with any bands left on, because a copy of an image can peel differently."""
    whole = image.filled()
    is_same = image.shared(field).shape == whole.shape
    return image.shared(subject) if is_same else kernels.pyramid.trim(whole)


def pyramid(image: Image) -> list[Level]:
    """The levels that enlarge the subject about twice at most: larger ones would only blur it."""
    plane = image.shared(subject)
    reach = max(_ENLARGEMENT * max(plane.shape), _LEAST_REACH)
    sizes = [size for size in SIZES if size < reach]
    shares = (min(3 * math.log2(reach / size), 1) for size in sizes)
    return list(map(Level, sizes, kernels.pyramid.levels(plane, sizes), shares))
