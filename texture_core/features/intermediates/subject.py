"""The subject of an image at many sizes: what ``fisher``, ``patches`` and ``layout`` share."""

from __future__ import annotations

from texture_core import kernels
from texture_core.features.image import Image
from texture_core.kernels.arrays import Floats

# Part of the keys of the families above: raise it when trimming or the levels change any value.
SUBJECT_VERSION = 1

SIZES = tuple(round(400 / 2 ** (step / 3)) for step in range(12))
"""The longer side of each level: 400 to 31, three levels an octave."""


def subject(image: Image) -> Floats:
    """The image without its blank borders."""
    return kernels.pyramid.trim(image.filled())


def pyramid(image: Image) -> list[Floats]:
    return kernels.pyramid.levels(image.shared(subject), SIZES)
