"""Which segments a store's tables and receipts point to."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import partial

import numpy as np

from texture_core.errors import DamagedStoreError
from texture_core.store.backend import Files
from texture_core.store.places import named_segments
from texture_core.store.segments import Integers
from texture_core.store.tables.rows import read_table
from texture_core.tasks import Map

Segments = dict[str, Integers]
"""The names of some segments, by column."""


def segments_by_table(files: Files, tables: Sequence[str], map: Map) -> dict[str, Segments | None]:
    """Return the segments that each table points to, or None for one that is damaged or gone."""
    return dict(zip(tables, map("list-segments", partial(_named, files), tables), strict=True))


def _named(files: Files, table: str) -> Segments | None:
    try:
        return named_segments(read_table(files, table))
    except DamagedStoreError:
        return None


def union(parts: Iterable[Segments | None]) -> Segments:
    lists: dict[str, list[Integers]] = {}
    for part in filter(None, parts):
        for column, names in part.items():
            lists.setdefault(column, []).append(names)
    return {column: np.unique(np.concatenate(names)) for column, names in lists.items()}
