"""Zarr arrays, and OME-Zarr images, plates and bioformats2raw collections."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from math import prod
from statistics import mode
from typing import Any
from xml.etree.ElementTree import ParseError, fromstring

import numpy as np
import zarr
from zarr.abc.store import ByteRequest, Store
from zarr.core.buffer import Buffer, BufferPrototype
from zarr.errors import NodeNotFoundError
from zarr.storage import StorePath, WrapperStore

from texture_core.errors import ImageError
from texture_core.inputs.images.formats.axes import (
    Index,
    Pieces,
    guess_axes,
    in_slabs,
    series_along,
)
from texture_core.inputs.images.formats.regions import Blocks
from texture_core.inputs.images.formats.slides import without_extras
from texture_core.inputs.images.frames import Array, Frame, Series, with_voxel_size
from texture_core.inputs.images.guards import check_block, check_dtype, damaged, decoding, quietly
from texture_core.inputs.images.stacks import millimetres
from texture_core.locations import join, open_binary, zarr_store

_LETTERS = {
    **dict.fromkeys(("y", "row", "rows", "height"), "Y"),
    **dict.fromkeys(("x", "column", "columns", "col", "width"), "X"),
    **dict.fromkeys(("c", "ch", "channel", "channels", "band"), "C"),
    **dict.fromkeys(("s", "rgb", "rgba"), "S"),
    **dict.fromkeys(("z", "depth", "slice"), "Z"),
    **dict.fromkeys(("t", "time"), "T"),
}
_TYPES: dict[str | None, str] = {"channel": "C", "time": "T"}
_NOT_IMAGES = ("labels", "masks", "tables", "OME")
_DEEPEST = 8


@dataclass(frozen=True)
class _Image:
    array: zarr.Array[Any]
    axes: str
    channels: list[str]
    levels: Sequence[Callable[[], _Image]] = ()
    sides: Sequence[float | None] = (None, None, None)
    unit: float | None = None
    """As ``with_voxel_size`` takes them."""


def read(location: str, max_pixels: int) -> list[Series] | None:
    """The series at ``location``, or None if there is no Zarr array or group."""
    root = open_zarr(location)
    if root is None:
        return None
    # Inside the guard: attributes are free-form JSON, and any shape of it can be wrong.
    with decoding("Zarr"):
        plate = _ome(root).get("plate")
        wells = [str(well["path"]) for well in plate["wells"]] if plate else []
        images = [] if plate else without_extras(list(_images(root, location, "", _DEEPEST)))
    to_series = partial(_series, max_pixels=max_pixels, blocks=Blocks())
    if plate and isinstance(root, zarr.Group):
        return _plate(root, wells, to_series)
    return [to_series(image) for image in images if image.array.ndim >= 2]


def _plate(
    plate: zarr.Group, wells: list[str], to_series: Callable[[_Image], Series]
) -> list[Series]:
    """A series for each field. A damaged one keeps its place, so that the others keep their ids."""
    fields: dict[str, list[str]] = {}
    faults: dict[str, str] = {}
    for well in wells:
        try:
            with decoding("Zarr"):
                fields[well] = [one["path"] for one in _ome(_member(plate, well))["well"]["images"]]
        except ImageError as error:
            faults[well] = str(error)
    usual = mode(map(tuple, fields.values())) if fields else ("0",)

    def field(well: str, name: str) -> Series:
        try:
            if well in faults:
                raise ImageError(faults[well])
            with decoding("Zarr"):
                ((_, image),) = _images(_member(plate, f"{well}/{name}"), "", "", 0)
            series = to_series(image)
        except ImageError as error:
            series = Series((1, 1), lambda *_: Frame(np.zeros((1, 1))), fault=str(error))
        metadata = {"well": _well_name(well), "field": name}
        return replace(series, metadata=metadata, image=f"well {metadata['well']}, field {name}")

    found = [field(well, name) for well in wells for name in fields.get(well, usual)]
    if not (sound := [series.count for series in found if not series.fault]) and found:
        raise ImageError(found[0].fault)
    return [replace(series, count=mode(sound)) if series.fault else series for series in found]


def _well_name(path: str) -> str:
    """A well's usual name, given its path in the plate.

    >>> _well_name("A/1"), _well_name("B/03"), _well_name("2/11")
    ('A01', 'B03', '2/11')
    """
    row, _, column = path.partition("/")
    return row + column.zfill(2) if row.isalpha() and column.isdecimal() else path


def _ome(node: zarr.Array[Any] | zarr.Group) -> dict[str, Any]:
    attributes: dict[str, Any] = dict(node.attrs)
    return dict(attributes.get("ome", attributes))


def open_zarr(location: str) -> zarr.Array[Any] | zarr.Group | None:
    """The array or group at ``location``, if any. An array goes through ``checking_chunks``."""
    with decoding("Zarr"):
        try:
            node = zarr.open(zarr_store(location), mode="r", use_consolidated=False)
        except NodeNotFoundError:
            return None
        return checking_chunks(node) if isinstance(node, zarr.Array) else node


def checking_chunks(
    array: zarr.Array[Any], on_absent: Callable[[str], None] | None = None
) -> zarr.Array[Any]:
    """The same array, but a cut, emptied or misplaced chunk never reads as fill or noise.

    ``on_absent`` is given the key of each chunk that is looked for and not found.
    """
    last = array.compressors[-1] if array.compressors and not array.shards else None
    store = _ChunkChecker(
        array.store,
        is_blosc="blosc" in type(last).__name__.lower(),
        on_absent=on_absent,
        is_flat=getattr(array.metadata, "dimension_separator", "") == "." and array.ndim > 1,
    )
    return zarr.Array(zarr.AsyncArray(array.metadata, StorePath(store, array.path)))


class _ChunkChecker(WrapperStore[Store]):
    def __init__(
        self,
        store: Store,
        is_blosc: bool = False,
        on_absent: Callable[[str], None] | None = None,
        is_flat: bool = False,
    ) -> None:
        super().__init__(store)
        self._on_absent = on_absent
        self._is_blosc = is_blosc
        self._is_flat = is_flat

    async def get(
        self, key: str, prototype: BufferPrototype, byte_range: ByteRequest | None = None
    ) -> Buffer | None:
        chunk = await self._store.get(key, prototype, byte_range)
        if chunk is None and self._is_flat:
            # Older writers of Zarr 2 nest chunks in folders, and do not say so in the metadata.
            folder, slash, name = key.rpartition("/")
            nested = folder + slash + name.replace(".", "/")
            chunk = await self._store.get(nested, prototype, byte_range)
        if chunk is not None:
            # Blosc trusts the length in its header, and would read past a shorter buffer.
            stated = int.from_bytes(chunk[12:16].to_bytes(), "little") if self._is_blosc else 1
            if len(chunk) < max(stated, 16 * self._is_blosc):
                raise damaged("Zarr", f"chunk {key} is truncated")
        elif self._on_absent:
            self._on_absent(key)
        return chunk


def _images(
    node: zarr.Array[Any] | zarr.Group, location: str, name: str, depth: int
) -> Iterator[tuple[str, _Image]]:
    """Each image with its name, which is ``name`` if a collection gave one."""
    attributes: dict[str, Any] = dict(node.attrs)
    if isinstance(node, zarr.Array):
        names = getattr(node.metadata, "dimension_names", None)
        axes = _letters([str(axis) for axis in names or attributes.get("_ARRAY_DIMENSIONS", ())])
        yield name, _Image(node, axes, [])
        return
    ome = _ome(node)
    if "multiscales" in ome:
        own = "label" if "image-label" in ome else ome["multiscales"][0].get("name", "")
        yield name or own, _level(node, ome, 0)
    elif depth:
        named = _series_names(location) if "bioformats2raw.layout" in ome else {}
        for path in _children(node, ome):
            child = _member(node, path)
            yield from _images(child, join(location, path), named.get(path, ""), depth - 1)


def _series_names(location: str) -> dict[str, str]:
    """The names of a bioformats2raw collection's images, by the folder that holds each."""
    try:
        with open_binary(join(location, "OME/METADATA.ome.xml")) as file:
            images = fromstring(file.read()).iterfind("{*}Image")
    except (FileNotFoundError, ParseError):  # the pixels can be read without it
        return {}
    return {str(number): image.get("Name", "") for number, image in enumerate(images)}


