"""The features of the Image Biomarker Standardisation Initiative."""

from __future__ import annotations

import math
from typing import Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field, field_validator, model_validator

from texture_core import kernels
from texture_core.features.families.intensity import refuse_huge_values
from texture_core.features.family import Family, Takes
from texture_core.features.image import Image
from texture_core.features.radiomics import morphology, processing, tags, texture
from texture_core.features.radiomics.processing import MOST_LEVELS, Lesion, Levels
from texture_core.kernels.arrays import Array, Doubles, Mask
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
    """Whether resampling and texture stay within each slice (`2d`), or cross slices (`3d`)."""
    spacing: float | None = Field(None, ge=1e-9, le=1e9)
    """Resample to voxels with sides of this many millimetres. Unset: the image's own."""
    interpolation: Literal["linear", "cubic"] = "linear"
    """How values are resampled; `cubic` is a spline. Masks are always resampled linearly."""
    value_range: tuple[float | None, float | None] | None = None
    """Measure only values within `[low, high]`. An open end is `-inf` or `inf`."""
    sigmas: float | None = Field(None, gt=0)
    """Then leave out values more than this many standard deviations from the mean."""
    bins: int | None = Field(None, ge=2, le=MOST_LEVELS)
    """Cut the region's range into this many gray levels."""
    bin_width: float | None = Field(None, gt=0)
    """Or use levels this wide, from the low end of `value_range` or else the lowest value. With
    neither, the values must be levels already."""
    features: tuple[str, ...] | None = Field(None, min_length=1)
    """Tags, or the groups `morph`, `stat`, `ih`, `cm`, `rlm`, `szm`, `dzm`, `ngt` and `ngl`.
    Unset: all."""

    @field_validator("spacing", mode="before")
    @classmethod
    def _one_spacing(cls, value: Any) -> Any:
        if not isinstance(value, list | tuple):
            return value
        if not value or any(side != value[0] for side in value):
            raise ValueError('give one number; with approach = "2d", slices stay as they are')
        return value[0]

    @field_validator("value_range", mode="before")
    @classmethod
    def _open_ends(cls, value: Any) -> Any:
        """Stores keep parameters as JSON, which has no infinity."""
        if not isinstance(value, list | tuple):
            return value
        if len(value) != 2:
            raise ValueError("give [low, high]; an open end is -inf or inf")
        return None if value[0] == -math.inf else value[0], None if value[1] == math.inf else value[
            1
        ]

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
        refuse_huge_values(*image.value_range)
        lesion = self._lesion(image)
        inside = processing.resegment(lesion, self.value_range, self.sigmas)
        _, groups, places = self._selection
        matrices = [name for name in texture.MATRICES if name in groups]

        measured = lesion.values[inside]
        low, high = float(measured.min()), float(measured.max())
        if "morph" in groups or "stat" in groups:  # only these are worth a sort
            statistics = kernels.statistics.first_order(measured)
        del measured

        parts: list[ArrayLike] = []
        if "morph" in groups:
            parts.append(morphology.values(lesion, inside, float(statistics[_MEAN])))
        if "stat" in groups:
            parts.append(statistics)
        if "ih" in groups or matrices:
            levels, counts = self._levels(lesion.values, inside, low, high)
            region = lesion.region
            del lesion, inside  # the matrices of a large region need the room
        if "ih" in groups:
            ranked = np.arange(1, len(counts) + 1, dtype=np.float32).repeat(counts)
            of_levels = kernels.statistics.first_order_of_sorted(ranked)
            parts += [of_levels[:-2], kernels.histogram.describe(counts, of_levels[_MEAN])]
            del ranked
        if matrices:
            parts.append(texture.values(levels, len(counts), region, self.approach, matrices))
        return np.concatenate(parts, dtype=float)[places]

    def _lesion(self, image: Image) -> Lesion:
        if self.spacing is None:
            return processing.cut_out(image)
        spacing = [self.spacing] * len(image.shape)
        # One slice says nothing of what lies beside it, and would only be repeated.
        if len(spacing) == 3 and (
            self.approach == "2d" or (image.grid.whole or image.shape)[0] == 1
        ):
            spacing[0] = image.grid.spacing[0]
        return processing.resample(image, spacing, self.interpolation == "cubic")

    def _levels(self, values: Array, inside: Mask, low: float, high: float) -> Levels:
        if self.bins:
            return processing.by_number(values, inside, low, high, self.bins)
        if self.bin_width:
            origin, _ = self.value_range or (None, None)
            origin = low if origin is None else origin
            return processing.by_width(values, inside, origin, high, self.bin_width)
        return processing.as_they_are(values, inside, low, high)
