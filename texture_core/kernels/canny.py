"""From a resampled plane to its edges: contrast stretch, diffusion and Canny's detector."""

from __future__ import annotations

import math
from typing import Any, cast

import cv2
import numpy as np

from texture_core.kernels import scratch
from texture_core.kernels.arrays import Floats
from texture_core.kernels.jit import helper, kernel, writes
from texture_core.kernels.order import quantile

_SATURATED = 0.01
_ROUNDING_NOISE = 1e-6
_KAPPA, _STEP, _ITERATIONS = 30 / 255, 0.2, 15
_SIGMA, _HIGH_QUANTILE, _LOW_OVER_HIGH = math.sqrt(2), 0.7, 0.4
_GRADIENT_SCALE = 8000  # the steepest Sobel gradient, 4, still fits int16


def stretch(plane: Floats) -> Floats:
    """The 1% and 99% quantiles, or else the extremes, mapped to 0 and 1, with the rest clipped."""
    values = plane.flatten()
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
    result = plane.copy()
    width = plane.shape[1]
    _diffuse(result, scratch.borrow("down", (width,)), scratch.borrow("right", (width + 1,)))
    return result


def edges(plane: Floats) -> Floats:
    """1 on the Canny edges of a plane with values in 0..1, and 0 elsewhere."""
    smooth = cv2.GaussianBlur(plane, (0, 0), _SIGMA)
    dx = cv2.Sobel(smooth, cv2.CV_32F, 1, 0, scale=_GRADIENT_SCALE)
    dy = cv2.Sobel(smooth, cv2.CV_32F, 0, 1, scale=_GRADIENT_SCALE)
    high = quantile(cast(Floats, np.sqrt(dx * dx + dy * dy)).ravel(), _HIGH_QUANTILE)
    found = cv2.Canny(
        dx.astype(np.int16), dy.astype(np.int16), _LOW_OVER_HIGH * high, high, L2gradient=True
    )
    return np.asarray(found > 0, np.float32)


@helper
def _flow(difference: Any) -> Any:
    scale = np.float32(_STEP * _KAPPA**2)
    return scale * difference / (np.float32(_KAPPA**2) + difference * difference)


@kernel((writes("float32"), writes("float32", 1), writes("float32", 1)))
def _diffuse(plane: Floats, down: Floats, right: Floats) -> None:
    """In place: each flow is taken once, from rows that have not changed yet."""
    height, width = plane.shape
    right[0] = right[width] = 0
    for _ in range(_ITERATIONS):
        down[:] = 0
        for y in range(height):
            row, below = plane[y], plane[min(y + 1, height - 1)]
            for x in range(width - 1):
                right[x + 1] = _flow(row[x + 1] - row[x])
            for x in range(width):
                flow = _flow(below[x] - row[x])
                row[x] += (flow - down[x]) + (right[x + 1] - right[x])
                down[x] = flow
