"""Fisher vectors of gradient histograms."""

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
    return [kernels.gradients.descriptors(level) for level in image.shared(pyramid)[:11]]


GRADIENTS = Vocabulary("gradients", _describe, context=("x", "y"), components=44, pairs=40)
_HANDED_TERMS = 21


class Fisher(TextureFamily):
    """A Fisher vector of local gradient histograms at 11 sizes: shapes, and where they lie.

    Blank borders are trimmed, and the rest is resampled to longer sides of 400 to 40 pixels.
    Histograms of 8 directions in 3 x 3 cells of 4 x 4 pixels are pooled under a fixed mixture of 80
    Gaussians, so nothing is fitted to your images.
    """

    standardize: ClassVar[bool] = False
    ignores_strays: ClassVar[bool] = True

    handed: bool = False
    """False: values that a left-right mirror keeps. True: values whose sign it flips."""

    def names(self) -> list[str]:
        return GRADIENTS.names(_HANDED_TERMS if self.handed else None)

    @property
    def working_side(self) -> int:
        return SIZES[0]

    def depends_on(self) -> dict[str, Any]:
        return GRADIENTS.versions

    def compute(self, image: Image) -> Array:
        own, mirrored = image.shared(GRADIENTS.encode)
        values: Array = (own - mirrored)[:, :_HANDED_TERMS] if self.handed else own + mirrored
        return values.ravel()
