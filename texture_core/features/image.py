"""One plane or volume on its way through the families, with the intermediates that they share."""

from __future__ import annotations

import copy
import math
from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from texture_core import kernels
from texture_core.errors import ImageError
from texture_core.features.grid import Grid
from texture_core.kernels.arrays import PIXEL_TYPES, Array, Floats, Mask

# Part of every feature key: raise it when scaling, resampling or quantising changes any value.
IMAGE_VERSION = 1
# Part of the keys of families that ignore stray pixels: raise it when other pixels count as stray.
STRAYS_VERSION = 1

NO_VALID_PIXELS = "no valid pixels: the mask is empty, or covers no finite value"

_NATIVE_TYPES = frozenset(map(np.dtype, PIXEL_TYPES))

Result = TypeVar("Result")
Box = tuple[Any, ...]
"""A slice for each axis, as ``scipy.ndimage.find_objects`` gives them."""


class Image:
    """What ``Family.compute`` receives. Other families use the same arrays, so they are read-only.

    ``pixels`` is 2-D and C-contiguous, in the image's own units. ``mask`` is True at valid pixels,
    or None when all are valid. Pixels outside it may hold anything, NaN included.

    A family that takes channels finds an image for each in ``channels``. One that takes colour
    finds red, green and blue in ``colour``, as (3, H, W), or None if the picture is gray.

    For a family that takes volumes, ``pixels`` and ``mask`` are (Z, H, W) or (H, W), and ``grid``
    has their spacing, which is 1 where it is unknown. ``framed``, ``resized`` and ``filled`` are
    for planes only.
    """

    channels: Sequence[Image] = ()
    colour: Array | None = None
    grid: Grid = Grid((1.0, 1.0))

    def __init__(self, pixels: Array, mask: Mask | None = None) -> None:
        self.pixels = _read_only(pixels)
        self.mask: Mask | None = None if mask is None else _read_only(mask)
        self.shape: Any = pixels.shape
        """(H, W), or (Z, H, W) for a volume."""
        self._shared: dict[tuple[Hashable, ...], Any] = {}

    @classmethod
    def checked(cls, pixels: ArrayLike, mask: ArrayLike | None = None, axes: int = 2) -> Image:
        """An image from a caller's arrays. NaN and infinities fall outside the mask."""
        plane = as_pixels(pixels)
        if plane.ndim != axes or plane.size == 0:
            raise ImageError(f"expected a 2-D grayscale image, not an array of shape {plane.shape}")
        valid = None if mask is None else as_mask(mask, plane.shape)
        if isinstance(pixels, np.ma.MaskedArray):
            valid = _both(valid, ~np.ma.getmaskarray(pixels))
        if valid is None:
            image = cls(plane)
            # The range is needed anyway, and any NaN or infinity shows in it.
            if plane.dtype.kind != "f" or _can_be_scaled(image):
                return image
        # A volume's range needs no memory, and a mask of its finite voxels needs much.
        if plane.dtype.kind == "f" and (valid is None or axes == 2 or not _is_finite(plane)):
            valid = _both(valid, np.isfinite(plane))
        assert valid is not None
        count = np.count_nonzero(valid)
        if count == 0:
            raise ImageError(NO_VALID_PIXELS)
        image = cls(plane, None if count == valid.size else np.ascontiguousarray(valid))
        if not _can_be_scaled(image):
            low, high = image.value_range
            raise ImageError(f"values from {low:g} to {high:g} cannot be scaled; rescale the image")
        return image

    def on(self, grid: Grid) -> Image:
        """The same image, with this grid."""
        placed = copy.copy(self)
        placed.grid = grid
        return placed

    def shared(self, function: Callable[..., Result], *arguments: Hashable) -> Result:
        """``function(self, *arguments)``, computed once however many families ask for it."""
        key = (function, *arguments)
        if key not in self._shared:
            self._shared[key] = function(self, *arguments)
        result: Result = self._shared[key]
        return result

    @property
    def value_range(self) -> tuple[float, float]:
        """The lowest and the highest valid value."""
        return self.shared(_value_range)

    @property
    def scaling(self) -> tuple[float, float]:
        """``low`` and ``scale`` such that (pixels - low) * scale spans 0..1, or is 0 if flat."""
        low, high = self.value_range
        return low, 1 / (high - low or 1)

    @property
    def unit(self) -> Floats:
        """The valid pixels scaled to 0..1. Invalid pixels, and a flat image, are 0."""
        return self.shared(_unit)

    def framed(self, margin: int = 0, white: float = 1) -> Floats:
        """For kernels: scaled to 0..white, NaN where invalid, and overwritten by the next call."""
        low, scale = self.scaling
        return kernels.intensity.framed(self.pixels, self.mask, low, scale * white, margin)

    def without_strays(self) -> Image:
        """The image with its hot and dead pixels mended; this image if it has none."""
        return self.shared(_mended) or self

    def resized(self, size: int | None) -> Image:
        """``unit`` resampled to a longer side of ``size``; this image if there is nothing to do."""
        if size is None or size == max(self.shape):
            return self
        return self.shared(_resized, size)

    def filled(self) -> Floats:
        """``unit`` cropped to the mask's bounding box, with the valid pixels' mean in the gaps."""
        return self.unit if self.mask is None else self.shared(_filled)


