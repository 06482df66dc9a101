"""Local binary patterns."""

from __future__ import annotations

from typing import ClassVar

import numpy as np
from pydantic import Field

from texture_core import kernels
from texture_core.features.family import ResampledFamily, TextureFamily
from texture_core.features.image import Image
from texture_core.kernels.arrays import Doubles


class LBP(TextureFamily, ResampledFamily):
    """Histograms of rotation-invariant uniform local binary patterns.

    Each pixel is compared with bilinear samples on a circle around it. If the samples that are at
    least as bright form one arc, their number is the pixel's code; all other patterns share a code.
    """

    ignores_strays: ClassVar[bool] = True

    points: int = Field(24, ge=2, le=256)
    """Samples on the circle."""
    radius: float = Field(3.0, ge=0.5, le=256)
    """Radius of the circle in pixels, after resampling."""
    bands: int = Field(1, ge=1, le=256)
    """Horizontal bands, from the top, each with its own histogram."""

    def names(self) -> list[str]:
        codes = [*(f"uniform{ones}" for ones in range(self.points + 1)), "nonuniform"]
        if self.bands == 1:
            return codes
        return [f"band{band}_{code}" for band in range(self.bands) for code in codes]

    def compute(self, image: Image) -> Doubles:
        plane = image.resized(self.size)
        counts = kernels.lbp.histograms(
            plane.pixels, plane.mask, *plane.scaling, self.points, self.radius, self.bands
        )
        shares: Doubles = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
        return shares.ravel()
