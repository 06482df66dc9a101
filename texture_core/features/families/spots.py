"""Texture that has no direction, at native resolution."""

from __future__ import annotations

from itertools import combinations_with_replacement, product
from typing import ClassVar

from texture_core import kernels
from texture_core.features.families.jets import RESPONSES, SIGMAS
from texture_core.features.family import TextureFamily
from texture_core.features.image import Image
from texture_core.kernels.arrays import Array

_RESPONSES = RESPONSES[:4]


class Spots(TextureFamily):
    """How peaks, pits, slopes and ridges of 1 to 16 pixels occur together, at any rotation.

    These are the responses of `jets` that ignore rotation, at a fraction of its cost. They suit
    cells, which lie in any direction.
    """

    version: ClassVar[int] = 2
    standardize: ClassVar[bool] = False
    ignores_strays: ClassVar[bool] = True

    def names(self) -> list[str]:
        terms = ["one", *(f"{name}{sigma:g}" for sigma, name in product(SIGMAS, _RESPONSES))]
        return ["_".join(pair) for pair in combinations_with_replacement(terms, 2)]

    def compute(self, image: Image) -> Array:
        moments = kernels.jets.second_moments(image.filled(), SIGMAS, len(_RESPONSES))
        return kernels.jets.logarithm(moments)
