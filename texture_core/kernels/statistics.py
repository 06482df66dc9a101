"""Statistics of a region's values, in the image's own units."""

from __future__ import annotations

import math

import numpy as np

from texture_core.kernels.arrays import Array, Doubles, Floats, Mask
from texture_core.kernels.jit import DOUBLE, helper, kernel, reads, writes

_FLOATS = ("float32", "float64")
_STATISTICS = 18


def exact_floats(values: Array) -> Array:
    """A contiguous copy, in the smaller type of float that loses nothing."""
    return values.astype(np.promote_types(values.dtype, np.float32), order="C")


def first_order(values: Array) -> Doubles:
    """IBSI's 18 intensity-based statistics, in its order, of one or more values in any shape.

    Percentiles are interpolated linearly. A ratio whose denominator is 0 is given as 0.
    """
    ranked = exact_floats(values).reshape(-1)
    ranked.sort()
    return first_order_of_sorted(ranked)


def first_order_of_sorted(ranked: Array) -> Doubles:
    """As ``first_order``, for a vector of floats in rising order."""
    statistics = np.empty(_STATISTICS)
    _first_order(ranked, statistics)
    return statistics


def by_depth(pixels: Array, depth: Floats, lowest: float, rings: int) -> tuple[Doubles, float]:
    """Where a region's brightness lies. ``depth`` is from ``outline``, so it has a frame.

    Returns the mean of the edge, of the interior and of each ring from the outside in, with the
    region's mean for an empty one. Then the distance from the region's centre to the centre of its
    brightness above ``lowest``.
    """
    means, counts = np.zeros(2 + rings), np.zeros(2 + rings)
    return means, _by_depth(exact_floats(pixels), depth, lowest, means, counts)


def centre_of_mass(values: Array, inside: Mask) -> tuple[float, ...] | None:
    """The mean position in a region, weighted by its floats; None if they add up to 0."""
    shape = (-1, *values.shape[-2:])
    total, *sums = _weighted_sums(values.reshape(shape), inside.reshape(shape))
    return tuple(part / total for part in sums[-values.ndim :]) if total else None


def colocalisation(first: Array, second: Array) -> tuple[float, float, float, float]:
    """Pearson's correlation, Manders's overlap, and his two coefficients, of equally long vectors.

    The last three measure brightness above each vector's lowest value. A channel is present where
    it exceeds its mean. All four are 0 if either is flat.
    """
    kind = np.result_type(first, second, np.float32)
    first, second = np.ascontiguousarray(first, kind), np.ascontiguousarray(second, kind)
    ends = [float(end) for values in (first, second) for end in (values.min(), values.max())]
    if ends[0] == ends[1] or ends[2] == ends[3]:
        return 0.0, 0.0, 0.0, 0.0
    return _colocalisation(
        first, second, ends[0], 1 / (ends[1] - ends[0]), ends[2], 1 / (ends[3] - ends[2])
    )


@helper
def _percentile(ranked: Array, percent: int) -> float:
    rank, rest = divmod(percent * (len(ranked) - 1), 100)
    below, above = np.float64(ranked[rank]), np.float64(ranked[min(rank + 1, len(ranked) - 1)])
    return float(below + (above - below) * rest / 100)


@kernel(*((reads(t, 1), writes("float64", 1)) for t in _FLOATS), reorder=True)
def _first_order(ranked: Array, statistics: Doubles) -> None:
    count = len(ranked)
    low, high = _percentile(ranked, 0), _percentile(ranked, 100)
    p10, p25, median = _percentile(ranked, 10), _percentile(ranked, 25), _percentile(ranked, 50)
    p75, p90 = _percentile(ranked, 75), _percentile(ranked, 90)
    total = central_total = central_count = 0.0
    for i in range(count):
        total += ranked[i]
        central_total += ranked[i] if p10 <= ranked[i] <= p90 else 0.0
        central_count += 1.0 if p10 <= ranked[i] <= p90 else 0.0
    # Rounding must not give a flat region a spread.
    mean, central_count = total / count if low < high else low, max(central_count, 1.0)
    central_mean = central_total / central_count if p10 < p90 else p10

    second = third = fourth = from_mean = from_central = from_median = 0.0
    for i in range(count):
        gap = ranked[i] - mean
        second += gap * gap
        third += gap * gap * gap
        fourth += gap * gap * gap * gap
        from_mean += abs(gap)
        from_central += abs(ranked[i] - central_mean) if p10 <= ranked[i] <= p90 else 0.0
        from_median += abs(ranked[i] - median)
    variance = second / count
    deviation, varies = math.sqrt(variance), variance * variance > 0
    results = (
        mean,
        variance,
        third / count / (variance * deviation) if varies else 0.0,
        fourth / count / (variance * variance) - 3 if varies else 0.0,
        median,
        low,
        p10,
        p90,
        high,
        p75 - p25,
        high - low,
        from_mean / count,
        from_central / central_count,
        from_median / count,
        deviation / mean if mean else 0.0,
        (p75 - p25) / (p75 + p25) if p75 + p25 else 0.0,
        second + count * mean * mean,
        math.sqrt(variance + mean * mean),
    )
    for column in range(_STATISTICS):
        statistics[column] = results[column]


