"""Tables to CSV or Parquet, and features to a Zarr array too, a batch at a time."""

from __future__ import annotations

import csv
import io
import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import cast

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq

from texture_core.archive.archive import Archive
from texture_core.archive.changes import change_batches
from texture_core.archive.outcomes import probability_batches
from texture_core.archive.tables import Table
from texture_core.errors import UsageError
from texture_core.reports.output import atomically, refuse_label_file, require_suffix

# What a spreadsheet would take for a formula. A lone sign or a signed number is harmless.
_FORMULA = r"^\s*[=+\-@]|^[\t\r]"
_HARMLESS = r"^[+\-]?(\d+\.?\d*)?$"
_OURS = "texture-core features"


def export(archive: Archive, what: str, target: Path, by: Sequence[str] = ()) -> int:
    """Write one of the tables that `export` offers, and return its number of rows."""
    refuse_label_file(archive.snapshot, target)
    if what == "features" and require_suffix(target, ".csv", ".parquet", ".zarr") == ".zarr":
        return _export_array(archive, target)
    require_suffix(target, ".csv", ".parquet")
    batches: Iterator[pa.Table]
    if what == "features":
        batches = map(_to_arrow, archive.feature_batches())
    elif what in ("suspects", "duplicates", "groups"):
        batches = map(_to_arrow, [getattr(archive, what)(*by)])
    elif what in ("changes", "probabilities"):
        batches = (change_batches if what == "changes" else probability_batches)(archive)
    else:
        batches = archive.batches(cast(Table, what))
    return write_table(batches, target, archive.snapshot.shared)


def _export_array(archive: Archive, target: Path) -> int:
    if target.exists() and not _is_our_array(target):
        raise UsageError(f"{target} exists and is not an earlier export; choose another name")
    if target.resolve().is_relative_to(Path(archive.snapshot.source).resolve()):
        raise UsageError(f"{target} is inside the source, where a run would take it for an image")
    with atomically(target, shared=archive.snapshot.shared) as staged:
        return _write_array(archive, staged)


def _to_arrow(table: pd.DataFrame) -> pa.Table:
    return pa.Table.from_pandas(table.reset_index(), nthreads=1).replace_schema_metadata()


def write_table(batches: Iterator[pa.Table], target: Path, shared: bool) -> int:
    suffix = require_suffix(target, ".csv", ".parquet")
    first, lengths = next(batches), []

    def counted() -> Iterator[pa.Table]:
        for batch in chain([first], batches):
            lengths.append(len(batch))
            yield batch

    with atomically(target, shared=shared) as staged:
        write = _write_csv if suffix == ".csv" else _write_parquet
        write(first.schema, counted(), staged)
    return sum(lengths)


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


def _write_array(archive: Archive, path: Path) -> int:
    import zarr

    names, most = archive.feature_names, archive.snapshot.counts["items"]
    array = zarr.create_array(
        path,
        shape=(most, len(names)),
        chunks=(max(1, min(most, (1 << 20) // len(names))), len(names)),
        dtype="float32",
        dimension_names=("id", "feature"),
        attributes={"content": _OURS, "ids": [], "columns": names},
        config={"write_empty_chunks": True},
    )
    ids, count = [], 0
    for batch in archive.feature_batches():
        if len(batch):
            array[count : count + len(batch)] = batch.to_numpy()
            ids.append(json.dumps(batch.index.tolist())[1:-1])
            count += len(batch)
    array.resize((count, len(names)))

    # As a list of Python strings, ten million ids would take a gigabyte.
    metadata = path / "zarr.json"
    before, opening, after = metadata.read_text().partition('"ids": [')
    with metadata.open("w") as file:
        file.writelines(
            [before, opening, *(f", {part}"[2 * (k == 0) :] for k, part in enumerate(ids)), after]
        )
    return count
