"""The novel shape-texture feature."""

from __future__ import annotations

from itertools import product

from texture_core import kernels
from texture_core.features.image import Image
from texture_core.features.intermediates.shape_image import ShapeFamily
from texture_core.kernels.arrays import Array

SCALES = 3
ANGLES = (0, 30, 60, 90, 120, 150)
_STATISTICS = (
    "diagonal_moment",
    "entropy",
    "sure_entropy",
    "log_energy_entropy",
    "norm_entropy",
    "standard_deviation",
)


class NSTF(ShapeFamily):
    """The shape-texture feature of Mohammadi, Helfroush and Kazemi.

    The shape image is the phase congruency of the image times that of its Canny edges. Its
    responses to 18 Gabor filters are summarised by six statistics in each of 25 tiles.
    """

    def names(self) -> list[str]:
        return [
            f"tile{tile}_scale{scale}_a{angle}_{statistic}"
            for tile, scale, angle, statistic in product(
                range(len(kernels.tiles.CORNERS)), range(SCALES), ANGLES, _STATISTICS
            )
        ]

    def compute(self, image: Image) -> Array:
        return kernels.gabor.statistics(self.stages(image).shape).ravel()
