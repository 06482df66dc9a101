"""Pixels of any depth to values in 0..1, or to gray levels."""

import numpy as np

from texture_core.kernels.arrays import Array, Floats, Mask


def value_range(pixels: Array, mask: Mask | None) -> tuple[float, float]:
    valid = pixels if mask is None else pixels[mask]
    return (float(valid.min()), float(valid.max())) if valid.size else (0.0, 0.0)


def to_unit(pixels: Array, mask: Mask | None, low: float, high: float) -> Floats:
    unit = (pixels.astype(float) - low) / (high - low or 1)
    return (unit if mask is None else np.where(mask, unit, 0)).astype(np.float32)


def to_grid(unit: Floats, steps: int) -> Array:
    return np.rint(unit * steps).astype(np.uint16)


def linear_levels(pixels: Array, mask: Mask | None, levels: int, low: float, high: float) -> Array:
    scaled = (pixels.astype(float) - low) * levels / (high - low or 1) + 1e-9
    codes = np.clip(np.floor(scaled), 0, levels - 1)
    return (codes if mask is None else np.where(mask, codes, levels)).astype(np.uint16)


def equal_probability_levels(pixels: Array, mask: Mask | None, levels: int) -> Array:
    valid = np.sort(pixels if mask is None else pixels[mask], axis=None)
    ranks = np.searchsorted(valid, pixels, "left") + np.searchsorted(valid, pixels, "right")
    codes = levels * ranks // max(2 * valid.size, 1)
    return (codes if mask is None else np.where(mask, codes, levels)).astype(np.uint16)
