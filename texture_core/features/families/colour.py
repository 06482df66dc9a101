"""The colours of a picture."""

from __future__ import annotations

from functools import cache
from itertools import combinations_with_replacement, product
from typing import ClassVar

import numpy as np

from texture_core import kernels
from texture_core.features.family import Takes, TextureFamily
from texture_core.features.image import Image, bounding_box
from texture_core.kernels.arrays import Array

_SIDE = 128
_SIGMAS = (1.0, 3.0)
_SHADES, _HUES = 3, 5
# In the order that the kernel gives them.
_TERMS = (
    "one",
    *(
        plane + detail
        for detail in ("", *(f"{sigma:g}" for sigma in _SIGMAS))
        for plane in ("light", "red", "yellow")
    ),
)
_PAIRS = list(combinations_with_replacement(_TERMS, 2))
_BINS = list(product(range(_SHADES), *[range(-(_HUES // 2), _HUES // 2 + 1)] * 2))
# What a gray picture would have too is left to the other families.
_COLOURED_PAIRS = np.flatnonzero([any(t.startswith(("red", "yellow")) for t in p) for p in _PAIRS])
_COLOURED_BINS = np.flatnonzero([bool(red or yellow) for _, red, yellow in _BINS])


class Colour(TextureFamily):
    """Which colours occur, and how they vary with brightness, with most weight on the centre.

    The values come in two blocks: the matrix logarithm of the second moments of brightness, two
    opponent colours and their fine detail, and a coarse joint histogram. All are 0 for a gray
    picture, however it was saved, and for an image that is read by `channel`.
    """

    takes: ClassVar[Takes] = "colour"
    standardize: ClassVar[bool] = False
    needs_evidence: ClassVar[bool] = True

    def names(self) -> list[str]:
        pairs, bins = (_PAIRS[k] for k in _COLOURED_PAIRS), (_BINS[k] for k in _COLOURED_BINS)
        return [
            *("_".join(pair) for pair in pairs),
            *(f"light{light}_red{red}_yellow{yellow}" for light, red, yellow in bins),
        ]

    @property
    def blocks(self) -> tuple[int, ...]:
        return len(_COLOURED_PAIRS), len(_COLOURED_BINS)

    @property
    def working_side(self) -> int:
        return _SIDE

    def compute(self, image: Image) -> Array:
        colour, mask = image.colour, image.mask
        if colour is None:
            return np.zeros(sum(self.blocks))
        if mask is not None:
            box = bounding_box(mask)
            colour, mask = colour[:, *box], mask[box]
        planes, weights = kernels.colour.opponents(colour, mask, _SIDE)
        moments = kernels.colour.second_moments(planes, weights, _SIGMAS)
        # Less the logarithm of no colour at all, so that a nearly gray picture gets nearly zeros.
        logarithm = kernels.jets.logarithm(moments) - _no_colour()
        shares = kernels.colour.histogram(planes, weights, _SHADES, _HUES).reshape(-1)
        return np.concatenate([logarithm[_COLOURED_PAIRS], np.sqrt(shares[_COLOURED_BINS])])


@cache
def _no_colour() -> Array:
    return kernels.jets.logarithm(np.zeros((len(_TERMS), len(_TERMS))))
