"""What every plane goes through between its decoder and the features."""

from __future__ import annotations

import numpy as np

from texture_core.errors import ImageError
from texture_core.features import Grid, Image
from texture_core.inputs.images.frames import Array, Mask, both
from texture_core.inputs.images.guards import check_dtype, check_size, mask_mismatch
from texture_core.inputs.options import ReadOptions

_LEVELS = 4096  # a reduced plane's grid: rounding noise must not give flat regions a texture


def prepare(
    pixels: Array, mask: Array | None, options: ReadOptions, aspect: float = 1.0
) -> tuple[Array, Mask | None]:
    """Contiguous, finite pixels in native byte order, within ``max_side``, and their mask.

    ``pixels`` is (H, W) or (C, H, W); any non-zero value of ``mask`` is inside. NaN and infinities
    leave the mask and become the lowest finite value. The mask is None when it covers everything.
    Pixels whose height is ``aspect`` times their width are made square, and the mask with them.
    """
    check_dtype(pixels.dtype)
    height, width = pixels.shape[-2:]
    shape = _square_shape(pixels.shape, aspect)
    check_size(*shape, options.max_pixels)
    pixels = np.ascontiguousarray(pixels, _working_type(pixels.dtype))
    if mask is not None:
        if mask.shape != (height, width):
            raise mask_mismatch(mask.shape, (height, width))
        mask = np.ascontiguousarray(mask, bool)
    if pixels.dtype.kind == "f" and not (finite := np.isfinite(pixels)).all():
        pixels = fill_invalid(pixels, finite)
        mask = both(mask, np.asarray(finite.reshape(-1, height, width).all(axis=0)))
    if mask is not None and mask.all():
        mask = None
    pixels, mask = _stretch(pixels, mask, shape)
    if options.max_side and max(shape) > options.max_side:
        return _reduce(pixels, mask, options.max_side)
    return pixels, mask


def prepare_colour(colour: Array, shape: tuple[int, ...], aspect: float) -> Array:
    """Contiguous, finite (3, H, W) colours in their own type, brought to the plane's ``shape``."""
    dtype = _working_type(colour.dtype)
    colour = planar(colour.astype(dtype, copy=False))
    if dtype.kind == "f" and not (finite := np.isfinite(colour)).all():
        colour = fill_invalid(colour, finite)
    colour, _ = _stretch(colour, None, _square_shape(colour.shape, aspect))
    if colour.shape[1:] == shape:
        return colour
    exact = np.result_type(dtype, np.float32)
    small = np.stack([_average(plane.astype(exact), (shape[1], shape[0])) for plane in colour])
    return small if dtype.kind == "f" else np.asarray(np.rint(small), dtype)


def resized(grid: Grid, old: tuple[int, ...], new: tuple[int, ...]) -> Grid:
    """The grid after resizing. It keeps only its spacing, as it no longer lies in a larger one."""
    if old[-2:] == new[-2:]:
        return grid
    *depth, height, width = grid.spacing
    return Grid((*depth, height * old[-2] / new[-2], width * old[-1] / new[-1]))


def reduce_slices(
    pixels: Array, mask: Mask | None, colour: Array | None, max_side: int
) -> tuple[Array, Mask | None, Array | None]:
    """A volume with each slice reduced as a plane would be."""
    size, depth = _reduced_size(pixels.shape, max_side), pixels.shape[-3]
    small = np.empty((*pixels.shape[:-2], *size[::-1]), np.result_type(pixels.dtype, np.float32))
    for place in np.ndindex(pixels.shape[:-2]):
        small[place] = _reduce_plane(pixels[place], None if mask is None else mask[place[-1]], size)
    if colour is not None:
        colour = np.stack([prepare_colour(colour[:, z], size[::-1], 1) for z in range(depth)], 1)
    return small, _reduce_mask(mask, size), colour


def planar(colour: Array) -> Array:
    """Make (3, H, W) colours contiguous. OpenCV does that ten times faster than NumPy."""
    samples = np.moveaxis(colour, 0, 2)
    if not samples.flags.c_contiguous or colour.dtype not in (np.uint8, np.uint16):
        return np.ascontiguousarray(colour)
    import cv2

    planes = np.empty(colour.shape, colour.dtype)
    cv2.split(samples, list(planes))
    return planes


