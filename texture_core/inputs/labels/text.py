"""Whole-column text operations. Arrow keeps a million rows fast and small."""

from __future__ import annotations

import re
import unicodedata
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyarrow import compute

from texture_core.texts import Texts, one_array, release_memory

Positions = NDArray[np.signedinteger[Any]]


def tidy(texts: Texts) -> Texts:
    """Trimmed, never null, and composed: macOS writes accents apart from their letters."""
    texts = one_array(texts.fill_null("") if texts.null_count else texts)
    release_memory()
    texts = compute.utf8_trim_whitespace(texts)
    release_memory()
    return composed(texts)


def composed(texts: Texts) -> Texts:
    accented = compute.invert(compute.string_is_ascii(texts))
    if not accented.true_count:
        return texts
    # Arrow's own utf8_normalize decomposes but does not compose.
    some = texts.filter(accented)
    pieces = (some[start : start + 50_000].to_pylist() for start in range(0, len(some), 50_000))
    normal = [one_array([unicodedata.normalize("NFC", text) for text in piece]) for piece in pieces]
    return compute.replace_with_mask(texts, accented, pa.concat_arrays(normal))


def plain(name: str) -> str:
    """A header or a name, whatever its case, spaces and punctuation."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", name).casefold()) or name


def blanks(length: int) -> Texts:
    return pa.repeat(pa.scalar("", pa.large_string()), length)


def is_filled(texts: Texts) -> NDArray[np.bool_]:
    # Unlike `to_numpy`, DLPack does not import pandas, which workers do without.
    return np.from_dlpack(compute.binary_length(one_array(texts))) > 0


def joined(columns: list[Texts], between: str) -> Texts:
    return compute.binary_join_element_wise(*columns, pa.scalar(between, pa.large_string()))


def counted(codes: Positions, distinct: Texts) -> dict[str, int]:
    counts = np.bincount(codes, minlength=len(distinct)).tolist()
    return {name: count for name, count in zip(distinct.to_pylist(), counts, strict=True) if count}


def flags(booleans: Any) -> NDArray[np.bool_]:
    return np.array(booleans, bool)


def encode(texts: Texts) -> tuple[Positions, Texts]:
    """Each text's position among the distinct ones, and those."""
    encoded = texts.dictionary_encode()
    codes: Any = np.from_dlpack(encoded.indices)
    return codes, encoded.dictionary
