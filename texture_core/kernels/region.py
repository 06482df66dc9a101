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
    return Measures(*_measure(framed))


@kernel((reads("int32", 1), writes("int64", 1)))
def _add_areas(labels: Array, areas: Array) -> None:
    start = 0
    for i in range(1, len(labels)):
        if labels[i] != labels[i - 1]:
            areas[labels[start]] += i - start
            start = i
    areas[labels[start]] += len(labels) - start


@kernel((reads("uint8"),))
def _measure(padded: Array) -> tuple[float, float, float, float, float, float]:
    area = interior = euler = 0
    sum_x = sum_y = sum_xx = sum_xy = sum_yy = 0.0
    for y in range(len(padded) - 2):
        above, row, below = padded[y], padded[y + 1], padded[y + 2]
        count = first = second = 0
        for x in range(len(row) - 2):
            here, left, right, up = row[x + 1], row[x], row[x + 2], above[x + 1]
            count += here
            first += x if here else 0
            second += x * x if here else 0
            interior += here & left & right & up & below[x + 1]
            # Runs, less their contacts with the runs above: a contact is counted where it begins.
            starts = here & (left ^ 1)
            euler += starts & ((above[x] | up) ^ 1)
            euler -= here & above[x + 2] & (up ^ 1)
        area += count
        sum_x += first
        sum_y += count * y
        sum_xx += second
        sum_xy += first * y
        sum_yy += count * y * y
    x_mean, y_mean = sum_x / area, sum_y / area
    return (
        float(area),
        float(area - interior),
        float(euler),
        sum_xx / area - x_mean * x_mean,
        sum_xy / area - x_mean * y_mean,
        sum_yy / area - y_mean * y_mean,
    )
