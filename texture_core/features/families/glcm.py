"""Gray-level co-occurrence."""

from __future__ import annotations

from functools import cache
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, field_validator, model_validator

from texture_core import kernels
from texture_core.features.family import ResampledFamily
from texture_core.features.image import Image
from texture_core.features.intermediates.gray_levels import (
    ANGLES,
    Diagonal,
    Levels,
    Quantize,
    gray_levels,
    offsets,
)
from texture_core.kernels.arrays import Array, Doubles
from texture_core.settings import unknown

# In the standard's order, which is also the kernel's.
IBSI = (
    "joint_maximum",
    "joint_average",
    "joint_variance",
    "joint_entropy",
    "difference_average",
    "difference_variance",
    "difference_entropy",
    "sum_average",
    "sum_variance",
    "sum_entropy",
    "angular_second_moment",
    "contrast",
    "dissimilarity",
    "inverse_difference",
    "normalised_inverse_difference",
    "inverse_difference_moment",
    "normalised_inverse_difference_moment",
    "inverse_variance",
    "correlation",
    "autocorrelation",
    "cluster_tendency",
    "cluster_shade",
    "cluster_prominence",
    "information_correlation_1",
    "information_correlation_2",
)
HARALICK = (
    "angular_second_moment",
    "contrast",
    "correlation",
    "joint_variance",
    "inverse_difference_moment",
    "sum_average",
    "sum_variance",
    "sum_entropy",
    "joint_entropy",
    "difference_variance",
    "difference_entropy",
    "information_correlation_1",
    "information_correlation_2",
)
TERZOPOULOS_ZUCKER = ("angular_second_moment", "contrast", "joint_entropy", "correlation")
_SETS = {"haralick": HARALICK, "ibsi": IBSI}
_PARTS = {
    "none": tuple(f"a{angle}" for angle in ANGLES),
    "mean": ("mean",),
    "mean-range": ("mean", "range"),
    "merged": ("merged",),
}


class GLCM(ResampledFamily):
    """Statistics of gray-level co-occurrence matrices, as IBSI defines them.

    For each distance, pairs of valid pixels at 0, 45, 90 and 135 degrees are counted in symmetric,
    normalised matrices. Columns run by distance, then direction or aggregate, then statistic.
    """

    levels: Levels = 16
    """Number of gray levels, from 2 to 256."""
    quantize: Quantize = "linear"
    """`linear` cuts the range into equal steps; `equal-probability` fills the levels equally."""
    intensity_range: tuple[float, float] | None = None
    """`[low, high]` in place of each image's own range, for calibrated data such as CT."""
    distances: tuple[Annotated[int, Field(ge=1, le=1_000_000)], ...] = Field((1,), min_length=1)
    """Pixels between the two members of a pair, after resampling."""
    diagonal: Diagonal = "grid"
    """A diagonal pair is k rows and columns apart (`grid`), or round(k / sqrt 2) (`euclidean`)."""
    statistics: tuple[str, ...] = Field(HARALICK, min_length=1)
    """`haralick` (his first 13), `ibsi` (all 25) or a list of names."""
    aggregate: Literal["none", "mean", "mean-range", "merged"] = "none"
    """Keep each direction (`none`), or take their `mean`, `mean-range` or `merged` counts."""

    @field_validator("distances", mode="before")
    @classmethod
    def _allow_one(cls, value: Any) -> Any:
        return (value,) if isinstance(value, int) else value

    @field_validator("statistics", mode="before")
    @classmethod
    def _expand_set(cls, value: Any) -> Any:
        if isinstance(value, str) and value not in _SETS:
            raise ValueError(unknown("set of statistics", value, _SETS))
        return _SETS[value] if isinstance(value, str) else value

    @model_validator(mode="after")
    def _check(self) -> Self:
        for name in self.statistics:
            if name not in IBSI:
                raise ValueError(unknown("statistic", name, IBSI))
        for name, values in (("distances", self.distances), ("statistics", self.statistics)):
            if len(set(values)) < len(values):
                raise ValueError(f"{name} lists the same entry twice")
        if self.intensity_range:
            if self.quantize != "linear":
                raise ValueError('intensity_range needs quantize = "linear"')
            if self.intensity_range[0] >= self.intensity_range[1]:
                raise ValueError("intensity_range must be [low, high], with low below high")
        return self

    @property
    def ignores_strays(self) -> bool:  # type: ignore[override]
        """Calibrated values are measured as they are, and a stray cannot widen a fixed range."""
        return self.intensity_range is None

    @property
    def ignores_frame(self) -> bool:  # type: ignore[override]
        return self.size is None

    def names(self) -> list[str]:
        return [
            f"d{distance}_{part}_{statistic}"
            for distance in self.distances
            for part in _PARTS[self.aggregate]
            for statistic in self.statistics
        ]

    def matrices(self, image: Image, distance: int) -> Array:
        """Symmetric counts, of shape (4 directions, levels, levels)."""
        return kernels.cooccurrence.symmetric(self._triangles(image, distance))

    def _triangles(self, image: Image, distance: int) -> Array:
        codes = gray_levels(image, self.size, self.levels, self.quantize, self.intensity_range)
        pairs = offsets(distance, self.diagonal)
        return kernels.cooccurrence.count_pairs(codes, self.levels, pairs)

    def compute(self, image: Image) -> Doubles:
        rows = [self._summarise(self._triangles(image, distance)) for distance in self.distances]
        values = rows[0] if len(rows) == 1 else np.concatenate(rows)
        return values.take(_places(self.statistics), 1).ravel()

    def _summarise(self, triangles: Array) -> Doubles:
        if self.aggregate == "merged":
            triangles = triangles.sum(axis=0, keepdims=True)
        values = kernels.cooccurrence.statistics(triangles)
        if self.aggregate in ("none", "merged"):
            return values
        # A direction without pairs has only placeholders, which must not dilute the others.
        if (counted := triangles.any(axis=(1, 2))).any():
            values = values[counted]
        return np.array(
            [values.mean(axis=0), np.ptp(values, axis=0)][: len(_PARTS[self.aggregate])]
        )


@cache
def _places(statistics: tuple[str, ...]) -> Array:
    return np.array([IBSI.index(name) for name in statistics])
