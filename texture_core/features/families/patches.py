"""Fisher vectors of small patches of gray values."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, ClassVar

from texture_core import kernels
from texture_core.features.family import TextureFamily
from texture_core.features.image import Image
from texture_core.features.intermediates.codebooks import Vocabulary
from texture_core.features.intermediates.subject import SIZES, pyramid
from texture_core.kernels.arrays import Array

if TYPE_CHECKING:
    from texture_core.kernels.mixture import Descriptors


def _describe(image: Image) -> list[Descriptors]:
    return [kernels.patches.descriptors(level) for level in image.shared(pyramid)[1::2]]


PATCHES = Vocabulary(
    "patches", _describe, context=("brightness", "contrast", "radius"), components=22, pairs=32
)


class Patches(TextureFamily):
    """A Fisher vector of small round patches at 6 sizes: spots, ridges and grain at any rotation.

    Blank borders are trimmed, and the rest is resampled to longer sides of 317 to 31 pixels. A
    patch is 29 gray values on rings that are turned to face its own gradient, with its brightness,
    its contrast and its distance from the centre. Mirrors and quarter turns change no value.
    """

    standardize: ClassVar[bool] = False
    ignores_strays: ClassVar[bool] = True

    def names(self) -> list[str]:
        return PATCHES.names()

    @property
    def working_side(self) -> int:
        return SIZES[1]

    def depends_on(self) -> dict[str, Any]:
        return PATCHES.versions

    def compute(self, image: Image) -> Array:
        values: Array = PATCHES.encode(image).sum(axis=0)
        return values.ravel()
