"""Brightness, in the image's own units."""

from __future__ import annotations

import math
from typing import ClassVar

from texture_core import kernels
from texture_core.errors import ImageError
from texture_core.features.family import Family
from texture_core.features.image import Image
from texture_core.features.intermediates.regions import valid_region

# In the standard's order, which is also the kernel's.
IBSI = (
    *("mean", "variance", "skewness", "kurtosis", "median"),
    *("minimum", "percentile_10", "percentile_90", "maximum", "interquartile_range", "range"),
    *("mean_absolute_deviation", "robust_mean_absolute_deviation", "median_absolute_deviation"),
    *("coefficient_of_variation", "quartile_coefficient_of_dispersion"),
    *("energy", "root_mean_square"),
)
_RINGS = 4
_LARGEST = 1e14  # the energy of any plane then fits in float32


def refuse_huge_values(low: float, high: float) -> None:
    if max(-low, high) > _LARGEST:
        raise ImageError(f"values from {low:g} to {high:g} are too large; rescale the image")


class Intensity(Family):
    """How bright the mask or the whole plane is, in the image's own units, and where.

    It gives IBSI's 18 intensity statistics, the integrated intensity, the edge against the interior
    and a radial profile. Unlike texture, these change with exposure, gain and bit depth, so they
    suit images that were all taken in the same way.
    """

    ignores_frame: ClassVar[bool] = True

    mend_strays: bool = False
    """Mend hot and dead pixels first, as texture families do. False: measure what is there."""

    @property
    def ignores_strays(self) -> bool:  # type: ignore[override]
        return self.mend_strays

    def names(self) -> tuple[str, ...]:
        return (
            *IBSI,
            *("standard_deviation", "integrated", "edge_mean", "interior_mean", "centre_shift"),
            *(f"ring{number}" for number in range(1, _RINGS + 1)),
        )

    def compute(self, image: Image) -> list[float]:
        low, high = image.value_range
        refuse_huge_values(low, high)
        region = image.shared(valid_region)
        pixels = image.pixels[region.box]
        values = pixels if image.mask is None else pixels[region.inside]
        statistics = kernels.statistics.first_order(values).tolist()
        mean, deviation = statistics[0], math.sqrt(statistics[1])
        depth = kernels.outline.depth(region.framed)
        means, shift = kernels.statistics.by_depth(pixels, depth, low, _RINGS)
        edge, interior, *rings = means.tolist()
        return [
            *statistics,
            *(deviation, mean * values.size, edge, interior, shift),
            *((ring - mean) / deviation if deviation else 0 for ring in reversed(rings)),
        ]
