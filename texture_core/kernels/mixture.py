"""Fisher vectors of local descriptors under a Gaussian mixture that has their symmetries."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from texture_core.kernels import lanes, scratch
from texture_core.kernels.arrays import Array, Doubles, Floats
from texture_core.kernels.jit import INT, helper, kernel, reads, writes
from texture_core.kernels.lanes import BLOCK, WIDTH, load, load_32, load_four, store

LEAST_SHARE = 0.002
"""Taken off each Gaussian's share of a descriptor, which leaves most of them none."""
_ROW_POWER, _ROW_FLOOR, _VALUE_POWER = 0.8, 0.01, 0.6
_RUN = 32
"""So many of a point's sums stay in registers."""


def blank_descriptors(count: int, width: int) -> Floats:
    """A row for each descriptor: its weight, then its values. Spare rows fill the last block."""
    rows = np.empty((count + -count % BLOCK, 1 + width), np.float32)
    rows[count:] = 0
    return rows


class Products(NamedTuple):
    """Sparse matrices that multiply a block of descriptors, one after another."""

    stages: Array
    """Where each matrix starts among the pairs."""
    pairs: Array
    """For two rows, where their terms start and end, and where their two results go."""
    places: Array
    """Where each term's input lies."""
    factors: Floats
    """What multiplies that input for either row."""


