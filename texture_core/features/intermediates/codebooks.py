"""The fixed mixtures that ship with the package. ``scripts/fit_codebooks.py`` rebuilds them."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from texture_core import kernels
from texture_core.features.image import Image
from texture_core.features.intermediates.subject import SUBJECT_VERSION
from texture_core.kernels.arrays import Array, Floats

if TYPE_CHECKING:
    from texture_core.kernels.mixture import Codebook


@dataclass(frozen=True)
class Vocabulary:
    """A kind of local descriptor, and the codebook that is fitted to it."""

    name: str
    describe: Callable[[Image], Iterable[Floats]]
    context: tuple[str, ...]
    components: int
    gaussians: int
    """Not counting their twins."""
    spreads: int
    """The variances along the components are added up in this many runs. One says little."""

    @property
    def path(self) -> Path:
        return Path(__file__).parent / "data" / f"{self.name}.npz"

    @cached_property
    def versions(self) -> dict[str, Any]:
        digest = hashlib.sha256(self.path.read_bytes()).hexdigest()
        return {"subject": SUBJECT_VERSION, "codebook": digest}

    @cached_property
    def codebook(self) -> Codebook:
        with np.load(self.path) as arrays:
            return kernels.mixture.Codebook(**arrays)

    def encode(self, image: Image) -> Array:
        return self.summarise(self.describe(image))

    def summarise(self, batches: Iterable[Floats]) -> Array:
        """The ``terms`` of the Fisher vector, in one part for each symmetry of the codebook."""
        return self.codebook.fisher_vector(batches) @ self._summary

    @property
    def terms(self) -> list[str]:
        """The values of one Gaussian, the most telling first."""
        return [
            "share",
            *(f"{moment}_{axis}" for moment in ("mean", "var") for axis in self.context),
            *(f"mean_pc{index}" for index in range(self.components)),
            *(f"spread{index}" for index in range(self.spreads)),
        ]

    @cached_property
    def _summary(self) -> Floats:
        """What each value of a Gaussian's row adds to each term."""
        count, run = len(self.context), self.components // self.spreads
        ends = np.cumsum([1 + count, self.components, count])
        first, means, context, variances = np.split(np.eye(ends[-1] + self.components), ends)
        spreads = variances.reshape(self.spreads, run, -1).sum(axis=1) / run**0.5
        return np.vstack([first, context, means, spreads]).T.astype(np.float32, order="C")
