"""From a stored frame to upright gray values, or to the region that it marks as a mask."""

from __future__ import annotations

import numpy as np

from texture_core import kernels
from texture_core.errors import ImageError
from texture_core.inputs.images.frames import Array, Frame
from texture_core.inputs.images.mask_values import above_zero
from texture_core.inputs.options import MaskValue, wanted_values

_BLOCK_PIXELS = 1 << 15


def gray(frame: Frame, colour: int | None = None) -> Array:
    """Luminance, or one of red (0), green (1) and blue (2). Bright is high."""
    if frame.palette is not None:
        shades = _one_sample(frame.palette[np.newaxis], colour)[0]
        is_ramp = shades.dtype == frame.stored.dtype and np.array_equal(shades, np.arange(256))
        values = frame.stored if is_ramp else look_up(shades, frame.stored)
    else:
        values = _one_sample(frame.tone(frame.stored) if frame.tone else frame.stored, colour)
    return upright(values, frame.orientation)


def is_coloured(frame: Frame) -> bool:
    return frame.stored.ndim == 3 or (frame.palette is not None and not _is_gray(frame.palette))


def rgb(frame: Frame) -> Array | None:
    """The upright red, green and blue as (3, H, W), or None if the picture has only grays."""
    if frame.palette is not None and not _is_gray(frame.palette):
        samples = _painted(frame.palette, frame.stored)
    elif frame.stored.ndim == 3:
        samples = frame.tone(frame.stored) if frame.tone else frame.stored
    else:
        return None
    if _is_all_gray(samples):
        return None
    return np.moveaxis(upright(samples, frame.orientation), 2, 0)


def mask_samples(frame: Frame, mask_value: MaskValue | None, distinct: bool = False) -> Array:
    """A mask's upright stored values, with zero where it is transparent.

    A palette's indices are its labels, unless ``mask_value`` is a colour or they were reordered.
    ``distinct`` keeps apart the colours that are equally bright.
    """
    stored, palette = frame.stored, frame.palette
    if palette is not None:
        if any(isinstance(value, str) for value in wanted_values(mask_value)):
            stored = _painted(palette, stored)
        elif mask_value is None and (_is_reordered(palette, stored) or _is_shading(palette)):
            stored = _painted(palette, stored) if distinct else look_up(palette.max(axis=1), stored)
    if frame.alpha is not None and frame.alpha.any():  # editors leave any colour under it
        opaque = above_zero(frame.alpha)
        stored = stored * (opaque if stored.ndim == 2 else opaque[..., np.newaxis])
    return upright(stored, frame.orientation)


def upright(values: Array, orientation: int) -> Array:
    """Apply a TIFF or EXIF orientation; values outside 2 to 8 change nothing."""
    if orientation in (5, 6, 7, 8):
        values = values.swapaxes(0, 1)
    if orientation in (2, 3, 6, 7):
        values = values[:, ::-1]
    if orientation in (3, 4, 7, 8):
        values = values[::-1]
    return values


def inverted(values: Array, bits: int | None = None) -> Array:
    """The negative, within the same type and the same ``bits``."""
    if values.dtype.kind == "f":
        return -values
    if values.dtype.kind == "u" and bits and bits < 8 * values.itemsize:
        return np.asarray(values ^ ((1 << bits) - 1))
    return ~values


def rescaled(slope: float, intercept: float, stored: Array) -> Array:
    """Apply a slope and an intercept.

    Whole numbers stay exact, in the smallest type that holds them. Other results are float32, or
    float64 where float32 would lose levels.
    """
    if stored.dtype.kind != "f" and slope.is_integer() and intercept.is_integer():
        ends = [int(end) * slope + intercept for end in (stored.min(), stored.max())]
        for dtype in (np.int16, np.int32):
            if max(map(abs, (*ends, slope, intercept))) <= np.iinfo(dtype).max:
                values: Array = stored.astype(dtype)  # may wrap round, and wraps back below
                if slope != 1:
                    values *= int(slope)
                values += int(intercept)
                return values
    is_coarse = 1e-20 < abs(slope) < 1e20 and abs(intercept) <= abs(slope) * (1 << 16)
    values = stored.astype(np.result_type(stored.dtype, np.float32 if is_coarse else np.float64))
    with np.errstate(over="ignore", invalid="ignore"):
        values *= slope
        values += intercept
    return values


def from_inverted_inks(light: Array) -> Array:
    """RGB from CMYK samples in which the type's highest value is no ink."""
    full = np.float32(np.iinfo(light.dtype).max)
    rgb: Array = np.rint(light[..., :3] * (light[..., 3:4] / full)).astype(light.dtype)
    return rgb


def from_ycbcr(samples: Array, bits: int) -> Array:
    """RGB from full-range BT.601 luma and chroma."""
    to_rgb = np.array([[1, 1, 1], [0, -0.344136, 1.772], [1.402, -0.714136, 0]], np.float32)
    middle = np.array([0, 1, 1], np.float32) * (1 << (bits - 1))
    rgb = np.empty((*samples.shape[:2], 3), samples.dtype)
    for rows in _blocks(samples):
        rgb[rows] = np.rint((samples[rows, :, :3] - middle) @ to_rgb).clip(0, (1 << bits) - 1)
    return rgb


def look_up(table: Array, indices: Array) -> Array:
    if indices.dtype.kind not in "bui" or indices.ndim != 2:
        raise ImageError("a palette needs one whole number for each pixel; export the file again")
    values = np.empty(indices.shape, table.dtype)
    for rows in _blocks(indices):
        table.take(indices[rows], mode="clip", out=values[rows])
    return values


def _painted(palette: Array, indices: Array) -> Array:
    return np.dstack([look_up(shades, indices) for shades in palette.T])


def _one_sample(values: Array, colour: int | None) -> Array:
    if values.ndim == 2:
        return values
    if colour is not None:
        return values[..., colour]
    # Gray saved as colour keeps its exact values and type.
    return values[..., 0] if _is_all_gray(values) else kernels.luminance.luminance(values)


def _is_all_gray(picture: Array) -> bool:
    """Whether every pixel is gray. A sparse sample is tried first, as it rules out most."""
    return _is_gray(picture[::16, ::16]) and all(_is_gray(picture[k]) for k in _blocks(picture))


def _is_gray(rgb: Array) -> bool:
    red, green, blue = rgb[..., 0], rgb[..., 1], rgb[..., 2]
    return bool((red == green).all() and (red == blue).all())


def _blocks(values: Array) -> list[slice]:
    """Runs of rows whose temporaries stay in the processor's cache."""
    step = max(1, _BLOCK_PIXELS // values.shape[1])
    return [slice(top, top + step) for top in range(0, len(values), step)]


def _is_shading(palette: Array) -> bool:
    """Whether only index 0 is black and the rest are grays, so that shades can stand for them."""
    return _is_gray(palette) and not palette[0].any() and bool(palette[1:].all())


def _is_reordered(palette: Array, indices: Array) -> bool:
    """Whether an optimiser has moved black, the background, away from index 0."""
    if not palette[0].any():
        return False
    inverting_ramp = len(palette) == 256 and bool((np.diff(palette[:, 0].astype(int)) < 0).all())
    return not inverting_ramp and not look_up(palette.max(axis=1), indices).all()
