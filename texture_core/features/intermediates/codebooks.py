"""The fixed mixtures that ship with the package. ``scripts/fit_codebooks.py`` rebuilds them."""

from __future__ import annotations

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from texture_core import kernels
from texture_core.features.image import Image
from texture_core.features.intermediates.subject import SUBJECT_VERSION
from texture_core.kernels.arrays import Array

if TYPE_CHECKING:
    from texture_core.kernels.mixture import Codebook, Descriptors


@dataclass(frozen=True)
class Vocabulary:
    """A kind of local descriptor, and the codebook that is fitted to it."""

    name: str
    describe: Callable[[Image], list[Descriptors]]
    context: tuple[str, ...]
    components: int
    pairs: int
    """Of Gaussians that are each other's mirror image."""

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
        """The Fisher vector in two halves, which swap when the image is mirrored."""
        return self.codebook.fisher_vector(self.describe(image))

    def names(self, width: int | None = None) -> list[str]:
        """Of the first ``width`` values of each pair in one half."""
        axes = [*self.context, *(f"pc{index}" for index in range(self.components))]
        terms = ["share", *(f"{moment}_{axis}" for moment in ("mean", "var") for axis in axes)]
        return [f"g{pair}_{term}" for pair in range(self.pairs) for term in terms[:width]]
