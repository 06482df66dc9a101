"""Decode one volume: whole, or cut into its lesions."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from texture_core.errors import ImageError
from texture_core.features import Grid
from texture_core.inputs.images.channels import pick_channels
from texture_core.inputs.images.frames import Array, Mask
from texture_core.inputs.images.levels import Level
from texture_core.inputs.images.normalise import reduce_slices, resized
from texture_core.inputs.images.objects import Object, find_objects
from texture_core.inputs.images.plane import Plane
from texture_core.inputs.images.volumes.lattice import Block
from texture_core.inputs.images.volumes.marks import shifted
from texture_core.inputs.images.volumes.masks import VolumeMasks
from texture_core.inputs.images.volumes.volume import Volume, Voxels
from texture_core.inputs.item import WHOLE, MissingPart, Part, check_part_count
from texture_core.inputs.options import ReadOptions


class VolumeCutter:
    """Does for a volume what ``Cutter`` does for a plane.

    The mask is read before the voxels, so the memory that placing it takes is free by then.
    """

    def __init__(
        self,
        level: Level,
        volume: Volume,
        masks: VolumeMasks | None,
        options: ReadOptions,
        like: Plane,
    ) -> None:
        self._level, self._volume, self._masks = level, volume, masks
        self._options, self._like, self._position = options, like, like.index or 0
        self._grid = Grid(volume.lattice.spacing)

    def parts(self) -> Sequence[Part]:
        return [self._place(k)[0] for k in self._lesions] if self._options.objects else [WHOLE]

    def read(self, part: Part) -> Plane:
        if part.object and self._options.objects:
            return self._lesion(part.object)
        mask = self._masks.inside(self._position) if self._masks else None
        plane = self._plane(self._decode(), mask, self._grid)
        side = self._options.max_side
        if not side or max(plane.source_shape) <= side:
            return plane
        pixels, mask, colour = reduce_slices(plane.pixels, plane.mask, plane.colour, side)
        grid = resized(self._grid, plane.pixels.shape, pixels.shape)
        return replace(plane, pixels=pixels, mask=mask, colour=colour, grid=grid)

    def _lesion(self, number: int) -> Plane:
        if number not in self._lesions:
            raise MissingPart(f"its mask has no object {number}")
        (part, block), whole = self._place(number), self._whole
        colour = None if whole.colour is None else whole.colour[:, *block].copy()
        invalid = None if whole.invalid is None else whole.invalid[block].copy()
        voxels = Voxels(whole.values[:, *block].copy(), colour, invalid)
        grid = self._grid.cut(block, self._volume.lattice.shape)
        plane = self._plane(voxels, self._lesions[number][1].mask(), grid)
        return replace(plane, part=part, whole=self._whole_pixels)

    def _place(self, number: int) -> tuple[Part, Block]:
        start, lesion = self._lesions[number]
        centre = tuple(round(a + b, 2) for a, b in zip(start, lesion.centre, strict=True))
        block = shifted(lesion.box, start)
        return self._level.lesion(number, centre, block), block

    @cached_property
    def _lesions(self) -> dict[int, tuple[list[int], Object]]:
        """The lesions by number, each with the corner of the array in which it was found."""
        if self._masks is None:
            raise ImageError("objects are found in a mask, and it has none; give it one")
        found: dict[int, tuple[list[int], Object]] = {}
        for block, labels, _ in self._masks.layers(self._position):
            start = [side.start for side in block]
            found |= {number: (start, one) for number, one in find_objects([labels]).items()}
        check_part_count(len(found), "objects")
        return dict(sorted(found.items()))

    @cached_property
    def _whole(self) -> Voxels:
        return self._decode()

    @cached_property
    def _whole_pixels(self) -> Array:
        return self._pixels(self._whole)

    def _decode(self) -> Voxels:
        wanted = self._options.channel
        picks = pick_channels(wanted, self._volume.series.channels)
        return self._volume.decode(picks, with_colour=wanted is None)

    def _pixels(self, voxels: Voxels) -> Array:
        return voxels.values if isinstance(self._options.channel, tuple) else voxels.values[0]

    def _plane(self, voxels: Voxels, mask: Mask | None, grid: Grid) -> Plane:
        """It overwrites ``mask`` and ``voxels.invalid``, to spare a copy of either."""
        if (invalid := voxels.invalid) is not None and mask is None:
            mask = np.logical_not(invalid, out=invalid)
        elif invalid is not None and mask is not None:
            for z in np.flatnonzero(mask.any(axis=(1, 2))):
                mask[z] &= ~invalid[z]
        pixels = self._pixels(voxels)
        return replace(
            self._like,
            pixels=pixels,
            mask=None if mask is None or mask.all() else mask,
            source_shape=(pixels.shape[-2], pixels.shape[-1]),
            colour=voxels.colour,
            grid=grid,
        )
