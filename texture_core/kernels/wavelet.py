"""One level of the sym4 wavelet transform, for a stack of small tiles."""

from __future__ import annotations

from functools import lru_cache

import numpy as np
import pywt

from texture_core.kernels.arrays import Floats
from texture_core.kernels.blas import one_thread


@one_thread()
def detail_energies(tiles: Floats) -> Floats:
    """The mean square of each tile's LH (horizontal edges) and HL (vertical edges) band."""
    low, high = _filters(tiles.shape[1])
    bands = (high.T @ (tiles @ low), low.T @ (tiles @ high))
    return np.stack([np.square(band).mean(axis=(1, 2)) for band in bands], axis=1)


@lru_cache(maxsize=4)
def _filters(side: int) -> tuple[Floats, Floats]:
    """The transform is linear, so on short rows it is quickest as a product with a matrix."""
    low, high = pywt.dwt(np.eye(side, dtype=np.float32), "sym4", "symmetric")
    return low, high
