"""A Zarr array of shape (N, H, W), read in place and signed chunk by chunk."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import zarr
from numpy.typing import NDArray

from texture_core import locations
from texture_core.errors import ImageError, TextureError, UsageError
from texture_core.inputs.formats.zarr import checking_chunks
from texture_core.inputs.images import Plane, prepare
from texture_core.inputs.listing import Listing, Source, sign
from texture_core.inputs.options import ReadOptions
from texture_core.inputs.walk import Walk, walk

_CHUNK_KEY = re.compile(r"(?:c[./])?(\d+)[./]\d+[./]\d+")
_BLOCK_BYTES = 64 << 20


def _open(location: str) -> zarr.Array[Any] | zarr.Group:
    try:
        return zarr.open(store=locations.zarr_store(location), mode="r")
    except (ValueError, KeyError, TypeError, FileNotFoundError) as error:
        raise TextureError(f"cannot open {location} as Zarr: {error}") from error


def is_stack(location: str) -> bool:
    node = _open(location)
    return isinstance(node, zarr.Array) and node.ndim == 3


def _open_stack(location: str) -> zarr.Array[Any]:
    array = _open(location)
    if not isinstance(array, zarr.Array) or array.ndim != 3 or array.dtype.kind not in "biuf":
        raise UsageError(f"{location} must be a Zarr array of real numbers with shape (N, H, W)")
    return checking_chunks(array)


@dataclass
class _Signed:
    """For each image: the stored chunks that cover it."""

    signature: NDArray[np.int64]
    chunks: NDArray[np.int32]
    emptied: NDArray[np.bool_]


def _sign_images(array: zarr.Array[Any], found: Walk, salt: str) -> _Signed:
    if found.unreadable:
        path, cause = next(iter(found.unreadable.items()))
        raise TextureError(f"cannot list {path} in the stack: {cause}. Nothing was changed.")
    count, depth = array.shape[0], (array.shards or array.chunks)[0]
    blocks = -(-count // depth)
    keys = (_CHUNK_KEY.fullmatch(path) for path in found.paths)
    block = np.fromiter((int(key[1]) if key else blocks for key in keys), np.int64).clip(max=blocks)

    # Leave N out, so that appending images does not change the others.
    salt += f"{array.shape[1:]} {array.dtype} {array.fill_value} {array.chunks} {array.shards}"
    signatures = np.repeat(sign([""], salt), blocks + 1)
    stamps = map(str.__add__, found.paths, found.stamps)
    np.add.at(signatures, block, sign(stamps, salt) >> 1 << 2)
    chunks = np.bincount(block, minlength=blocks + 1).astype(np.int32)
    emptied = np.bincount(block[np.array(found.sizes) == 0], minlength=blocks + 1) > 0
    of_image = np.arange(count) // depth
    return _Signed(signatures[of_image], chunks[of_image], emptied[of_image])


def list_stack(source: str, found: Walk, masks: str | None, salt: str) -> Listing:
    array = _open_stack(source)
    signed = _sign_images(array, found, salt)
    if masks is not None:
        mask_array = _open_stack(masks)
        if mask_array.shape != array.shape:
            raise UsageError(
                f"images.masks has shape {mask_array.shape}, but the stack has {array.shape}"
            )
        of_masks = _sign_images(mask_array, walk(masks), salt)
        signed.signature += of_masks.signature >> 1 << 2
        signed.chunks += of_masks.chunks
        signed.emptied |= of_masks.emptied

    # Zarr reads an empty shard as a blank image, without a word.
    unreadable = {str(k): "a chunk of the stack is empty" for k in np.flatnonzero(signed.emptied)}
    sound = ~signed.emptied
    return Listing.of(
        Source(source, masks, stack=True),
        unreadable,
        found.paths[:3],
        file=pd.Series(np.flatnonzero(sound), dtype="int64[pyarrow]").astype(str),
        size=np.full(sound.sum(), array.nbytes // max(len(sound), 1)),
        signature=signed.signature[sound],
        chunks=signed.chunks[sound],
    )


class StackReader:
    """Reads the given images, in increasing order, a run of neighbours at a time."""

    def __init__(self, source: Source, indices: list[int], options: ReadOptions) -> None:
        self._arrays = [_open_stack(place) for place in (source.root, source.masks) if place]
        self._wanted = set(indices)
        self._options = options
        self._start = 0
        self._blocks: list[NDArray[Any]] = []
        self._one_by_one_until = 0

    def read(self, index: int) -> Plane:
        count, height, width = self._arrays[0].shape
        if height * width > self._options.max_pixels:
            raise ImageError(f"has {height} x {width} pixels, over images.max_pixels")
        if index >= count:
            raise OSError("the stack shrank during the run")
        if not self._blocks or not self._start <= index < self._start + len(self._blocks[0]):
            self._load(index)
        pixels, *masks = (block[index - self._start] for block in self._blocks)
        pixels, mask = prepare(pixels, masks[0] != 0 if masks else None, self._options)
        return Plane(pixels, mask, None, "zarr", (height, width), None, None)

    def _load(self, start: int) -> None:
        array = self._arrays[0]
        longest = 1 if start < self._one_by_one_until else _BLOCK_BYTES * len(self) // array.nbytes
        stop = start + 1
        while stop in self._wanted and stop - start < longest:
            stop += 1
        try:
            self._start, self._blocks = start, [np.asarray(a[start:stop]) for a in self._arrays]
        except (OSError, MemoryError):
            raise
        except Exception as error:  # each codec has its own exceptions
            if stop == start + 1:
                raise ImageError(f"a chunk of the stack is damaged: {error}") from error
            self._one_by_one_until = stop  # so that only the damaged chunk's images are lost
            self._load(start)

    def __len__(self) -> int:
        return self._arrays[0].shape[0]
