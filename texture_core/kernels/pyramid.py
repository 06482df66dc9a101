"""The subject of an image at a series of fixed sizes, whatever its own size and contrast."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any, cast

import cv2
import numpy as np

from texture_core.kernels.arrays import Array, Floats
from texture_core.kernels.jit import INDICES, helper, kernel, reads, writes
from texture_core.kernels.lanes import BLOCK, load_four, store

CELL = 4
"""The sides of every level are multiples of this, so that cells tile it."""
SHORTEST_SIDE = 3 * CELL
FALLOFF = 4
"""A place weighs exp(-FALLOFF r^2), at r image widths and heights from the centre."""

_RUN = 2048
_EVERYWHERE = np.empty(0, np.int64)
_SKETCH_SIZE = 96
_TRIMMED_SHARE = 0.03
_MARGIN = 0.1
_FLAT = 0.03
_EDGE = 2


def pad(plane: Floats, margin: int) -> Floats:
    """With a mirrored margin."""
    padded = cv2.copyMakeBorder(plane, margin, margin, margin, margin, cv2.BORDER_REFLECT)
    return cast(Floats, padded)


def blur(padded: Floats, sigma: float, out: Floats, around: Array = _EVERYWHERE) -> Floats:
    """A Gaussian cut off at three sigma. So near to the border, ``out`` may hold anything.

    If rows are named in ``around``, only they and their two neighbours are filled.
    """
    _blur(padded, _taps(sigma), around, np.empty(_RUN + 2 * BLOCK, np.float32), out)
    return out


@functools.cache
def _taps(sigma: float) -> Floats:
    """From the middle outwards."""
    taps = np.exp(-((np.arange(math.ceil(3 * sigma) + 1) / sigma) ** 2) / 2)
    return np.asarray(taps / (2 * taps.sum() - 1), np.float32)


@helper
def _filtered(source: Floats, at: int, stride: int, taps: Floats) -> Any:
    total = load_four(source, at) * taps[0]
    for k in range(1, len(taps)):
        total += (load_four(source, at - k * stride) + load_four(source, at + k * stride)) * taps[k]
    return total


@helper
def _blur_span(
    padded: Floats, taps: Floats, first: int, end: int, run: Floats, out: Floats
) -> None:
    """The rows are taken as one long line, a run at a time. It must have a block to fill."""
    reach, stride, step = len(taps) - 1, padded.shape[1], BLOCK
    for start in range(first, end, _RUN):
        start = min(start, end - step)
        count = min(_RUN, end - start)
        for k in range(0, count + 2 * reach, step):
            k = min(k, count + 2 * reach - step)
            store(run, k, _filtered(padded, start - reach + k, stride, taps))
        for k in range(0, count, step):
            k = min(k, count - step)
            store(out, start + k, _filtered(run, reach + k, 1, taps))


@kernel((reads("float32"), reads("float32", 1), INDICES, writes("float32", 1), writes("float32")))
def _blur(padded: Floats, taps: Floats, around: Array, run: Floats, out: Floats) -> None:
    reach, (height, stride) = len(taps) - 1, padded.shape
    for k in range(max(len(around), 1)):
        top, bottom = (around[k] - 1, around[k] + 2) if len(around) else (reach, height - reach)
        _blur_span(padded, taps, top * stride + reach, bottom * stride - reach, run, out)


def rescale(plane: Floats, shape: tuple[int, int]) -> Floats:
    """Bilinear steps of at most a half, which skip no pixel and are faster than area averaging.

    Enlarging is bicubic: the facets that bilinear leaves would pass for texture.
    """
    if shape[0] >= plane.shape[0] and shape[1] >= plane.shape[1]:
        return cast(Floats, cv2.resize(plane, shape[::-1], interpolation=cv2.INTER_CUBIC))
    while plane.shape != shape:
        size = [max(side, -(-own // 2)) for side, own in zip(shape, plane.shape, strict=True)]
        plane = cast(Floats, cv2.resize(plane, size[::-1]))
    return plane


def rescale_smoothly(plane: Floats, shape: tuple[int, int]) -> Floats:
    """As ``rescale``, but no finer grain aliases into the result, whatever the plane's size."""
    height, width = (min(own, 4 * side) for own, side in zip(plane.shape, shape, strict=True))
    down, across = (
        0.6 * max((own / side) ** 2 - 0.5, 1e-4) ** 0.5
        for own, side in zip((height, width), shape, strict=True)
    )
    smooth = cv2.GaussianBlur(rescale(plane, (height, width)), (0, 0), across, sigmaY=down)
    return rescale(cast(Floats, smooth), shape)


def peel(plane: Floats) -> Floats:
    """Without the flat bands that a collimator or padding leaves, be they black or white.

    A band goes only if it ends in a long, straight step, so a subject keeps its blank background.
    """
    if min(plane.shape) < _SKETCH_SIZE:
        return plane
    for _ in range(2):  # the bands on one axis can have another gray than those on the other
        top, bottom, left, right = (_band(v) for v in (plane, plane[::-1], plane.T, plane.T[::-1]))
        inner = plane[top : len(plane) - bottom, left : plane.shape[1] - right]
        plane = inner if min(inner.shape) >= 4 * SHORTEST_SIDE else plane
    return plane


