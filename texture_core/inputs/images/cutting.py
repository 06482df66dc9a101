"""Decode one plane: whole, or cut into its objects or its tiles."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce
from itertools import product

import numpy as np

from texture_core.errors import ImageError
from texture_core.features import Grid
from texture_core.inputs.images.channels import pick_channels
from texture_core.inputs.images.colour import rgb, upright
from texture_core.inputs.images.frames import Array, Box, Mask, both
from texture_core.inputs.images.guards import check_size
from texture_core.inputs.images.levels import Level
from texture_core.inputs.images.mask_file import MaskFile
from texture_core.inputs.images.normalise import (
    fill_invalid,
    planar,
    prepare,
    prepare_colour,
    resized,
)
from texture_core.inputs.images.objects import Object, find_objects
from texture_core.inputs.images.plane import Plane
from texture_core.inputs.images.tiles import corners, is_blank, is_flat, level_of, tile_box
from texture_core.inputs.images.volumes.lattice import rounded
from texture_core.inputs.images.volumes.masks import SliceMasks
from texture_core.inputs.item import WHOLE, BlankPart, MissingPart, OwnFault, Part, check_part_count
from texture_core.inputs.options import ReadOptions

_PROBES = (0.5, 0.25, 0.75, 0.0, 0.999)
"""Where the tiles lie that are sampled from a slide, as shares of its height and width."""
_SCANS = ("dicom", "nifti", "nrrd")


@dataclass(frozen=True)
class _Decoded:
    """The upright values of a plane, or of a box in it."""

    values: Array
    colour: Array | None
    valid: Mask | None
    aspect: float
    grid: Grid | None

    @property
    def channels(self) -> Array:
        """(C, H, W): the colours if there are any, and otherwise the values."""
        values = self.values if self.colour is None else self.colour
        return values.reshape(-1, *values.shape[-2:])

    def __getitem__(self, sides: tuple[slice, ...]) -> _Decoded:
        box = sides[0], sides[1]
        colour = None if self.colour is None else self.colour[(..., *box)]
        valid = None if self.valid is None else self.valid[box]
        grid = self.grid and self.grid.cut(box, self.values.shape[-2:])
        return _Decoded(self.values[(..., *box)], colour, valid, self.aspect, grid)


class Cutter:
    """Reads one plane and its parts, and keeps what it has decoded for the next part."""

    def __init__(
        self,
        level: Level,
        frame: int,
        masks: MaskFile | SliceMasks | None,
        options: ReadOptions,
        like: Plane,
    ) -> None:
        """``like`` is a plane without pixels, which has the fields that all the parts share."""
        self._level, self._frame, self._masks = level, frame, masks
        self._options, self._like, self._position = options, like, like.index or 0
        self._like_but = partial(Plane, **vars(like))  # twice as quick as dataclasses.replace

    def parts(self) -> Sequence[Part]:
        level, side = self._level, self._options.tile
        if side:
            tops, lefts = (corners(length, side) for length in level.shape)
            check_part_count(len(tops) * len(lefts), "tiles")
            grid = product(tops, lefts)
            return [level.tile(tile_box(top, left, side, level.shape)) for top, left in grid]
        if self._options.objects:
            return [level.object(k, one.centre, one.box) for k, one in self._objects.items()]
        return [WHOLE]

    def read(self, part: Part) -> Plane:
        if part.object and self._options.objects:
            return self._object(part.object)
        if part.right and self._options.tile:
            return self._tile(int(part.x), int(part.y), self._options.tile)
        check_size(*self._level.shape, self._options.max_pixels)
        decoded = self._decode()
        mask = self._masks.read(self._position, self._level.shape) if self._masks else None
        plane = self._plane(decoded, mask)
        if mask is not None and not mask.any() and self._is_slice:
            return replace(plane, is_slice=True)
        return plane

    @property
    def _is_slice(self) -> bool:
        """Whether the file has one plane, but that plane is a slice of a scan."""
        series = self._level.series
        return series.count == 1 and any(one.position for one in series.placements())

    def _object(self, number: int) -> Plane:
        if (found := self._objects.get(number)) is None:
            raise MissingPart(f"its mask has no object {number}")
        part = self._level.object(number, found.centre, found.box)
        return self._plane(self._whole[found.box], found.mask(), part, self._whole.values)

    def _tile(self, x: int, y: int, side: int) -> Plane:
        level = self._level
        top, left = round(y / level.scale[0]), round(x / level.scale[1])
        if top not in corners(level.shape[0], side) or left not in corners(level.shape[1], side):
            raise MissingPart(f"it has no tile whose corner is at x {x}, y {y}")
        box = tile_box(top, left, side, level.shape)
        mask = self._masks.tile(self._position, level.shape, box) if self._masks else None
        if mask is not None and not mask.any():
            raise BlankPart("the tile lies outside the mask")
        sample = self._sample_tile  # which fails the whole slide if no tile can be read
        try:
            decoded = self._region(box)
        except ImageError as error:
            raise OwnFault(str(error)) from None
        if self._is_blank(decoded):
            raise BlankPart("the tile is blank")
        plane = self._plane(decoded, mask, level.tile(box), sample)
        if plane.mask is not None and not plane.mask.any():
            raise BlankPart("the tile has no valid pixels")
        return plane

    def _region(self, box: Box) -> _Decoded:
        return self._decode(box) if self._level.series.region else self._whole[box]

    def _is_blank(self, tile: _Decoded) -> bool:
        if self._like.format in _SCANS:  # their quiet tissue can look like a camera's noise
            return is_flat(tile.channels)
        return is_blank(tile.channels, lambda: self._darkest)

    @cached_property
    def _sample_tile(self) -> Array | None:
        """The first sampled tile that is not blank. Copies of the slide are recognised by it."""
        return next((tile.values for tile in self._probes() if not self._is_blank(tile)), None)

    @cached_property
    def _darkest(self) -> Array:
        """The level of the background in each channel, as far as a few tiles show it."""
        levels = (level_of(tile.channels) for tile in self._probes())
        return np.asarray(reduce(np.minimum, levels))  # a gray tile of a colour slide has one

    def _probes(self) -> Iterator[_Decoded]:
        """A few tiles from all over the plane. Damaged ones are left out, unless all are."""
        shape, side = self._level.shape, self._options.tile
        assert side is not None
        tops, lefts = (
            dict.fromkeys(starts[int(share * len(starts))] for share in _PROBES)
            for starts in (corners(length, side) for length in shape)
        )
        faults = 0
        for top, left in product(tops, lefts):
            try:
                yield self._region(tile_box(top, left, side, shape))
            except ImageError:
                faults += 1
                if faults == len(tops) * len(lefts) or not self._level.series.region:
                    raise

    @cached_property
    def _objects(self) -> dict[int, Object]:
        if self._masks is None:
            raise ImageError("objects are found in a mask, and it has none; give it one")
        return find_objects(self._masks.labels(self._position, self._level.shape))

    @cached_property
    def _whole(self) -> _Decoded:
        return self._decode()

    def _decode(self, box: Box | None = None) -> _Decoded:
        series, wanted = self._level.series, self._options.channel
        picks = pick_channels(wanted, series.channels)
        frames = {
            channel: series.region(self._frame, channel, box)
            if box and series.region
            else series.read(self._frame, channel)
            for channel in {pick.channel for pick in picks}
        }
        layers, first = [p.values(frames[p.channel]) for p in picks], frames[picks[0].channel]
        if any(layer.shape != layers[0].shape for layer in layers):
            raise ImageError("the listed channels differ in size; choose one channel")
        valid = None
        if first.valid is not None:
            valid = upright(first.valid, first.orientation)
            layers = [fill_invalid(layer, valid) for layer in layers]
        values = np.stack(layers) if isinstance(wanted, tuple) else layers[0]
        colour = rgb(first) if wanted is None else None
        colour, grid = None if colour is None else planar(colour), None
        if spacing := first.spacing or series.spacing:
            is_turned = series.upright_shape != series.shape
            grid = Grid(tuple(map(rounded, spacing[::-1] if is_turned else spacing)))
            grid = grid.cut(box, series.shape) if box else grid
        return _Decoded(values, colour, valid, first.aspect, grid)

    def _plane(
        self, decoded: _Decoded, mask: Mask | None, part: Part = WHOLE, whole: Array | None = None
    ) -> Plane:
        values, colour = decoded.values, decoded.colour
        pixels, mask = prepare(values, both(mask, decoded.valid), self._options, decoded.aspect)
        if colour is not None:
            colour = prepare_colour(colour, pixels.shape, decoded.aspect)
        return self._like_but(
            pixels=pixels,
            mask=mask,
            source_shape=(values.shape[-2], values.shape[-1]),
            colour=colour,
            part=part,
            whole=whole,
            grid=decoded.grid and resized(decoded.grid, values.shape, pixels.shape),
        )