def bounding_box(mask: Mask) -> Box:
    """The smallest box that holds a mask. An empty mask gives an empty box."""
    import cv2

    if mask.ndim == 3:
        used = np.flatnonzero(mask.any(axis=(1, 2))).tolist()
        depth = slice(used[0], used[-1] + 1) if used else slice(0, 0)
        return depth, *bounding_box(np.asarray(mask[depth].any(axis=0)))
    left, top, width, height = cv2.boundingRect(np.ascontiguousarray(mask, bool).view(np.uint8))
    return slice(top, top + height), slice(left, left + width)


def as_pixels(pixels: ArrayLike) -> Array:
    """A plane or a stack of planes, in a type and a layout that kernels read."""
    plane = np.asarray(pixels)
    dtype = plane.dtype
    if dtype not in _NATIVE_TYPES:
        if dtype.kind not in "buif":
            raise ImageError(f"expected pixels that are real numbers, not {dtype}")
        exact = (name for name in PIXEL_TYPES if np.can_cast(dtype, name))
        dtype = np.dtype(next(exact, "float64"))
    plane = np.ascontiguousarray(plane, dtype)
    return plane if plane.flags.aligned else plane.copy()


def as_mask(mask: ArrayLike, shape: tuple[int, ...]) -> Mask:
    valid = np.asarray(mask)
    if valid.shape != shape:
        raise ImageError(f"the mask has shape {valid.shape}, but the image has shape {shape}")
    if valid.dtype.kind not in "buif":
        raise ImageError(f"expected a mask of booleans or numbers, not {valid.dtype}")
    # Pillow's booleans are stored as 255, and kernels need 1.
    values = valid.view(np.uint8) if valid.dtype.kind == "b" else valid
    if valid.ndim == 3 and valid.dtype.kind == "b" and values.max(initial=0) <= 1:
        return valid  # a volume's mask is too large to copy
    return abs(values) > 0 if values.dtype.kind == "f" else values.astype(bool)


def _read_only(array: Array) -> Array:
    view = array.view()
    view.setflags(write=False)
    return view


def _both(first: Mask | None, second: Mask) -> Mask:
    return second if first is None else first & second


def _is_finite(values: Array) -> bool:
    return math.isfinite(values.min()) and math.isfinite(values.max())


def _rows(image: Image) -> tuple[Array, Mask | None]:
    """The pixels and the mask as kernels take them: a volume's slices lie below each other."""
    if len(image.shape) == 2:
        return image.pixels, image.mask
    shape = (-1, image.shape[-1])
    return image.pixels.reshape(shape), None if image.mask is None else image.mask.reshape(shape)


def _can_be_scaled(image: Image) -> bool:
    low, high = image.value_range
    return high - low == 0 or 1e-300 < high - low < math.inf


def _value_range(image: Image) -> tuple[float, float]:
    return kernels.intensity.value_range(*_rows(image))


def _unit(image: Image) -> Floats:
    unit = kernels.intensity.rescaled(*_rows(image), *image.scaling)
    return _read_only(unit.reshape(image.shape))


def _mended(image: Image) -> Image | None:
    """None stands for the image itself, which would never be freed promptly if it held itself."""
    pixels = kernels.strays.mended(*_rows(image), *image.value_range)
    if pixels is None:
        return None
    mended = Image(pixels.reshape(image.shape), image.mask)
    return mended if _can_be_scaled(mended) else None


def _resized(image: Image, size: int) -> Image:
    height, width = image.shape
    scale = size / max(height, width)
    shape = (max(round(height * scale), 1), max(round(width * scale), 1))
    mask = None if image.mask is None else kernels.resample.resize_mask(image.mask, shape)
    resized = Image(kernels.resample.resize(image.unit, shape), mask)
    low, high = resized.value_range
    # Averaging can leave nothing but rounding noise, which scaling would turn into texture.
    return resized if high - low > 1e-6 else Image(np.full(shape, low, np.float32), mask)


def _filled(image: Image) -> Floats:
    assert image.mask is not None
    box = bounding_box(image.mask)
    pixels, mask = np.ascontiguousarray(image.pixels[box]), np.ascontiguousarray(image.mask[box])
    rescaled = partial(kernels.intensity.rescaled, pixels, mask, *image.scaling)
    return rescaled(float(rescaled().sum(axis=1).sum(dtype=np.float64) / np.count_nonzero(mask)))
