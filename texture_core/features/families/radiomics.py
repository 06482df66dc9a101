"""The features of the Image Biomarker Standardisation Initiative."""

from __future__ import annotations

import math
from numbers import Real
from typing import Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field, field_validator, model_validator

from texture_core import kernels
from texture_core.features.families.intensity import refuse_huge_values
from texture_core.features.family import Family, Takes
from texture_core.features.image import Image
from texture_core.features.radiomics import discretisation, morphology, resampling, tags, texture
from texture_core.kernels.arrays import Array, Doubles
from texture_core.settings import as_list, unknown

_MEAN = tags.STATISTICS.index("mean")


class Radiomics(Family):
    """Morphology, intensity and six texture matrices of a region, as IBSI defines them.

    The region is the mask, or else the whole plane or volume. Lengths are in millimetres, or in
    pixels where the file gives no spacing. Columns end in IBSI's tags, as in `rlm_sre_3D_avg`.
    [Radiomics](radiomics.md) is the guide.
    """

    takes: ClassVar[Takes] = "volume"

    approach: tags.Approach = "3d"
    """Whether texture and a single `spacing` stay within slices (`2d`), or cross them (`3d`)."""
    spacing: float | tuple[float, ...] | None = None
    """Resample to voxels with sides of this many millimetres, or of `[x, y, z]`, where z runs
    across the slices and 0 keeps an axis as it is. Unset: the image's own."""
    interpolation: Literal["linear", "cubic"] = "linear"
    """How values are resampled; `cubic` is a spline. Masks are always resampled linearly."""
    value_range: tuple[float | None, float | None] | None = None
    """Measure only values within `[low, high]`. An open end is `-inf` or `inf`."""
    sigmas: float | None = Field(None, gt=0)
    """Then leave out values more than this many standard deviations from the mean."""
    bins: int | None = Field(None, ge=2, le=discretisation.MOST_LEVELS)
    """Cut the region's range into this many gray levels."""
    bin_width: float | None = Field(None, gt=0)
    """Or use levels this wide, from the low end of `value_range` or else the lowest value. With
    neither, the values must be levels already."""
    features: tuple[str, ...] | None = Field(None, min_length=1)
    """Tags, or the groups `morph`, `stat`, `ih`, `cm`, `rlm`, `szm`, `dzm`, `ngt` and `ngl`.
    Unset: all."""

    @field_validator("spacing", mode="before")
    @classmethod
    def _lengths(cls, value: Any) -> Any:
        sides = list(value) if isinstance(value, list | tuple | np.ndarray) else [value, value]
        lengths = [isinstance(side, Real) and 1e-9 <= float(side) <= 1e9 for side in sides if side]
        if value is not None and not (len(sides) in (2, 3) and lengths and all(lengths)):
            raise ValueError("give millimetres, as a number or as [x, y, z] where 0 keeps an axis")
        return value

    @field_validator("value_range", mode="before")
    @classmethod
    def _open_ends(cls, value: Any) -> Any:
        """Stores keep parameters as JSON, which has no infinity."""
        if not isinstance(value, list | tuple):
            return value
        if len(value) != 2:
            raise ValueError("give [low, high]; an open end is -inf or inf")
        low, high = value
        return None if low == -math.inf else low, None if high == math.inf else high

    @field_validator("features", mode="before")
    @classmethod
    def _one_name_will_do(cls, value: Any) -> Any:
        return as_list(value)

    @model_validator(mode="after")
    def _agree(self) -> Self:
        if self.bins and self.bin_width:
            raise ValueError("give bins or bin_width, not both")
        low, high = self.value_range or (None, None)
        if low is not None and high is not None and low >= high:
            raise ValueError("value_range must be [low, high], with low below high")
        other: tags.Approach = "2d" if self.approach == "3d" else "3d"
        for name in self.features or ():
            if name not in (known := tags.choices(self.approach)):
                if name in tags.choices(other):
                    raise ValueError(f'features: {name!r} needs approach = "{other}"')
                raise ValueError(f"features: {unknown('group or tag', name, known)}")
        return self

    @property
    def ignores_frame(self) -> bool:  # type: ignore[override]
        return self.spacing is None  # interpolation also reads what lies around the mask

    @property
    def blocks(self) -> tuple[int, ...]:
        return tuple(self._selection.groups.values())

    @property
    def _selection(self) -> tags.Selection:
        return tags.select(self.approach, self.features)

    def names(self) -> tuple[str, ...]:
        return self._selection.tags

    def compute(self, image: Image) -> Doubles:
        _, groups, places = self._selection
        matrices = [name for name in texture.MATRICES if name in groups]
        lesion = self._lesion(image)
        inside = discretisation.resegment(lesion, self.value_range, self.sigmas)
        measured = lesion.values[inside]
        low, high = float(measured.min()), float(measured.max())
        refuse_huge_values(low, high)

        parts: list[ArrayLike] = []
        if "ih" in groups or matrices:
            bins = self._bins(measured, low, high)
        if "morph" in groups or "stat" in groups:  # only these are worth a sort
            statistics = kernels.statistics.first_order(measured)
        del measured  # a large region needs the room, here and below
        if "morph" in groups:
            parts.append(morphology.values(lesion, inside, float(statistics[_MEAN])))
        if "stat" in groups:
            parts.append(statistics)
        if "ih" in groups or matrices:
            levels = kernels.histogram.discretise(lesion.values, inside, *bins)
            region = lesion.region
            del lesion, inside
        if "ih" in groups:
            parts.append(kernels.histogram.statistics(levels, bins.levels))
        if matrices:
            parts.append(texture.values(levels, bins.levels, region, self.approach, matrices))
        return np.concatenate(parts, dtype=float)[places]

    def _lesion(self, image: Image) -> resampling.Lesion:
        if self.spacing is None:
            return resampling.cut_out(image)
        if isinstance(self.spacing, tuple):
            x, y, z = (*self.spacing, 0)[:3]
        else:
            x, y, z = self.spacing, self.spacing, self.spacing if self.approach == "3d" else 0
        if (image.grid.whole or image.shape)[0] == 1:
            z = 0  # One slice says nothing of what lies beside it, and would only be repeated.
        own = image.grid.spacing
        spacing = [new or old for new, old in zip((z, y, x)[-len(own) :], own, strict=True)]
        return resampling.resample(image, spacing, self.interpolation == "cubic")

    def _bins(self, values: Array, low: float, high: float) -> discretisation.Bins:
        if self.bins:
            return discretisation.by_number(low, high, self.bins)
        if self.bin_width:
            origin, _ = self.value_range or (None, None)
            return discretisation.by_width(low if origin is None else origin, high, self.bin_width)
        return discretisation.as_they_are(values, low, high)
