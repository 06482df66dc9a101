"""Items' metadata. A table keeps each item's in one field, as a JSON object of texts."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Mapping

import pyarrow as pa

SPECIMEN = re.compile(
    "accession|study|series|patient|subject|case|slide|specimen|sample|dish", re.IGNORECASE
)
"""Finds the names of metadata whose values each stand for one patient or specimen."""


def packed(metadata: Mapping[str, str]) -> str:
    return json.dumps(dict(metadata), ensure_ascii=False) if metadata else ""


def names_in(table: pa.Table) -> list[str]:
    """List the names of the items' metadata, in order of first appearance."""
    return list({name: None for one in _parsed(table["metadata"].unique()) for name in one})


def unpacked(table: pa.Table, names: Iterable[str]) -> dict[str, pa.Array]:
    """A column of text for each name, blank for the items that have no such value."""
    encoded = table["metadata"].combine_chunks().dictionary_encode()
    distinct = _parsed(encoded.dictionary)
    return {
        name: pa.array([one.get(name, "") for one in distinct], pa.large_string()).take(
            encoded.indices
        )
        for name in names
    }


def _parsed(texts: pa.Array) -> list[dict[str, str]]:
    return list(json.loads(f"[{','.join(text or '{}' for text in texts.to_pylist())}]"))
