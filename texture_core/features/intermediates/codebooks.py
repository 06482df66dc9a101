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
        """The Fisher vector in one part for each symmetry of the codebook."""
        return self.codebook.fisher_vector(self.describe(image))

    @property
    def terms(self) -> list[str]:
        """The values of one Gaussian."""
        axes = [*self.context, *(f"pc{index}" for index in range(self.components))]
        return ["share", *(f"{moment}_{axis}" for moment in ("mean", "var") for axis in axes)]
