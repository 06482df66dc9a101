"""Thumbnails for the grid, and an image's own values for the large view."""

from __future__ import annotations

import io
import json
from copy import copy
from functools import lru_cache
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from pydantic import Field, Json

from texture_core.archive.archive import Archive
from texture_core.errors import DamagedStoreError, TextureError
from texture_core.inputs.images.plane import Plane
from texture_core.labelling.server.surroundings import surroundings
from texture_core.reports import thumbnails

_LONGEST_SIDE = 2048
_EXACT_TYPES = ("uint8", "uint16", "int16")


def thumbnail(
    archive: Archive,
    id: str,
    side: Annotated[int, Field(ge=16, le=512)],
    outline: bool,
    limits: Json[list[tuple[float, float]]],
) -> bytes:
    """A JPEG. ``limits`` has each channel's black and white, in place of the image's own."""
    plane = _plane(archive, id, whole=False)
    is_outlined = outline and bool(archive.snapshot.masks)
    channels = thumbnails.channels_of(archive)
    picture = thumbnails.picture_of(plane, channels, side, outlined=is_outlined, limits=limits)
    encoded = io.BytesIO()
    Image.fromarray(picture).save(encoded, "jpeg", quality=88, subsampling=0)
    return encoded.getvalue()


def pixels(
    archive: Archive, id: str, wide: bool, axis: Annotated[int, Field(ge=0, le=2)], slice: int
) -> tuple[dict[str, Any], bytes]:
    """A description, and the bytes of each layer and then of any mask.

    ``wide`` adds the surroundings. Of a volume it gives a ``slice`` across an ``axis``, or for -1
    the one with most of the mask.
    """
    plane, about = _described(archive, id, wide)
    layers, mask = _layers(plane), plane.mask if archive.snapshot.masks or wide else None
    spacing = plane.grid.spacing if plane.grid else (1, 1)
    if layers.ndim == 4:
        count = layers.shape[1 + axis]
        at = min(slice, count - 1) if slice >= 0 else _fullest_slice(mask, axis, count)
        about = about | {"slice": at, "slices": count}
        upright = np.s_[..., :: -1 if axis else 1, :]  # the slices run from the feet to the head
        layers = layers.take(at, 1 + axis)[upright]
        mask = None if mask is None else np.moveaxis(mask, axis, 0)[at][upright]
        spacing = spacing[:axis] + spacing[axis + 1 :]
    kind = layers.dtype.name if layers.dtype.name in _EXACT_TYPES else "float32"
    if (excess := max(layers.shape[1:]) / _LONGEST_SIDE) > 1:
        size = max(1, round(layers.shape[2] / excess)), max(1, round(layers.shape[1] / excess))
        layers = thumbnails.resized(layers, size).clip(np.nanmin(layers), np.nanmax(layers))
        mask = None if mask is None else thumbnails.resized(mask * np.uint8(255), size)[0] > 127
    about = about | {
        "type": kind,
        "height": layers.shape[1],
        "width": layers.shape[2],
        "aspect": spacing[0] / spacing[1],
        "masked": mask is not None,
    }
    return about, layers.astype(kind).tobytes() + (b"" if mask is None else mask.tobytes())


def _plane(archive: Archive, id: str, whole: bool) -> Plane:
    own = copy(archive)  # it remembers the last image from the source, which threads cannot share
    try:
        return own.plane(id) if whole else own.slice(id)
    except (TextureError, OSError) as error:
        if isinstance(error, DamagedStoreError) or not own.has(id):
            raise
        raise TextureError(
            f"The store keeps no pixels of {id}, and its source cannot be read: {error}"
        ) from None


@lru_cache(maxsize=1)
def _described(archive: Archive, id: str, wide: bool) -> tuple[Plane, dict[str, Any]]:
    """Read an item and describe it. The last is cached, for a volume's other slices."""
    item, plane, note = archive.item(id), None, ""
    (row,) = item.to_pylist()
    if wide:
        try:
            plane = surroundings(archive, item)
        except (TextureError, OSError) as error:
            note = f"The surroundings are read from the source, which failed: {error}"
    plane = plane or _plane(archive, id, whole=bool(row["depth"]))
    layers, is_colour = _layers(plane), plane.colour is not None
    names = [*map(str, thumbnails.channels_of(archive))] or ["the image"]
    sides = (row[side] for side in ("source_width", "source_height", "depth"))
    facts = [("Size", " × ".join(str(side) for side in sides if side))]  # noqa: RUF001
    return plane, {
        "note": note,
        "colour": is_colour,
        "tints": np.eye(3).tolist() if is_colour else thumbnails.mixing(len(layers), names),
        "channels": [
            {"name": name, "auto": auto, "range": _range(values)}
            for name, auto, values in zip(
                names, _auto(plane), [layers] if is_colour else layers, strict=False
            )
        ],
        "facts": [*facts, *json.loads(row["metadata"] or "{}").items()],
    }


def _layers(plane: Plane) -> NDArray[Any]:
    """(C, H, W), or (C, Z, H, W) for a volume."""
    values = plane.pixels if plane.colour is None else plane.colour
    return values.reshape(-1, *values.shape[-3 if plane.is_volume else -2 :])


def _auto(plane: Plane) -> list[list[float]]:
    """The black and white that a thumbnail has."""
    shown = plane.slice()
    values = thumbnails.windowed(shown.pixels, shown.mask) if shown.colour is None else shown.colour
    limits = thumbnails.limits_of(values.reshape(-1, *values.shape[-2:]), shown.colour is not None)
    return list((limits if values.dtype.kind == "f" else limits.round()).tolist())


def _range(values: NDArray[Any]) -> list[float]:
    finite = values[np.isfinite(values)] if values.dtype.kind == "f" else values
    return [float(finite.min()), float(finite.max())] if finite.size else [0, 1]


def _fullest_slice(mask: NDArray[np.bool_] | None, axis: int, count: int) -> int:
    if mask is None or mask.mean() > 0.5:
        return count // 2
    return int(mask.sum(axis=tuple({0, 1, 2} - {axis})).argmax())
