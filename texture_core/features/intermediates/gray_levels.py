"""Quantised planes and the offsets at which their pixels are paired."""

from __future__ import annotations

import math
from functools import cache
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from texture_core import kernels
from texture_core.features.image import Image
from texture_core.kernels.arrays import Array

Levels = Annotated[int, Field(ge=2, le=256)]
Quantize = Literal["linear", "equal-probability"]
Diagonal = Literal["grid", "euclidean"]

# Counter-clockwise from "right", as the image is displayed.
ANGLES = (0, 45, 90, 135)

# Resampling leaves rounding noise in flat regions, which would split them over many levels.
_GRID = 4096


def gray_levels(
    image: Image,
    size: int | None,
    levels: int,
    quantize: Quantize,
    window: tuple[float, float] | None = None,
) -> Array:
    """Each pixel's level, from 0. An invalid pixel gets ``levels``."""
    return image.shared(_gray_levels, size, levels, quantize, window)


@cache
def offsets(distance: int, diagonal: Diagonal = "grid") -> Array:
    """(rows, columns) for each of ``ANGLES``. Matrices are symmetric, so all can point down."""
    step = distance if diagonal == "grid" else round(distance / math.sqrt(2))
    return np.array([(0, distance), (step, -step), (distance, 0), (step, step)], np.int64)


def _gray_levels(
    image: Image,
    size: int | None,
    levels: int,
    quantize: Quantize,
    window: tuple[float, float] | None,
) -> Array:
    plane = image.resized(size)
    if plane is not image:
        plane = Image(kernels.intensity.to_grid(plane.pixels, _GRID), plane.mask)
        if window:
            low, scale = image.scaling
            window = ((window[0] - low) * scale * _GRID, (window[1] - low) * scale * _GRID)
    if quantize == "equal-probability":
        return kernels.intensity.equal_probability_levels(plane.pixels, plane.mask, levels)
    low, high = window or plane.value_range
    return kernels.intensity.linear_levels(plane.pixels, plane.mask, levels, low, high)
