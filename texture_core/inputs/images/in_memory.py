"""A caller's array, described as a format's reader would describe the same picture in a file."""

from __future__ import annotations

import numpy as np

from texture_core.errors import ImageError
from texture_core.inputs.images.channels import COLOURS
from texture_core.inputs.images.formats.axes import guess_axes, series_along
from texture_core.inputs.images.frames import Array, Series
from texture_core.inputs.images.guards import check_dtype
from texture_core.inputs.options import MAX_PIXELS, ReadOptions


def picture_series(
    values: Array, options: ReadOptions, channel_axis: int | None
) -> tuple[list[Series], ReadOptions]:
    """Describe a gray (H, W), colour (H, W, 3) or multi-channel (C, H, W) array.

    With ``options.volumes`` it is (Z, H, W), (Z, H, W, 3) or (C, Z, H, W).

    Numbers in ``options.channel`` choose among its channels, as in a file. Names cannot, and nor
    can numbers that are too high. In that case, an array with as many channels as are wanted is
    taken to hold just those, and the options that are returned say so.
    """
    check_dtype(values.dtype)
    wanted = options.channel
    listed = wanted if isinstance(wanted, tuple) else (wanted,)
    if options.volumes:
        axes = _axes_of_volume(values.shape, channel_axis)
    else:
        axes = _axes_of(values, channel_axis, len(listed))
    series = series_along(axes, values.shape, np.ma.getdata(values).__getitem__)
    count = 3 if "S" in axes else len(series.channels)
    colours = COLOURS if "S" in axes else ()
    can_choose = all(c < count if isinstance(c, int) else c in (None, *colours) for c in listed)
    if count == len(listed) and not can_choose:
        wanted = tuple(range(count)) if isinstance(wanted, tuple) else None
    if (wanted, 0) != (options.channel, options.level):
        options = options.model_copy(update={"channel": wanted, "level": 0})
    return [series], options


def mask_series(values: Array, volumes: bool) -> list[Series]:
    check_dtype(values.dtype)
    if values.ndim not in (2, 2 + volumes):
        expected = "(Z, H, W)" if volumes else "(H, W)"
        raise ImageError(f"a mask must have the shape {expected}, not {values.shape}")
    return [series_along("ZYX"[-values.ndim :], values.shape, values.__getitem__)]


def unmasked(values: Array, series: Series) -> Array:
    """The pixels of a NumPy masked array that are masked in no channel."""
    hidden = np.ma.getmaskarray(values)
    is_flat = series.count == 1 and hidden.ndim < 4
    shape = series.shape if is_flat else (series.count, *series.shape)
    if hidden.ndim == len(shape):
        return ~hidden
    return np.asarray(~hidden.any(axis=-1 if hidden.shape[:-1] == shape else 0))


def _axes_of_volume(shape: tuple[int, ...], channel_axis: int | None) -> str:
    """The letters of a volume's axes, as ``series_along`` takes them.

    >>> [_axes_of_volume(shape, None) for shape in ((9, 40, 3), (9, 40, 50, 3), (2, 9, 40, 50))]
    ['ZYX', 'ZYXS', 'CZYX']
    """
    if len(shape) not in (2, 3, 4) or not all(shape):
        raise ImageError(
            f"expected a volume (Z, H, W), in colour (Z, H, W, 3) or in channels (C, Z, H, W), "
            f"not the shape {shape}"
        )
    if len(shape) < 4:
        return "ZYX"[-len(shape) :]
    if channel_axis is not None:
        return ("CZYX", "ZCYX", "ZYCX", "ZYXC")[channel_axis]
    return "ZYXS" if shape[3] == 3 else "CZYX"


def _axes_of(values: Array, channel_axis: int | None, channels: int) -> str:
    """The letters of a picture's axes. ``channels`` is how many channels are expected.

    >>> [_axes_of(np.ones(shape), None, 1) for shape in ((40, 50, 2), (40, 50, 3), (3, 40, 50))]
    ['YXC', 'YXS', 'CYX']
    """
    shape = values.shape
    if len(shape) not in (2, 3) or not values.size:
        raise ImageError(
            f"expected (H, W) gray, (H, W, 3) colour or (C, H, W) channels, not the shape {shape}"
        )
    if len(shape) == 2:
        return "YX"
    if channel_axis is not None:
        return ("CYX", "YCX", "YXC")[channel_axis]
    guess = guess_axes(shape, values.__getitem__, MAX_PIXELS)
    may_be_last = guess.startswith("YX")
    may_be_first = shape[0] in (1, 2, 3, 4, channels) or shape[0] < min(17, *shape[1:])
    if may_be_first == may_be_last:
        raise ImageError(
            f"the shape {shape} does not show which axis holds the channels; give channel_axis, "
            "or pass the planes of a stack one by one"
        )
    return guess if may_be_last else "CYX"
