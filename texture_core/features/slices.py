"""The few slices that stand for a volume, for families that see planes."""

from __future__ import annotations

from collections import Counter

import numpy as np

from texture_core.errors import ImageError
from texture_core.features.image import NO_VALID_PIXELS
from texture_core.kernels.arrays import Array, Mask

# Part of the keys of pooled families: raise it when other slices are chosen, or pooled otherwise.
POOLING_VERSION = 1
_SLICES = 5


def pooled_slices(pixels: Array, mask: Mask | None) -> dict[int, float]:
    """Each chosen slice, with the share of the volume that it stands for.

    The valid voxels are divided into five equal slabs, and each gives its middle slice.
    Slices of one value, such as padding, are left out unless there are no others.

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


def _areas(pixels: Array, mask: Mask | None) -> Array:
    """Each slice's number of valid pixels. One of a single value has none, unless all are such."""
    depth = pixels.shape[-3]
    areas, varies = np.zeros(depth, np.int64), np.zeros(depth, bool)
    for z in range(depth):
        if mask is None or mask[z].any():
            areas[z], varies[z] = _survey(pixels[..., z, :, :], None if mask is None else mask[z])
    return areas * varies if varies.any() else areas


def _survey(plane: Array, mask: Mask | None) -> tuple[int, bool]:
    """A slice's number of valid pixels, and whether they differ."""
    layers = plane.reshape(-1, *plane.shape[-2:])
    if plane.dtype.kind == "f" or np.ma.is_masked(plane):
        valid = np.ma.filled(np.isfinite(layers), False).all(axis=0)
        mask = valid if mask is None else valid & mask
    values = [layer if mask is None else layer[mask] for layer in np.asarray(layers)]
    return values[0].size, any(own.size and own.min() < own.max() for own in values)
