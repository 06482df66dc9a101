"""The subject of an image at a series of fixed sizes, whatever its own size and contrast."""

from __future__ import annotations

from collections.abc import Sequence
from typing import cast

import cv2
import numpy as np

from texture_core.kernels.arrays import Array, Floats
from texture_core.kernels.resample import resize

CELL = 4
"""The sides of every level are multiples of this, so that cells tile it."""
SHORTEST_SIDE = 3 * CELL

_SKETCH_SIZE = 96
_TRIMMED_SHARE = 0.03
_MARGIN = 0.1


def blur(plane: Floats, sigma: float) -> Floats:
    """A Gaussian cut off at three sigma, with mirrored borders."""
    taps = 2 * int(np.ceil(3 * sigma)) + 1
    return cast(Floats, cv2.GaussianBlur(plane, (taps, taps), sigma))


def trim(plane: Floats) -> Floats:
    """The part that holds the detail, without blank borders such as a collimator leaves.

    On each axis it is the span of the middle 94% of the gradient, widened by a tenth each way.
    """
    sketch = blur(resize(plane, _shape(plane, min(_SKETCH_SIZE, max(plane.shape)))), 0.7)
    slope = np.hypot(cv2.Sobel(sketch, -1, 0, 1), cv2.Sobel(sketch, -1, 1, 0))
    # Erosion removes lone edges, such as the border's own. The constant outweighs rounding noise.
    detail = cv2.erode(slope, np.ones((5, 5), np.uint8)).astype(np.float64) + 1e-5
    rows, columns = (_span(detail.sum(axis=1 - axis), plane.shape[axis]) for axis in (0, 1))
    return plane[rows, columns]


def _span(profile: Array, length: int) -> slice:
    shares = np.append(0, np.cumsum(profile)) / profile.sum()
    edges = np.linspace(0, length, len(shares))
    start, stop = np.interp([_TRIMMED_SHARE, 1 - _TRIMMED_SHARE], shares, edges)
    margin = _MARGIN * (stop - start)
    return slice(max(int(np.floor(start - margin)), 0), int(np.ceil(stop + margin)))


def stretch(plane: Floats) -> Floats:
    """Move the 1% and 99% quantiles to 0 and 1. Nothing is clipped."""
    values = np.sort(plane, axis=None)
    low, high = values[len(values) // 100], values[-1 - len(values) // 100]
    # The floors keep rounding noise small in a plane that is flat, or flat but for a few specks.
    return cast(Floats, (plane - low) / max(high - low, (values[-1] - values[0]) / 50, 1e-4))


def levels(plane: Floats, sizes: Sequence[int]) -> list[Floats]:
    """The stretched plane with a longer side of each size. Sizes fall by a third of an octave."""
    planes = [stretch(resize(plane, _shape(plane, sizes[0])))]
    for index, size in enumerate(sizes[1:], start=1):
        planes.append(resize(planes[max(index - 3, 0)], _shape(plane, size)))
    return planes


def _shape(plane: Floats, size: int) -> tuple[int, int]:
    cells = size / max(plane.shape) / CELL
    height, width = (max(CELL * round(side * cells), SHORTEST_SIDE) for side in plane.shape)
    return height, width


def grid(count: int, step: int) -> Array:
    """Indices under ``count``, ``step`` apart from both ends inwards: a mirror keeps the set."""
    half = np.arange(0, (count + 1) // 2, step)
    return np.union1d(half, count - 1 - half)