def _square_shape(shape: tuple[int, ...], aspect: float) -> tuple[int, int]:
    """The size of a plane once the longer side of its pixels is cut to the shorter."""
    height, width = shape[-2:]
    scale = min(max(aspect, 1 / aspect), 1e9)
    return (round(height * scale), width) if aspect > 1 else (height, round(width * scale))


def _stretch(pixels: Array, mask: Mask | None, shape: tuple[int, int]) -> tuple[Array, Mask | None]:
    """Interpolate linearly along the one axis that grows, but never across the mask's edge."""
    if shape == pixels.shape[-2:]:
        return pixels, mask
    axis = -1 if shape[0] == pixels.shape[-2] else -2
    if pixels.ndim == 2:
        pixels = _without_strays(pixels, mask).pixels.astype(pixels.dtype)
    old, new = pixels.shape[axis], shape[axis]
    places = ((np.arange(new) + 0.5) * old / new - 0.5).clip(0, old - 1)
    before, after = np.floor(places).astype(int), np.ceil(places).astype(int)
    share = (places - before).astype(np.result_type(pixels.dtype, np.float32))
    share = share if axis == -1 else share[:, np.newaxis]
    if mask is not None:
        first, second = mask.take(before, axis), mask.take(after, axis)
        mask = np.where(share < 0.5, first, second)
        share = np.where(first == second, share, share >= 0.5)
    start = pixels.take(before, axis).astype(share.dtype)
    values = start + share * (pixels.take(after, axis) - start)
    return (values if pixels.dtype.kind == "f" else np.rint(values)).astype(pixels.dtype), mask


def fill_invalid(pixels: Array, valid: Mask) -> Array:
    """Give invalid pixels the lowest valid value, so that they do not widen the range."""
    lowest = pixels[valid].min() if valid.any() else pixels.dtype.type(0)
    return np.where(valid, pixels, lowest)


def _working_type(dtype: np.dtype[np.generic]) -> np.dtype[np.generic]:
    if dtype.kind == "b":
        return np.dtype(np.uint8)
    if dtype.kind == "f":
        return np.dtype(np.float32 if dtype.itemsize <= 4 else np.float64)
    return dtype if dtype.isnative else np.dtype(dtype.name)


def _reduce(pixels: Array, mask: Mask | None, max_side: int) -> tuple[Array, Mask | None]:
    size = _reduced_size(pixels.shape, max_side)
    if pixels.ndim == 2:
        small = _reduce_plane(pixels, mask, size)
    else:
        small = np.stack([_reduce_plane(plane, mask, size) for plane in pixels])
    return small, _reduce_mask(mask, size)


def _reduced_size(shape: tuple[int, ...], max_side: int) -> tuple[int, int]:
    """The width and then the height, as OpenCV takes them."""
    height, width = shape[-2:]
    scale = max_side / max(height, width)
    return max(1, round(width * scale)), max(1, round(height * scale))


def _reduce_mask(mask: Mask | None, size: tuple[int, int]) -> Mask | None:
    if mask is None:
        return None
    planes = mask.reshape(-1, *mask.shape[-2:])
    small = np.stack([_average((~plane).astype(np.float32), size) == 0 for plane in planes])
    if mask.any() and not small.any():
        raise ImageError("the mask is too thin to survive images.max_side; raise that setting")
    return small.reshape(*mask.shape[:-2], *size[::-1])


def _without_strays(plane: Array, mask: Mask | None) -> Image:
    """Remove stray pixels before resampling, after which they would look like real spots."""
    return Image.checked(plane, mask if mask is not None and mask.any() else None).without_strays()


def _reduce_plane(plane: Array, mask: Mask | None, size: tuple[int, int]) -> Array:
    image = _without_strays(plane, mask)
    plane, (low, high) = image.pixels, image.value_range
    step = (high / _LEVELS - low / _LEVELS) or 1.0
    levels = plane.astype(np.result_type(plane.dtype, np.float32))
    np.clip(levels, low, high, out=levels)
    levels -= low
    levels /= step
    values: Array = np.rint(_average(levels, size)).astype(np.float64) * step + low
    return values.astype(levels.dtype)


def _average(plane: Array, size: tuple[int, int]) -> Array:
    import cv2

    return cv2.resize(plane, size, interpolation=cv2.INTER_AREA)
