"""Finding the main object of a plane, and measuring a region."""

from __future__ import annotations

import math
from typing import NamedTuple

import cv2
import numpy as np

from texture_core.kernels import scratch
from texture_core.kernels.arrays import Array, Mask
from texture_core.kernels.jit import kernel, reads, writes

LEVELS = 256


class Measures(NamedTuple):
    area: float
    boundary: float
    """Pixels with one of their four neighbours outside the region."""
    euler_number: float
    xx: float
    xy: float
    yy: float
    """Covariances of the pixels' positions, with y pointing down."""

    @property
    def spreads(self) -> tuple[float, float]:
        """The variances along the major and the minor axis."""
        middle, gap = (self.xx + self.yy) / 2, math.hypot((self.xx - self.yy) / 2, self.xy)
        return middle + gap, max(middle - gap, 0)


class Scatter(NamedTuple):
    """The number of a region's pixels, and the mean and the covariance of their positions."""

    pixels: float
    centre: tuple[float, ...]
    covariance: tuple[tuple[float, ...], ...]


def largest_bright_component(codes: Array) -> Mask:
    """The largest 8-connected region above Otsu's threshold; all of a flat plane."""
    _, bright = cv2.threshold(codes.astype(np.uint8), 0, 1, cv2.THRESH_BINARY | cv2.THRESH_OTSU)
    labels = scratch.borrow("labels", codes.shape, np.int32)
    count, _ = cv2.connectedComponents(bright, labels, connectivity=8)
    areas = np.zeros(count, np.int64)
    _add_areas(labels.ravel(), areas)
    areas[0] = 0
    largest: Mask = labels == int(areas.argmax())
    return largest


def measure(framed: Array) -> Measures:
    """Of a region as ``outline.padded`` gives it."""
    area, _, ((yy, xy), (_, xx)) = scatter(framed)
    interior, euler_number = _measure(framed)
    return Measures(area, area - interior, euler_number, xx, xy, yy)


def scatter(framed: Array) -> Scatter:
    """Of a plane's or a volume's region, as ``outline.padded`` gives it."""
    count, z, y, x, zz, zy, zx, yy, yx, xx = _scatter(framed.reshape(-1, *framed.shape[-2:]))
    if framed.ndim == 2:
        return Scatter(count, (y, x), ((yy, yx), (yx, xx)))
    return Scatter(count, (z - 1, y, x), ((zz, zy, zx), (zy, yy, yx), (zx, yx, xx)))


@kernel((reads("int32", 1), writes("int64", 1)))
def _add_areas(labels: Array, areas: Array) -> None:
    start = 0
    for i in range(1, len(labels)):
        if labels[i] != labels[i - 1]:
            areas[labels[start]] += i - start
            start = i
    areas[labels[start]] += len(labels) - start


@kernel((reads("uint8"),))
def _measure(padded: Array) -> tuple[float, float]:
    interior = euler = 0
    for y in range(len(padded) - 2):
        above, row, below = padded[y], padded[y + 1], padded[y + 2]
        for x in range(len(row) - 2):
            here, left, right, up = row[x + 1], row[x], row[x + 2], above[x + 1]
            interior += here & left & right & up & below[x + 1]
            # Runs, less their contacts with the runs above: a contact is counted where it begins.
            starts = here & (left ^ 1)
            euler += starts & ((above[x] | up) ^ 1)
            euler -= here & above[x + 2] & (up ^ 1)
    return float(interior), float(euler)


@kernel((reads("uint8", 3),))
def _scatter(padded: Array) -> tuple[float, ...]:
    total = sum_z = sum_y = sum_x = zz = zy = zx = yy = yx = xx = 0.0
    for z in range(len(padded)):
        for y in range(padded.shape[1] - 2):
            row = padded[z, y + 1]
            count = first = second = 0
            for x in range(len(row) - 2):
                count += row[x + 1]
                first += x if row[x + 1] else 0
                second += x * x if row[x + 1] else 0
            total += count
            sum_z, sum_y, sum_x = sum_z + count * z, sum_y + count * y, sum_x + first
            zz, zy, zx = zz + count * z * z, zy + count * z * y, zx + first * z
            yy, yx, xx = yy + count * y * y, yx + first * y, xx + second
    mean_z, mean_y, mean_x = sum_z / total, sum_y / total, sum_x / total
    return (
        total,
        mean_z,
        mean_y,
        mean_x,
        zz / total - mean_z * mean_z,
        zy / total - mean_z * mean_y,
        zx / total - mean_z * mean_x,
        yy / total - mean_y * mean_y,
        yx / total - mean_y * mean_x,
        xx / total - mean_x * mean_x,
    )
