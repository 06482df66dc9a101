"""More of an object's or a tile's image than the store keeps. It is read from the source."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from texture_core.archive.archive import Archive
from texture_core.errors import ImageError
from texture_core.inputs.images.plane import Plane
from texture_core.inputs.item import Part
from texture_core.reports.thumbnails import resized
from texture_core.store.tables import rows

_REACH = 1.5
"""How far an object's surroundings go on each side, in lengths of its box."""


def surroundings(archive: Archive, item: pa.Table) -> Plane:
    """Return the item with what lies around it, and a mask that marks the item."""
    (part,), position = rows.to_rows(Part, item), item["position"][0].as_py()
    if part.object:
        return _round_object(archive, item, part, position)
    with archive.open_source(item, masks=False, max_side=None) as file:
        near = {}
        for other in file.parts(position):
            if _touch(part, other):
                with suppress(ImageError):  # it is blank or damaged
                    near[other] = file.read(position, part=other)
    if part not in near:
        raise ImageError("its file has changed since it was indexed")
    return _joined(near, part)


def _touch(one: Part, other: Part) -> bool:
    return max(one.left - other.right, other.left - one.right) <= 0 and (
        max(one.top - other.bottom, other.top - one.bottom) <= 0
    )


def _joined(tiles: dict[Part, Plane], own: Part) -> Plane:
    def shown(plane: Plane) -> np.ndarray:
        return plane.pixels if plane.colour is None else plane.colour

    boxes = np.array([[[tile.top, tile.left], [tile.bottom, tile.right]] for tile in tiles])
    scale = np.divide(tiles[own].pixels.shape[-2:], (own.bottom - own.top, own.right - own.left))
    boxes = ((boxes - boxes[:, 0].min(axis=0)) * scale).round().astype(int)
    like = shown(tiles[own])
    mask = np.zeros(boxes[:, 1].max(axis=0), bool)
    background = 0 if tiles[own].colour is None else like.max()
    layers = np.full((*like.shape[:-2], *mask.shape), background, like.dtype)
    for (tile, plane), ((top, left), (bottom, right)) in zip(tiles.items(), boxes, strict=True):
        values = resized(shown(plane), (right - left, bottom - top))
        layers[..., top:bottom, left:right] = values if like.ndim > 2 else values[0]
        mask[top:bottom, left:right] |= tile == own
    colour = None if tiles[own].colour is None else layers
    return replace(tiles[own], pixels=layers, colour=colour, mask=mask)


def _round_object(archive: Archive, item: pa.Table, part: Part, position: int) -> Plane:
    """A lesion is shown in its whole volume."""
    with archive.open_source(item, max_side=None) as file:
        own = file.read(position, part=part)
    with archive.open_source(item, masks=False, objects=False, max_side=None) as file:
        whole = file.read(position)
    if own.grid and own.is_volume:
        sides, start = np.array(own.pixels.shape[-3:]), np.array(own.grid.start or (0, 0, 0))
        reach = max(whole.pixels.shape)
    else:
        sides = np.array(own.pixels.shape[-2:])
        scale = sides / (part.bottom - part.top, part.right - part.left)
        start, reach = (scale * (part.top, part.left)).round().astype(int), _REACH * sides.max()
    mask = np.zeros(whole.pixels.shape[-len(sides) :], bool)
    start = np.minimum(start, mask.shape - sides)
    mask[*map(slice, start, start + sides)] = True if own.mask is None else own.mask
    box: tuple[Any, ...] = (
        ...,
        *map(slice, np.maximum(start - int(reach), 0), start + sides + int(reach)),
    )
    colour = None if whole.colour is None else whole.colour[box].copy()
    return replace(whole, pixels=whole.pixels[box].copy(), colour=colour, mask=mask[box].copy())
