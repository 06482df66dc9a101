"""Properties of one region."""

from __future__ import annotations

import math
from typing import ClassVar

from texture_core import kernels
from texture_core.features.family import Family
from texture_core.features.image import Image
from texture_core.features.intermediates.regions import main_region


class Region(Family):
    """Size and shape of the mask, or else of the largest bright object.

    That object is the largest 8-connected component above Otsu's threshold. Lengths are in pixels.
    These are the x-ray paper's seven values; `shape` has the fuller set that microscopists use.
    """

    ignores_strays: ClassVar[bool] = True
    ignores_frame: ClassVar[bool] = True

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
        measures = kernels.region.measure(image.shared(main_region).framed)
        area, boundary, euler_number, xx, xy, yy = measures
        largest, smallest = measures.spreads
        # A symmetric region's angle must not be decided by rounding noise.
        sine, cosine = (v if abs(v) > 5e-7 * (xx + yy) else 0.0 for v in (-2 * xy, xx - yy))
        return [
            area,
            boundary,
            smallest / largest if largest else 1,
            euler_number,
            4 * math.sqrt(largest),
            4 * math.sqrt(smallest),
            math.atan2(sine, cosine) / 2,
        ]
