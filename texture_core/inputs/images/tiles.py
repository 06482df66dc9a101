"""Where a plane's tiles lie, and which of them show nothing."""

from __future__ import annotations

import numpy as np

from texture_core.features import bounding_box
from texture_core.inputs.images.frames import Array, Box

_PATCH = 8
"""A tile is judged by squares with this side, each of which has a mean and a spread."""
_GLASS, _DARK = 200, 40
_TINT = 15
_NOISE = 4
_SHADE = 6
"""Of 255 levels: how bright glass is at least and darkness at most, how far the red, green and
blue of glass differ, a camera's noise, and the least difference from glass that is something."""
_DARK_COUNTS = 1024
_DUST, _SPECK = 0.02, 4
"""The share of a tile of glass that may be something else, and the patches that always may."""


def corners(length: int, side: int) -> range:
    """Where tiles start along one axis. A last one of less than half the side is left out.

    >>> list(corners(600, 256)), list(corners(700, 256)), list(corners(9, 256))
    ([0, 256], [0, 256, 512], [0])
    """
    return range(0, max(length - side // 2, 0) + 1, side)


def tile_box(top: int, left: int, side: int, shape: tuple[int, int]) -> Box:
    return slice(top, min(top + side, shape[0])), slice(left, min(left + side, shape[1]))


def is_flat(channels: Array) -> bool:
    return bool((channels == channels[:, :1, :1]).all() or np.isnan(channels).all())


def is_blank(channels: Array) -> bool:
    """Whether (C, H, W) values show only glass, darkness or a scanner's fill.

    A tile is judged alone, so that the answer is the same in any job. When in doubt it is kept.
    """
    if channels.dtype == np.uint8 and _has_many_tones(channels):
        return False
    if is_flat(channels):
        return True
    channels = _without_fill(channels)
    if min(channels.shape[1:]) < _PATCH or channels.dtype.kind not in "uf":
        return False
    means, spreads = _patches(channels)
    level, noise = (np.median(values, axis=1, keepdims=True) for values in (means, spreads))
    apart = abs(means - level)
    is_8_bit = channels.dtype == np.uint8
    if is_8_bit and level.min() >= _GLASS:
        marked = ((apart > _SHADE) | (spreads > _SHADE + noise)).any(axis=0)
        is_clean = marked.sum() <= max(_DUST * marked.size, min(_SPECK, marked.size // 8))
        return bool(is_clean and np.ptp(level) <= _TINT and noise.max() <= _NOISE)

    # One level of 255 for floats from 0 to 1, and otherwise one count.
    step = 1 / 255 if channels.dtype.kind == "f" and means.max() <= 1 else 1
    if is_8_bit or step < 1:
        is_dark = (abs(level) <= _DARK * step) & (noise <= _NOISE * step)
    else:
        is_dark = (abs(level) <= _DARK_COUNTS) & (noise <= _NOISE + np.sqrt(abs(level)))
    # The mean of a patch of noise strays by an eighth of the noise, so this is far beyond chance.
    least = noise + (channels.dtype.kind == "u")
    marked = ((apart > least) | (spreads > 2 * least)).any(axis=0)
    return bool(is_dark.all() and not marked.any())


def _has_many_tones(channels: Array) -> bool:
    """A sparse look for tones between glass and darkness, which settles it for most tissue."""
    sample = channels[:, :: _PATCH * 2, :: _PATCH * 2].min(axis=0)
    middle = sample[(sample > 2 * _DARK) & (sample < _GLASS - _DARK)]
    return bool(8 * middle.size > sample.size and np.ptp(middle) > 0)


def _without_fill(channels: Array) -> Array:
    """Less a band of black or white along a side, where a scanner did not scan.

    What is left of a shape on a black ground is no rectangle of noise, so that keeps its ground.
    """
    ends = channels[0, [0, 0, -1, -1], [0, -1, 0, -1]].tolist()
    if not (fill := {0, 255}.intersection(ends)):
        return channels
    is_scanned = (channels != min(fill)).any(axis=0)
    if not is_scanned.any():
        return channels
    box = bounding_box(is_scanned)
    rest = channels[(..., *box)]
    is_band = all(s.start == 0 or s.stop == n for s, n in zip(box, is_scanned.shape, strict=True))
    return rest if is_band and is_scanned[box].all() and not is_flat(rest) else channels


def _patches(channels: Array) -> tuple[Array, Array]:
    """Each channel's mean and standard deviation in each patch, as (C, N)."""
    import cv2

    rows, columns = (length // _PATCH for length in channels.shape[1:])
    means, squares = np.empty((2, len(channels), rows, columns))
    for plane, mean, square in zip(channels, means, squares, strict=True):
        exact = np.float32 if plane.dtype == np.uint8 else np.float64
        values = plane[: rows * _PATCH, : columns * _PATCH].astype(exact)
        mean[:] = cv2.resize(values, (columns, rows), interpolation=cv2.INTER_AREA)
        square[:] = cv2.resize(values * values, (columns, rows), interpolation=cv2.INTER_AREA)
    spreads = np.sqrt((squares - means * means).clip(0))
    return means.reshape(len(channels), -1), spreads.reshape(len(channels), -1)
