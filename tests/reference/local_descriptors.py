"""The default recipe's stages, one pixel or one descriptor at a time, in double precision."""

from itertools import product

import numpy as np
from scipy import linalg, ndimage, special, stats


def blur(plane, sigma):
    radius = int(np.ceil(3 * sigma))
    return ndimage.gaussian_filter(plane.astype(float), sigma, mode="mirror", radius=radius)


def cells(plane):
    smooth = blur(np.pad(plane, 3, "symmetric"), 0.66)[2:-2, 2:-2]
    right, up = smooth[1:-1, 2:] - smooth[1:-1, :-2], smooth[:-2, 1:-1] - smooth[2:, 1:-1]
    angles = np.arctan2(up, right)[..., None] - np.radians(np.arange(0, 360, 45))
    votes = np.hypot(right, up)[..., None] / 2 * np.maximum(np.cos(angles), 0) ** 4
    return votes.reshape(len(plane) // 4, 4, -1, 4, 8).mean(axis=(1, 3))


def gradient_descriptor(plane, row, column):
    """The weight, position and values of the descriptor whose top left cell is at that place."""
    histograms = cells(plane)
    for axis in (0, 1):
        histograms = ndimage.convolve1d(histograms, [0.12, 0.76, 0.12], axis, mode="mirror")
    window = histograms[row : row + 3, column : column + 3].ravel()
    x, y = (4 * column + 6) / plane.shape[1] - 0.5, (4 * row + 6) / plane.shape[0] - 0.5
    weight = window.sum() / (window.sum() + 0.15) * np.exp(-4 * (x * x + y * y))
    return [weight / max(plane.shape) ** 0.3, x, y, *np.sqrt(window / (window.sum() + 0.02))]


def patch(plane, row, column):
    """The context and values of the patch at a pixel that is far from the border."""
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
    down, right = np.array([row, column]) + 0.5 - np.array(plane.shape) / 2
    place = (right - 1j * down) / max(plane.shape) * np.exp(-1j * heading)
    distance, size = np.hypot(down / len(plane), right / plane.shape[1]), max(plane.shape) / 100
    context = mean, np.log(scale), distance, place.real, -place.imag, np.log(size)
    return [*context, *(np.array(values) - mean) / scale]


def fisher_vector(codebook, descriptors):
    """Each part is what the listed Gaussians get from the points after one symmetry."""
    points = descriptors[:, 1:].astype(float) @ codebook.axes.T
    twins = np.array([points @ symmetry.T for symmetry in codebook.symmetries])[:, None]
    means, deviations = codebook.means[:, None], np.sqrt(codebook.variances)[:, None]
    logs = stats.norm.logpdf(twins, means, deviations).sum(axis=-1)
    shares = special.softmax(logs + np.log(codebook.priors)[:, None], axis=(0, 1))
    z = (twins - means) / deviations
    terms = np.concatenate([np.ones_like(z[..., :1]), z, (z * z - 1) / np.sqrt(2)], axis=-1)
    rows = np.einsum("hgn,n,hgnt->hgt", np.maximum(shares - 0.002, 0), descriptors[:, 0], terms)
    rows /= np.sqrt(codebook.priors)[:, None]
    squares = np.square(rows).sum(axis=-1, keepdims=True)
    rows /= (squares + squares.mean() / 100) ** 0.4
    rows = np.sign(rows) * np.abs(rows) ** 0.6
    return rows / np.linalg.norm(rows)


def jets(image, step):
    rows, columns = ([k for k in range(n) if min(k, n - 1 - k) % step == 0] for n in image.shape)
    places = np.ix_(np.add(rows, 13), np.add(columns, 13))
    smooth = np.pad((image - image.mean()) / image.std(), 13, "symmetric")
    isotropic, oriented = [], []
    for sigma in (0.5, 1, 2, 4):
        slope, bend, same = (
            np.array([-0.5, 0, 0.5]) * sigma,
            np.array([1, -2, 1]) * sigma**2,
            [0, 1, 0],
        )
        x, y, xx, yy, xy = (
            ndimage.correlate(blur(smooth, sigma), np.outer(*taps))[places]
            for taps in [(same, slope), (slope, same), (same, bend), (bend, same), (slope, slope)]
        )
        lengths = [np.hypot(x, y), np.hypot(xx - yy, 2 * xy)]
        isotropic += [-xx - yy, xx + yy, *lengths]
        oriented += [*lengths, abs(x), abs(y), -xx, xx, -yy, yy, abs(2 * xy)]
    fine, coarse = (blur(smooth, sigma)[places] for sigma in (0.5, 4))
    down, across = (np.add(rows, 0.5) / len(image), np.add(columns, 0.5) / image.shape[1])
    centre = np.exp(-24 * ((down[:, None] - 0.5) ** 2 + (across - 0.5) ** 2))
    at_edges = (np.sqrt(isotropic[6]).ravel() + 0.01) ** 2
    isotropic += [fine, -fine, coarse, -coarse, centre]
    values = []
    for responses, weights in ((isotropic, at_edges), (oriented, np.ones(x.size))):
        terms = np.sqrt(np.maximum([np.ones_like(x), *responses], 0)).reshape(-1, x.size)
        matrix = linalg.logm(terms * weights @ terms.T / weights.sum() + np.eye(len(terms)) / 10000)
        pairs = product(range(len(terms)), repeat=2)
        values += [matrix[i, j] * (1 if i == j else np.sqrt(2)) for i, j in pairs if i <= j]
    return np.array(values)
