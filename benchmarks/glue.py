"""The same features, glued together from the fastest libraries that offer each stage.

This is the baseline of every ratio. It is written as a careful user would write it: float32 where
a library allows it, filter spectra made once, statistics vectorised, one thread.
"""

from __future__ import annotations

from functools import cache

import cv2
import mahotas.features.texture
import numpy as np
import pywt
from medpy.filter.smoothing import anisotropic_diffusion
from phasecongruency import phasecong3
from scipy import fft
from skimage import feature, filters, measure

cv2.setNumThreads(1)

SIZE = 256
SIDE = SIZE // 4
CORNERS = [
    (row * SIZE // 8, column * SIZE // 8)
    for eighths in ((0, 2, 4, 6), (1, 3, 5))
    for row in eighths
    for column in eighths
]


def shape_texture(path) -> np.ndarray:
    """The 2830 values of the ``shape-texture`` recipe for one image file."""
    return recipe(read(path))


def read(path):
    return cv2.imread(str(path), cv2.IMREAD_GRAYSCALE | cv2.IMREAD_ANYDEPTH)


def recipe(image, mask=None):
    shape = [round(side * 512 / max(image.shape)) for side in image.shape]
    large = resize(unit(image, mask), shape)
    valid = None if mask is None else resize((~mask).astype(np.float32), shape) == 0
    # At a distance of 50, scikit-image counts pairs far faster than mahotas does.
    matrices = graycomatrix(large, valid, distance=50)[:, :, 0].T.astype(np.int32)
    statistics = mahotas.features.texture.haralick_features(matrices).ravel()
    # scikit-image wants integers for its patterns.
    patterns = lbp(cv2.normalize(large, None, 0, 65535, cv2.NORM_MINMAX, cv2.CV_16U), valid, 3)
    return np.concatenate([nstf(image, mask), statistics, patterns]).astype(np.float32)


def unit(image, mask=None):
    low, high = cv2.minMaxLoc(image, None if mask is None else mask.view(np.uint8))[:2]
    return (image.astype(np.float32) - low) / (high - low or 1)


def resize(image, shape):
    smaller = np.minimum(image.shape, shape).tolist()
    image = cv2.resize(image, smaller[::-1], interpolation=cv2.INTER_AREA)
    return cv2.resize(image, shape[::-1], interpolation=cv2.INTER_LINEAR)


def quantize(image, mask, levels):
    """Levels from 0; with a mask from 1, and 0 outside it."""
    codes = np.minimum(unit(image, mask) * levels, levels - 1)
    if mask is not None:
        codes = np.where(mask, codes + 1, 0)
    return codes.astype(np.uint8 if mask is None or levels < 256 else np.uint16)


def haralick(image, mask=None, levels=16):
    codes = quantize(image, mask, levels)
    return mahotas.features.haralick(codes, ignore_zeros=mask is not None).ravel()


def graycomatrix(image, mask, distance):
    skipped = int(mask is not None)
    codes, angles = quantize(image, mask, 16), np.arange(4) * np.pi / 4
    matrices = feature.graycomatrix(codes, [distance], angles, 16 + skipped, symmetric=True)
    return matrices[skipped:, skipped:]


def graycoprops(image, mask=None):
    matrices = graycomatrix(image, mask, distance=1)
    names = ("ASM", "contrast", "correlation", "dissimilarity", "homogeneity")
    return np.ravel([feature.graycoprops(matrices, name) for name in names])


def lbp(image, mask=None, bands=1):
    codes = feature.local_binary_pattern(image, 24, 3, "uniform").astype(np.uint8)
    if mask is not None:
        codes[cv2.erode(mask.view(np.uint8), np.ones((7, 7), np.uint8)) == 0] = 26
    parts = np.array_split(codes[3:-3, 3:-3], bands)
    counts = np.array([np.bincount(part.ravel(), minlength=27)[:26] for part in parts])
    return (counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)).ravel()


def phase_congruency(plane):
    """The maximum moment, since the library does not offer our pooling. The filters are equal."""
    with np.errstate(all="ignore"):
        return np.nan_to_num(phasecong3(plane, return_eo=False)[0]).astype(np.float32)


