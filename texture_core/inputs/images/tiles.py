"""Where a plane's tiles lie, and which of them show nothing."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from texture_core.features import bounding_box
from texture_core.inputs.images.frames import Array, Box

_PATCH = 8
"""A tile is judged by squares with this side, each of which has a mean and a spread."""
_GLASS, _DARK = 200, 40
"""The least brightness of glass, and the greatest of darkness, out of 255 as are the next."""
_TINT = 15
"""How far the red, green and blue of glass may differ."""
_GLASS_NOISE, _DARK_NOISE = 8, 4
_SHADE = 6
"""The least difference from the glass that counts as content."""
_DARK_COUNTS = 1024
_DUST, _SPECK = 0.02, 4
"""A tile of glass may have this share of other patches, or this many in a small tile."""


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


def level_of(channels: Array) -> Array:
    """Each channel's median, as (C, 1)."""
    sample = np.nan_to_num(channels[:, ::4, ::4].reshape(len(channels), -1).astype(float))
    return np.asarray(np.median(sample, axis=1, keepdims=True))


def is_blank(channels: Array, darkest: Callable[[], Array]) -> bool:
    """Whether (C, H, W) values show only glass, darkness or a scanner's fill. Doubt keeps a tile.

    ``darkest`` gives the ``level_of`` the plane's background. A dim, even stain looks like a
    camera's noise, and only its being brighter than that tells it from darkness.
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
    is_fraction = channels.dtype.kind == "f" and means.max() <= 1
    # One of 255 levels, in the tile's own units.
    step = 1 / 255 if is_fraction else 1 if channels.dtype == np.uint8 else 257
    if level.min() >= _GLASS * step and level.max() <= 255 * step:
        marked = ((apart > _SHADE * step) | (spreads > _SHADE * step + noise)).any(axis=0)
        is_clean = marked.sum() <= max(_DUST * marked.size, min(_SPECK, marked.size // 8))
        is_even = np.ptp(level) <= _TINT * step and noise.max() <= _GLASS_NOISE * step
        return bool(is_clean and is_even)

    if step <= 1:
        is_dark = (abs(level) <= _DARK * step) & (noise <= _DARK_NOISE * step)
    else:
        is_dark = (abs(level) <= _DARK_COUNTS) & (noise <= _DARK_NOISE + np.sqrt(abs(level)))
    # The mean of a patch of noise strays by an eighth of the noise, so this is far beyond chance.
    least = noise + (channels.dtype.kind == "u")
    marked = (apart > least) | (spreads > 2 * least)
    return bool(is_dark.all() and not marked.any() and (level <= darkest() + least).all())


def _has_many_tones(channels: Array) -> bool:
    """Whether a sparse sample has tones between glass and darkness, as most tissue does."""
    sample = channels[:, :: _PATCH * 2, :: _PATCH * 2].min(axis=0)
    middle = sample[(sample > 2 * _DARK) & (sample < _GLASS - _DARK)]
    return bool(8 * middle.size > sample.size and np.ptp(middle) > 0)


def _without_fill(channels: Array) -> Array:
    """Crop a band of black or white along a side, where a scanner did not scan.

    A shape on a black ground is not cropped, because what would remain is no full rectangle.
    """
    ends = channels[0, [0, 0, -1, -1], [0, -1, 0, -1]].tolist()
    if not (fill := {0, 255}.intersection(ends)):
        return channels
    is_scanned = (channels != min(fill)).any(axis=0)
    if not is_scanned.any():
        return channels
    box = bounding_box(is_scanned)
    rest = channels[:, *box]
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
