"""Entropies of the gray values."""

from __future__ import annotations

from typing import ClassVar

from pydantic import Field

from texture_core import kernels
from texture_core.features.family import ResampledFamily
from texture_core.features.image import Image
from texture_core.kernels.arrays import Doubles

_MEAN, _VARIANCE = 100, 2000


class Entropy(ResampledFamily):
    """Shannon, SURE and log-energy entropy of the gray values.

    The values are first moved to a mean of 100 and a variance of 2000. All three are sums over the
    valid pixels, so they grow with the image.
    """

    ignores_strays: ClassVar[bool] = True

    tau: float = Field(100.0, ge=1, le=1000)
    """The threshold of the SURE entropy."""

    def names(self) -> tuple[str, ...]:
        return ("shannon", "sure", "log_energy")

    def compute(self, image: Image) -> Doubles:
        return kernels.moments.entropies(
            image.resized(self.size).framed(), _MEAN, _VARIANCE, self.tau
        )