def shape_image(image, mask=None):
    image = unit(image, mask)
    if mask is not None:
        x, y, width, height = cv2.boundingRect(mask.view(np.uint8))
        image = np.where(mask, image, image[mask].mean())[y : y + height, x : x + width]
    image = resize(image, (SIZE, SIZE))
    low, high = np.quantile(image, [0.01, 0.99]).tolist()
    adjusted = np.clip((image - low) / (high - low or 1), 0, 1)
    diffused = anisotropic_diffusion(adjusted, niter=15, kappa=30 / 255, gamma=0.2, option=2)
    smooth = cv2.GaussianBlur(diffused, (0, 0), np.sqrt(2))
    dx, dy = (cv2.Sobel(smooth, -1, *order, scale=8000) for order in ((1, 0), (0, 1)))
    high = float(np.quantile(cv2.magnitude(dx, dy), 0.7))
    edges = cv2.Canny(dx.astype(np.int16), dy.astype(np.int16), 0.4 * high, high, L2gradient=True)
    return phase_congruency(edges / np.float32(255)) * phase_congruency(adjusted)


@cache
def gabor_spectra():
    y, x = np.mgrid[-16:17, -16:17]
    bank, ratio, half_peak = [], np.sqrt(8), 2 * np.log(2)
    for frequency in 0.05 * ratio ** np.arange(3):
        su = (ratio - 1) * frequency / ((ratio + 1) * np.sqrt(half_peak))
        sv = np.tan(np.pi / 12) * np.sqrt(frequency**2 / half_peak - su**2)
        for angle in np.arange(6) * np.pi / 6:
            u, v = x * np.cos(angle) + y * np.sin(angle), y * np.cos(angle) - x * np.sin(angle)
            exponent = 2j * np.pi * frequency * u - 2 * np.pi**2 * ((su * u) ** 2 + (sv * v) ** 2)
            bank.append(2 * np.pi * su * sv * np.exp(exponent))
    return fft.fft2(bank, (SIZE + 32, SIZE + 32)).astype(np.complex64)


def nstf(image, mask=None):
    spectrum = fft.fft2(shape_image(image, mask), (SIZE + 32, SIZE + 32))
    responses = fft.ifft2(spectrum * gabor_spectra(), overwrite_x=True)
    values = np.maximum(np.abs(responses[:, 16:-16, 16:-16]), 1e-6)
    logs = np.log(values)
    roots = np.sqrt(values)
    terms = (-values * logs, (values > 1) + np.minimum(values * values, 1), -2 * logs, -values)
    i, j = np.indices((SIDE, SIDE), np.float32)
    diagonal = np.sqrt(np.abs(i - j) / 2)
    rows = []
    for y, x in CORNERS:
        tile = np.s_[:, y : y + SIDE, x : x + SIDE]
        moment = np.einsum("kij,ij->k", roots[tile], diagonal)
        sums = (term[tile].sum(axis=(1, 2)) for term in terms)
        rows.append(np.stack([moment, *sums, values[tile].std(axis=(1, 2), ddof=1)], axis=1))
    return np.ravel(rows)


def wavelet(image, mask=None):
    return wavelet_energies(shape_image(image, mask))


def wavelet_energies(shape):
    tiles = np.array([shape[y : y + SIDE, x : x + SIDE] for y, x in CORNERS])
    _, (horizontal, vertical, _) = pywt.dwt2(tiles, "sym4", "symmetric")
    return np.square([horizontal, vertical]).mean(axis=(2, 3)).T.ravel()


def region(image, mask=None):
    if mask is None:
        labels = measure.label(image > filters.threshold_otsu(image))
        mask = labels == np.bincount(labels.ravel())[1:].argmax() + 1
    (found,) = measure.regionprops(mask.view(np.uint8))
    names = "area perimeter eccentricity euler_number axis_major_length axis_minor_length"
    return np.array([*(found[name] for name in names.split()), found.orientation])


def hu(floats):
    return cv2.HuMoments(cv2.moments(floats))


def scaled_hu(image, mask=None):
    return hu(unit(image) if mask is None else unit(image, mask) * mask)
