"""The default recipe's stages, one pixel or one descriptor at a time, in double precision."""

from itertools import product

import numpy as np
from scipy import linalg, ndimage, special, stats


def blur(plane, sigma):
    radius = int(np.ceil(3 * sigma))
    return ndimage.gaussian_filter(plane.astype(float), sigma, mode="mirror", radius=radius)


def cells(plane):
    smooth = np.pad(blur(plane, 0.66), 1, "edge")
    right, up = smooth[1:-1, 2:] - smooth[1:-1, :-2], smooth[:-2, 1:-1] - smooth[2:, 1:-1]
    angles = np.arctan2(up, right)[..., None] - np.radians(np.arange(0, 360, 45))
    votes = np.hypot(right, up)[..., None] / 2 * np.maximum(np.cos(angles), 0) ** 4
    return votes.reshape(len(plane) // 4, 4, -1, 4, 8).mean(axis=(1, 3))


def gradient_descriptor(plane, row, column):
    """Values, position and weight of the descriptor whose top left cell is at that place."""
    histograms = cells(plane)
    for axis in (0, 1):
        histograms = ndimage.convolve1d(histograms, [0.12, 0.76, 0.12], axis, mode="mirror")
    window = histograms[row : row + 3, column : column + 3].ravel()
    x, y = (4 * column + 6) / plane.shape[1] - 0.5, (4 * row + 6) / plane.shape[0] - 0.5
    weight = window.sum() / (window.sum() + 0.15) * np.exp(-4 * (x * x + y * y)) / max(plane.shape)
    return np.sqrt(window / (window.sum() + 0.02)), (x, y), weight


def patch(plane, row, column):
    """Values and context of the patch at a pixel that is far from the border."""
    coarse = blur(plane, 1.6)
    heading = np.arctan2(
        coarse[row - 1, column] - coarse[row + 1, column],
        coarse[row, column + 1] - coarse[row, column - 1],
    )
    values = [blur(plane, 0.5)[row, column]]
    for radius, count, sigma in [(1.2, 8, 0.5), (2.5, 8, 0.9), (5, 12, 1.6)]:
        angles = heading + np.linspace(0, 2 * np.pi, count, endpoint=False)
        places = [row - radius * np.sin(angles), column + radius * np.cos(angles)]
        values.extend(ndimage.map_coordinates(blur(plane, sigma), places, order=1))
    mean, scale = np.mean(values), np.std(values) + 0.05
    distance = np.hypot(*((np.array([row, column]) + 0.5) / plane.shape - 0.5))
    return (np.array(values) - mean) / scale, (mean, np.log(scale), distance)


def fisher_vector(codebook, descriptors):
    """The second half is the first half of the mirrored descriptors."""
    points = np.vstack([descriptors.context, codebook.axes @ descriptors.values]).T.astype(float)
    halves = np.array([points, points * codebook.signs])[:, None]
    means, deviations = codebook.means[:, None], np.sqrt(codebook.variances)[:, None]
    logs = stats.norm.logpdf(halves, means, deviations).sum(axis=-1)
    shares = special.softmax(logs + np.log(codebook.priors)[:, None], axis=(0, 1))
    z = (halves - means) / deviations
    terms = np.concatenate([np.ones_like(z[..., :1]), z, (z * z - 1) / np.sqrt(2)], axis=-1)
    rows = np.einsum("hgn,n,hgnt->hgt", shares, descriptors.weights, terms)
    rows /= np.sqrt(codebook.priors)[:, None]
    rows /= np.linalg.norm(rows, axis=-1, keepdims=True) ** 0.5
    rows = np.sign(rows) * np.abs(rows) ** 0.7
    return rows / np.linalg.norm(rows)


def jets(image, step):
    smooth = np.pad((image - image.mean()) / image.std(), 13, "symmetric")
    isotropic, oriented = [], []
    for sigma in (0.5, 1, 2, 4):
        slope, bend, same = (
            np.array([-0.5, 0, 0.5]) * sigma,
            np.array([1, -2, 1]) * sigma**2,
            [0, 1, 0],
        )
        x, y, xx, yy, xy = (
            ndimage.correlate(blur(smooth, sigma), np.outer(*taps))[13:-13:step, 13:-13:step]
            for taps in [(same, slope), (slope, same), (same, bend), (bend, same), (slope, slope)]
        )
        lengths = [np.hypot(x, y), np.hypot(xx - yy, 2 * xy)]
        isotropic += [-xx - yy, xx + yy, *lengths]
        oriented += [*lengths, abs(x), abs(y), -xx, xx, -yy, yy, abs(2 * xy)]
    values = []
    for responses in (isotropic, oriented):
        terms = np.sqrt(np.maximum([np.ones_like(x), *responses], 0)).reshape(-1, x.size)
        matrix = linalg.logm(terms @ terms.T / x.size + np.eye(len(terms)) / 10000)
        pairs = product(range(len(terms)), repeat=2)
        values += [matrix[i, j] * (1 if i == j else np.sqrt(2)) for i, j in pairs if i <= j]
    return np.array(values)
