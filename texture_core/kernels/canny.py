"""From a resampled plane to its edges: contrast stretch, diffusion and Canny's detector."""

from __future__ import annotations

import math
from typing import Any

import cv2
import numpy as np

from texture_core.kernels import scratch
from texture_core.kernels.arrays import Floats
from texture_core.kernels.jit import INT, helper, kernel, writes
from texture_core.kernels.lanes import WIDTH, load, store, whole_vectors
from texture_core.kernels.order import quantile

_SATURATED = 0.01
_ROUNDING_NOISE = 1e-6
_KAPPA, _STEP, _ITERATIONS = 30 / 255, 0.2, 15
_SIGMA, _HIGH_QUANTILE, _LOW_OVER_HIGH = math.sqrt(2), 0.7, 0.4
_GRADIENT_SCALE = 8000  # the steepest Sobel gradient, 4, still fits int16


def stretch(plane: Floats) -> Floats:
    """The 1% and 99% quantiles, or else the extremes, mapped to 0 and 1, with the rest clipped."""
    values = plane.ravel()
    low, high = quantile(values, _SATURATED), quantile(values, 1 - _SATURATED)
    if high - low <= _ROUNDING_NOISE:
        low, high = float(values.min()), float(values.max())
    if high - low <= _ROUNDING_NOISE:
        return np.zeros_like(plane)
    adjusted = plane.clip(low, high)
    adjusted -= low
    adjusted *= 1 / (high - low)
    return adjusted


def diffuse(plane: Floats) -> Floats:
    """Perona and Malik's diffusion over four neighbours, with no flow across the border."""
    height, width = plane.shape
    padded = scratch.borrow("diffusion", (height + 1, whole_vectors(width)))
    padded.fill(0)
    padded[:height, :width] = plane
    down, right = scratch.borrow("flows", (2, padded.shape[1] + WIDTH))
    _diffuse(padded, width, down, right)
    return padded[:height, :width].copy()


def edges(plane: Floats) -> Floats:
    """1 on the Canny edges of a plane with values in 0..1, and 0 elsewhere."""
    smooth, dx, dy, magnitude = scratch.borrow("gradients", (4, *plane.shape))
    cv2.GaussianBlur(plane, (0, 0), _SIGMA, smooth)
    cv2.Sobel(smooth, cv2.CV_32F, 1, 0, dx, scale=_GRADIENT_SCALE)
    cv2.Sobel(smooth, cv2.CV_32F, 0, 1, dy, scale=_GRADIENT_SCALE)
    cv2.magnitude(dx, dy, magnitude)
    high = quantile(magnitude.ravel(), _HIGH_QUANTILE)
    found = cv2.Canny(
        dx.astype(np.int16), dy.astype(np.int16), _LOW_OVER_HIGH * high, high, L2gradient=True
    )
    return np.asarray(found > 0, np.float32)


@helper
def _flow(difference: Any) -> Any:
    return _STEP * _KAPPA**2 * difference / (_KAPPA**2 + difference * difference)


@kernel((writes("float32"), INT, writes("float32", 1), writes("float32", 1)))
def _diffuse(plane: Floats, width: int, down: Floats, right: Floats) -> None:
    """In place: each flow is taken once, from rows that have not changed yet."""
    height, stride = len(plane) - 1, plane.shape[1]
    for _ in range(_ITERATIONS):
        down[:] = 0
        for y in range(height):
            row, below = y * stride, min(y + 1, height - 1) * stride
            for x in range(0, stride, WIDTH):
                store(right, x + 1, _flow(load(plane, row + x + 1) - load(plane, row + x)))
            right[0] = right[width] = 0
            for x in range(0, stride, WIDTH):
                here = load(plane, row + x)
                flow = _flow(load(plane, below + x) - here)
                across = load(right, x + 1) - load(right, x)
                store(plane, row + x, here + ((flow - load(down, x)) + across))
                store(down, x, flow)
