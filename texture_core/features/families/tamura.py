"""Tamura, Mori and Yamawaki's perceptual features."""

from __future__ import annotations

from typing import ClassVar

import numpy as np

from texture_core import kernels
from texture_core.features.family import ResampledFamily, TextureFamily
from texture_core.features.image import Image
from texture_core.kernels.arrays import Array

_WHITE = 255
_BINS = 16
_TURNS = np.subtract.outer(np.arange(_BINS), np.arange(_BINS)) % _BINS
_SQUARED_GAPS = np.minimum(_TURNS, _BINS - _TURNS) ** 2
_AGREEMENT = np.cos(2 * np.pi * _TURNS / _BINS)
_EVEN_SPREAD = float(_SQUARED_GAPS.mean())


class Tamura(TextureFamily, ResampledFamily):
    """Coarseness, contrast, directionality and line-likeness, after Tamura, Mori and Yamawaki.

    They are measured on the image scaled to 0..255, with windows of 2 to 32 pixels and the
    directions of Prewitt gradients above 12.
    """

    ignores_strays: ClassVar[bool] = True

    def names(self) -> tuple[str, ...]:
        return ("coarseness", "contrast", "directionality", "line_likeness")

    def compute(self, image: Image) -> list[float]:
        image = image.resized(self.size)
        plane = image.framed(kernels.tamura.MARGIN, _WHITE)
        _, variance, fourth_moment = kernels.moments.distribution(plane)
        counts = kernels.tamura.direction_pairs(plane, image.shape)
        pairs = counts[:, :_BINS]
        return [
            kernels.tamura.coarseness(plane, image.shape),
            variance / fourth_moment**0.25 if fourth_moment else 0,
            _directionality(counts.sum(axis=1)),
            (pairs * _AGREEMENT).sum() / max(pairs.sum(), 1),
        ]


def _directionality(histogram: Array) -> float:
    """1 where all edges lie in one or two directions, 0 where they spread evenly."""
    if not histogram.any():
        return 0
    top = int(histogram.argmax())
    around = histogram.tolist()[top:] + histogram.tolist()[: top + 1]
    # A second peak counts if it is high enough, with deep valleys on both sides.
    others = [
        k
        for k in range(2, _BINS - 1)
        if 5 * around[k] > around[0] and 2 * max(min(around[1:k]), min(around[k + 1 :])) < around[k]
    ]
    peaks = [0, max(others, key=around.__getitem__)] if others else [0]
    spread = _SQUARED_GAPS[peaks].min(axis=0) @ around[:-1] / histogram.sum()
    return max(1 - len(peaks) * float(spread) / _EVEN_SPREAD, 0)
