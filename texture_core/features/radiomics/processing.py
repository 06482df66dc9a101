"""IBSI's steps from an image to what is measured: resampling, resegmentation and discretisation."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from texture_core import kernels
from texture_core.errors import ImageError
from texture_core.features.image import Box, Image, bounding_box
from texture_core.kernels.arrays import Array, Doubles, Mask

MOST_VOXELS = 30_000_000
"""In the box round a region, after resampling. A worker of 1.5 GB has room for that many."""
LARGE_VOLUME, MOST_VOXELS_IN_LARGE = 100_000_000, 20_000_000
"""A worker holds the whole volume too, so a large one leaves less room."""
MOST_LEVELS = 4096

# Spacings that went through float32 must give the same grid, and the same ties in a mask.
_NOISE = 1e-6


class Lesion(NamedTuple):
    """The smallest box round a region: its values as floats, and the morphological mask."""

    values: Array
    region: Mask
    spacing: tuple[float, ...]


class Levels(NamedTuple):
    levels: Array
    """From 1, and 0 outside the intensity mask."""
    counts: Array
    """How often each occurs. Its length is the number of gray levels."""


def cut_out(image: Image) -> Lesion:
    """The region on the image's own grid. Without a mask, it is the whole image."""
    box = _box(image)
    _refuse_too_many(
        image, [side.stop - side.start for side in box], "use a mask, or set a coarser `spacing`"
    )
    region = np.ones(image.shape, bool) if image.mask is None else image.mask[box]
    return _lesion(image.pixels[box], region, image.grid.spacing)


def resample(image: Image, spacing: Sequence[float], cubic: bool) -> Lesion:
    """The region on a grid that has the same centre as the whole image."""
    grid, box, taps = image.grid, _box(image), kernels.interpolation.Taps
    start = grid.start or (0,) * len(box)
    sides = zip(box, start, grid.whole or image.shape, grid.spacing, spacing, strict=True)
    axes = [_Axis.covering(*side) for side in sides]
    _refuse_too_many(image, [axis.length for axis in axes], "set a coarser `spacing`")

    def weights(cubic: bool) -> list[kernels.interpolation.Taps]:
        sides = zip(axes, start, image.shape, strict=True)
        return [taps.at(axis.positions, cubic).within(first, size) for axis, first, size in sides]

    region = np.ones([axis.length for axis in axes], bool)
    if region.size and image.mask is not None:
        shares = kernels.interpolation.interpolate(image.mask.view(np.uint8), weights(False))
        region = shares >= 0.5 - _NOISE
        del shares
    if not region.any():
        raise ImageError("the region is too small to survive resampling; set a finer `spacing`")
    tight = bounding_box(region)
    return _lesion(_interpolated(image, weights(cubic))[tight], region[tight], tuple(spacing))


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


def by_number(values: Array, inside: Mask, low: float, high: float, bins: int) -> Levels:
    """Equal bins from the lowest value to the highest, which always gets the last level."""
    origin, width = (low, (high - low) / bins) if low < high else (-math.inf, 1)
    return Levels(*kernels.histogram.discretise(values, inside, origin, width, bins))


def by_width(values: Array, inside: Mask, origin: float, high: float, width: float) -> Levels:
    count = max(kernels.histogram.level_of(high, origin, width), 1)
    if not count <= MOST_LEVELS:
        raise ImageError(
            f"values from {origin:g} to {high:g} need {count:,.0f} levels, and the limit is "
            f"{MOST_LEVELS:,}; set `bins`, or a larger `bin_width`"
        )
    return Levels(*kernels.histogram.discretise(values, inside, origin, width, int(count)))


def as_they_are(values: Array, inside: Mask, low: float, high: float) -> Levels:
    if low < 1 or not _are_whole(values[inside]):
        raise ImageError(
            f"values from {low:g} to {high:g} are not gray levels, which are whole numbers from 1; "
            "set `bins` or `bin_width`"
        )
    return by_width(values, inside, 1, high, 1)


class _Axis(NamedTuple):
    """A run of the new grid's points. Point k lies at ``origin + k * step`` in the whole image."""

    origin: float
    step: float
    first: int
    stop: int

    @classmethod
    def covering(cls, side: slice, start: int, whole: int, old: float, new: float) -> _Axis:
        """The points that lie in a range of pixels, since no other can be half inside a mask."""
        step = 1.0 if math.isclose(old, new, rel_tol=_NOISE) else new / old
        points = math.ceil(whole / step * (1 - _NOISE))
        origin = (whole - 1 - step * (points - 1)) / 2
        low, high = start + side.start - 0.5 - _NOISE, start + side.stop - 0.5 + _NOISE
        first, last = math.ceil((low - origin) / step), math.floor((high - origin) / step)
        return cls(origin, step, max(first, 0), min(last + 1, points))

    @property
    def length(self) -> int:
        return self.stop - self.first

    @property
    def positions(self) -> Doubles:
        return self.origin + np.arange(self.first, self.stop, dtype=float) * self.step


def _interpolated(image: Image, axes: Sequence[kernels.interpolation.Taps]) -> Array:
    """Whole numbers stay whole, whether they came as integers or as floats."""
    pixels = image.pixels
    if pixels.dtype.kind != "f":
        return kernels.interpolation.interpolate(pixels, axes, rounded=True)
    near = pixels[tuple(axis.span for axis in axes)]
    low, high = near.min(), near.max()
    if low == high:  # bins would turn rounding noise into texture
        return np.full([len(axis.pixels) for axis in axes], low)
    if not (math.isfinite(low) and math.isfinite(high)):
        # Beside the region there may be NaN, which must not spread into it.
        pixels = near = np.where(np.isfinite(near), near, pixels.dtype.type(image.value_range[0]))
        axes = [axis.within(axis.span.start, n) for axis, n in zip(axes, near.shape, strict=True)]
    return kernels.interpolation.interpolate(pixels, axes, rounded=_are_whole(near))


def _are_whole(values: Array) -> bool:
    """A volume is checked slice by slice, to need little memory."""
    return all((part == np.rint(part)).all() for part in (values if values.ndim == 3 else [values]))


def _box(image: Image) -> Box:
    if image.mask is None:
        return tuple(slice(0, side) for side in image.shape)
    return bounding_box(image.mask)


def _lesion(pixels: Array, region: Mask, spacing: tuple[float, ...]) -> Lesion:
    return Lesion(kernels.statistics.exact_floats(pixels), np.ascontiguousarray(region), spacing)


def _refuse_too_many(image: Image, shape: Sequence[int], remedy: str) -> None:
    is_large = math.prod(image.grid.whole or image.shape) > LARGE_VOLUME
    if math.prod(shape) > (most := MOST_VOXELS_IN_LARGE if is_large else MOST_VOXELS):
        raise ImageError(
            f"the region's box has {' x '.join(f'{side:,}' for side in shape)} voxels, and "
            f"`radiomics` measures at most {most:,} in such an image; {remedy}"
        )
