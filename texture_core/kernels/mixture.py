"""Fisher vectors of local descriptors under a Gaussian mixture that has their symmetries."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from texture_core.kernels import lanes, scratch
from texture_core.kernels.arrays import Array, Doubles, Floats
from texture_core.kernels.blas import one_thread
from texture_core.kernels.jit import INDICES, kernel, reads, writes
from texture_core.kernels.lanes import WIDTH, load, store

LEAST_SHARE = 0.002
"""Taken off each Gaussian's share of a descriptor, which leaves most of them none."""


def blank_descriptors(count: int, width: int) -> Floats:
    """A row for each descriptor: its weight, then its values. Spare rows fill the last vector."""
    rows = np.empty((lanes.whole_vectors(count), 1 + width), np.float32)
    rows[count:] = 0
    return rows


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
        (linear, quadratic, kinds), count = self._log_density, len(self.axes)
        sums = np.zeros((len(linear), 2, lanes.whole_vectors(count + 1)), np.float32)
        for rows in batches:
            points = scratch.borrow("points", (len(rows), sums.shape[2]))
            shares = scratch.borrow("shares", (len(linear), len(rows)))
            points[:, count:] = 1
            np.matmul(rows[:, 1:], self.axes.T, out=points[:, :count])
            np.matmul(linear, points[:, : count + 1].T, out=shares)
            _share(shares, quadratic @ np.square(points).T, kinds, rows[:, 0].copy())
            _add(shares, points, np.empty(len(rows), np.uint32), sums)
        order, signs = self._undoing
        return np.asarray(sums.take(order) * signs)

    @one_thread()
    def fisher_vector(self, batches: Iterable[Floats]) -> Array:
        """Gradients for each Gaussian's prior, mean and variance, shaped as ``moments``.

        A Gaussian's row is divided by its length to the power 0.8, and each value is raised to the
        power 0.6, so that a pattern that repeats does not drown the rest. The whole has length 1.
        """
        rows, middle = self.moments(batches), 1 + len(self.axes)
        count, first, second = rows[..., :1], rows[..., 1:middle], rows[..., middle:]
        offset = first - count * self.means
        second[:] = ((second - self.means * (first + offset)) / self.variances - count) / 2**0.5
        first[:] = offset / np.sqrt(self.variances)
        rows /= np.sqrt(self.priors)[:, None]
        squares = np.einsum("ijk,ijk->ij", rows, rows)[..., None]
        rows /= (squares + 1e-4 * squares.mean() + 1e-30) ** 0.4
        vector = np.copysign(np.abs(rows, dtype=np.float32) ** 0.6, rows)
        return np.asarray(vector / (np.linalg.norm(vector) or 1))

    @cached_property
    def _undoing(self) -> tuple[Array, Doubles]:
        """For each moment, its place among the twins' sums, and its sign."""
        count, width = len(self.axes), lanes.whole_vectors(len(self.axes) + 1)
        sources, signs = np.abs(self.symmetries).argmax(axis=2), self.symmetries.sum(axis=2)
        order = np.hstack([np.full((len(signs), 1), count), sources, width + sources])
        starts = np.arange(len(signs) * len(self.priors)).reshape(len(signs), -1, 1) * 2 * width
        signs = np.pad(signs.astype(np.float64), ((0, 0), (1, count)), constant_values=1)
        return starts + order[:, None], signs[:, None]

    @cached_property
    def _log_density(self) -> tuple[Floats, Floats, Array]:
        """Each twin's coefficients of x and 1; the distinct ones of x^2, and each twin's choice."""
        means, variances = self.means.astype(np.float64), self.variances.astype(np.float64)
        constant = np.log(self.priors) - (np.log(variances) + means**2 / variances).sum(axis=1) / 2
        slopes = np.concatenate(means / variances @ self.symmetries)
        linear = np.column_stack([slopes, np.tile(constant, len(self.symmetries))])
        bends = np.concatenate(-0.5 / variances @ np.abs(self.symmetries))
        quadratic, kinds = np.unique(bends, axis=0, return_inverse=True)
        spare = lanes.whole_vectors(len(self.axes) + 1) - len(self.axes)
        padded = np.pad(quadratic, ((0, 0), (0, spare))).astype(np.float32)
        return linear.astype(np.float32), padded, kinds.ravel().astype(np.int64)


@kernel((writes("float32"), reads("float32"), INDICES, reads("float32", 1)))
def _share(logs: Floats, bends: Floats, kinds: Array, weights: Floats) -> None:
    """With its quadratic terms, a column becomes its softmax less a little, times its weight."""
    count = len(weights)
    for start in range(0, count, WIDTH):
        top, total = lanes.zeros() - np.inf, lanes.zeros()
        for row in range(len(logs)):
            log = load(logs, row * count + start) + load(bends, kinds[row] * count + start)
            top = lanes.maximum(top, log)
            store(logs, row * count + start, log)
        for at in range(start, logs.size, count):
            odds = lanes.exp(lanes.maximum(load(logs, at) - top, -16))
            total += odds
            store(logs, at, odds)
        gain = load(weights, start) / total
        for at in range(start, logs.size, count):
            store(logs, at, (load(logs, at) - total * LEAST_SHARE) * gain)


@kernel((reads("float32"), reads("float32"), writes("uint32", 1), writes("float32", 3)))
def _add(shares: Floats, points: Floats, members: Array, sums: Floats) -> None:
    """A point has a positive share in only a few Gaussians, so each visits just its own."""
    width = points.shape[1]
    for gaussian in range(len(shares)):
        own, count = shares[gaussian], np.uintp(0)
        for point in range(len(own)):
            members[count] = point
            count += np.uintp(own[point] > 0)
        for start in range(0, width, WIDTH):
            at = 2 * gaussian * width + start
            first, second = lanes.zeros(), lanes.zeros()
            for k in range(count):
                values = load(points, members[k] * width + start)
                weighted = values * own[members[k]]
                first += weighted
                second += weighted * values
            store(sums, at, load(sums, at) + first)
            store(sums, at + width, load(sums, at + width) + second)
