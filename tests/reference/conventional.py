"""Patterns, Tamura's features and entropies, pixel by pixel. Invalid pixels are NaN."""

import math
from itertools import product

import numpy as np


def lbp_codes(plane, points, radius):
    """-1 where a pixel has no code; and how near each pixel came to a tie."""
    reach = math.ceil(radius)
    rows, columns = np.mgrid[reach : plane.shape[0] - reach, reach : plane.shape[1] - reach]
    differences = []
    for angle in 2 * np.pi * np.arange(points) / points:
        y, x = round(-radius * math.sin(angle), 9), round(radius * math.cos(angle), 9)
        sample = sum(
            (1 - abs(y - row)) * (1 - abs(x - column)) * plane[rows + row, columns + column]
            for row in {math.floor(y), math.ceil(y)}
            for column in {math.floor(x), math.ceil(x)}
        )
        differences.append(sample - plane[rows, columns])
    bits = np.array(differences) >= -1e-6
    changes = np.sum(bits != np.roll(bits, 1, axis=0), axis=0)
    codes = np.where(changes <= 2, bits.sum(axis=0), points + 1)
    return np.where(np.isnan(differences).any(axis=0), -1, codes), np.abs(differences).min(axis=0)


def coarseness(plane):
    padded, sizes = np.pad(plane, 32, constant_values=np.nan), []

    def mean(top, left, size):
        return padded[top + 32 : top + 32 + size, left + 32 : left + 32 + size].sum() / size**2

    for y, x in np.ndindex(plane.shape):
        differences = []
        for size in (2, 4, 8, 16, 32):
            half = size // 2
            across = abs(mean(y - half, x, size) - mean(y - half, x - size, size))
            down = abs(mean(y, x - half, size) - mean(y - size, x - half, size))
            differences += [(round(d, 6), size) for d in (across, down) if not math.isnan(d)]
        if differences:
            sizes.append(max(differences)[1])
    return np.mean(sizes)


def contrast(plane):
    values = plane[~np.isnan(plane)]
    kurtosis = np.mean((values - values.mean()) ** 4) / values.var() ** 2
    return values.std() / kurtosis**0.25


def edge_directions(plane):
    """Position to direction bin, for pixels with a strong gradient."""
    directions = {}
    for y, x in product(range(1, plane.shape[0] - 1), range(1, plane.shape[1] - 1)):
        window = plane[y - 1 : y + 2, x - 1 : x + 2]
        right, up = np.sum(window[:, 2] - window[:, 0]), np.sum(window[0] - window[2])
        if not np.isnan(window).any() and (abs(right) + abs(up)) / 2 > 12 + 1e-9:
            directions[y, x] = round((math.atan2(up, right) + np.pi / 2) * 16 / np.pi) % 16
    return directions


def line_likeness(plane):
    directions, agreements = edge_directions(plane), []
    for (y, x), i in directions.items():
        up, right = round(4 * math.sin(i * np.pi / 16)), round(4 * math.cos(i * np.pi / 16))
        for partner in ((y - up, x + right), (y + up, x - right)):
            if partner in directions:
                agreements.append(math.cos((i - directions[partner]) * 2 * np.pi / 16))
    return np.mean(agreements)


def entropies(plane, tau):
    values = plane[~np.isnan(plane)]
    moved = 100 + (values - values.mean()) * np.sqrt(2000 / values.var())
    squares = moved[moved != 0] ** 2
    return [
        -np.sum(squares * np.log(squares)),
        moved.size - np.sum(moved <= tau) + np.minimum(squares, tau**2).sum(),
        -np.sum(np.log(squares)),
    ]
