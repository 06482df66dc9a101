"""Operations on whole columns of text. Arrow keeps a million strings fast and small."""

from __future__ import annotations

import re
import unicodedata
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyarrow import compute

Texts = Any  # pyarrow's large_string arrays; it ships no types
Positions = NDArray[np.signedinteger[Any]]
Flags = NDArray[np.bool_]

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
    """Give freed memory back. Arrow would keep it, and a few freed columns double the peak."""
    pa.default_memory_pool().release_unused()


def tidy(texts: Texts) -> Texts:
    """Trim the texts, make nulls blank, and compose accents, which macOS writes separately."""
    texts = one_array(texts.fill_null("") if texts.null_count else texts)
    release_memory()
    texts = compute.utf8_trim_whitespace(texts)
    release_memory()
    return composed(texts)


def composed(texts: Texts) -> Texts:
    """The texts in Unicode's normal form C."""
    accented = compute.invert(compute.string_is_ascii(texts))
    if not accented.true_count:
        return texts
    # Arrow's own utf8_normalize decomposes but does not compose.
    some = texts.filter(accented)
    pieces = (some[start : start + 50_000].to_pylist() for start in range(0, len(some), 50_000))
    normal = [one_array([unicodedata.normalize("NFC", text) for text in piece]) for piece in pieces]
    return compute.replace_with_mask(texts, accented, pa.concat_arrays(normal))


def plain(name: str) -> str:
    """A header or a name without its case, spaces and punctuation, for comparing it."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", name).casefold()) or name


def blanks(length: int) -> Texts:
    return pa.repeat(pa.scalar("", pa.large_string()), length)


def is_filled(texts: Texts) -> Flags:
    # Unlike `to_numpy`, DLPack does not import pandas, which workers do without.
    return np.from_dlpack(compute.binary_length(one_array(texts))) > 0


def joined(columns: list[Texts], between: str) -> Texts:
    return compute.binary_join_element_wise(*columns, pa.scalar(between, pa.large_string()))


def counted(codes: Positions, distinct: Texts) -> dict[str, int]:
    """How often each text occurs, given the result of ``encode``."""
    counts = np.bincount(codes, minlength=len(distinct)).tolist()
    return {name: count for name, count in zip(distinct.to_pylist(), counts, strict=True) if count}


def flags(booleans: Any) -> Flags:
    return np.array(booleans, bool)


def encode(texts: Texts) -> tuple[Positions, Texts]:
    """Return each text's position among the distinct texts, and the distinct texts."""
    encoded = texts.dictionary_encode()
    codes: Any = np.from_dlpack(encoded.indices)
    return codes, encoded.dictionary


def _as_arrow(values: Any) -> Texts:
    if isinstance(values, pa.Array | pa.ChunkedArray):
        return values.cast(pa.large_string())
    return pa.array(values, pa.large_string())
