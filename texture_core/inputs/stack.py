"""A Zarr array of shape (N, H, W), read in place and signed chunk by chunk."""

from __future__ import annotations

import math
import re
from collections import defaultdict
from typing import Any

import numpy as np
import pandas as pd
import zarr
from numpy.typing import NDArray

from texture_core import locations
from texture_core.errors import ImageError, TextureError, UsageError
from texture_core.inputs.images.formats.zarr import checking_chunks
from texture_core.inputs.images.reading import Plane, prepare
from texture_core.inputs.listing import Listing, Source, sign
from texture_core.inputs.options import ReadOptions
from texture_core.inputs.walk import Walk, walk

_CHUNK_KEY = re.compile(r"(?:c[./])?(\d+)[./]\d+[./]\d+")
_BLOCK_BYTES = 64 << 20


def _open(location: str) -> zarr.Array[Any] | zarr.Group:
    try:
        with locations.s3_faults():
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
    return array


def _stored_shape(array: zarr.Array[Any]) -> tuple[int, ...]:
    """Of what one file holds."""
    return array.shards or array.chunks


def _block_of(key: str, otherwise: int) -> int:
    """A chunk's position along the stack."""
    return int(match[1]) if (match := _CHUNK_KEY.fullmatch(key)) else otherwise


def _layout(array: zarr.Array[Any]) -> str:
    """Without N, so that appending images does not change the others."""
    return f"{array.shape[1:]} {array.dtype} {array.fill_value} {array.chunks} {array.shards}"


def _sign_images(array: zarr.Array[Any], found: Walk) -> tuple[NDArray[Any], NDArray[Any]]:
    """For each image: an even hash of the stored chunks that cover it, and their number."""
    if found.unreadable:
        path, cause = next(iter(found.unreadable.items()))
        raise TextureError(f"cannot list {path} in the stack: {cause}. Nothing was changed.")
    of_image = np.arange(array.shape[0]) // _stored_shape(array)[0]
    blocks = int(of_image.max(initial=0)) + 1
    of_file = np.minimum([_block_of(file.path, blocks) for file in found.files], blocks)
    hashes = np.zeros(blocks + 1, np.int64)
    np.add.at(hashes, of_file, sign((f"{f.path} {f.stamp}" for f in found.files), "") - 1)
    return hashes[of_image], np.bincount(of_file, minlength=blocks + 1)[of_image]


def list_stack(source: str, found: Walk, masks: str | None, salt: str) -> Listing:
    array = _open_stack(source)
    layout, (hashes, chunks) = _layout(array), _sign_images(array, found)
    if masks is not None:
        mask_array = _open_stack(masks)
        if mask_array.shape != array.shape:
            raise UsageError(
                f"images.masks has shape {mask_array.shape}, but the stack has {array.shape}"
            )
        mask_hashes, mask_chunks = _sign_images(mask_array, walk(masks))
        hashes, chunks = hashes + 3 * mask_hashes, chunks + mask_chunks
        layout += f"{masks} {_layout(mask_array)}"
    count = array.shape[0]
    return Listing.of(
        Source(source, masks, stack=True),
        {},
        [file.path for file in found.files[:3]],
        file=pd.Series(np.arange(count), dtype="int64[pyarrow]").astype(str),
        size=np.full(count, array.nbytes // max(count, 1)),
        signature=hashes + sign([layout], salt),
        chunks=chunks.astype(np.int32),
        layout=np.repeat(sign([layout], "").astype(np.int32), count),
    )


class _WatchedArray:
    """Notes the chunks that Zarr looked for and did not find."""

    def __init__(self, location: str) -> None:
        self._absent: dict[int, set[str]] = defaultdict(set)
        self.array = checking_chunks(_open_stack(location), on_absent=self._note)

    def _note(self, key: str) -> None:
        self._absent[_block_of(key, -1)].add(key)

    def chunks_found(self, index: int) -> int:
        depth, *sides = _stored_shape(self.array)
        across = math.prod(
            -(-n // side) for n, side in zip(self.array.shape[1:], sides, strict=True)
        )
        return across - len(self._absent.get(index // depth, ()))


class StackReader:
    """Reads the given images, in increasing order, a run of neighbours at a time."""

    def __init__(self, source: Source, indices: list[int], options: ReadOptions) -> None:
        self._stacks = [_WatchedArray(place) for place in (source.root, source.masks) if place]
        self._shape = self._stacks[0].array.shape
        self._longest = _BLOCK_BYTES * self._shape[0] // max(self._stacks[0].array.nbytes, 1)
        self._wanted = set(indices)
        self._options = options
        self._start = 0
        self._blocks: list[NDArray[Any]] = []
        self._one_by_one_until = 0

    def read(self, index: int, listed_chunks: int = 0) -> Plane:
        count, height, width = self._shape
        if height * width > self._options.max_pixels:
            raise ImageError(f"has {height} x {width} pixels, over images.max_pixels")
        if index >= count:
            raise OSError("the stack shrank during the run")
        if not self._blocks or not self._start <= index < self._start + len(self._blocks[0]):
            self._load(index)
        if sum(stack.chunks_found(index) for stack in self._stacks) < listed_chunks:
            raise OSError("a chunk of the stack vanished during the run")
        pixels, *masks = (block[index - self._start] for block in self._blocks)
        pixels, mask = prepare(pixels, masks[0] != 0 if masks else None, self._options)
        return Plane(pixels, mask, None, "zarr", (height, width), None, None)

    def _load(self, start: int) -> None:
        longest = 1 if start < self._one_by_one_until else self._longest
        stop = start + 1
        while stop in self._wanted and stop - start < longest:
            stop += 1
        try:
            with locations.s3_faults():
                blocks = [np.asarray(stack.array[start:stop]) for stack in self._stacks]
            self._start, self._blocks = start, blocks
        except (OSError, MemoryError):
            raise
        except Exception as error:  # each codec has its own exceptions
            if stop == start + 1:
                raise ImageError(f"a chunk of the stack is damaged: {error}") from error
            self._one_by_one_until = stop  # so that only the damaged chunk's images are lost
            self._load(start)
