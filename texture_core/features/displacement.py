"""Choosing the co-occurrence distance by Zucker and Terzopoulos's chi-square measure."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike

from texture_core.errors import UsageError
from texture_core.features.families.glcm import GLCM
from texture_core.features.image import Image
from texture_core.features.intermediates.gray_levels import Quantize
from texture_core.kernels.arrays import Array, Doubles


def chi_square_curve(
    planes: Iterable[tuple[ArrayLike, ArrayLike | None]],
    *,
    max_distance: int = 32,
    size: int | None = None,
    levels: int = 16,
    quantize: Quantize = "equal-probability",
) -> Doubles:
    """How strongly gray levels depend on each other; element k - 1 is for distance k.

    Each value is a matrix's chi-square against the product of its marginals, over its number of
    pairs, averaged over the directions and the (pixels, mask) planes that have such pairs. The
    curve ends early where none has.
    """
    if max_distance < 1:
        raise UsageError("the largest distance must be at least 1")
    glcm = GLCM(size=size, levels=levels, quantize=quantize)
    totals, counts = np.zeros(max_distance), np.zeros(max_distance)
    for pixels, mask in planes:
        image = Image.checked(pixels, mask).without_strays()
        for index in range(min(max_distance, size or max(image.shape))):
            for matrix in glcm.matrices(image, index + 1):
                if matrix.any():
                    totals[index] += _chi_square(matrix)
                    counts[index] += 1
    if not counts.any():
        raise UsageError("no image has a pair of valid pixels to measure")
    return (totals / np.maximum(counts, 1))[: np.flatnonzero(counts)[-1] + 1]


def choose_distance(curve: ArrayLike) -> int:
    """The first peak beyond distance 1 that reaches half the curve's highest value.

    On natural images the curve only decays. Then it is the first distance at which it has halved,
    or the last one if it never does.
    """
    values = np.asarray(curve, dtype=float)
    half = values.max() / 2
    inner = values[1:-1]
    peaks = np.flatnonzero((inner > values[:-2]) & (inner >= values[2:]) & (inner >= half))
    if peaks.size:
        return int(peaks[0]) + 2
    halved = np.flatnonzero(values <= half)
    halved = halved[halved >= values.argmax()]
    return int(halved[0]) + 1 if halved.size else len(values)


def _chi_square(matrix: Array) -> float:
    matrix = matrix.astype(float)
    marginal = matrix.sum(axis=0)
    expected = np.maximum(np.outer(marginal, marginal), 1)
    return max(float(np.sum(matrix**2 / expected)) - 1, 0)