@dataclass(frozen=True, eq=False)
class Codebook:
    """Axes that take a descriptor's values to a point, and a diagonal mixture over the points.

    Turning, mirroring or inverting an image multiplies each point by one of the ``symmetries``,
    which are permutations with signs. Each Gaussian listed here has a twin for each of them.
    """

    axes: Floats
    symmetries: Floats
    means: Floats
    variances: Floats
    priors: Floats

    def moments(self, batches: Iterable[Floats]) -> Doubles:
        """Weighted sums of 1, x and x^2 in each Gaussian's share of the descriptors.

        The shape is (symmetries, Gaussians, 1 + 2 dimensions). Entry s is what the listed Gaussians
        would get from the image after symmetry s.
        """
        return self._unfolded(self._sums(batches)).astype(np.float64)

    def fisher_vector(self, batches: Iterable[Floats]) -> Floats:
        """Gradients for each Gaussian's prior, mean and variance, shaped as ``moments``.

        A Gaussian's row is divided by its length to the power 0.8, and each value is raised to the
        power 0.6, so that a pattern that repeats does not drown the rest. The whole has length 1.
        """
        sums = self._sums(batches)
        _normalise(sums, *self._twins, len(self.axes), np.empty(len(sums), np.float32))
        return self._unfolded(sums)

    def _sums(self, batches: Iterable[Floats]) -> Floats:
        """For each twin, the sums of a point and then those of its square."""
        sums = scratch.borrow("sums", (len(self.symmetries) * len(self.priors), 2 * self._width))
        sums[:] = 0
        work = scratch.borrow("block", (2, self._longest, BLOCK))
        points = scratch.borrow("points", (BLOCK, self._width))
        for rows in batches:
            _accumulate(rows, *self._products, len(self.axes), work, points, sums)
        return sums

    def _unfolded(self, sums: Floats) -> Floats:
        order, signs = self._undoing
        return np.asarray(sums.take(order) * signs)

    @cached_property
    def _twins(self) -> tuple[Floats, Floats, Floats]:
        """Each twin's means, the inverses of its deviations, and the inverse root of its prior."""
        means = np.concatenate(self.means @ self.symmetries)
        scales = np.concatenate(self.variances**-0.5 @ np.abs(self.symmetries))
        spare = ((0, 0), (0, self._width - len(self.axes)))
        gains = np.tile(self.priors**-0.5, len(self.symmetries))
        return (
            np.pad(means, spare).astype("f"),
            np.pad(scales, spare).astype("f"),
            gains.astype("f"),
        )

    @property
    def _width(self) -> int:
        """Of a point, which is followed by 1 and then by zeros."""
        return (len(self.axes) // _RUN + 1) * _RUN

    @cached_property
    def _longest(self) -> int:
        """The most values that a descriptor has at any stage."""
        return int(
            max(*2 * np.diff(self._products.stages), 2 * self._width, 1 + self.axes.shape[1])
        )

    @cached_property
    def _undoing(self) -> tuple[Array, Floats]:
        """For each moment, its place among the twins' sums, and its sign."""
        count, width = len(self.axes), self._width
        sources, signs = np.abs(self.symmetries).argmax(axis=2), self.symmetries.sum(axis=2)
        order = np.hstack([np.full((len(signs), 1), count), sources, width + sources])
        starts = np.arange(len(signs) * len(self.priors)).reshape(len(signs), -1, 1) * 2 * width
        signs = np.pad(signs.astype(np.float32), ((0, 0), (1, count)), constant_values=1)
        return starts + order[:, None], signs[:, None].repeat(len(self.priors), axis=1)

    @cached_property
    def _products(self) -> Products:
        """Four sparse matrices: two give the point, and two the log densities from its powers.

        Twins differ mostly in signs, so the factors take a third of the work of the whole matrices.
        """
        count, width = len(self.axes), self._width
        means, variances = self.means.astype(np.float64), self.variances.astype(np.float64)
        constant = np.log(self.priors) - (np.log(variances) + means**2 / variances).sum(axis=1) / 2
        density = np.zeros((len(self.symmetries), len(self.priors), 2 * width))
        density[..., :count], density[..., count] = means / variances @ self.symmetries, constant
        density[..., width : width + count] = -0.5 / variances @ np.abs(self.symmetries)
        folds, axes = _factors(np.pad(self.axes, ((0, width - count), (1, 0))).T)
        signs, parts = _factors(np.concatenate(density))
        return _stacked([folds.T, axes.T, parts, signs])


def _factors(matrix: Array) -> tuple[Array, Array]:
    """Signs and values whose product is the matrix. Rows that differ only in signs share values."""
    kinds = np.unique(np.abs(matrix), axis=0, return_inverse=True)[1].ravel()
    signs, values = [], []
    for kind in np.unique(kinds[matrix.any(axis=1)]):
        first = matrix[kinds == kind][0]
        patterns = np.sign(matrix * first) * (kinds == kind)[:, None]
        for pattern in np.unique(patterns[:, first != 0], axis=1).T:
            signs.append(pattern)
            values.append(first * (pattern == patterns.T).all(axis=1))
    return np.transpose(signs), np.array(values)


def _stacked(matrices: list[Array]) -> Products:
    """Rows go in pairs that need the same inputs, if they can, so that one load serves both."""
    places: list[int] = []
    stages, pairs, factors = [0], [], []
    for matrix in matrices:
        order = np.lexsort(matrix.T != 0)
        for rows in np.pad(order, (0, len(order) % 2), "edge").reshape(-1, 2):
            columns = np.flatnonzero(matrix[rows].any(axis=0))
            pairs.append([len(places), len(places) + len(columns), *(BLOCK * rows)])
            places += list(BLOCK * columns)
            factors += list(matrix[rows].T[columns])
        stages.append(len(pairs))
    indices = (np.array(part, np.uint32) for part in (stages, pairs, places))
    return Products._make([*indices, np.array(factors, np.float32)])


@helper
def _multiply(pairs: Array, places: Array, factors: Floats, source: Floats, target: Floats) -> None:
    for pair in range(len(pairs)):
        first = second = lanes.four_zeros()
        for term in range(np.uintp(pairs[pair, 0]), np.uintp(pairs[pair, 1])):
            values = load_four(source, places[term])
            first += values * factors[term, 0]
            second += values * factors[term, 1]
        store(target, pairs[pair, 2], first)
        store(target, pairs[pair, 3], second)


@helper
def _share(logs: Floats, weights: Any) -> None:
    """Each column becomes its softmax less a little, times its weight."""
    top, total = load_four(logs, 0), lanes.four_zeros()
    for at in range(0, logs.size, BLOCK):
        top = lanes.maximum(top, load_four(logs, at))
    for at in range(0, logs.size, BLOCK):
        odds = lanes.exp(lanes.maximum(load_four(logs, at) - top, -16))
        total += odds
        store(logs, at, odds)
    gain, least = weights / total, total * LEAST_SHARE
    for at in range(0, logs.size, BLOCK):
        store(logs, at, (load_four(logs, at) - least) * gain)


@helper
def _add(shares: Floats, points: Floats, sums: Floats) -> None:
    """A point has a positive share in only a few Gaussians, so each visits just its own."""
    width = points.shape[1]
    for gaussian in range(len(shares)):
        for at in range(0, width, _RUN):
            members, own = lanes.positive(load_four(shares, gaussian * BLOCK)), sums[gaussian]
            if not members:
                break
            first, second = load_32(own, at), load_32(own, width + at)
            while members:
                member = lanes.lowest_bit(members)
                members &= members - np.uint64(1)
                values = load_32(points[member], at)
                weighted = values * shares[gaussian, member]
                first += weighted
                second += weighted * values
            store(own, at, first)
            store(own, width + at, second)


@kernel(
    (
        reads("float32"),
        reads("uint32", 1),
        reads("uint32"),
        reads("uint32", 1),
        reads("float32"),
        INT,
        writes("float32", 3),
        writes("float32"),
        writes("float32"),
    )
)
def _accumulate(
    rows: Floats,
    stages: Array,
    pairs: Array,
    places: Array,
    factors: Floats,
    count: int,
    work: Floats,
    points: Floats,
    sums: Floats,
) -> None:
    """A block of descriptors at a time goes to and fro between the halves of ``work``."""
    width, here = points.shape[1], work[0]
    for block in range(len(rows) // BLOCK):
        lanes.transpose(rows[block * BLOCK : (block + 1) * BLOCK], here)
        weights = load_four(here, 0)
        for stage in range(4):
            own = pairs[stages[stage] : stages[stage + 1]]
            _multiply(own, places, factors, work[stage % 2], work[1 - stage % 2])
            if stage == 1:
                store(here, count * BLOCK, lanes.four_zeros() + 1)
                lanes.transpose(here[:width], points)
                for at in range(0, width * BLOCK, BLOCK):
                    store(here, width * BLOCK + at, load_four(here, at) * load_four(here, at))
        _share(here[: len(sums)], weights)
        _add(here[: len(sums)], points, sums)


@kernel(
    (
        writes("float32"),
        reads("float32"),
        reads("float32"),
        reads("float32", 1),
        INT,
        writes("float32", 1),
    )
)
def _normalise(
    sums: Floats, means: Floats, scales: Floats, gains: Floats, count: int, squares: Floats
) -> None:
    """The sums become the Fisher vector. Spare lanes have a scale of 0, and become 0."""
    width = means.shape[1]
    for twin in range(len(sums)):
        row, weight, length = sums[twin], sums[twin, count], lanes.zeros()
        for at in range(0, width, WIDTH):
            mean, scale = load(means[twin], at), load(scales[twin], at)
            offset = load(row, at) - weight * mean
            spread = (load(row, width + at) - mean * (load(row, at) + offset)) * (scale * scale)
            first, second = offset * scale, (spread - weight * (scale >= 1e-30)) * 0.5**0.5
            length += first * first + second * second
            store(row, at, first)
            store(row, width + at, second)
        row[count] = weight
        squares[twin] = (lanes.total(length) + weight * weight) * gains[twin] ** 2
    floor, length = 1e-30, lanes.zeros()
    for square in squares:
        floor += _ROW_FLOOR * square / len(squares)
    for twin in range(len(sums)):
        row, gain = sums[twin], gains[twin] / (squares[twin] + floor) ** (_ROW_POWER / 2)
        for at in range(0, len(row), WIDTH):
            value = load(row, at) * gain
            value *= lanes.exp((_VALUE_POWER - 1) * lanes.log(abs(value) + 1e-30))
            length += value * value
            store(row, at, value)
    unit = 1 / (np.sqrt(lanes.total(length)) or 1)
    for at in range(0, sums.size, WIDTH):
        store(sums, at, load(sums, at) * unit)
