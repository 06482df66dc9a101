"""The size and shape of an object."""

from __future__ import annotations

import math
from typing import ClassVar

from texture_core import kernels
from texture_core.features.family import Family, Takes
from texture_core.features.image import Image
from texture_core.features.intermediates.regions import main_region


class Shape(Family):
    """Area, perimeter, solidity, Feret diameters and other measures of an object's outline.

    The object is the mask, or else the largest bright object in the first channel, as in `region`.
    Lengths are in pixels, and the definitions are those of scikit-image's `regionprops`.
    """

    takes: ClassVar[Takes] = "channels"  # they share one mask, so one set of values serves all
    ignores_strays: ClassVar[bool] = True
    ignores_frame: ClassVar[bool] = True

    def names(self) -> tuple[str, ...]:
        return (
            *("area", "convex_area", "perimeter", "equivalent_diameter"),
            *("major_axis", "minor_axis", "max_feret", "min_feret"),
            *("eccentricity", "elongation", "form_factor", "solidity", "convexity", "extent"),
            "euler_number",
        )

    def compute(self, image: Image) -> tuple[float, ...]:
        region = image.channels[0].shared(main_region)
        measures, hull = kernels.region.measure(region.framed), kernels.outline.hull(region.framed)
        area, perimeter = measures.area, kernels.outline.perimeter(region.framed)
        major, minor = (4 * math.sqrt(spread) for spread in measures.spreads)
        elongation = minor / major if major else 1
        return (
            *(area, hull.area, perimeter, math.sqrt(4 * area / math.pi)),
            *(major, minor, hull.longest, hull.shortest),
            math.sqrt(1 - elongation**2),
            elongation,
            4 * math.pi * area / perimeter**2,
            area / hull.area,
            hull.perimeter / perimeter,
            area / region.inside.size,
            measures.euler_number,
        )
