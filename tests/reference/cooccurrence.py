"""Quantisation, co-occurrence and edge points, straight from their definitions."""

from fractions import Fraction
from itertools import product

import numpy as np

STEPS = [(0, 1), (-1, 1), (-1, 0), (-1, -1), (0, -1), (1, -1), (1, 0), (1, 1)]


def linear_levels(image, mask, levels):
    """In exact arithmetic; -1 outside the mask."""
    low, high = Fraction(image[mask].min().item()), Fraction(image[mask].max().item())
    codes = np.full(image.shape, -1)
    codes[mask] = [
        min((Fraction(value) - low) * levels // (high - low), levels - 1)
        for value in image[mask].tolist()
    ]
    return codes


def equal_probability_levels(image, mask, levels):
    valid = image[mask]
    codes = np.full(image.shape, -1)
    for value in np.unique(valid):
        below, equal = np.sum(valid < value), np.sum(valid == value)
        codes[mask & (image == value)] = levels * (2 * below + equal) // (2 * valid.size)
    return codes


def matrix(codes, levels, down, right):
    counts = np.zeros((levels, levels))
    height, width = codes.shape
    for y, x in product(range(height), range(width)):
        if 0 <= y + down < height and 0 <= x + right < width:
            first, second = codes[y, x], codes[y + down, x + right]
            if first >= 0 and second >= 0:
                counts[first, second] += 1
    return counts + counts.T


def entropy(p):
    return -np.sum(p[p > 0] * np.log2(p[p > 0]))


def statistics(counts):
    p, levels = counts / counts.sum(), len(counts)
    i, j = np.indices(p.shape) + 1
    gap, total = abs(i - j), i + j
    mean, mean_gap = np.sum(i * p), np.sum(gap * p)
    variance = np.sum((i - mean) ** 2 * p)
    independent = np.outer(p.sum(axis=1), p.sum(axis=0))
    hxy1 = -np.sum(p[p > 0] * np.log2(independent[p > 0]))
    return {
        "joint_maximum": p.max(),
        "joint_average": mean,
        "joint_variance": variance,
        "joint_entropy": entropy(p),
        "difference_average": mean_gap,
        "difference_variance": np.sum((gap - mean_gap) ** 2 * p),
        "difference_entropy": entropy(np.bincount(gap.ravel(), p.ravel())),
        "sum_average": np.sum(total * p),
        "sum_variance": np.sum((total - np.sum(total * p)) ** 2 * p),
        "sum_entropy": entropy(np.bincount(total.ravel(), p.ravel())),
        "angular_second_moment": np.sum(p**2),
        "contrast": np.sum(gap**2 * p),
        "dissimilarity": np.sum(gap * p),
        "inverse_difference": np.sum(p / (1 + gap)),
        "normalised_inverse_difference": np.sum(p / (1 + gap / levels)),
        "inverse_difference_moment": np.sum(p / (1 + gap**2)),
        "normalised_inverse_difference_moment": np.sum(p / (1 + (gap / levels) ** 2)),
        "inverse_variance": np.sum(p[gap > 0] / gap[gap > 0] ** 2),
        "correlation": (np.sum(i * j * p) - mean**2) / variance,
        "autocorrelation": np.sum(i * j * p),
        "cluster_tendency": np.sum((total - 2 * mean) ** 2 * p),
        "cluster_shade": np.sum((total - 2 * mean) ** 3 * p),
        "cluster_prominence": np.sum((total - 2 * mean) ** 4 * p),
        "information_correlation_1": (entropy(p) - hxy1) / entropy(p.sum(axis=0)),
        "information_correlation_2": np.sqrt(1 - np.exp(-2 * (entropy(independent) - entropy(p)))),
    }


def edge_points(codes):
    """Position to heading, for the thinned edge points."""
    regions = np.zeros((8, 5, 5))
    for y, x in product(range(-2, 3), repeat=2):
        if (y, x) != (0, 0):
            eighths = np.arctan2(-y, x) / (np.pi / 4)
            regions[int(np.floor(eighths + 1e-9)) % 8, y + 2, x + 2] += 0.5
            regions[int(np.ceil(eighths - 1e-9)) % 8, y + 2, x + 2] += 0.5
    magnitudes, headings = {}, {}
    for y, x in product(range(2, codes.shape[0] - 2), range(2, codes.shape[1] - 2)):
        window = codes[y - 2 : y + 3, x - 2 : x + 3]
        if window.min() >= 0:
            r = (regions * window).sum(axis=(1, 2)).tolist() * 2
            a = [max(0, 5 * sum(r[i + 1 : i + 4]) - 3 * sum(r[i + 4 : i + 9])) for i in range(8)]
            magnitudes[y, x], headings[y, x] = max(a), a.index(max(a))
    mean, points = np.mean(list(magnitudes.values())), {}
    for (y, x), magnitude in magnitudes.items():
        down, right = STEPS[(headings[y, x] + 2) % 8]
        across = [magnitudes.get((y + t * down, x + t * right), 0) for t in (-2, -1, 1, 2)]
        if magnitude > mean and magnitude >= max(across):
            points[y, x] = headings[y, x]
    return points


def generalised_matrix(points, distance):
    counts = np.zeros((8, 8))
    for (first, i), (second, j) in product(points.items(), repeat=2):
        if 0 < abs(first[0] - second[0]) + abs(first[1] - second[1]) <= distance / 2:
            counts[i, j] += 1
    return counts
