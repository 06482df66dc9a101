"""Tables to CSV or Parquet, and features to a Zarr array too, a batch at a time."""

from __future__ import annotations

import csv
import io
import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq

from texture_core.errors import UsageError
from texture_core.reports.output import atomically, require_suffix
from texture_core.store.reader import Store

# What a spreadsheet would take for a formula. A lone sign or a signed number is harmless.
_FORMULA = r"^\s*[=+\-@]|^[\t\r]"
_HARMLESS = r"^[+\-]?(\d+\.?\d*)?$"
_OURS = "texture-core features"


def export_table(table: pd.DataFrame, target: Path, *, shared: bool) -> None:
    _write(iter([_to_arrow(table)]), target, shared)


def export_features(store: Store, target: Path) -> None:
    shared = store.snapshot.shared
    if require_suffix(target, ".csv", ".parquet", ".zarr") != ".zarr":
        _write(map(_to_arrow, store.feature_batches()), target, shared)
        return
    if target.exists() and not _is_our_array(target):
        raise UsageError(f"{target} exists and is not an earlier export; choose another name")
    if target.resolve().is_relative_to(Path(store.snapshot.source).resolve()):
        raise UsageError(f"{target} is inside the source, where a run would take it for an image")
    with atomically(target, shared=shared) as staged:
        _write_array(store, staged)


def _to_arrow(table: pd.DataFrame) -> pa.Table:
    return pa.Table.from_pandas(table.reset_index(), nthreads=1).replace_schema_metadata()


def _write(batches: Iterator[pa.Table], target: Path, shared: bool) -> None:
    suffix = require_suffix(target, ".csv", ".parquet")
    first = next(batches)
    with atomically(target, shared=shared) as staged:
        write = _write_csv if suffix == ".csv" else _write_parquet
        write(first.schema, chain([first], batches), staged)


def _write_parquet(schema: pa.Schema, batches: Iterable[pa.Table], path: Path) -> None:
    # Statistics of thousands of columns for every batch would pile up in memory until the end.
    text = [field.name for field in schema if not pa.types.is_floating(field.type)]
    with pq.ParquetWriter(path, schema, use_dictionary=text, write_statistics=text) as writer:
        for batch in batches:
            writer.write_table(batch)


def _write_csv(schema: pa.Schema, batches: Iterable[pa.Table], path: Path) -> None:
    header = io.StringIO()
    csv.writer(header, lineterminator="\n").writerow(_as_text(pa.array(schema.names)).to_pylist())
    rows_only = pyarrow.csv.WriteOptions(include_header=False)
    with path.open("wb") as file:
        file.write(header.getvalue().encode())
        for batch in batches:
            safe = pa.table([_as_text(column) for column in batch.columns], schema.names)
            pyarrow.csv.write_csv(safe, file, rows_only)


def _as_text(column: pa.Array) -> pa.Array:
    """Put an apostrophe before whatever a spreadsheet would run."""
    if not (pa.types.is_string(column.type) or pa.types.is_large_string(column.type)):
        return column
    is_formula = pc.and_not(
        pc.match_substring_regex(column, _FORMULA), pc.match_substring_regex(column, _HARMLESS)
    )
    return pc.if_else(is_formula, pc.utf8_replace_slice(column, 0, 0, "'"), column)


def _is_our_array(path: Path) -> bool:
    with suppress(OSError, ValueError, KeyError):
        return bool(json.loads((path / "zarr.json").read_bytes())["attributes"]["content"] == _OURS)
    return False


def _write_array(store: Store, path: Path) -> None:
    import zarr

    names, ids = store.feature_names, store.measured["id"].tolist()
    array = zarr.create_array(
        path,
        shape=(len(ids), len(names)),
        chunks=(max(1, min(len(ids), (1 << 20) // len(names))), len(names)),
        dtype="float32",
        dimension_names=("id", "feature"),
        attributes={"content": _OURS, "ids": ids, "columns": list(names)},
        config={"write_empty_chunks": True},
    )
    start = 0
    for batch in store.feature_batches():
        array[start : start + len(batch)] = batch.to_numpy()
        start += len(batch)
