"""Pixels of any depth to values in 0..1, or to gray levels."""

from __future__ import annotations

import cv2
import numpy as np

from texture_core.kernels import scratch
from texture_core.kernels.arrays import PIXEL_TYPES, Array, Floats, Mask
from texture_core.kernels.jit import DOUBLE, FLOAT, INT, MASK, kernel, or_empty, reads, writes
from texture_core.kernels.lanes import whole_vectors


def value_range(pixels: Array, mask: Mask | None) -> tuple[float, float]:
    """The lowest and highest valid value; zeros if there is none."""
    if mask is None:
        return float(pixels.min()), float(pixels.max())
    low, high, _, _ = cv2.minMaxLoc(pixels, mask.view(np.uint8))
    return low, high


def rescaled(
    pixels: Array, mask: Mask | None, low: float, scale: float, outside: float = 0
) -> Floats:
    """(pixels - low) * scale, with ``outside`` at invalid pixels."""
    unit = np.empty(pixels.shape, np.float32)
    _scale(pixels, or_empty(mask), low, scale, outside, 0, unit)
    return unit


def framed(
    pixels: Array, mask: Mask | None, low: float, scale: float, margin: int, outside: float = np.nan
) -> Floats:
    """As ``rescaled``, in borrowed space, with ``outside`` at invalid pixels and in a margin.

    NaN spreads to whatever is computed from it, so kernels need no mask and no border cases. Rows
    hold whole vectors, and spare ones at the end let a kernel read four vectors past any pixel.
    """
    height, width = pixels.shape
    stride = whole_vectors(width + 2 * margin)
    plane = scratch.borrow("framed", (height + 2 * margin + 4, stride))
    _scale(pixels, or_empty(mask), low, scale, outside, margin, plane)
    return plane


def to_grid(unit: Floats, steps: int) -> Array:
    """The nearest multiple of 1 / steps, as a count of steps."""
    return linear_levels(unit, None, steps + 1, -0.5 / steps, 1 + 0.5 / steps)


def linear_levels(pixels: Array, mask: Mask | None, levels: int, low: float, high: float) -> Array:
    """Equal steps from ``low`` to ``high``, numbered from 0. Invalid pixels get ``levels``."""
    span = high - low or 1
    # A value that lies on a step must not fall below it because it was rounded on its way here.
    precision = float(np.finfo(pixels.dtype).eps) if pixels.dtype.kind == "f" else 0
    slack = min(precision * max(abs(low), abs(high)) / span + 1e-12, 1e-5) * levels
    codes = np.empty(pixels.shape, np.uint16)
    _linear(pixels.ravel(), low, levels / span, slack, levels, codes.ravel())
    return _marked(codes, mask, levels)


def equal_probability_levels(pixels: Array, mask: Mask | None, levels: int) -> Array:
    """floor(levels * (pixels below + half of those equal) / n). Invalid pixels get ``levels``."""
    values = pixels if pixels.dtype.kind == "f" else pixels.astype(np.float32)
    ranked = values.flatten() if mask is None else values[mask]
    ranked.sort()
    codes = np.zeros(pixels.shape, np.uint16)
    if ranked.size:
        # Level k starts at the value of rank k n / levels, or else at the next larger one.
        steps = np.arange(1, levels)
        candidates = ranked[steps * ranked.size // levels]
        ranks = ranked.searchsorted(candidates, "left") + ranked.searchsorted(candidates, "right")
        reached = levels * ranks >= 2 * ranked.size * steps
        _count_passed(
            values, np.where(reached, candidates, np.nextafter(candidates, np.inf)), codes
        )
    return _marked(codes, mask, levels)


def _marked(codes: Array, mask: Mask | None, levels: int) -> Array:
    if mask is not None:
        _mark(mask.ravel(), levels, codes.ravel())
    return codes


@kernel(*((reads(t), MASK, DOUBLE, DOUBLE, FLOAT, INT, writes("float32")) for t in PIXEL_TYPES))
def _scale(
    pixels: Array, mask: Mask, low: float, scale: float, outside: float, margin: int, plane: Floats
) -> None:
    height, width = pixels.shape
    for y in range(len(plane)):
        inside = margin <= y < margin + height
        for gap in (plane[y, :margin], plane[y, margin + width * inside :]):
            for x in range(len(gap)):
                gap[x] = outside
        if inside:
            source, row = pixels[y - margin], plane[y, margin:]
            for x in range(width):
                row[x] = (source[x] - low) * scale
            if mask.size:
                valid = mask[y - margin]
                for x in range(width):
                    row[x] = row[x] if valid[x] else outside


@kernel(*((reads(t, 1), DOUBLE, DOUBLE, DOUBLE, INT, writes("uint16", 1)) for t in PIXEL_TYPES))
def _linear(
    pixels: Array, low: float, scale: float, slack: float, levels: int, codes: Array
) -> None:
    top = levels - 1.0
    for i in range(len(pixels)):
        level = (pixels[i] - low) * scale + slack
        level = level if level > 0 else 0.0
        codes[i] = np.int32(level if level < top else top)


@kernel(*((reads(t), reads(t, 1), writes("uint16")) for t in ("float32", "float64")))
def _count_passed(values: Array, thresholds: Array, codes: Array) -> None:
    for y in range(len(values)):
        row, counts = values[y], codes[y]
        for threshold in thresholds:
            for x in range(len(row)):
                counts[x] += row[x] >= threshold


@kernel((reads("boolean", 1), INT, writes("uint16", 1)))
def _mark(mask: Mask, levels: int, codes: Array) -> None:
    for i in range(len(codes)):
        codes[i] = codes[i] if mask[i] else np.uint16(levels)
