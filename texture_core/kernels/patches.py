"""Small round patches of gray values, each turned to face their own gradient."""

from __future__ import annotations

from typing import Any

import numpy as np

from texture_core.kernels import lanes, scratch
from texture_core.kernels.arrays import Array, Floats
from texture_core.kernels.jit import FLOAT, INDICES, helper, kernel, reads, writes
from texture_core.kernels.lanes import WIDTH, load, load_pairs, store
from texture_core.kernels.mixture import blank_descriptors
from texture_core.kernels.pyramid import FALLOFF, blur, grid, pad

RINGS = ((1.2, 8, 0.5), (2.5, 8, 0.9), (5.0, 12, 1.6))
"""Radius, number of samples and the sigma of the blur under them."""
_PADDING, _INSET = 9, 2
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
    rows, columns = grid(height - 2 * _INSET, step), grid(width - 2 * _INSET, step)
    padded = pad(plane, _PADDING)
    blurred = scratch.borrow("rings", (len(RINGS), *padded.shape))
    for smooth, (_, _, sigma) in zip(blurred, RINGS, strict=True):
        blur(padded, sigma, smooth)
    count = len(rows) * len(columns)
    found = blank_descriptors(count, 6 + _SAMPLES)
    work = scratch.borrow("patches", (found.shape[1], WIDTH))
    _fill_descriptors(blurred, rows, columns, share / count**0.5, work, found)
    found[count:] = 0
    return found


@helper
def _bilinear(plane: Floats, y: Any, x: Any) -> Any:
    top, left, stride = lanes.floor(y), lanes.floor(x), plane.shape[1]
    upper, upper_right = load_pairs(plane, top * stride + left)
    lower, lower_right = load_pairs(plane[1:], top * stride + left)
    upper += (x - left) * (upper_right - upper)
    lower += (x - left) * (lower_right - lower)
    return upper + (y - top) * (lower - upper)


@kernel((reads("float32", 3), INDICES, INDICES, FLOAT, writes("float32"), writes("float32")))
def _fill_descriptors(
    blurred: Floats, rows: Array, columns: Array, gain: float, work: Floats, out: Floats
) -> None:
    """Each lane has a patch, so ``work`` has a row for each of their values."""
    smooth, stride, values = blurred[-1], blurred.shape[2], work[7:]
    height, width = len(smooth) - 2 * _PADDING, stride - 2 * _PADDING
    size = max(height, width)
    row = column = 0
    for start in range(0, len(rows) * len(columns), WIDTH):
        for lane in range(WIDTH):  # spare lanes repeat the last row
            work[0, lane], work[1, lane] = rows[min(row, len(rows) - 1)], columns[column]
            row, column = (row, column + 1) if column + 1 < len(columns) else (row + 1, 0)
        y, x = load(work, 0) + (_INSET + _PADDING), load(work, WIDTH) + (_INSET + _PADDING)
        at = y * stride + x
        right = load_pairs(smooth, at)[1] - load_pairs(smooth, at - 1)[0]
        down = load_pairs(smooth, at + stride)[0] - load_pairs(smooth, at - stride)[0]
        slope = lanes.sqrt(right * right + down * down)
        right, down = right / (slope + 1e-12), down / (slope + 1e-12)
        mean = squares = lanes.zeros()
        for k in range(_SAMPLES):
            below = y + _AHEAD[k] * down - _ASIDE[k] * right
            beside = x + _AHEAD[k] * right + _ASIDE[k] * down
            value = _bilinear(blurred[_RING[k]], below, beside)
            mean += value * (1 / _SAMPLES)
            store(values, k * WIDTH, value)
        for at_value in range(0, values.size, WIDTH):
            squares += (load(values, at_value) - mean) * (load(values, at_value) - mean)
        contrast = lanes.sqrt(squares * (1 / _SAMPLES))
        scale = 1 / (contrast + 0.05)
        for at_value in range(0, values.size, WIDTH):
            store(values, at_value, (load(values, at_value) - mean) * scale)
        across, along = (x - (stride - 1) / 2) / width, (y - (len(smooth) - 1) / 2) / height
        # Without a slope, rounding would pick the heading.
        sureness = slope / (slope + 1e-3) * lanes.maximum(contrast - 1e-3, 0) / (contrast + 0.01)
        squared = across * across + along * along
        store(work, 0, gain * sureness * lanes.exp(-FALLOFF * squared))
        store(work, WIDTH, mean)
        store(work, 2 * WIDTH, -lanes.log(scale))
        store(work, 3 * WIDTH, lanes.sqrt(squared))
        across, along = across * (width / size), along * (height / size)
        store(work, 4 * WIDTH, across * right + along * down)
        store(work, 5 * WIDTH, along * right - across * down)
        store(work, 6 * WIDTH, lanes.zeros() + np.log(size / 100))
        lanes.transpose(work, out[start:])
