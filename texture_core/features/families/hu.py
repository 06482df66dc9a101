"""Hu's moment invariants."""

from __future__ import annotations

from typing import ClassVar

from texture_core import kernels
from texture_core.features.family import Family
from texture_core.features.image import Image
from texture_core.kernels.arrays import Doubles


class Hu(Family):
    """Hu's seven moment invariants, which ignore position, scale and rotation.

    They are those of the image scaled to 0..1, in which invalid pixels weigh nothing.
    """

    ignores_strays: ClassVar[bool] = True

    def names(self) -> list[str]:
        return [f"m{number}" for number in range(1, 8)]

    def compute(self, image: Image) -> Doubles:
        return kernels.moments.hu(image.pixels, image.mask, *image.scaling)