@kernel(*((reads(t, 3), reads("boolean", 3)) for t in _FLOATS), reorder=True)
def _weighted_sums(values: Array, inside: Mask) -> tuple[float, float, float, float]:
    total = by_z = by_y = by_x = 0.0
    for z in range(len(values)):
        for y in range(values.shape[1]):
            row, valid, weight = values[z, y], inside[z, y], 0.0
            for x in range(len(row)):
                value = row[x] if valid[x] else 0.0
                weight += value
                by_x += value * np.int32(x)
            total, by_z, by_y = total + weight, by_z + weight * z, by_y + weight * y
    return total, by_z, by_y, by_x


_SUMS = writes("float64", 1)


@kernel(*((reads(t), reads("float32"), DOUBLE, _SUMS, _SUMS) for t in _FLOATS))
def _by_depth(
    pixels: Array, depth: Floats, lowest: float, means: Doubles, counts: Doubles
) -> float:
    height, width = pixels.shape
    rings, deepest = len(means) - 2, np.float32(1)
    for y in range(height):
        for x in range(width):
            deepest = max(deepest, depth[y + 1, x + 1])
    step = rings / np.float64(deepest)
    sum_x = sum_y = bright_x = bright_y = 0.0
    for y in range(height):
        for x in range(width):
            here = depth[y + 1, x + 1]
            if here:
                value = pixels[y, x] - lowest
                # A depth that lies on a ring's inner border belongs to it, however it was rounded.
                ring = int(here * step - 1e-5)
                for zone in (int(here > 1), 2 + ring):
                    means[zone] += value
                    counts[zone] += 1
                sum_x += x
                sum_y += y
                bright_x += value * x
                bright_y += value * y
    total, area = means[0] + means[1], counts[0] + counts[1]
    for zone in range(len(means)):
        means[zone] = lowest + (means[zone] / counts[zone] if counts[zone] else total / area)
    if total == 0:
        return 0.0
    return math.hypot(bright_x / total - sum_x / area, bright_y / total - sum_y / area)


@kernel(
    *((reads(t, 1), reads(t, 1), DOUBLE, DOUBLE, DOUBLE, DOUBLE) for t in _FLOATS), reorder=True
)
def _colocalisation(
    first: Array, second: Array, low_a: float, scale_a: float, low_b: float, scale_b: float
) -> tuple[float, float, float, float]:
    count = len(first)
    sum_a = sum_b = 0.0
    for i in range(count):
        sum_a += (first[i] - low_a) * scale_a
        sum_b += (second[i] - low_b) * scale_b
    mean_a, mean_b = sum_a / count, sum_b / count
    aa = ab = bb = a_in_b = b_in_a = 0.0
    for i in range(count):
        a, b = (first[i] - low_a) * scale_a, (second[i] - low_b) * scale_b
        aa += (a - mean_a) * (a - mean_a)
        ab += (a - mean_a) * (b - mean_b)
        bb += (b - mean_b) * (b - mean_b)
        # A value that equals the mean does not exceed it, however the mean was rounded.
        a_in_b += a if b > mean_b + 1e-12 else 0.0
        b_in_a += b if a > mean_a + 1e-12 else 0.0
    overlap = (ab + sum_a * mean_b) / math.sqrt((aa + sum_a * mean_a) * (bb + sum_b * mean_b))
    return ab / math.sqrt(aa * bb), overlap, a_in_b / sum_a, b_in_a / sum_b