def _letters(axes: Sequence[str | dict[str, Any]]) -> str:
    """A letter for each axis, by its OME type if it has one, and otherwise by its name."""
    described = [{"name": axis} if isinstance(axis, str) else axis for axis in axes]
    kinds = [axis.get("type") for axis in described]
    letters = [
        _TYPES.get(kind) or _LETTERS.get(str(axis["name"]).lower(), "Q")
        for kind, axis in zip(kinds, described, strict=True)
    ]
    spaces = [k for k, kind in enumerate(kinds) if kind == "space"]
    if len(spaces) < 2 and "C" in letters[:-2]:
        spaces = [len(letters) - 2, len(letters) - 1]
    if len(spaces) >= 2 and not {"Y", "X"} <= set(letters):  # the last two span the plane
        for k, letter in zip(spaces, "YX".rjust(len(spaces), "Q"), strict=True):
            letters[k] = letter
    return "".join(letters)


def _children(group: zarr.Group, ome: dict[str, Any]) -> list[str]:
    if "plate" in ome:
        return [well["path"] for well in ome["plate"]["wells"]]
    if "well" in ome:
        return [image["path"] for image in ome["well"]["images"]]
    with quietly():  # about every stray file
        names = [name for name in group if name not in _NOT_IMAGES]
    return sorted(names, key=lambda name: re.sub(r"\d+", lambda n: n[0].zfill(12), name))


