"""Look up many texts at once. Arrow keeps the strings out of Python."""

from __future__ import annotations

from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyarrow import compute

Texts = Any  # pyarrow's large_string arrays; it ships no types

_HASHED_AT_ONCE = 250_000  # a hash table takes thrice the room of its texts


def one_array(values: Any) -> Texts:
    """An Arrow array, a Series or a list of texts, as one array of ``large_string``."""
    values = _as_arrow(values)
    if isinstance(values, pa.ChunkedArray):
        values = values.chunk(0) if values.num_chunks == 1 else values.combine_chunks()
    return values


def positions(keys: Any, among: Any) -> NDArray[np.int64]:
    """Where each key first occurs in ``among``, or -1. Both are Arrow arrays, Series or lists.

    >>> positions(["b", "z", "a"], ["a", "b", "a"]).tolist()
    [1, -1, 0]
    """
    keys, among = one_array(keys), _as_arrow(among)
    found = np.full(len(keys), -1, np.int64)
    for start in reversed(range(0, len(among), _HASHED_AT_ONCE)):
        some = compute.index_in(keys, value_set=among[start : start + _HASHED_AT_ONCE])
        # Unlike `to_numpy`, DLPack does not import pandas. It takes no booleans and no nulls.
        is_known = np.from_dlpack(some.is_valid().cast(pa.uint8())).view(bool)
        found[is_known] = np.from_dlpack(some.drop_null()) + start
        if len(among) > _HASHED_AT_ONCE:
            release_memory()
    return found


def release_memory() -> None:
    """Arrow's allocator would keep each freed column, and a few of them double the peak."""
    pa.default_memory_pool().release_unused()


def _as_arrow(values: Any) -> Texts:
    if isinstance(values, pa.Array | pa.ChunkedArray):
        return values.cast(pa.large_string())
    return pa.array(values, pa.large_string())
