"""How brightness and two opponent colours occur together."""

from __future__ import annotations

import functools

import cv2
import numpy as np

from texture_core.kernels.arrays import Array, Doubles, Floats, Mask
from texture_core.kernels.blas import one_thread
from texture_core.kernels.jit import kernel, reads, writes


def opponents(colour: Array, mask: Mask | None, side: int) -> tuple[Array, Array]:
    """Brightness, red less green and yellow less blue as (H, W, 3), and each pixel's weight.

    The brightest valid samples are 1. A picture that is longer than ``side`` is reduced. Weights
    fall from the centre, are 0 at invalid pixels, and add up to 1.
    """
    samples = cv2.merge(list(colour))
    shares: Array = (
        np.ones(colour.shape[1:], np.float32) if mask is None else mask.astype(np.float32)
    )
    if mask is not None:
        samples = cv2.copyTo(samples, mask.view(np.uint8))
    if samples.dtype.kind == "f":  # its range may not fit in float32
        samples = samples / max(samples.max(), -samples.min(), 1e-30)
    samples = samples.astype(np.float32, copy=False)
    if (step := -(-max(shares.shape) // side)) > 1:
        size = [max(length // step, 1) for length in shares.shape[::-1]]
        samples = cv2.resize(samples, size, interpolation=cv2.INTER_AREA)
        shares = cv2.resize(shares, size, interpolation=cv2.INTER_AREA)
        samples /= np.maximum(shares, 1e-20)[..., None]
    # A median keeps a hot pixel from setting the scale, unless there is nothing else.
    white = cv2.norm(cv2.medianBlur(samples, 3), cv2.NORM_INF) or cv2.norm(samples, cv2.NORM_INF)
    if white:
        samples = np.clip(samples, -white, white) / np.float32(white)
    weights = shares * np.outer(_bell(len(shares)), _bell(shares.shape[1]))
    weights /= weights.sum()
    return cv2.transform(samples, _OPPONENTS), weights


_OPPONENTS = np.array([[1 / 3, 1 / 3, 1 / 3], [1, -1, 0], [0.5, 0.5, -1]], np.float32)


@functools.lru_cache(maxsize=256)
def _bell(length: int) -> Floats:
    """A Gaussian whose sigma is a quarter of the length."""
    return np.exp(-8 * ((np.arange(length, dtype=np.float32) + 0.5) / length - 0.5) ** 2)


@one_thread()
def second_moments(planes: Floats, weights: Floats, sigmas: tuple[float, ...]) -> Doubles:
    """The mean outer product of 1, the three planes, and each one's detail up to each sigma."""
    height, width, _ = planes.shape
    levels = np.empty((1 + len(sigmas), height, width, 4), np.float32)
    # With validity as a fourth plane, a blur can be corrected for the invalid pixels in it.
    levels[0, ..., :3], levels[0, ..., 3] = planes, weights > 0
    for level, sigma in zip(levels[1:], sigmas, strict=True):
        size = 2 * round(2.5 * sigma) + 1
        cv2.GaussianBlur(levels[0], (size, size), sigma, level, borderType=cv2.BORDER_CONSTANT)
    terms = np.zeros((height * width, 1 + 3 * len(levels)))
    _fill_terms(levels.reshape(len(levels), -1, 4), weights.reshape(-1), terms)
    return terms.T @ terms


@kernel((reads("float32", 3), reads("float32", 1), writes("float64")))
def _fill_terms(levels: Floats, weights: Floats, terms: Doubles) -> None:
    for at in range(len(weights)):
        if weights[at] > 0:
            terms[at, 0] = root = np.sqrt(weights[at])
            for plane in range(3):
                finer = levels[0, at, plane]
                terms[at, 1 + plane] = root * finer
                for level in range(1, len(levels)):
                    coarser = levels[level, at, plane] / levels[level, at, 3]
                    terms[at, 1 + 3 * level + plane] = root * (finer - coarser)
                    finer = coarser


def histogram(planes: Floats, weights: Floats, shades: int, hues: int) -> Doubles:
    """Weights by brightness and the two opponents, each shared between the two nearest bins.

    The bins of an opponent v are evenly spaced in v / (|v| + 1/4), from -2/3 to 2/3, so that pale
    stains are told apart as well as strong ones.
    """
    counts = np.zeros((shades, hues, hues))
    _count(planes.reshape(-1, 3), weights.reshape(-1), counts)
    return counts


@kernel((reads("float32"), reads("float32", 1), writes("float64", 3)))
def _count(planes: Floats, weights: Floats, counts: Doubles) -> None:
    shades, hues = counts.shape[0] - 1, counts.shape[1] - 1
    for at in range(len(weights)):
        red, yellow = planes[at, 1], planes[at, 2]
        a = min(max(planes[at, 0], 0.0), 1.0) * shades
        b = min(max(0.5 + 0.75 * red / (abs(red) + 0.25), 0.0), 1.0) * hues
        c = min(max(0.5 + 0.75 * yellow / (abs(yellow) + 0.25), 0.0), 1.0) * hues
        i, j, k = min(int(a), shades - 1), min(int(b), hues - 1), min(int(c), hues - 1)
        for di in range(2):
            for dj in range(2):
                share = weights[at] * (1 - abs(a - i - di)) * (1 - abs(b - j - dj))
                counts[i + di, j + dj, k] += share * (1 - (c - k))
                counts[i + di, j + dj, k + 1] += share * (c - k)
