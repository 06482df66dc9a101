"""Moments of a plane's positions and of its values."""

from __future__ import annotations

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from texture_core.kernels import lanes, scratch
from texture_core.kernels.arrays import PIXEL_TYPES, Array, Doubles, Floats, Mask
from texture_core.kernels.jit import DOUBLE, FLOAT, MASK, kernel, or_empty, reads, writes
from texture_core.kernels.lanes import WIDTH, load, store


class Distribution(NamedTuple):
    mean: float
    variance: float
    fourth_moment: float


def hu(pixels: Array, mask: Mask | None, low: float, scale: float) -> Doubles:
    """Hu's seven invariants of (pixels - low) * scale; x runs along a row."""
    raw, invariants = np.zeros((4, 4)), np.zeros(7)
    _raw_moments(pixels, or_empty(mask), low, scale, _powers(pixels.shape[1]), raw)
    _invariants(raw, invariants)
    return invariants


def distribution(plane: Floats) -> Distribution:
    """Of the values that are not NaN; zeros if there is none."""
    count, total, _, _ = _power_sums(plane.ravel(), 0)
    count = max(count, 1)
    _, _, squares, fourths = _power_sums(plane.ravel(), total / count)
    return Distribution(total / count, squares / count, fourths / count)


def entropies(plane: Floats, mean: float, variance: float, tau: float) -> Doubles:
    """Shannon, SURE and log-energy entropy of a ``framed`` plane at this mean and variance."""
    found = distribution(plane)
    gain = math.sqrt(variance / found.variance) if found.variance else 0
    sums = np.zeros((3, WIDTH))
    _entropy_sums(plane, found.mean, gain, mean, tau, np.empty((3, WIDTH), np.float32), sums)
    totals: Doubles = sums.sum(axis=1)
    return totals


@lru_cache(maxsize=16)
def _powers(width: int) -> Doubles:
    """x, x**2 and x**3 for each column."""
    powers = scratch.aligned((3, lanes.whole_vectors(width)), np.float64)
    powers[:] = (np.arange(powers.shape[1], dtype=float) - width // 2) ** [[1], [2], [3]]
    return powers


_TABLE = writes("float64")


@kernel(*((reads(t), MASK, DOUBLE, DOUBLE, _TABLE, _TABLE) for t in PIXEL_TYPES), reorder=True)
def _raw_moments(
    pixels: Array, mask: Mask, low: float, scale: float, powers: Doubles, raw: Doubles
) -> None:
    """``raw[p, q]`` is the sum of x**p y**q times the value, about the middle of the plane."""
    height, width = pixels.shape
    for row in range(height):
        m0 = m1 = m2 = m3 = 0.0
        for column in range(width):
            value = pixels[row, column] - low
            if mask.size:
                value = value if mask[row, column] else 0.0
            m0 += value
            m1 += value * powers[0, column]
            m2 += value * powers[1, column]
            m3 += value * powers[2, column]
        power = scale
        for q in range(4):
            for p, moment in enumerate((m0, m1, m2, m3)):
                raw[p, q] += moment * power
            power *= row - height // 2


@kernel((writes("float64"), writes("float64", 1)))
def _invariants(moments: Doubles, invariants: Doubles) -> None:
    mass = moments[0, 0]
    if mass <= 0:
        return
    x, y = moments[1, 0] / mass, moments[0, 1] / mass
    # Moving the origin to the centroid, by the binomial theorem.
    for start in range(1, 4):
        for order in range(3, start - 1, -1):
            for other in range(4):
                moments[order, other] -= x * moments[order - 1, other]
            for other in range(4):
                moments[other, order] -= y * moments[other, order - 1]
    # With complex moments c_pq of (x + iy)**p (x - iy)**q, each invariant is one short product.
    second, third = 1 / (mass * mass), 1 / (mass * mass * math.sqrt(mass))
    c20 = complex(moments[2, 0] - moments[0, 2], 2 * moments[1, 1]) * second
    c21 = complex(moments[3, 0] + moments[1, 2], moments[2, 1] + moments[0, 3]) * third
    c30 = complex(moments[3, 0] - 3 * moments[1, 2], 3 * moments[2, 1] - moments[0, 3]) * third
    c12 = c21.conjugate()
    invariants[0] = (moments[2, 0] + moments[0, 2]) * second
    invariants[1] = (c20 * c20.conjugate()).real
    invariants[2] = (c30 * c30.conjugate()).real
    invariants[3] = (c21 * c12).real
    invariants[4] = (c30 * c12 * c12 * c12).real
    invariants[5] = (c20 * c12 * c12).real
    invariants[6] = (c30 * c12 * c12 * c12).imag


@kernel((reads("float32", 1), DOUBLE), reorder=True)
def _power_sums(values: Floats, centre: float) -> tuple[float, float, float, float]:
    count = first = second = fourth = 0.0
    for i in range(len(values)):
        valid = values[i] == values[i]
        deviation = values[i] - centre if valid else 0.0
        count += 1.0 if valid else 0.0
        first += deviation
        second += deviation * deviation
        fourth += (deviation * deviation) * (deviation * deviation)
    return count, first, second, fourth


@kernel((reads("float32"), FLOAT, FLOAT, FLOAT, FLOAT, writes("float32"), writes("float64")))
def _entropy_sums(
    plane: Floats,
    centre: float,
    gain: float,
    mean: float,
    tau: float,
    partial: Floats,
    sums: Doubles,
) -> None:
    for y in range(len(plane)):
        row = plane[y]
        shannon = sure = log_energy = lanes.zeros()
        for x in range(0, len(row), WIDTH):
            value = (load(row, x) - centre) * gain + mean
            # NaN, and a zero blurred by rounding, become 0 and take no logarithm.
            square = lanes.maximum(value * value, 0)
            log = lanes.log(lanes.maximum(square, 1e-8)) * (square >= 1e-8)
            shannon -= square * log
            sure += (value >= tau + 1e-4) - lanes.maximum(-square, -tau * tau)
            log_energy -= log
        for index, vector in enumerate((shannon, sure, log_energy)):
            store(partial, index * WIDTH, vector)
            for lane in range(WIDTH):
                sums[index, lane] += partial[index, lane]
