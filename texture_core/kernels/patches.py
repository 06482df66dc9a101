"""Small round patches of gray values, each turned to face their own gradient."""

from __future__ import annotations

import numpy as np

from texture_core.kernels.arrays import Array, Floats
from texture_core.kernels.jit import FLOAT, helper, kernel, reads, writes
from texture_core.kernels.mixture import Descriptors
from texture_core.kernels.pyramid import blur, grid

RINGS = ((1.2, 8, 0.5), (2.5, 8, 0.9), (5.0, 12, 1.6))
"""Radius, number of samples and the sigma of the blur under them."""
PATCHES = 1500
"""About as many as one level gives."""
_PADDING = 7


def descriptors(plane: Floats) -> Descriptors:
    """The centre and three rings around it, less their mean and over their contrast.

    The context is that mean, the log of that contrast and the distance from the plane's centre.
    """
    height, width = plane.shape
    step = max(round((plane.size / PATCHES) ** 0.5), 2)
    rows, columns = grid(height - 4, step) + 2, grid(width - 4, step) + 2
    rows, columns = np.repeat(rows, len(columns)), np.tile(columns, len(rows))
    radius = np.hypot((rows + 0.5) / height - 0.5, (columns + 0.5) / width - 0.5)
    weights = np.exp(-4 * radius**2) / np.sqrt(len(radius))

    padded = np.pad(plane, _PADDING, "symmetric")
    blurred = [blur(padded, sigma) for _, _, sigma in RINGS]
    rows, columns = rows + _PADDING, columns + _PADDING
    heading, slope = _gradient(blurred[-1], rows, columns)
    weights *= slope / (slope + 1e-3)  # without a slope, rounding would pick the heading
    frames = np.array([rows, columns, *heading], np.float32)
    rings = [blurred[0][rows, columns]]
    for smooth, (reach, count, _) in zip(blurred, RINGS, strict=True):
        rings.append(np.empty((count, len(rows)), np.float32))
        _fill_ring(smooth, frames, reach, rings[-1])

    values = np.vstack(rings)
    mean = values.mean(axis=0)
    values -= mean
    contrast = np.sqrt(np.einsum("ij,ij->j", values, values) / len(values))
    values /= contrast + 0.05
    weights *= np.maximum(contrast - 1e-3, 0) / (contrast + 0.01)
    context = np.array([mean, np.log(contrast + 0.05), radius], np.float32)
    return Descriptors(values, context, weights.astype(np.float32))


def _gradient(smooth: Floats, rows: Array, columns: Array) -> tuple[Array, Array]:
    """The gradient's unit vector, as (right, down), and its length."""
    right = smooth[rows, columns + 1] - smooth[rows, columns - 1]
    down = smooth[rows + 1, columns] - smooth[rows - 1, columns]
    slope = np.sqrt(right * right + down * down)
    return np.array([right, down]) / (slope + 1e-12), slope


@helper
def _bilinear(plane: Floats, y: np.float32, x: np.float32) -> np.float32:
    top, left = np.uint32(y), np.uint32(x)  # unsigned indices need no check for wrapping
    bottom, right = top + np.uint32(1), left + np.uint32(1)
    across = x - np.float32(left)
    upper = plane[top, left] + across * (plane[top, right] - plane[top, left])
    lower = plane[bottom, left] + across * (plane[bottom, right] - plane[bottom, left])
    return np.float32(upper + (y - np.float32(top)) * (lower - upper))


@kernel((reads("float32"), reads("float32"), FLOAT, writes("float32")))
def _fill_ring(plane: Floats, frames: Floats, reach: float, ring: Floats) -> None:
    rows, columns, right, down = frames[0], frames[1], frames[2], frames[3]
    for sample in range(len(ring)):
        angle = 2 * np.pi * sample / len(ring)
        ahead, aside = np.float32(reach * np.cos(angle)), np.float32(reach * np.sin(angle))
        for patch in range(len(rows)):
            y = rows[patch] + ahead * down[patch] - aside * right[patch]
            x = columns[patch] + ahead * right[patch] + aside * down[patch]
            ring[sample, patch] = _bilinear(plane, y, x)
