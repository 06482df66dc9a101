"""Changing a plane's size."""

from __future__ import annotations

from typing import cast

import cv2
import numpy as np

from texture_core.kernels.arrays import Floats, Mask


def resize(plane: Floats, shape: tuple[int, int]) -> Floats:
    """Area averaging along each axis that shrinks, then bilinear along each that grows."""
    smaller = (min(plane.shape[0], shape[0]), min(plane.shape[1], shape[1]))
    for step, method in ((smaller, cv2.INTER_AREA), (shape, cv2.INTER_LINEAR)):
        if plane.shape != step:
            plane = cast(Floats, cv2.resize(plane, step[::-1], interpolation=method))
    return plane


def resize_mask(mask: Mask, shape: tuple[int, int]) -> Mask:
    """A resampled pixel is valid where all its sources are."""
    return cast(Mask, resize((~mask).astype(np.float32), shape) == 0)
