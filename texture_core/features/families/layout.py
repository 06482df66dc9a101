"""The coarse layout of edges."""

from __future__ import annotations

from itertools import product
from typing import Any, ClassVar

import numpy as np

from texture_core import kernels
from texture_core.features.family import TextureFamily
from texture_core.features.image import Image
from texture_core.features.intermediates.subject import SUBJECT_VERSION, unpeeled
from texture_core.kernels.arrays import Array, Floats

_SQUARE = 64
_SIDE = 8


class Layout(TextureFamily):
    """Gradient strength in 8 directions on an 8 x 8 grid: the outline of a subject in a fixed pose.

    Blank borders are trimmed and the rest is resampled to a square. The values have unit length,
    and those of a flat image are 0.
    """

    version: ClassVar[int] = 2
    standardize: ClassVar[bool] = False
    ignores_strays: ClassVar[bool] = True
    signature_axes: ClassVar[int] = 48  # it is too coarse to notice re-saving

    def names(self) -> list[str]:
        places = product(range(_SIDE), range(_SIDE), range(0, 360, 45))
        return [f"row{row}_column{column}_{angle}deg" for row, column, angle in places]

    @property
    def working_side(self) -> int:
        return _SQUARE

    def depends_on(self) -> dict[str, Any]:
        return {"subject": SUBJECT_VERSION}

    def compute(self, image: Image) -> Floats:
        return kernels.gradients.layout(unpeeled(image), _SQUARE, _SIDE).ravel()

    def turned(self, values: Array) -> Array:
        return np.roll(np.rot90(values.reshape(_SIDE, _SIDE, -1)), 2, axis=-1).ravel()

    def inverted(self, values: Array) -> Array:
        return np.roll(values.reshape(_SIDE, _SIDE, -1), 4, axis=-1).ravel()
