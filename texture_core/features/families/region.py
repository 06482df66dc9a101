"""Properties of one region."""

from __future__ import annotations

import math
from typing import ClassVar

from texture_core import kernels
from texture_core.features.family import Family
from texture_core.features.image import Image
from texture_core.features.intermediates.gray_levels import gray_levels


class Region(Family):
    """Size and shape of the mask, or else of the largest bright object.

    That object is the largest 8-connected component above Otsu's threshold. Lengths are in pixels.
    """

    ignores_strays: ClassVar[bool] = True

    def names(self) -> tuple[str, ...]:
        return (
            "area",
            "perimeter",
            "eccentricity",
            "euler_number",
            "major_axis",
            "minor_axis",
            "orientation",
        )

    def compute(self, image: Image) -> list[float]:
        region = image.mask
        if region is None:
            codes = gray_levels(image, None, kernels.region.LEVELS, "linear")
            region = kernels.region.largest_bright_component(codes)
        area, boundary, euler_number, xx, xy, yy = kernels.region.measure(region)
        middle, gap = (xx + yy) / 2, math.hypot((xx - yy) / 2, xy)
        largest, smallest = middle + gap, max(middle - gap, 0)
        # A symmetric region's angle must not be decided by rounding noise.
        sine, cosine = (v if abs(v) > 1e-6 * middle else 0.0 for v in (-2 * xy, xx - yy))
        return [
            area,
            boundary,
            smallest / largest if largest else 1,
            euler_number,
            4 * math.sqrt(largest),
            4 * math.sqrt(smallest),
            math.atan2(sine, cosine) / 2,
        ]
