"""The stages of the shape-texture feature in float64, with general-purpose libraries."""

import warnings

import cv2
import numpy as np
from scipy import ndimage, signal

with warnings.catch_warnings():
    warnings.simplefilter("ignore")  # it would like an optional FFT library
    import phasepack


def stretch(plane):
    low, high = np.quantile(plane, [0.01, 0.99])
    if low == high:
        low, high = plane.min(), plane.max()
    return np.clip((plane - low) / (high - low), 0, 1)


def diffuse(plane):
    plane = plane.astype(float)
    for _ in range(15):
        padded = np.pad(plane, 1, "edge")
        around = np.array(
            [padded[1:-1, 2:], padded[1:-1, :-2], padded[2:, 1:-1], padded[:-2, 1:-1]]
        )
        d = around - plane
        plane = plane + 0.2 * np.sum(d / (1 + (d / (30 / 255)) ** 2), axis=0)
    return plane


def edges(plane):
    smooth = ndimage.gaussian_filter(plane.astype(float), np.sqrt(2), mode="mirror")
    dy, dx = (8000 * ndimage.sobel(smooth, axis, mode="mirror") for axis in (0, 1))
    high = np.quantile(np.hypot(dx, dy), 0.7)
    found = cv2.Canny(dx.astype(np.int16), dy.astype(np.int16), 0.4 * high, high, L2gradient=True)
    return found / 255


def phase_congruency(plane):
    *_, by_orientation, responses, _ = phasepack.phasecong(plane.astype(float), nscale=4)
    amplitudes = np.abs(responses).sum(axis=1)
    return np.sum(by_orientation * amplitudes, axis=0) / (amplitudes.sum(axis=0) + 1e-4)


def shape_image(plane):
    adjusted = stretch(plane)
    return phase_congruency(edges(diffuse(adjusted))) * phase_congruency(adjusted)


def gabor_magnitudes(plane):
    y, x = np.mgrid[-16:17, -16:17]
    a, responses = np.sqrt(8), []
    for w in (0.05, 0.05 * a, 0.4):
        su = (a - 1) * w / ((a + 1) * np.sqrt(2 * np.log(2)))
        sv = np.tan(np.pi / 12) * np.sqrt(w**2 / (2 * np.log(2)) - su**2)
        for t in np.arange(6) * np.pi / 6:
            u, v = x * np.cos(t) + y * np.sin(t), y * np.cos(t) - x * np.sin(t)
            bell = 2 * np.pi * su * sv * np.exp(-2 * np.pi**2 * (su**2 * u**2 + sv**2 * v**2))
            taps = bell * np.exp(2j * np.pi * w * u)
            responses.append(signal.fftconvolve(plane.astype(float), taps, "same"))
    return np.maximum(np.abs(responses), 1e-6)


def tiles(plane):
    side = len(plane) // 4
    grids = ([0, side, 2 * side, 3 * side], [side // 2, 3 * side // 2, 5 * side // 2])
    return [plane[y : y + side, x : x + side] for grid in grids for y in grid for x in grid]


def tile_statistics(v):
    i, j = np.indices(v.shape)
    return [
        np.sqrt(abs(i - j) * v / 2).sum(),
        -np.sum(v * np.log(v)),
        v.size - np.sum(v <= 1) + np.minimum(v**2, 1).sum(),
        -np.log(v**2).sum(),
        -v.sum(),
        v.std(ddof=1),
    ]


def gabor_statistics(plane):
    by_filter = [list(map(tile_statistics, tiles(each))) for each in gabor_magnitudes(plane)]
    return np.swapaxes(by_filter, 0, 1)
