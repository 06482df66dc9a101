"""Short vectors whose distances follow those of the scaled features, and search among them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from texture_core.learning.arrays import Flags, Floats, Integers, Stored, chunks, squared_norms
from texture_core.learning.examples import Block
from texture_core.learning.preprocessing.reduction import Reduction, principal_axes
from texture_core.learning.search.duplicates import SIGNATURE_WIDTH, near_duplicates

__all__ = ["SAMPLE_ROWS", "Projection", "near_duplicates", "nearest", "widen"]

SAMPLE_ROWS = 2048
"""Rows enough to fit a projection on. One fitted on fewer improves when it is fitted again."""
DIMENSIONS = 256
_LARGEST = float(np.finfo(np.float16).max)


@dataclass(frozen=True, eq=False)
class Projection(Stored):
    """Block scaling, then the leading principal axes. It needs no labels.

    The sample has unit total variance, so unrelated images are about 1.4 apart. The first axes lie
    in the widest block alone, and the next in a block that asks for a ``signature``: they are
    the signatures that ``near_duplicates`` compares.
    """

    scaling: Reduction
    axes: Floats | None
    signatures: Integers
    """The width of each signature."""

    @classmethod
    def fit(cls, sample: Floats, blocks: Sequence[Block]) -> Projection:
        total = sum(block.weight**2 for block in blocks) ** 0.5 or 1.0
        plain = [replace(block, pca=None, weight=block.weight / total) for block in blocks]
        scaling = Reduction.fit(sample, np.arange(len(sample)), plain, seed=0)
        if sample.shape[1] <= DIMENSIONS:
            return cls(scaling, None, np.array([SIGNATURE_WIDTH]))
        scaled = scaling(sample)
        widths = signature_widths(blocks)
        leading = np.hstack(
            [_axes_within(scaled, scaling.maps[k].columns, width) for k, width in widths.items()]
        )
        scaled -= (scaled @ leading) @ leading.T
        rest = principal_axes(scaled, DIMENSIONS - leading.shape[1], seed=0)
        axes = _completed(np.hstack([leading, rest]), DIMENSIONS)
        return cls(scaling, axes, np.array(list(widths.values())))

    @property
    def width(self) -> int:
        return sum(self.scaling.widths) if self.axes is None else DIMENSIONS

    def embed(self, features: Floats) -> NDArray[np.float16]:
        """Work is in double precision, so batching changes nothing that half precision keeps."""
        vectors = np.empty((len(features), self.width), np.float16)
        for chunk in chunks(len(features), 512):
            values = self.scaling(features[chunk].astype(np.float64))
            if self.axes is not None:
                values = values @ self.axes
            vectors[chunk] = values.round(9).clip(-_LARGEST, _LARGEST) + 0.0  # no negative zero
        return vectors


def signature_widths(blocks: Sequence[Block]) -> dict[int, int]:
    """The number of axes in each signature, by the position of its block."""
    widths = {int(np.argmax([block.width for block in blocks])): SIGNATURE_WIDTH}
    if asking := [k for k, block in enumerate(blocks) if block.signature]:
        widths.setdefault(asking[0], min(blocks[asking[0]].signature, SIGNATURE_WIDTH))
    return widths


def _axes_within(scaled: Floats, columns: slice, count: int) -> Floats:
    axes = np.zeros((scaled.shape[1], count), np.float32)
    axes[columns] = _completed(principal_axes(scaled[:, columns], count, seed=0), count)
    return axes


def _completed(axes: Floats, count: int) -> Floats:
    """Add random orthonormal columns where a small sample gave fewer axes than ``count``."""
    axes = axes[:, axes.any(axis=0)]
    extra = np.random.default_rng(0).standard_normal((len(axes), count - axes.shape[1]), np.float32)
    basis: Floats = np.linalg.qr(np.hstack([axes, extra]))[0]
    return np.pad(basis, ((0, 0), (0, count - basis.shape[1])))


def nearest(
    vectors: NDArray[np.float16], query: Floats, count: int, allowed: Flags | None = None
) -> tuple[Integers, Floats]:
    """The ``count`` nearest allowed rows and their Euclidean distances, by an exact scan.

    The nearest comes first, and of equals the lowest row.
    """
    query = np.asarray(query, np.float32).ravel()
    squared = np.empty(len(vectors), np.float32)
    for chunk in chunks(len(vectors), 512):
        offsets = widen(vectors[chunk])
        offsets -= query
        squared[chunk] = squared_norms(offsets)
    rows = np.arange(len(vectors)) if allowed is None else np.flatnonzero(allowed)
    if count < len(rows):
        rows = rows[squared[rows] <= np.partition(squared[rows], count)[count]]
    rows = rows[np.argsort(squared[rows], kind="stable")[:count]]
    return rows, np.sqrt(squared[rows])


def widen(halves: NDArray[np.float16]) -> NDArray[np.float32]:
    """``astype(float32)`` for finite values, by moving bits: NumPy's own cast is not vectorised."""
    bits = halves.view(np.int16).astype(np.int32)
    bits <<= 13
    bits &= ~0x70000000  # the sign's extension into the exponent
    values = bits.view(np.float32)
    values *= 2.0**112  # the difference of the exponents' biases
    return values
