"""A caller's array, read as the same picture would be read from a file."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from texture_core.errors import ImageError
from texture_core.features import bounding_box, surroundings
from texture_core.inputs.images.channels import pick_channels
from texture_core.inputs.images.colour import rgb
from texture_core.inputs.images.formats.axes import guess_axes, series_along
from texture_core.inputs.images.frames import Array, both, check_dtype
from texture_core.inputs.images.normalise import prepare, prepare_colour
from texture_core.inputs.images.reading import Plane
from texture_core.inputs.options import ReadOptions


def plane_of(
    image: ArrayLike,
    options: ReadOptions,
    mask: ArrayLike | None = None,
    channel_axis: int | None = None,
) -> Plane:
    """The plane of a gray (H, W), colour (H, W, 3) or multi-channel (C, H, W) array.

    ``channel_axis`` says which axis holds channels, where the shape leaves that open. Numbers in
    ``options.channel`` choose among them, and without it all are taken. An array's channels have no
    names of their own, so a list of as many names stands for all of them, in order.

    >>> plane_of(np.ones((40, 50, 2)), ReadOptions()).pixels.shape
    (2, 40, 50)
    """
    values, wanted = np.asarray(image), options.channel
    check_dtype(values.dtype)
    axes = _axes(values, channel_axis, options.max_pixels)
    listed = wanted if isinstance(wanted, tuple) and "S" not in axes else ()
    names = [name for name in listed if isinstance(name, str)]
    series = series_along(axes, values.shape, values.__getitem__, names)
    if wanted is None and "C" in axes:
        wanted = tuple(range(len(series.channels)))
    picks = pick_channels(wanted, series.channels)
    layers = [pick.values(series.read(0, pick.channel)) for pick in picks]

    valid = None if mask is None else np.asarray(mask)
    if isinstance(image, np.ma.MaskedArray) and (valid is None or valid.shape == series.shape):
        others = tuple(k for k, axis in enumerate(axes) if axis not in "YX")
        unmasked = np.asarray(~np.ma.getmaskarray(image).any(axis=others))
        valid = both(None if valid is None else np.nan_to_num(valid) != 0, unmasked)
    stored = np.stack(layers) if isinstance(wanted, tuple) else layers[0]
    pixels, valid = prepare(stored, valid, options)
    colour = rgb(series.read(0, 0)) if wanted is None else None
    if colour is not None:
        colour = prepare_colour(colour, pixels.shape, 1.0)
    return Plane(pixels, valid, None, "array", series.shape, colour=colour)


def around_object(plane: Plane) -> Plane:
    """The surroundings of the plane's mask: what a job keeps of an object."""
    if plane.mask is None or not plane.mask.any():
        return plane
    box = (..., *surroundings(bounding_box(plane.mask), plane.mask.shape))
    colour = None if plane.colour is None else plane.colour[box]
    return replace(plane, pixels=plane.pixels[box], mask=plane.mask[box], colour=colour)


def _axes(values: Array, channel_axis: int | None, max_pixels: int) -> str:
    shape = values.shape
    if len(shape) not in (2, 3) or not values.size:
        raise ImageError(
            f"expected (H, W) gray, (H, W, 3) colour or (C, H, W) channels, not the shape {shape}"
        )
    if len(shape) == 2:
        return "YX"
    if channel_axis is not None:
        return ("CYX", "YCX", "YXC")[channel_axis]
    guess = guess_axes(shape, values.__getitem__, max_pixels)
    may_be_last = guess.startswith("YX")
    may_be_first = shape[0] <= 4 or shape[0] <= min(16, shape[1] - 1, shape[2] - 1)
    if may_be_first == may_be_last:
        raise ImageError(
            f"the shape {shape} does not show which axis holds the channels; give channel_axis, "
            "or pass the planes of a stack one by one"
        )
    return guess if may_be_last else "CYX"
