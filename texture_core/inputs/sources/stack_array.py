"""A Zarr array of shape (N, H, W), and the stored chunks behind its images."""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache
from itertools import product
from typing import Any

import zarr

from texture_core import locations
from texture_core.errors import TextureError, UsageError
from texture_core.inputs.sources.tree import FileStat, Tree, cause_of


class StackArray:
    """A slab is the stored chunks (or shards) that lie side by side and hold the same images."""

    def __init__(self, location: str, array: zarr.Array[Any]) -> None:
        self.location, self.array = location, array
        self.length, self.height, self.width = array.shape
        self.image_bytes = self.height * self.width * array.dtype.itemsize
        self.depth, rows, columns = array.shards or array.chunks
        self._grid = range(-(-self.height // rows)), range(-(-self.width // columns))
        self._may_nest = getattr(array.metadata, "dimension_separator", "") == "."
        # Without N, so that appending images does not change the others.
        self.layout = (
            f"{array.shape[1:]} {array.dtype} {array.fill_value} {array.chunks} {array.shards}"
        )

    def slabs(self, first: int, end: int) -> range:
        return range(first // self.depth, (end - 1) // self.depth + 1)

    def keys(self, slab: int) -> Iterator[str]:
        encode = self.array.metadata.encode_chunk_key
        return (encode((slab, row, column)) for row, column in product(*self._grid))

    def stamps(self, tree: Tree, slab: int) -> dict[str, str]:
        """The stamp of each chunk of the slab that exists, by key. Zarr stores no blank chunk."""
        stamps = {}
        for key in self.keys(slab):
            try:
                stamps[key] = self._stat(tree, key)[1]
            except FileNotFoundError:
                continue
            except OSError as error:
                raise TextureError(
                    f"cannot list {key} in the stack: {cause_of(error)}. Nothing was changed."
                ) from error
        return stamps

    def _stat(self, tree: Tree, key: str) -> FileStat:
        try:
            return tree.stat(key)
        except FileNotFoundError:
            if not self._may_nest:
                raise
            # Older writers of Zarr 2 nest chunks in folders, and do not say so in the metadata.
            return tree.stat(key.replace(".", "/"))


def is_stack(location: str, attempt: str) -> bool:
    node = _open(location, attempt)
    return isinstance(node, zarr.Array) and node.ndim == 3


@lru_cache(maxsize=4)
def open_stack(location: str, attempt: str) -> StackArray:
    """Open and check the array, once in each process for each ``attempt``."""
    array = _open(location, attempt)
    if not isinstance(array, zarr.Array) or array.ndim != 3 or array.dtype.kind not in "biuf":
        raise UsageError(f"{location} must be a Zarr array of real numbers with shape (N, H, W)")
    return StackArray(location, array)


@lru_cache(maxsize=1)
def _open(location: str, attempt: str) -> zarr.Array[Any] | zarr.Group:
    try:
        return zarr.open(store=locations.zarr_store(location), mode="r")
    except (ValueError, KeyError, TypeError, FileNotFoundError) as error:
        raise TextureError(f"cannot open {location} as Zarr: {error}") from error
