"""Zarr arrays, and OME-Zarr images, plates and bioformats2raw collections."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np
import zarr
from zarr.abc.store import ByteRequest, Store
from zarr.core.buffer import Buffer, BufferPrototype
from zarr.errors import NodeNotFoundError
from zarr.storage import StorePath, WrapperStore

from texture_core.inputs.images.formats.axes import Index, guess_axes, in_slabs, series_along
from texture_core.inputs.images.frames import (
    Array,
    Series,
    check_block,
    check_dtype,
    damaged,
    decoding,
    quietly,
)
from texture_core.locations import s3_faults, zarr_store

_LETTERS = {
    **dict.fromkeys(("y", "row", "rows", "height"), "Y"),
    **dict.fromkeys(("x", "column", "columns", "col", "width"), "X"),
    **dict.fromkeys(("c", "ch", "channel", "channels", "band"), "C"),
    **dict.fromkeys(("s", "rgb", "rgba"), "S"),
}
_NOT_IMAGES = ("labels", "masks", "tables", "OME")
_DEEPEST = 8


@dataclass(frozen=True)
class _Image:
    array: zarr.Array[Any]
    axes: list[str]
    channels: list[str]


def read(location: str, max_pixels: int) -> list[Series] | None:
    """None when there is no Zarr array or group at ``location``."""
    with decoding("Zarr"), s3_faults():
        try:
            root = zarr.open(zarr_store(location), mode="r", use_consolidated=False)
        except NodeNotFoundError:
            return None
        # Inside the guard: attributes are free-form JSON, and any shape of it can be wrong.
        images = list(_images(root, _DEEPEST))
    return [_series(image, max_pixels) for image in images if image.array.ndim >= 2]


def checking_chunks(
    array: zarr.Array[Any], on_absent: Callable[[str], None] | None = None
) -> zarr.Array[Any]:
    """The same array, but an emptied or cut chunk raises instead of reading as fill or noise."""
    last = array.compressors[-1] if array.compressors and not array.shards else None
    store = _ChunkChecker(
        array.store, is_blosc="blosc" in type(last).__name__.lower(), on_absent=on_absent
    )
    return zarr.Array(zarr.AsyncArray(array.metadata, StorePath(store, array.path)))


class _ChunkChecker(WrapperStore[Store]):
    def __init__(
        self, store: Store, is_blosc: bool = False, on_absent: Callable[[str], None] | None = None
    ) -> None:
        super().__init__(store)
        self._on_absent = on_absent
        self._is_blosc = is_blosc

    async def get(
        self, key: str, prototype: BufferPrototype, byte_range: ByteRequest | None = None
    ) -> Buffer | None:
        chunk = await self._store.get(key, prototype, byte_range)
        if chunk is not None:
            # Blosc trusts the length in its header, and would read past a shorter buffer.
            stated = int.from_bytes(chunk[12:16].to_bytes(), "little") if self._is_blosc else 1
            if len(chunk) < max(stated, 16 * self._is_blosc):
                raise damaged("Zarr", f"chunk {key} is truncated")
        elif self._on_absent:
            self._on_absent(key)
        return chunk


def _images(node: zarr.Array[Any] | zarr.Group, depth: int) -> Iterator[_Image]:
    attributes: dict[str, Any] = dict(node.attrs)
    if isinstance(node, zarr.Array):
        names = getattr(node.metadata, "dimension_names", None)
        yield _Image(node, [str(n) for n in names or attributes.get("_ARRAY_DIMENSIONS", ())], [])
        return
    ome = attributes.get("ome", attributes)
    if "multiscales" in ome:
        yield _full_resolution(node, ome)
    elif depth:
        for path in _children(node, ome):
            yield from _images(_member(node, path), depth - 1)


def _children(group: zarr.Group, ome: dict[str, Any]) -> list[str]:
    if "plate" in ome:
        return [well["path"] for well in ome["plate"]["wells"]]
    if "well" in ome:
        return [image["path"] for image in ome["well"]["images"]]
    with quietly():  # about every stray file
        names = [name for name in group if name not in _NOT_IMAGES]
    return sorted(names, key=lambda name: re.sub(r"\d+", lambda n: n[0].zfill(12), name))


def _full_resolution(group: zarr.Group, ome: dict[str, Any]) -> _Image:
    pyramid = ome["multiscales"][0]
    array = _member(group, pyramid["datasets"][0]["path"])
    if not isinstance(array, zarr.Array):
        raise damaged("Zarr", "its full resolution is not an array")
    axes = [
        axis if isinstance(axis, str) else "c" if axis.get("type") == "channel" else axis["name"]
        for axis in pyramid.get("axes", "tczyx"[-array.ndim :])
    ]
    if len(axes) != array.ndim:
        raise damaged("Zarr", "its axes do not match its array")
    channels = [str(one.get("label") or "") for one in ome.get("omero", {}).get("channels", ())]
    return _Image(array, [str(axis) for axis in axes], channels)


def _member(group: zarr.Group, path: str) -> zarr.Array[Any] | zarr.Group:
    try:
        return group[path]
    except KeyError:
        raise damaged("Zarr", f"its part {path!r} is missing") from None


def _series(image: _Image, max_pixels: int) -> Series:
    array = checking_chunks(image.array)
    check_dtype(array.dtype)
    check_block(prod(array.chunks), max_pixels)

    def take(index: Index) -> Array:
        with decoding("Zarr"), s3_faults():
            return np.asarray(array[index])

    axes = "".join(_LETTERS.get(name.lower(), "Q") for name in image.axes)
    if len(axes) != array.ndim or "Y" not in axes or "X" not in axes:
        axes = guess_axes(array.shape, take, max_pixels)
    elif "S" in axes and array.shape[axes.index("S")] not in (3, 4):
        axes = axes.replace("S", "Q")
    slabs = in_slabs(take, axes, array.shape, array.chunks, array.dtype.itemsize)
    return series_along(axes, array.shape, slabs, image.channels)
