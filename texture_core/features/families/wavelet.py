"""The reformed wavelet feature."""

from __future__ import annotations

from texture_core import kernels
from texture_core.features.image import Image
from texture_core.features.intermediates.shape_image import ShapeFamily
from texture_core.kernels.arrays import Floats


class Wavelet(ShapeFamily):
    """Wavelet energies of the shape image: the x-ray paper's "reformed" feature.

    For each of 25 tiles, the mean square of the LH and HL bands of a one-level sym4 transform.
    The shape image is shared with `nstf` when both have the same size.
    """

    def names(self) -> list[str]:
        return [
            f"tile{tile}_{band}"
            for tile in range(len(kernels.tiles.CORNERS))
            for band in ("lh", "hl")
        ]

    def compute(self, image: Image) -> Floats:
        tiles = kernels.tiles.cut(self.stages(image).shape)
        return kernels.wavelet.detail_energies(tiles).ravel()
