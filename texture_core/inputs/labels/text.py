"""Whole-column text operations. Arrow keeps a million rows fast and small."""

from __future__ import annotations

import unicodedata
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyarrow import compute

Texts = Any  # pyarrow's large_string arrays; it ships no types
Positions = NDArray[np.int32]

_HASHED_AT_ONCE = 250_000  # a hash table takes thrice the room of its texts


def one_array(values: Any) -> Texts:
    if not isinstance(values, pa.Array | pa.ChunkedArray):
        values = pa.array(values, pa.large_string())
    if isinstance(values, pa.ChunkedArray):
        values = values.chunk(0) if values.num_chunks == 1 else values.combine_chunks()
    return values


def tidy(texts: Texts) -> Texts:
    """Trimmed, never null, and composed: macOS writes accents apart from their letters."""
    texts = one_array(texts.fill_null("") if texts.null_count else texts)
    release_memory()
    texts = compute.utf8_trim_whitespace(texts)
    release_memory()
    return composed(texts)


def release_memory() -> None:
    """Arrow's allocator would keep each freed column, and a few of them double the peak."""
    pa.default_memory_pool().release_unused()


def composed(texts: Texts) -> Texts:
    accented = compute.invert(compute.string_is_ascii(texts))
    if not accented.true_count:
        return texts
    # Arrow's own utf8_normalize decomposes but does not compose.
    some = texts.filter(accented)
    pieces = (some[start : start + 50_000].to_pylist() for start in range(0, len(some), 50_000))
    normal = [one_array([unicodedata.normalize("NFC", text) for text in piece]) for piece in pieces]
    return compute.replace_with_mask(texts, accented, pa.concat_arrays(normal))


def flags(booleans: Any) -> NDArray[np.bool_]:
    return np.array(booleans, bool)


def places(texts: Texts, among: Texts) -> Positions:
    """Where each text first occurs in ``among``, or -1."""
    found = np.full(len(texts), -1, np.int32)
    for start in reversed(range(0, len(among), _HASHED_AT_ONCE)):
        some = compute.index_in(texts, value_set=among[start : start + _HASHED_AT_ONCE])
        within = np.asarray(some.fill_null(-1))
        np.add(within, start, out=found, where=within >= 0)
        release_memory()
    return found


def encode(texts: Texts) -> tuple[Positions, Texts]:
    """Each text's position among the distinct ones, and those."""
    encoded = texts.dictionary_encode()
    return np.asarray(encoded.indices), encoded.dictionary
