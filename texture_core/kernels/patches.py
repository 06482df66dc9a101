"""Small round patches of gray values, each turned to face their own gradient."""

from __future__ import annotations

import numpy as np

from texture_core.kernels import scratch
from texture_core.kernels.arrays import Array, Floats
from texture_core.kernels.jit import FLOAT, INDICES, helper, kernel, reads, writes
from texture_core.kernels.mixture import blank_descriptors
from texture_core.kernels.pyramid import blur, centrality, grid, pad

RINGS = ((1.2, 8, 0.5), (2.5, 8, 0.9), (5.0, 12, 1.6))
"""Radius, number of samples and the sigma of the blur under them."""
_PADDING = 9
_OFFSETS = np.concatenate(
    [[0], *(reach * np.exp(2j * np.pi * np.arange(count) / count) for reach, count, _ in RINGS)]
)
_AHEAD, _ASIDE = _OFFSETS.real.astype(np.float32), _OFFSETS.imag.astype(np.float32)
_RING = np.repeat([0, 0, 1, 2], [1, *(count for _, count, _ in RINGS)])
_SAMPLES = len(_OFFSETS)


def descriptors(plane: Floats, share: float) -> Floats:
    """The centre and three rings around it, less their mean and over their contrast.

    Before them come that mean, the log of that contrast, the place (its distance from the plane's
    centre, and how much of that is ahead and aside) and the log of the plane's size. ``share``
    multiplies the weights.
    """
    height, width = plane.shape
    step = max(round(plane.size**0.25 / 3.2), 2)  # 2 pixels on the smallest levels, 6 on the top
    rows, columns = grid(height - 4, step) + 2, grid(width - 4, step) + 2
    padded = pad(plane, _PADDING)
    blurred = scratch.borrow("rings", (len(RINGS), *padded.shape))
    for smooth, (_, _, sigma) in zip(blurred, RINGS, strict=True):
        blur(padded, sigma, smooth)
    count = len(rows) * len(columns)
    found = blank_descriptors(count, 6 + _SAMPLES)
    _fill_descriptors(blurred, rows, columns, share / count**0.5, found)
    return found


@helper
def _bilinear(plane: Floats, y: np.float32, x: np.float32) -> np.float32:
    top, left = np.uint32(y), np.uint32(x)  # unsigned indices need no check for wrapping
    bottom, right = top + np.uint32(1), left + np.uint32(1)
    across = x - np.float32(left)
    upper = plane[top, left] + across * (plane[top, right] - plane[top, left])
    lower = plane[bottom, left] + across * (plane[bottom, right] - plane[bottom, left])
    return np.float32(upper + (y - np.float32(top)) * (lower - upper))


@kernel((reads("float32", 3), INDICES, INDICES, FLOAT, writes("float32")), reorder=True)
def _fill_descriptors(
    blurred: Floats, rows: Array, columns: Array, gain: float, out: Floats
) -> None:
    smooth = blurred[-1]
    height, width = smooth.shape[0] - 2 * _PADDING, smooth.shape[1] - 2 * _PADDING
    size = max(height, width)
    log_size = np.log(size / 100)
    for patch in range(len(rows) * len(columns)):
        row, column = rows[patch // len(columns)], columns[patch % len(columns)]
        y, x = row + _PADDING, column + _PADDING
        right, down = smooth[y, x + 1] - smooth[y, x - 1], smooth[y + 1, x] - smooth[y - 1, x]
        slope = np.sqrt(right * right + down * down)
        right, down = right / (slope + np.float32(1e-12)), down / (slope + np.float32(1e-12))
        found, values = out[patch], out[patch, 7:]
        mean = squares = np.float32(0)
        for k in range(_SAMPLES):
            below = np.float32(y) + _AHEAD[k] * down - _ASIDE[k] * right
            beside = np.float32(x) + _AHEAD[k] * right + _ASIDE[k] * down
            values[k] = _bilinear(blurred[_RING[k]], below, beside)
            mean += values[k] * np.float32(1 / _SAMPLES)
        for k in range(_SAMPLES):
            values[k] -= mean
            squares += values[k] * values[k]
        contrast = np.sqrt(squares / np.float32(_SAMPLES))
        floored = contrast + np.float32(0.05)
        for k in range(_SAMPLES):
            values[k] *= np.float32(1) / floored
        across, along = (column + 0.5) / width - 0.5, (row + 0.5) / height - 0.5
        # Without a slope, rounding would pick the heading.
        sureness = slope / (slope + 1e-3) * max(contrast - 1e-3, 0) / (contrast + 0.01)
        found[0] = gain * sureness * centrality(across, along)
        found[1], found[2], found[3] = mean, np.log(floored), np.sqrt(across**2 + along**2)
        across, along = across * width / size, along * height / size
        found[4], found[5] = across * right + along * down, along * right - across * down
        found[6] = log_size
