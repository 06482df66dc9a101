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


def pooled_slices(pixels: Array, mask: Mask | None, count: int = _SLICES) -> dict[int, float]:
    """Each chosen slice, with the share of the volume that it stands for.

    The valid voxels are divided into ``count`` equal slabs, and each gives its middle slice.
    Slices of one value, such as padding, are left out unless there are no others.

    >>> pooled_slices(np.arange(400).reshape(100, 2, 2), None)
    {9: 0.2, 29: 0.2, 49: 0.2, 69: 0.2, 89: 0.2}
    """
    depth = pixels.shape[-3]
    areas, varies = np.zeros(depth), np.zeros(depth, bool)
    for z in range(depth):
        if mask is None or mask[z].any():
            areas[z], varies[z] = _survey(pixels[..., z, :, :], None if mask is None else mask[z])
    if not areas.any():
        raise ImageError(NO_VALID_PIXELS)
    reached = np.cumsum(areas * varies if varies.any() else areas)
    chosen = np.searchsorted(2 * count * reached, np.arange(1, 2 * count, 2) * reached[-1])
    return {z: times / count for z, times in Counter(chosen.tolist()).items()}


def _survey(plane: Array, mask: Mask | None) -> tuple[int, bool]:
    """A slice's number of valid pixels, and whether they differ."""
    values = plane.reshape(-1, plane.shape[-2] * plane.shape[-1])
    if mask is not None:
        values = np.compress(mask.reshape(-1), values, axis=1)
    if values.dtype.kind == "f" or np.ma.is_masked(values):
        valid = np.ma.filled(np.isfinite(values), False).all(axis=0)
        values = values if valid.all() else np.compress(valid, values, axis=1)
    area = values.shape[1]
    return area, bool(area and (values.min(axis=1) < values.max(axis=1)).any())
