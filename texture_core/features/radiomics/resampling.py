"""The box round a region, on the image's own grid or on a new one."""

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
"""The limit on a region's box after resampling, so that a worker stays within 1.5 GB."""
LARGE_VOLUME, MOST_VOXELS_IN_LARGE = 100_000_000, 20_000_000
"""A worker holds the whole volume too, so a large one leaves less room."""

# Spacings that went through float32 must give the same grid, and the same ties in a mask.
_NOISE = 1e-6


class Lesion(NamedTuple):
    """The smallest box round a region: its values as floats, and the morphological mask."""

    values: Array
    region: Mask
    spacing: tuple[float, ...]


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
    grid, box = image.grid, _box(image)
    start = grid.start or (0,) * len(box)
    sides = zip(box, start, grid.whole or image.shape, grid.spacing, spacing, strict=True)
    axes = [_Axis.covering(*side) for side in sides]
    _refuse_too_many(image, [axis.length for axis in axes], "set a coarser `spacing`")

    def weights(cubic: bool) -> list[kernels.interpolation.Taps]:
        return [
            kernels.interpolation.Taps.at(axis.positions, cubic).within(first, size)
            for axis, first, size in zip(axes, start, image.shape, strict=True)
        ]

    region = np.ones([axis.length for axis in axes], bool)
    if region.size and image.mask is not None:
        shares = kernels.interpolation.interpolate(image.mask.view(np.uint8), weights(False))
        region = shares >= 0.5 - _NOISE
        del shares
    if not region.any():
        raise ImageError(
            f"the region is too small to survive resampling from pixels of {grid.spacing[-1]:g} mm "
            f"to {spacing[-1]:g} mm; set a finer `spacing`"
        )
    tight = bounding_box(region)
    return _lesion(_interpolated(image, weights(cubic))[tight], region[tight], tuple(spacing))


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
    return kernels.interpolation.interpolate(pixels, axes, rounded=are_whole(near))


def are_whole(values: Array) -> bool:
    """Whether all are whole numbers. A volume is checked slice by slice, to need little memory."""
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
