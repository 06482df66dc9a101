"""Two ways in which images can be the same."""

from __future__ import annotations

from functools import cache
from typing import Any

import numpy as np
import xxhash
from numpy.typing import NDArray

_SLICES = 64
_BLOCK = 1 << 20
"""A multiple of 8, so that the packed blocks join as the whole would."""


def content_digest(pixels: NDArray[Any], mask: NDArray[Any] | None = None) -> str:
    """Equal digests give equal features, in families that need neither colour nor spacing."""
    hasher = xxhash.xxh3_128(f"{_name(pixels.dtype)} {pixels.shape}".encode())
    for array in (pixels, mask):
        if array is not None:
            hasher.update(np.ascontiguousarray(array).data)
    return hasher.hexdigest()


@cache
def _name(dtype: np.dtype[Any]) -> str:
    """NumPy takes longer to spell it than an object's pixels take to hash."""
    return dtype.name


def picture_digest(pixels: NDArray[Any], is_volume: bool = False) -> int:
    """Equal for one picture under any mask or lossless rescale, so that no split parts them.

    It hashes only whether each pixel is brighter or darker than the next, and than the one below.
    A volume is known by the middle of its slices, because the padding around a CT's field of view
    is read as it is from NIfTI, and is filled in where DICOM declares it.
    """
    if is_volume:
        depth, *sides = pixels.shape[-3:]
        rows, columns = (slice(side // 6, side - side // 6) for side in sides)
        middle = pixels[..., :: 1 + depth // _SLICES, rows, columns]
        pixels = middle if middle.min() < middle.max() else pixels
    hasher = xxhash.xxh3_64(str(pixels.shape).encode())
    flat = pixels.reshape(-1)
    for step in (1, pixels.shape[-1]):
        later, earlier = flat[step:], flat[:-step]
        for compare in (np.greater, np.less):
            for start in range(0, len(later), _BLOCK):
                block = slice(start, start + _BLOCK)
                hasher.update(np.packbits(compare(later[block], earlier[block])).data)
    return hasher.intdigest() >> 1
