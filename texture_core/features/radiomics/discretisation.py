"""Which of a region's values count, and their gray levels: resegmentation and discretisation."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from texture_core import kernels
from texture_core.errors import ImageError
from texture_core.features.radiomics.resampling import Lesion, are_whole
from texture_core.kernels.arrays import Array, Mask

MOST_LEVELS = 4096


class Bins(NamedTuple):
    """Level 1 begins at ``origin``, and the last level takes whatever lies beyond it."""

    origin: float
    width: float
    levels: int


def resegment(
    lesion: Lesion, value_range: tuple[float | None, float | None] | None, sigmas: float | None
) -> Mask:
    """The intensity mask. Outliers are sought among the values that the range has kept."""
    values, inside = lesion.values, lesion.region
    low, high = value_range or (None, None)
    with np.errstate(over="ignore"):
        inside = inside if low is None else inside & (values >= low)
        inside = inside if high is None else inside & (values <= high)
    if value_range and not inside.any():
        found = values[lesion.region]
        raise ImageError(
            f"`value_range` keeps none of the region, whose values run from {found.min():g} "
            f"to {found.max():g}"
        )
    if sigmas:
        mean, variance = kernels.statistics.first_order(values[inside])[:2]
        reach = sigmas * np.sqrt(variance)
        inside = inside & (values >= mean - reach) & (values <= mean + reach)
        if not inside.any():
            raise ImageError(f"`sigmas` = {sigmas:g} keeps none of the region")
    return inside


def by_number(low: float, high: float, count: int) -> Bins:
    """Equal bins from the lowest value to the highest, which always gets the last level."""
    return Bins(low, (high - low) / count, count) if low < high else Bins(-math.inf, 1, count)


def by_width(origin: float, high: float, width: float) -> Bins:
    """As many bins of this width as reach the highest value."""
    count = max(kernels.histogram.level_of(high, origin, width), 1)
    if not count <= MOST_LEVELS:
        raise ImageError(
            f"values from {origin:g} to {high:g} need {count:,.0f} levels, and the limit is "
            f"{MOST_LEVELS:,}; set `bins`, or a larger `bin_width`"
        )
    return Bins(origin, width, int(count))


def as_they_are(values: Array, low: float, high: float) -> Bins:
    """A bin for each whole number. IBSI divides by the level, so a 0 raises them all by one."""
    if low < 0 or high >= MOST_LEVELS + min(low, 1) or not are_whole(values):
        raise ImageError(
            f"values from {low:g} to {high:g} are not gray levels, which are whole numbers from "
            f"0 to {MOST_LEVELS - 1:,}; set `bins`, as in `bins = 32`, or `bin_width`"
        )
    return by_width(min(low, 1), high, 1)