def _level(group: zarr.Group, ome: dict[str, Any], number: int) -> _Image:
    pyramid = ome["multiscales"][0]
    array = _member(group, pyramid["datasets"][number]["path"])
    if not isinstance(array, zarr.Array):
        raise damaged("Zarr", f"its level {number} is not an array")
    axes = _letters(pyramid.get("axes", "tczyx"[-array.ndim :]))
    if len(axes) != array.ndim:
        raise damaged("Zarr", "its axes do not match its array")
    channels = [str(one.get("label") or "") for one in ome.get("omero", {}).get("channels", ())]
    levels = [partial(_level, group, ome, k) for k in range(number + 1, len(pyramid["datasets"]))]
    return _Image(array, axes, channels, levels, *_voxel_size(pyramid, number, axes))


def _voxel_size(
    pyramid: dict[str, Any], number: int, axes: str
) -> tuple[list[float | None], float | None]:
    """A level's own scale, times that of all levels. The pixels can be read without either."""
    try:
        scale = np.ones(len(axes))
        for owner in (pyramid["datasets"][number], pyramid):
            for step in owner.get("coordinateTransformations", ()):
                scale *= step.get("scale", 1)
        units = [millimetres(axis.get("unit")) for axis in pyramid["axes"]]
        unit = units[axes.index("X")]
    except (AttributeError, LookupError, TypeError, ValueError):
        return [None] * 3, None
    sides = dict(zip(axes, (scale * [own or unit or 1 for own in units]).tolist(), strict=True))
    return [sides.get("Z", sides.get("Q")), sides.get("Y"), sides["X"]], unit and 1


def _member(group: zarr.Group, path: str) -> zarr.Array[Any] | zarr.Group:
    try:
        node = group[path]
    except KeyError:
        raise damaged("Zarr", f"its part {path!r} is missing") from None
    return checking_chunks(node) if isinstance(node, zarr.Array) else node


def _series(image: _Image, max_pixels: int, blocks: Blocks) -> Series:
    array = image.array
    check_dtype(array.dtype)
    check_block(prod(array.chunks), max_pixels)

    def take(index: Index) -> Array:
        with decoding("Zarr"):
            return np.asarray(array[index])

    axes = image.axes
    if len(axes) != array.ndim or "Y" not in axes or "X" not in axes:
        axes = guess_axes(array.shape, take, max_pixels)
    elif "S" in axes and array.shape[axes.index("S")] not in (3, 4):
        axes = axes.replace("S", "Q")
    slabs = in_slabs(take, axes, array.shape, array.chunks, array.dtype.itemsize)
    chunk = array.chunks[axes.index("Y")], array.chunks[axes.index("X")]
    pieces = Pieces(take, chunk, array.dtype.itemsize, blocks)

    def levels() -> list[Series]:
        with decoding("Zarr"):
            reduced = [level() for level in image.levels]
        return [_series(one, max_pixels, blocks) for one in reduced]

    series = series_along(axes, array.shape, slabs, image.channels, pieces=pieces)
    return with_voxel_size(replace(series, levels=levels), image.sides, image.unit)
