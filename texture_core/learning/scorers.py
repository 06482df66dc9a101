"""What a trained classifier is: plain arrays that give each class a score, with NumPy alone."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace

import numpy as np

from texture_core.learning.arrays import (
    CHUNK_ROWS,
    Floats,
    Integers,
    Stored,
    chunks,
    log_sum_exp,
    spans,
    squared_distances,
)
from texture_core.learning.rows import Matrix


@dataclass(frozen=True, eq=False)
class Scorer(Stored, ABC):
    shares: Floats | None = field(default=None, kw_only=True)
    """Where the blocks' weights were learned, each block's share of the weighted variance."""

    @property
    def keeps_rows(self) -> bool:
        """Whether training images' features are among the arrays."""
        return True

    def shifted(self, offsets: Floats) -> Scorer:
        """Return a scorer that adds these offsets to the scores."""
        return OffsetScorer(self, offsets, shares=self.shares)

    def __call__(self, vectors: Matrix) -> Floats:
        """One row of class scores for each vector, in the vectors' precision. The highest wins."""
        parts = chunks(len(vectors), self._rows_at_once)
        return np.vstack([self._score(vectors[chunk]) for chunk in parts])

    @property
    def _rows_at_once(self) -> int:
        return CHUNK_ROWS

    @abstractmethod
    def _score(self, vectors: Floats) -> Floats: ...


@dataclass(frozen=True, eq=False)
class LinearScorer(Scorer):
    weights: Floats
    bias: Floats

    @property
    def keeps_rows(self) -> bool:
        return False

    def shifted(self, offsets: Floats) -> Scorer:
        return replace(self, bias=self.bias + offsets)

    def _score(self, vectors: Floats) -> Floats:
        return vectors @ self.weights + self.bias


def gaussian_kernel(left: Floats, right: Floats) -> Floats:
    """``exp(-distance^2)`` between all rows."""
    return gaussian(squared_distances(left, right.astype(left.dtype, copy=False)))


def gaussian(squared: Floats) -> Floats:
    """``exp(-squared)``, in place. The cap keeps denormal numbers, which are slow, out of BLAS."""
    np.minimum(squared, 30, out=squared)
    np.exp(np.negative(squared, out=squared), out=squared)
    return squared


@dataclass(frozen=True, eq=False)
class KernelScorer(Scorer):
    """``exp(-|stretch * x - centres|^2) @ weights``."""

    stretch: Floats
    """One factor a column: the kernel's width and the blocks' weights."""
    centres: Floats
    weights: Floats

    def _score(self, vectors: Floats) -> Floats:
        return gaussian_kernel(vectors * self.stretch, self.centres) @ self.weights


@dataclass(frozen=True, eq=False)
class PairwiseScorer(Scorer):
    """One-against-one machines. A class scores its worst margin against any other class.

    The layout is LIBSVM's: centres are sorted by class, and a centre has one coefficient for each
    of the other classes.
    """

    stretch: Floats
    centres: Floats
    counts: Integers
    coefficients: Floats
    bias: Floats
    """Antisymmetric: ``bias[i, j]`` favours class i over class j."""

    @property
    def _rows_at_once(self) -> int:
        return min(CHUNK_ROWS, 1 + 2**22 // self.bias.size)  # each row has a margin for every pair

    def _score(self, vectors: Floats) -> Floats:
        kernel = gaussian_kernel(vectors * self.stretch, self.centres)
        classes = np.arange(len(self.counts))
        support = np.zeros((len(classes), len(classes), len(vectors)))
        for own, centres in enumerate(spans(self.counts.tolist())):
            support[own, classes != own] = (
                np.abs(self.coefficients[:, centres]) @ kernel[:, centres].T
            )
        margins = support - support.transpose(1, 0, 2) + self.bias[..., None]
        margins[classes, classes] = np.inf
        worst: Floats = margins.min(axis=1).T
        return worst


@dataclass(frozen=True, eq=False)
class ParzenScorer(Scorer):
    """The logarithm of each class's mean of ``exp(-sharpness * |x - centre|^2)``."""

    centres: Floats
    """Sorted by class."""
    counts: Integers
    sharpness: float

    def _score(self, vectors: Floats) -> Floats:
        centres = self.centres.astype(vectors.dtype, copy=False)
        sums = log_window_sums(squared_distances(vectors, centres), self.counts, self.sharpness)
        return sums - np.log(self.counts)


def log_window_sums(squared: Floats, counts: Integers, sharpness: float) -> Floats:
    return np.column_stack(
        [log_sum_exp(squared[:, members] * -sharpness) for members in spans(counts.tolist())]
    )


@dataclass(frozen=True, eq=False)
class OffsetScorer(Scorer):
    inner: Scorer
    offsets: Floats

    def _score(self, vectors: Floats) -> Floats:
        return self.inner(vectors) + self.offsets


def winners(scores: Floats) -> Integers:
    """Each row's best class. Rounding keeps a tie from being settled by the batch's size."""
    best: Integers = np.round(scores, 9).argmax(axis=1)
    return best
