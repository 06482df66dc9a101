"""Completion records. A task writes one last, so that a later run can adopt unpublished work."""

from __future__ import annotations

from collections.abc import Iterator

import pyarrow as pa

from texture_core.errors import DamagedStoreError
from texture_core.store import items
from texture_core.store.backend import Files
from texture_core.store.pieces import read_blob, segment_paths, write_blob

FOLDER = "receipts"
_SUFFIX = ".parquet"


def write(files: Files, run: str, content: bytes) -> str:
    return write_blob(files, FOLDER, content, f".{run}{_SUFFIX}")


def paths(files: Files) -> list[str]:
    return sorted(entry.path for entry in files.walk(FOLDER) if entry.path.endswith(_SUFFIX))


def author(path: str) -> str:
    return path.split(".")[1]


def read_all(files: Files) -> Iterator[tuple[str, pa.Table]]:
    for path in paths(files):
        try:
            yield path, items.decode(read_blob(files, path))
        except DamagedStoreError:  # or just published and removed; at worst its work is redone
            continue


def named_paths(table: pa.Table) -> set[str]:
    """Every segment file that a receipt, or a table of items, points to."""
    return {
        path for column, segment in named_segments(table) for path in segment_paths(column, segment)
    }


def named_segments(table: pa.Table) -> set[tuple[str, int]]:
    return {
        (column, segment)
        for column in items.columns_of(table.column_names)
        for segment in table[f"{column}.segment"].unique().to_pylist()
        if segment
    }


def adoptable(files: Files) -> dict[str, pa.Table]:
    """The receipts whose segments are all still there."""
    found = dict(read_all(files))
    columns = {
        column for table in found.values() for column in items.columns_of(table.column_names)
    }
    present = {entry.path for column in columns for entry in files.walk(column)}
    return {path: table for path, table in found.items() if named_paths(table) <= present}
