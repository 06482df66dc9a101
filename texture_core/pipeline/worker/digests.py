"""Two ways in which images can be the same."""

from __future__ import annotations

from functools import cache
from typing import Any

import numpy as np
import xxhash
from numpy.typing import NDArray


def content_digest(pixels: NDArray[Any], mask: NDArray[Any] | None = None) -> str:
    """Equal digests give equal features."""
    hasher = xxhash.xxh3_128(f"{_name(pixels.dtype)} {pixels.shape}".encode())
    for array in (pixels, mask):
        if array is not None:
            hasher.update(np.ascontiguousarray(array).data)
    return hasher.hexdigest()


@cache
def _name(dtype: np.dtype[Any]) -> str:
    """NumPy takes longer to spell it than an object's pixels take to hash."""
    return dtype.name


def picture_digest(pixels: NDArray[Any]) -> int:
    """Equal for one picture under any mask or lossless rescale, so that no split parts them.

    It hashes only whether each pixel is brighter or darker than the next, and than the one below.
    """
    hasher = xxhash.xxh3_64(str(pixels.shape).encode())
    flat = pixels.reshape(-1)
    for step in (1, pixels.shape[-1]):
        for compare in (np.greater, np.less):
            hasher.update(np.packbits(compare(flat[step:], flat[:-step])).data)
    return hasher.intdigest() >> 1
