"""Fisher vectors of local descriptors under a Gaussian mixture that is its own mirror image."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from texture_core.kernels.arrays import Array, Floats
from texture_core.kernels.blas import one_thread


class Descriptors(NamedTuple):
    """Local descriptors of one plane, one in each column."""

    values: Floats
    context: Floats
    """Rows that bypass the PCA, such as the position."""
    weights: Floats


@dataclass(frozen=True, eq=False)
class Codebook:
    """Principal axes and a diagonal mixture over the context and the projected values.

    Mirroring a descriptor only multiplies its coordinates by ``signs``. Each Gaussian listed here
    has a twin whose mean is multiplied likewise.
    """

    axes: Floats
    signs: Floats
    means: Floats
    variances: Floats
    priors: Floats

    def project(self, descriptors: Descriptors) -> Floats:
        return np.vstack([descriptors.context, self.axes @ descriptors.values])

    def moments(self, points: Floats, weights: Floats) -> Array:
        """Weighted sums of 1, x and x^2 in each Gaussian's share of the points.

        The shape is (2, Gaussians, 1 + 2 dimensions). The twins come second, mirrored back.
        """
        powers = np.vstack([np.ones_like(weights), points, points * points])
        shares = self._log_density @ powers
        shares -= shares.max(axis=0)
        np.exp(np.maximum(shares, -30, out=shares), out=shares)  # denormal numbers are slow
        shares *= weights / shares.sum(axis=0)
        sums = (shares @ powers.T).astype(np.float64).reshape(2, len(self.priors), -1)
        sums[1] *= self._power_signs
        return sums

    @one_thread()
    def fisher_vector(self, levels: list[Descriptors]) -> Array:
        """Gradients for each Gaussian's prior, mean and variance, shaped as ``moments``.

        A Gaussian's row is divided by the root of its length, and each value is raised to the power
        0.7, so that a pattern that repeats does not drown the rest. The whole has unit length.
        """
        sums = np.sum([self.moments(self.project(level), level.weights) for level in levels], 0)
        count, first, second = np.split(sums, [1, 1 + len(self.signs)], axis=-1)
        offset = first - count * self.means
        spread = (second - self.means * (first + offset)) / self.variances - count
        rows = np.concatenate([count, offset / np.sqrt(self.variances), spread / np.sqrt(2)], -1)
        rows /= np.sqrt(self.priors)[:, None]
        rows /= np.sqrt(np.linalg.norm(rows, axis=-1, keepdims=True)) + 1e-30
        rows = np.sign(rows) * np.abs(rows) ** 0.7
        vector: Array = rows / (np.linalg.norm(rows) or 1)
        return vector

    @cached_property
    def _power_signs(self) -> Array:
        return np.concatenate([[1], self.signs, np.ones_like(self.signs)])

    @cached_property
    def _log_density(self) -> Floats:
        """Coefficients of 1, x and x^2 in the log of each Gaussian's weighted density."""
        means, variances = self.means.astype(np.float64), self.variances.astype(np.float64)
        constant = np.log(self.priors) - (np.log(variances) + means**2 / variances).sum(axis=1) / 2
        own = np.column_stack([constant, means / variances, -0.5 / variances])
        return np.vstack([own, own * self._power_signs]).astype(np.float32)
