"""One plane on its way through the families, with the intermediates that they share."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import ArrayLike

from texture_core import kernels
from texture_core.errors import ImageError
from texture_core.kernels.arrays import PIXEL_TYPES, Array, Floats, Mask

# Part of every feature key: raise it when scaling, resampling or quantising changes any value.
IMAGE_VERSION = 1

_NATIVE_TYPES = frozenset(map(np.dtype, PIXEL_TYPES))

Result = TypeVar("Result")


class Image:
    """What ``Family.compute`` receives. Other families use the same arrays, so never change them.

    ``pixels`` is 2-D and C-contiguous, in the image's own units. ``mask`` is True at valid pixels,
    or None when all are valid. Pixels outside it may hold anything, NaN included.
    """

    def __init__(self, pixels: Array, mask: Mask | None = None) -> None:
        self.pixels = pixels
        self.mask = mask
        self._shared: dict[tuple[Hashable, ...], Any] = {}

    @classmethod
    def checked(cls, pixels: ArrayLike, mask: ArrayLike | None = None) -> Image:
        """An image from a caller's arrays. NaN and infinities fall outside the mask."""
        plane = _as_plane(pixels)
        valid = None if mask is None else _as_mask(mask, plane.shape)
        if np.ma.is_masked(pixels):
            valid = _both(valid, ~np.ma.getmaskarray(pixels))
        if plane.dtype.kind == "f":
            valid = _both(valid, np.isfinite(plane))
        if valid is not None:
            count = np.count_nonzero(valid)
            if count == 0:
                raise ImageError("no valid pixels: the mask is empty, or covers no finite value")
            valid = None if count == valid.size else np.ascontiguousarray(valid)
        return cls(plane, valid)

    def shared(self, function: Callable[..., Result], *arguments: Hashable) -> Result:
        """``function(self, *arguments)``, computed once however many families ask for it."""
        key = (function, *arguments)
        if key not in self._shared:
            self._shared[key] = function(self, *arguments)
        return cast(Result, self._shared[key])

    @property
    def value_range(self) -> tuple[float, float]:
        """The lowest and the highest valid value."""
        return self.shared(_value_range)

    @property
    def unit(self) -> Floats:
        """The valid pixels scaled to 0..1. Invalid pixels, and a flat image, are 0."""
        return self.shared(_unit)

    def resized(self, size: int | None) -> Image:
        """``unit`` resampled to a longer side of ``size``; this image if there is nothing to do."""
        if size is None or size == max(self.pixels.shape):
            return self
        return self.shared(_resized, size)

    def filled(self) -> Floats:
        """``unit`` cropped to the mask's bounding box, with the valid pixels' mean in the gaps."""
        return self.unit if self.mask is None else self.shared(_filled)


def _as_plane(pixels: ArrayLike) -> Array:
    plane = np.asarray(pixels)
    if plane.ndim != 2 or plane.size == 0:
        raise ImageError(
            f"expected a 2-D grayscale image, not an array of shape {plane.shape}; "
            "pass one plane or channel at a time"
        )
    if plane.dtype.kind not in "buif":
        raise ImageError(f"expected pixels that are real numbers, not {plane.dtype}")
    dtype = plane.dtype.newbyteorder("=")
    if dtype not in _NATIVE_TYPES:
        exact = (name for name in PIXEL_TYPES if np.can_cast(dtype, name))
        dtype = np.dtype(next(exact, "float64"))
    plane = np.ascontiguousarray(plane, dtype)
    return plane if plane.flags.aligned else plane.copy()


def _as_mask(mask: ArrayLike, shape: tuple[int, ...]) -> Mask:
    valid = np.asarray(mask)
    if valid.shape != shape:
        raise ImageError(f"the mask has shape {valid.shape}, but the image has shape {shape}")
    if valid.dtype.kind not in "buif":
        raise ImageError(f"expected a mask of booleans or numbers, not {valid.dtype}")
    # Pillow's booleans are stored as 255, and kernels need 1.
    values = valid.view(np.uint8) if valid.dtype.kind == "b" else valid
    return cast(Mask, abs(values) > 0 if values.dtype.kind == "f" else values != 0)


def _both(first: Mask | None, second: Mask) -> Mask:
    return second if first is None else first & second


def _value_range(image: Image) -> tuple[float, float]:
    low, high = kernels.intensity.value_range(image.pixels, image.mask)
    if high > low and not 1e-300 < high - low < math.inf:
        raise ImageError(f"values from {low:g} to {high:g} cannot be scaled; rescale the image")
    return low, high


def _unit(image: Image) -> Floats:
    return kernels.intensity.to_unit(image.pixels, image.mask, *image.value_range)


def _resized(image: Image, size: int) -> Image:
    height, width = image.pixels.shape
    scale = size / max(height, width)
    shape = (max(round(height * scale), 1), max(round(width * scale), 1))
    mask = None if image.mask is None else kernels.resample.resize_mask(image.mask, shape)
    return Image(kernels.resample.resize(image.unit, shape), mask)


def _filled(image: Image) -> Floats:
    assert image.mask is not None
    rows, columns = (np.flatnonzero(image.mask.any(axis)) for axis in (1, 0))
    box = np.s_[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
    unit, mask = image.unit[box], image.mask[box]
    mean = unit.sum(dtype=np.float64) / np.count_nonzero(mask)
    return np.where(mask, unit, np.float32(mean))
