"""Fisher vectors of small patches of gray values."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import product
from typing import Any, ClassVar

import numpy as np

from texture_core import kernels
from texture_core.features.family import TextureFamily
from texture_core.features.image import Image
from texture_core.features.intermediates.codebooks import Vocabulary
from texture_core.features.intermediates.subject import SIZES, pyramid
from texture_core.kernels.arrays import Array, Floats

_SIZES = (400, 252, 159, 126, 79, 50, 31, 20)


def _describe(image: Image) -> Iterator[Floats]:
    for size, plane, share in image.shared(pyramid):
        if size in _SIZES:
            yield kernels.patches.descriptors(plane, share)


PATCHES = Vocabulary(
    "patches",
    _describe,
    context=("brightness", "contrast", "radius", "ahead", "aside", "size"),
    components=24,
    gaussians=24,
    spreads=8,
)


class Patches(TextureFamily):
    """A Fisher vector of small round patches at 8 sizes: spots, ridges and grain at any rotation.

    Blank borders are trimmed, and the rest is resampled to longer sides of 400 to 20 pixels. A
    patch is 29 gray values on rings that are turned to face its own gradient, with its brightness,
    contrast, size and place. Mirrors and quarter turns change no value.
    """

    version: ClassVar[int] = 3
    standardize: ClassVar[bool] = False
    ignores_strays: ClassVar[bool] = True

    def names(self) -> list[str]:
        places = product(("even", "odd"), range(PATCHES.gaussians), PATCHES.terms)
        return [f"{half}_g{k}_{term}" for half, k, term in places]

    @property
    def working_side(self) -> int:
        return SIZES[0]

    def depends_on(self) -> dict[str, Any]:
        return PATCHES.versions

    def compute(self, image: Image) -> Array:
        own, mirrored, negative, both = PATCHES.encode(image)
        plain, inverted = own + mirrored, negative + both
        return np.concatenate([plain + inverted, plain - inverted], axis=None)

    def inverted(self, values: Array) -> Array:
        even, odd = np.split(values, 2)
        return np.append(even, -odd)
