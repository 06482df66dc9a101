"""Work space that is reused from one image to the next.

Fresh memory costs a page fault for every 4 KB, which is more than most kernels spend on it.
"""

from __future__ import annotations

import math
import threading

import numpy as np

from texture_core.kernels.arrays import Array

_LARGEST_KEPT = 32 << 20
_CACHE_LINE = 64
_of_thread = threading.local()


def aligned(shape: tuple[int, ...], dtype: type = np.float32) -> Array:
    """A new array of zeros that starts on a cache line, so that no vector straddles two."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    raw = np.zeros(size + _CACHE_LINE, np.uint8)
    start = -raw.ctypes.data % _CACHE_LINE
    return raw[start : start + size].view(dtype).reshape(shape)


def borrow(name: str, shape: tuple[int, ...], dtype: type = np.float32) -> Array:
    """An aligned array with any content, valid until this thread borrows ``name`` again."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    kept = vars(_of_thread)
    space = kept.get(name)
    if space is None or space.size < size:
        space = aligned((size,), np.uint8)
        if size <= _LARGEST_KEPT:
            kept[name] = space
    return np.ndarray(shape, dtype, space)
