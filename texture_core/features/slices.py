"""The few slices that stand for a volume, for families that see planes."""

from __future__ import annotations

from collections import Counter
from typing import Any

import numpy as np

from texture_core.errors import ImageError
from texture_core.features.image import NO_VALID_PIXELS
from texture_core.kernels.arrays import Array, Mask

# Part of the keys of pooled families: raise it when other slices are chosen, or pooled otherwise.
POOLING_VERSION = 1
_SLICES = 5
_FAINT = 0.1
"""A slice with less than this share of the usual contrast shows only air or noise."""
_SKETCH = 128
"""Contrast is judged from at most this many pixels on each side of a slice."""
_AIR, _LOWEST_AIR, _BELOW_AIR = -1000, -1024, -1100  # in Hounsfield units
_CORNERS = [0, 0, -1, -1], [0, -1, 0, -1]
_FIELD_OF_VIEW = 0.7
"""A CT's field of view covers at least this share of a slice. A circle covers 79%."""


def pooled_slices(pixels: Array, mask: Mask | None) -> dict[int, float]:
    """Each chosen slice, with the share of the volume that it stands for.

    The valid voxels are divided into five equal slabs, and each gives its middle slice.

    >>> pooled_slices(np.arange(400).reshape(100, 2, 2), None)
    {9: 0.2, 29: 0.2, 49: 0.2, 69: 0.2, 89: 0.2}
    """
    reached = np.cumsum(_areas(pixels, mask))
    if not reached[-1]:
        raise ImageError(NO_VALID_PIXELS)
    chosen = np.searchsorted(2 * _SLICES * reached, np.arange(1, 2 * _SLICES, 2) * reached[-1])
    return {z: times / _SLICES for z, times in Counter(chosen.tolist()).items()}


def telling_slice(pixels: Array, mask: Mask | None) -> int:
    """The slice to show: the middle one of those that have about the most valid voxels."""
    areas = _areas(pixels, mask)
    largest = np.flatnonzero(areas >= 0.95 * areas.max())
    return int(largest[len(largest) // 2])


def slice_of(pixels: Array, mask: Mask | None, z: int) -> tuple[Array, Mask | None]:
    """Slice ``z`` and its mask, with plain air around a CT's field of view.

    Some scanners put air there, some a number such as -3024, and some also declare it padding,
    which makes it a mask. Left as it is, that would sort series by their scanner.

    >>> slice_of(np.array([[[-3024, 40, -3024], [-1000, 50, -990]]]), None, 0)[0].tolist()
    [[-1024, 40, -1024], [-1000, 50, -990]]
    """
    plane, valid = pixels[..., z, :, :], None if mask is None else mask[z]
    corners = np.asarray(plane)[..., *_CORNERS]
    if not (padding := corners.min()) <= _AIR or np.count_nonzero(corners == padding) < 2:
        return plane, valid
    is_padding = plane == padding
    if np.count_nonzero((plane < _BELOW_AIR) & ~is_padding) > 0.02 * plane.size:
        return plane, valid  # these are no Hounsfield units
    is_wide = valid is not None and np.count_nonzero(valid) > _FIELD_OF_VIEW * valid.size
    if is_wide and (is_padding | valid).all():
        valid = None
    return plane.clip(_LOWEST_AIR) if padding < _LOWEST_AIR else plane, valid


def _areas(pixels: Array, mask: Mask | None) -> Array:
    """Each slice's number of valid pixels. Faint slices count 0, unless the mask is a small one."""
    depth, height, width = pixels.shape[-3:]
    areas, contrasts = np.zeros(depth, np.int64), np.zeros(depth)
    sketch = tuple(slice(None, None, side // _SKETCH + 1) for side in (height, width))
    everywhere: Any = np.ones((height, width), bool)
    for z in range(depth) if mask is None else np.flatnonzero(mask.any(axis=(1, 2))).tolist():
        plane, inside = slice_of(pixels, mask, z)
        layers, valid = plane.reshape(-1, height, width), everywhere
        if layers.dtype.kind == "f" or np.ma.is_masked(layers):
            valid = np.ma.filled(np.isfinite(layers), False).all(axis=0)
        valid = valid if inside is None else valid & inside
        areas[z] = np.count_nonzero(valid)
        if (sample := np.asarray(layers)[:, *sketch][:, valid[sketch]].astype(float)).size:
            contrasts[z] = abs(sample - sample.mean(axis=1, keepdims=True)).mean()
    if 2 * areas.max() < height * width or not contrasts.any():
        return areas
    return np.where(contrasts > _FAINT * np.quantile(contrasts[contrasts > 0], 0.9), areas, 0)
