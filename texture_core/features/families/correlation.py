"""How channels vary together."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import combinations
from typing import ClassVar

from texture_core import kernels
from texture_core.features.family import Family, Takes
from texture_core.features.image import Image


class Correlation(Family):
    """Colocalisation of each pair of channels: Pearson's correlation and Manders's coefficients.

    The columns are repeated for each pair, and end in its names, as in `@dna+actin`. An image with
    one channel has no pair, and gets zeros.
    """

    takes: ClassVar[Takes] = "channels"
    ignores_strays: ClassVar[bool] = True
    ignores_frame: ClassVar[bool] = True

    def names(self) -> tuple[str, ...]:
        return ("pearson", "overlap", "first_in_second", "second_in_first")

    def parts(self, channels: Sequence[str]) -> Sequence[str]:
        return ["+".join(pair) for pair in combinations(channels, 2)] or [""]

    def compute(self, image: Image) -> list[float]:
        if len(image.channels) == 1:
            return [0] * len(self.columns)
        values = [
            channel.pixels.reshape(-1) if image.mask is None else channel.pixels[image.mask]
            for channel in image.channels
        ]
        pairs = combinations(values, 2)
        return [value for pair in pairs for value in kernels.statistics.colocalisation(*pair)]