def _band(plane: Floats) -> int:
    """How many of the first rows to take off."""
    if np.ptp(plane[0]) > _FLAT:
        return 0
    sample = plane[:, grid(plane.shape[1], 1 + plane.shape[1] // 128)]
    steps = np.abs(sample - (sample[0].max() + sample[0].min()) / 2)
    depth = int(((steps > _FLAT).mean(axis=1) > 0.05).argmax())
    beyond = min(depth + _EDGE, len(steps) - 1)
    return beyond if depth and (steps[beyond] > 0.1).mean() > 0.25 else 0


def trim(plane: Floats) -> Floats:
    """The part that holds the detail, without blank borders such as a collimator leaves.

    On each axis it is the span of the middle 94% of the gradient, widened by a tenth each way.
    """
    small = rescale(plane, _shape(plane, min(_SKETCH_SIZE, max(plane.shape))))
    sketch = cv2.GaussianBlur(small, (5, 5), 0.7)
    # Erosion removes lone edges, such as the border's own. The constant outweighs rounding noise.
    detail = cv2.erode(_slope(sketch), np.ones((5, 5), np.uint8)).astype(np.float64) + 1e-5
    rows, columns = (_span(detail.sum(axis=1 - axis), plane.shape[axis]) for axis in (0, 1))
    return plane[rows, columns]


def _slope(plane: Array) -> Floats:
    """OpenCV's own ``magnitude`` rounds differently with where in memory the arrays lie."""
    return np.asarray(np.sqrt(cv2.Sobel(plane, -1, 0, 1) ** 2 + cv2.Sobel(plane, -1, 1, 0) ** 2))


def _span(profile: Array, length: int) -> slice:
    shares = np.append(0, np.cumsum(profile)) / profile.sum()
    edges = np.arange(len(shares)) * (length / len(profile))
    start, stop = np.interp([_TRIMMED_SHARE, 1 - _TRIMMED_SHARE], shares, edges)
    margin = _MARGIN * (stop - start)
    return slice(max(int(np.floor(start - margin)), 0), int(np.ceil(stop + margin)))


def stretch(plane: Floats) -> Floats:
    """Move the 1% and 99% quantiles to -1/2 and 1/2. Nothing is clipped."""
    step = 1 + max(plane.shape) // _SKETCH_SIZE
    rows, columns = (grid(length, step) for length in plane.shape)
    values = np.sort(plane[rows].take(columns, axis=1) if step > 1 else plane, axis=None)
    low, high = values[len(values) // 100], values[-1 - len(values) // 100]
    # The floors keep rounding noise small in a plane that is flat, or flat but for a few specks.
    spread = max(high - low, (plane.max() - plane.min()) / 50, 1e-4)
    return cast(Floats, (plane - (low + high) / 2) / spread)


def align(plane: Floats, side: int) -> Floats:
    """A square about the centre of the plane's edges, with their longest axis upright.

    It spans 4.4 deviations along that axis, and halves the subject's elongation.
    """
    sketch = stretch(rescale(plane, _shape(plane, side, 1)))
    moments = cv2.moments(_slope(sketch) + np.float32(1e-4))
    x, y, xx, xy, yy = (moments[k] / moments["m00"] for k in ("m10", "m01", "mu20", "mu11", "mu02"))
    variances, axes = np.linalg.eigh([[xx, xy], [xy, yy]])
    short, long = np.sqrt(variances + 1)
    steps = axes * [(short * long) ** 0.5, long] * (4.4 / side)
    matrix = np.column_stack([steps, [x, y] - steps.sum(axis=1) * (side - 1) / 2])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    square = cv2.warpAffine(sketch, matrix, (side, side), None, flags, cv2.BORDER_REPLICATE)
    return cast(Floats, square)


def levels(plane: Floats, sizes: Sequence[int]) -> list[Floats]:
    """The stretched plane with a longer side of each size. Sizes fall by under half an octave."""
    planes = [stretch(rescale(plane, _shape(plane, sizes[0])))]
    for size in sizes[1:]:
        planes.append(rescale(planes[-1], _shape(plane, size)))
    return planes


def _shape(plane: Floats, size: int, cell: int = CELL) -> tuple[int, int]:
    cells = size / max(plane.shape) / cell
    height, width = cell * round(plane.shape[0] * cells), cell * round(plane.shape[1] * cells)
    return max(height, SHORTEST_SIDE), max(width, SHORTEST_SIDE)


@functools.lru_cache(maxsize=1024)
def grid(count: int, step: int) -> Array:
    """Indices under ``count``, ``step`` apart from both ends inwards: a mirror keeps the set."""
    half = np.arange(0, (count + 1) // 2, step, dtype=np.int64)
    return np.union1d(half, count - 1 - half)
