"""Texture at native resolution, from the joint moments of Gaussian derivatives."""

from __future__ import annotations

from itertools import combinations_with_replacement, product
from typing import ClassVar

import numpy as np

from texture_core import kernels
from texture_core.features.family import TextureFamily
from texture_core.features.image import Image
from texture_core.kernels.arrays import Array

SIGMAS = (0.5, 1.0, 2.0, 4.0)
# In the order that the kernel gives them.
RESPONSES = (
    *("peak", "pit", "slope", "anisotropy"),
    *("slopex", "slopey", "ridgex", "valleyx", "ridgey", "valleyy", "twist"),
)
_TERMS = ("one", *(f"{name}{sigma:g}" for sigma, name in product(SIGMAS, RESPONSES)))
_BLOCKS = {
    title: [0, *(1 + np.flatnonzero(np.isin(RESPONSES * len(SIGMAS), responses)))]
    for title, responses in (("isotropic", RESPONSES[:4]), ("oriented", RESPONSES[2:]))
}


class Jets(TextureFamily):
    """How slopes, spots and ridges of 1 to 16 pixels occur together, at native resolution.

    First and second Gaussian derivatives at sigmas 0.5, 1, 2 and 4 give 11 responses each. The
    values are the matrix logarithm of the second moments of their roots, in two blocks: responses
    that ignore rotation, and responses that do not. Nothing is resampled, so the fine structure of
    a large field counts in full.
    """

    standardize: ClassVar[bool] = False
    ignores_strays: ClassVar[bool] = True

    def names(self) -> list[str]:
        return [
            f"{title}_{_TERMS[first]}_{_TERMS[second]}"
            for title, terms in _BLOCKS.items()
            for first, second in combinations_with_replacement(terms, 2)
        ]

    @property
    def blocks(self) -> tuple[int, ...]:
        return tuple(len(terms) * (len(terms) + 1) // 2 for terms in _BLOCKS.values())

    def compute(self, image: Image) -> Array:
        moments = kernels.jets.second_moments(image.filled(), SIGMAS, len(RESPONSES))
        parts = [moments[np.ix_(terms, terms)] for terms in _BLOCKS.values()]
        return np.concatenate([kernels.jets.logarithm(part) for part in parts])
