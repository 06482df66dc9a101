"""The pixels of one item, and what its file says of it."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from texture_core.features import Family, Grid, bounding_box, extract, surroundings
from texture_core.features.slices import slice_of, telling_slice
from texture_core.inputs.images.frames import Array, Mask
from texture_core.inputs.item import WHOLE, Part
from texture_core.kernels.arrays import Floats


@dataclass(frozen=True)
class Plane:
    pixels: Array
    """(H, W), or (C, H, W) when ``channel`` is a list. Bright is high."""
    mask: Mask | None
    """The user's mask without NaN, infinities and padding, or None if every pixel is valid."""
    index: int | None
    """The plane's number from 0, if its file has several."""
    format: str
    source_shape: tuple[int, int]
    """The shape as it is stored, before pixels are made square and before ``max_side``."""
    patient: str | None = field(default=None, repr=False)
    """A DICOM PatientID and its issuer, in the clear: hash it before it is kept or shown."""
    label: str | None = None
    """The value of ``dicom_tag``."""
    study: str | None = field(default=None, repr=False)
    """A DICOM image's StudyInstanceUID, in the clear like ``patient``."""
    colour: Array | None = field(default=None, repr=False)
    """(3, H, W) red, green and blue, for a coloured picture that is read without ``channel``."""
    patient_id: str | None = field(default=None, repr=False)
    """``patient`` without the issuer, to match the patient's files that name no issuer."""
    metadata: Mapping[str, str] = field(default_factory=dict, repr=False)
    """The values of ``tags``, a plate's well and field, and in a job the parts of its pattern."""
    image: str = ""
    """Which image it belongs to, in a file of independent ones, such as a plate."""
    part: Part = WHOLE
    """Where it lies, if it is an object or a tile."""
    whole: Array | None = field(default=None, repr=False)
    """For an object or a tile, pixels of its image by which copies of that are recognised."""
    grid: Grid | None = None
    """The pixels' spacing, where the file gives it. A volume always has one, with three axes."""
    is_slice: bool = False
    """True if its mask is empty and it is a slice of a scan, in a file of its own."""

    @property
    def is_unmarked(self) -> bool:
        """Whether it is one of several planes and its mask is empty, so that a job skips it."""
        has_others = self.index is not None or self.is_slice
        return has_others and self.mask is not None and not self.mask.any()

    @property
    def is_volume(self) -> bool:
        return self.grid is not None and self.grid.is_volume

    def measure(self, families: Iterable[Family]) -> Floats:
        """The families' values, joined in one row."""
        return np.concatenate(extract(families, self.pixels, self.mask, self.colour, self.grid))

    def slice(self, z: int | None = None) -> Plane:
        """A volume's slice ``z``, or by default a representative one. A plane returns itself."""
        if self.grid is None or not self.grid.is_volume:
            return self
        z = telling_slice(self.pixels, self.mask) if z is None else z
        pixels, mask = slice_of(self.pixels, self.mask, z)
        colour = None if self.colour is None else self.colour[:, z]
        return replace(self, pixels=pixels, mask=mask, colour=colour, grid=self.grid.of_slices)

    def around_object(self) -> Plane:
        """Crop to the mask and its surroundings, as a job does for an object."""
        if self.mask is None or not self.mask.any():
            return self
        box = surroundings(bounding_box(self.mask), self.mask.shape)
        colour = None if self.colour is None else self.colour[:, *box]
        grid = self.grid and self.grid.cut(box, self.mask.shape)
        return replace(
            self, pixels=self.pixels[..., *box], mask=self.mask[box], colour=colour, grid=grid
        )
