"""Gray from red, green and blue."""

from __future__ import annotations

import numpy as np

from texture_core.kernels.arrays import PIXEL_TYPES, Array
from texture_core.kernels.jit import kernel, reads, writes

_BLOCK_PIXELS = 1 << 15


def luminance(rgb: Array) -> Array:
    """By ITU-R BT.601, which JPEG and DICOM use for their own Y. Further samples are ignored."""
    stored = np.dtype(rgb.dtype.name if rgb.dtype.name in PIXEL_TYPES else np.float64)
    values = np.empty(rgb.shape[:2], np.result_type(stored, np.float32))
    step = max(1, _BLOCK_PIXELS // rgb.shape[1])  # any copy stays in the processor's cache
    for top in range(0, len(rgb), step):
        block = np.ascontiguousarray(rgb[top : top + step, :, :3], stored)
        _weigh(block.reshape(-1), values[top : top + step].reshape(-1))
    return values


@kernel(*((reads(t, 1), writes(np.result_type(t, np.float32).name, 1)) for t in PIXEL_TYPES))
def _weigh(samples: Array, values: Array) -> None:
    for k in range(len(values)):
        # Whole weights keep the sum exact, so every machine gives the same bits.
        total = 299.0 * samples[3 * k] + 587.0 * samples[3 * k + 1] + 114.0 * samples[3 * k + 2]
        values[k] = total / 1000
