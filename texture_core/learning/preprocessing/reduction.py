"""Per-block scaling and PCA, so that no family outweighs another by its units or its width."""

from __future__ import annotations

from collections.abc import Container, Sequence
from dataclasses import dataclass
from functools import cache, partial, reduce

import numpy as np

from texture_core.learning.arrays import Flags, Floats, Integers, Stored, chunks, spans
from texture_core.learning.examples import Block
from texture_core.learning.rows import LazyRows, Matrix

PCA_ROWS = 3000
"""Principal axes come from a random sample of at most this many rows."""
EXACT_PCA_SIDE = 800
"""PCA is randomised when the rows and the columns both outnumber this."""


@dataclass(frozen=True, eq=False)
class BlockMap(Stored):
    """``gain * ((features[:, start:stop] - mean) * scale) @ axes``, in the features' precision."""

    start: int
    mean: Floats
    scale: Floats
    axes: Floats | None
    gain: float
    skips_blanks: bool | None = None
    """Whether a block of zeros stands for one that was not measured, and so counts as the mean."""

    @property
    def columns(self) -> slice:
        return slice(self.start, self.start + len(self.mean))

    @property
    def width(self) -> int:
        return len(self.mean) if self.axes is None else int(self.axes.shape[1])

    def is_blank(self, features: Floats) -> Flags:
        return np.asarray(~features[:, self.columns].any(axis=1))

    def scaled(self, features: Floats) -> Floats:
        """The block before PCA and weighting: centred, with unit total variance."""
        values: Floats = features[:, self.columns] - self.mean
        values *= self.scale
        return values

    def __call__(self, features: Floats) -> Floats:
        values = self.scaled(features)
        if self.skips_blanks:
            values[self.is_blank(features)] = 0
        if self.axes is not None:
            values = values @ self.axes.astype(values.dtype, copy=False)
        values *= self.gain
        return values


@dataclass(frozen=True, eq=False)
class Reduction(Stored):
    maps: tuple[BlockMap, ...]

    @property
    def widths(self) -> tuple[int, ...]:
        return tuple(part.width for part in self.maps)

    def __call__(self, features: Floats) -> Floats:
        return np.hstack([part(features) for part in self.maps])

    def of_rows(self, features: Matrix, rows: Integers) -> Floats:
        """``self(features[rows])`` without that copy."""
        return self._lazily(features, rows).load()

    def held_if_small(self, features: Matrix, rows: Integers) -> Matrix:
        """Return the reduced rows, which are computed again at each use if they are too many to
        hold.
        """
        vectors = self._lazily(features, rows)
        return vectors.load() if vectors.is_small else vectors

    def _lazily(self, features: Matrix, rows: Integers) -> LazyRows:
        return LazyRows.of(features).select(rows).then(self, sum(self.widths))

    @classmethod
    def fit(
        cls,
        features: Matrix,
        rows: Integers,
        blocks: Sequence[Block],
        seed: int,
        only: Container[str] | None = None,
    ) -> Reduction:
        """Fit on ``features[rows]``, for all blocks or ``only`` those of some names.

        Each block ends with a total variance of its weight squared.
        """
        mean, variance = moments(features, rows)
        # A column that varies by rounding alone would be blown up into pure noise.
        varies = np.sqrt(variance) > np.maximum(1e-6 * np.abs(mean), 1e-30)
        random = np.random.default_rng(seed)
        sample = rows if len(rows) <= PCA_ROWS else random.choice(rows, PCA_ROWS, replace=False)
        maps, sampled = [], cache(lambda: features[sample])
        for block, columns in zip(blocks, spans([block.width for block in blocks]), strict=True):
            if only is not None and block.name not in only:
                continue
            scale = _scale(variance[columns], varies[columns], block.standardize)
            centre = mean[columns].astype(np.float32)
            axes, gain = None, block.weight
            if block.pca is not None and block.pca < block.width:
                values = sampled()[:, columns] - centre
                values *= scale
                axes = principal_axes(values, min(block.pca, len(sample) - 1), seed)
                kept = float(np.square(values @ axes).sum(dtype=np.float64)) / len(sample)
                gain /= kept**0.5 or 1.0
            maps.append(BlockMap(columns.start, centre, scale, axes, gain))
        return cls(tuple(maps))


def moments(features: Matrix, rows: Integers) -> tuple[Floats, Floats]:
    """The mean and variance of each column of ``features[rows]``, in double precision."""
    origin = features[rows[:1]][0].astype(np.float64)  # near the mean, so squares do not cancel
    parts = LazyRows.of(features).select(rows).batches(partial(_sums, origin))
    total, squares = reduce(np.add, parts)
    shift = total / len(rows)
    return origin + shift, np.maximum(squares / len(rows) - shift**2, 0)


def _sums(origin: Floats, features: Floats) -> Floats:
    sums = np.zeros((2, len(origin)))
    for chunk in chunks(len(features), 64):
        values = features[chunk] - origin
        sums += values.sum(axis=0), np.einsum("ij,ij->j", values, values)
    return sums


def _scale(variance: Floats, varies: Flags, standardize: bool) -> Floats:
    scale = np.zeros(len(variance), np.float32)
    if varies.any():
        spread = variance[varies] * varies.sum() if standardize else variance[varies].sum()
        scale[varies] = spread**-0.5
    return scale


def principal_axes(centred: Floats, count: int, seed: int) -> Floats:
    """Up to ``count`` orthonormal columns that keep the most variance, largest first.

    Directions without variance are left out, but there is always one column.
    """
    if min(centred.shape) > max(EXACT_PCA_SIDE, 2 * count):
        # Halko, Martinsson and Tropp's range finder, with one power iteration.
        random = np.random.default_rng(seed)
        sketch = random.standard_normal((count + 32, len(centred)), np.float32) @ centred
        basis = spectrum((centred @ spectrum(sketch)[1]).T @ centred)[1]
        return basis @ spectrum(centred @ basis, count)[1]
    return spectrum(centred, count)[1]


def spectrum(matrix: Floats, count: int | None = None) -> tuple[Floats, Floats]:
    """The leading eigenvalues and eigenvectors of ``matrix.T @ matrix``, by its shorter side."""
    wide = matrix.shape[0] < matrix.shape[1]
    values, vectors = np.linalg.eigh(matrix @ matrix.T if wide else matrix.T @ matrix)
    values, vectors = values[::-1], vectors[:, ::-1]
    rank = int((values > values[0] * np.finfo(matrix.dtype).eps).sum())
    if rank == 0:
        return np.zeros(1, matrix.dtype), np.zeros((matrix.shape[1], 1), matrix.dtype)
    values, vectors = values[:rank][:count], np.ascontiguousarray(vectors[:, :rank][:, :count])
    return values, matrix.T @ (vectors / np.sqrt(values)) if wide else vectors
