"""Fisher vectors of gradient histograms."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache
from itertools import product
from typing import Any, ClassVar, Literal

import numpy as np

from texture_core import kernels
from texture_core.features.family import TextureFamily
from texture_core.features.image import Image
from texture_core.features.intermediates.codebooks import Vocabulary
from texture_core.features.intermediates.subject import SIZES, field, pyramid
from texture_core.kernels.arrays import Array, Floats

_SMALLEST = 40


def _describe(image: Image) -> Iterator[Floats]:
    for size, plane, share in image.shared(pyramid):
        if size >= _SMALLEST:
            yield kernels.gradients.descriptors(plane, share)


GRADIENTS = Vocabulary(
    "gradients", _describe, context=("x", "y"), components=28, gaussians=8, spreads=2
)
SYMMETRIES = list(product(range(2), range(4), range(2)))
"""Inversions, quarter turns and mirrors, in the order of the codebook's twins."""
TURN, MIRROR = np.array([[0, 1], [-1, 0]]), np.diag([-1, 1])
"""What they do to a position, as (right, down)."""

# The twins' values are mixed into these parts. A left-right mirror keeps the first four, and
# negates the others. Each has an even half, and an odd one that inversion negates.
_PARTS = (
    *("any", "upright_axis", "upright_down1", "upright_down2"),
    *("handed_right1", "handed_right2", "handed_spin", "handed_slant"),
)
_HALVES = ("even", "odd")
_BLOCKS = (range(1), range(1, 4), range(4, 8))
# After a quarter turn, each part is this one from before it, with this sign.
_SOURCES, _SIGNS = [0, 1, 4, 5, 2, 3, 6, 7], np.array([1, -1, -1, -1, 1, 1, 1, -1])
_ALIGNED_SIZES, _ALIGNED_TERMS = (64, 48, 36, 28), 20
_SHORT_PARTS, _SHORT_TERMS = 2, 7
"""The last parts are the least telling, and keep only their first values."""


class Fisher(TextureFamily):
    """A Fisher vector of local gradient histograms at 11 sizes: shapes, and where they lie.

    Blank borders are trimmed, and the rest is resampled to longer sides of 400 to 40 pixels.
    Histograms of 8 directions in 3 x 3 cells of 4 x 4 pixels are pooled under a fixed mixture of
    128 Gaussians, so nothing is fitted to your images. The values come in three blocks: those that
    ignore quarter turns and mirrors, those that ignore only a left-right mirror, and the handed.
    """

    version: ClassVar[int] = 2
    standardize: ClassVar[bool] = False
    ignores_strays: ClassVar[bool] = True

    handed: bool | Literal["both"] = False
    """False: values that a left-right mirror keeps. True: values whose sign it flips. A model
    needs `"both"` to follow a quarter turn."""

    def names(self) -> list[str]:
        places = product(_PARTS, _HALVES, range(GRADIENTS.gaussians), GRADIENTS.terms)
        names = np.array([f"{part}_{half}_g{k}_{term}" for part, half, k, term in places])
        return list(map(str, names[_kept(self._blocks).ravel()]))

    @property
    def blocks(self) -> tuple[int, ...]:
        return tuple(int(_kept((block,)).sum()) for block in self._blocks)

    @property
    def block_weights(self) -> tuple[float, ...]:
        return (0.7, 0.8, 0.4) if self.handed == "both" else super().block_weights

    @property
    def working_side(self) -> int:
        return SIZES[0]

    def depends_on(self) -> dict[str, Any]:
        return GRADIENTS.versions

    def compute(self, image: Image) -> Array:
        values: Array = _mixed(image.shared(GRADIENTS.encode))[_kept(self._blocks)]
        return values

    def turned(self, values: Array) -> Array | None:
        if self.handed != "both":  # a quarter turn trades handed values for the others
            return None
        return self._rearranged(values, _SOURCES, _SIGNS[:, None])

    def inverted(self, values: Array) -> Array:
        return self._rearranged(values, slice(None), np.array([1, -1]))

    @property
    def _blocks(self) -> tuple[range, ...]:
        return {"both": _BLOCKS, False: _BLOCKS[:2], True: _BLOCKS[2:]}[self.handed]

    def _rearranged(self, values: Array, sources: list[int] | slice, signs: Array) -> Array:
        kept = _kept(self._blocks)
        whole = np.zeros(kept.shape, values.dtype)
        whole[kept] = values
        return np.asarray((whole[sources] * signs[..., None, None])[kept])


class Aligned(TextureFamily):
    """The shapes in a subject that is turned to stand on its longest axis, whatever its angle.

    The picture is centred on its edges, turned and resampled to squares of 64 to 28 pixels. Its
    gradient histograms are pooled as `fisher` pools them, alike for both ends and both sides.
    """

    standardize: ClassVar[bool] = False
    ignores_strays: ClassVar[bool] = True

    def names(self) -> list[str]:
        terms = GRADIENTS.terms[:_ALIGNED_TERMS]
        places = product(("any", "axis"), _HALVES, range(GRADIENTS.gaussians), terms)
        return [f"{part}_{half}_g{k}_{term}" for part, half, k, term in places]

    @property
    def working_side(self) -> int:
        return _ALIGNED_SIZES[0]

    def depends_on(self) -> dict[str, Any]:
        return GRADIENTS.versions

    def compute(self, image: Image) -> Array:
        square = kernels.pyramid.align(image.shared(field), _ALIGNED_SIZES[0])
        levels = kernels.pyramid.levels(square, _ALIGNED_SIZES)
        found = np.vstack([kernels.gradients.descriptors(level, 1) for level in levels])
        vector = GRADIENTS.summarise([found])
        return _mixed(vector)[:2, ..., :_ALIGNED_TERMS].ravel()

    def inverted(self, values: Array) -> Array:
        return np.ravel(values.reshape(2, len(_HALVES), -1) * np.array([[1], [-1]]))


def _mixed(vector: Array) -> Array:
    """From twins to parts and halves."""
    mixed = _mixing() @ vector.reshape(len(SYMMETRIES), -1)
    return np.reshape(mixed, (len(_PARTS), len(_HALVES), *vector.shape[1:]))


@cache
def _kept(blocks: tuple[range, ...]) -> Array:
    """Which values of each part, half, Gaussian and term these blocks hold."""
    kept = np.zeros((len(_PARTS), len(_HALVES), GRADIENTS.gaussians, len(GRADIENTS.terms)), bool)
    kept[blocks[0].start : blocks[-1].stop] = True
    kept[-_SHORT_PARTS:, ..., _SHORT_TERMS:] = False
    return kept


@cache
def _mixing() -> Array:
    """The weight of each twin in each half of each part: the symmetries' Fourier transform."""
    columns = []
    for inversions, turns, mirrors in SYMMETRIES:
        matrix = np.linalg.matrix_power(TURN, turns) @ np.linalg.matrix_power(MIRROR, mirrors)
        (right, down), axis, spin = 2**0.5 * matrix.T, (-1) ** turns, (-1) ** mirrors
        parts = [1, axis, *down, *right, spin, spin * axis]
        columns.append(np.outer(parts, [1, (-1) ** inversions]))
    return np.asarray(np.concatenate(np.dstack(columns)) / len(SYMMETRIES) ** 0.5, np.float32)
