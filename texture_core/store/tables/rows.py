"""Typed rows as Arrow tables, and those as Parquet pieces."""

from __future__ import annotations

import io
from collections.abc import Iterable, Sequence
from functools import cache, lru_cache
from typing import Any, NamedTuple, TypeVar, get_type_hints

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from numpy.typing import ArrayLike, NDArray

from texture_core.store.backend import Files
from texture_core.store.pieces import TABLES, blob_digest, digest_of, read_blob, write_blob

Row = TypeVar("Row", bound=NamedTuple)
Flags = NDArray[np.bool_]
Numbers = tuple[float, ...]

_ARROW_TYPES = {
    bool: pa.bool_(),
    int: pa.int64(),
    float: pa.float64(),
    # Parquet gives the field this name, so that a table that is read and written keeps its bytes.
    Numbers: pa.list_(pa.field("element", pa.float32())),
}
_FEW_VALUES = ["file", "state", "cause", "format", "metadata", "label", "listed", "prediction"]


@cache
def schema_of(kind: type[Row]) -> pa.Schema:
    hints = get_type_hints(kind).items()
    return pa.schema({name: _ARROW_TYPES.get(hint, pa.large_string()) for name, hint in hints})


def to_table(kind: type[Row], rows: Iterable[Row] = ()) -> pa.Table:
    columns = list(zip(*rows, strict=True)) or [()] * len(kind._fields)
    return pa.table(list(map(list, columns)), schema=schema_of(kind))


def to_rows(kind: type[Row], table: pa.Table) -> list[Row]:
    return list(map(kind._make, zip(*(table[f].to_pylist() for f in kind._fields), strict=True)))


def as_kind(kind: type[Row], table: pa.Table, **fields: Any) -> pa.Table:
    """Make a table of ``kind``. A field comes from ``fields``, the table, or its default."""
    own = {name: table[name] for name in table.column_names}
    chosen = kind._field_defaults | own | fields
    columns = [_column(chosen[field.name], field.type, len(table)) for field in schema_of(kind)]
    return pa.table(columns, schema=schema_of(kind))


def changed(table: pa.Table, where: Flags | None = None, **fields: Any) -> pa.Table:
    """Set these fields in every row, or only ``where``. A field that is new holds text."""
    for name, values in fields.items():
        if name not in table.column_names:
            table = table.append_column(name, _column("", pa.large_string(), len(table)))
        column = _column(values, table[name].type, len(table))
        if where is not None:
            column = pc.if_else(pa.array(where), column, table[name])
        table = table.set_column(table.column_names.index(name), name, column)
    return table


def _column(values: Any, kind: pa.DataType, length: int) -> pa.Array | pa.ChunkedArray:
    if isinstance(values, str | int | float | tuple):
        return pa.array([values], kind).take(np.zeros(length, np.intp))
    if isinstance(values, np.ndarray) and values.ndim == 2:
        starts = np.arange(length + 1) * values.shape[1]
        values = pa.ListArray.from_arrays(starts, values.reshape(-1))
    return (values if isinstance(values, pa.Array | pa.ChunkedArray) else pa.array(values)).cast(
        kind
    )


def where(table: pa.Table, wanted: Flags) -> pa.Table:
    """As ``table.filter``, but a table that loses no row is not copied."""
    return table if wanted.all() else table.filter(wanted)


def flags(values: ArrayLike | pa.Array) -> Flags:
    return np.array(values, dtype=bool)


def filled(table: pa.Table, field: str) -> Flags:
    return flags(pc.not_equal(table[field], ""))


def among(texts: pa.ChunkedArray, others: Iterable[str] | pa.ChunkedArray) -> Flags:
    if not isinstance(others, pa.Array | pa.ChunkedArray):
        others = pa.array(list(others), pa.large_string())
    return flags(pc.is_in(texts, value_set=others))


def within(texts: pa.ChunkedArray, start: str, stop: str | None) -> Flags:
    """Flag the texts from ``start`` up to, but not including, ``stop``."""
    inside = flags(pc.greater_equal(texts, start))
    return inside if stop is None else inside & flags(pc.less(texts, stop))


def joined(tables: Sequence[pa.Table]) -> pa.Table:
    """Put tables one after the other. A column that only some have is zero in the rest."""
    table = pa.concat_tables(tables, promote_options="default")
    gaps = {name: table[name].fill_null(0) for name in table.column_names if table[name].null_count}
    return changed(table, **gaps)


def beside(left: pa.Table, right: pa.Table) -> pa.Table:
    return pa.table(left.columns + right.columns, left.column_names + right.column_names)


def taken(kind: type[Row], table: pa.Table, found: NDArray[np.integer]) -> pa.Table:
    """The fields of ``kind`` from the rows ``found``, and their defaults where that is -1."""
    blank = to_table(kind, [kind._make(map(kind._field_defaults.get, kind._fields))])
    choices = pa.concat_tables([blank, table.select(kind._fields).cast(blank.schema)])
    return choices.take(found + 1)


def encode(table: pa.Table) -> bytes:
    sink = io.BytesIO()
    repetitive = [
        n
        for n in table.column_names
        if n.partition(":")[0] in _FEW_VALUES or n.endswith(".segment")
    ]
    pq.write_table(
        table.combine_chunks(),
        sink,
        compression="zstd",
        use_dictionary=repetitive,
        write_statistics=False,
    )
    return sink.getvalue()


def write_table(files: Files, table: pa.Table, earlier: str | None = None) -> str:
    """Write a table and return its path, or return ``earlier`` if that holds the same table."""
    content = encode(table)
    if earlier and blob_digest(earlier) == digest_of(content):
        return earlier
    return write_blob(files, TABLES, content, ".parquet")


def read_table(files: Files, path: str) -> pa.Table:
    return pq.ParquetFile(pa.BufferReader(read_blob(files, path))).read(use_threads=False)


recent_table = lru_cache(maxsize=4)(read_table)
"""A cached ``read_table`` for successive tasks on one partition. Tables never change."""
