"""The table of items: one row for each image, failed file or passed-over file.

Everything stored for an image (pixels, mask, each family, its search vector) is a *column*. Two
numbers place it: ``<column>.segment`` names a Zarr array, or is 0, and ``<column>.at`` is the first
row in it. Columns depend on the image's digest alone, so they can be joined on it.
"""

from __future__ import annotations

import io
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from numpy.typing import NDArray

from texture_core.store.backend import Files
from texture_core.store.pieces import read_blob, write_blob
from texture_core.store.snapshots import Snapshot, create_groups

OK, FAILED, SKIPPED = "ok", "failed", "skipped"
PIXELS, MASKS, INDEX = "pixels", "masks", "index"

_TEXT = pa.scalar("", pa.large_string())
_ZERO = pa.scalar(0, pa.int64())
_SMALL = pa.scalar(0, pa.int32())
_NAN = pa.scalar(float("nan"))
_NO = pa.scalar(False)

# Each field's blank value, which gives its type too.
SOURCE_FIELDS = {
    "id": _TEXT,
    "file": _TEXT,
    "signature": _ZERO,  # 0 after a passing fault, so that the next run tries again
    "chunks": _SMALL,
    "layout": _SMALL,
    "status": _TEXT,
    "cause": _TEXT,
    "digest": _TEXT,
    "picture": _ZERO,
    "format": _TEXT,
    "channels": _SMALL,
    "height": _SMALL,
    "width": _SMALL,
    "source_height": _SMALL,
    "source_width": _SMALL,
    "masked": _NO,
    "patient": _TEXT,
    "tag_label": _TEXT,
}
LABEL_FIELDS = {"label": _TEXT, "group": _TEXT, "split": _TEXT}
TRAINING_FIELDS = {
    "in_training": _NO,
    "heldout_prediction": _TEXT,
    "heldout_confidence": _NAN,
    "label_probability": _NAN,
    "suggested_label": _TEXT,
}
PREDICTION_FIELDS = {
    "prediction": _TEXT,
    "confidence": _NAN,
    "unfamiliarity": _NAN,
    "unfamiliar": _NO,
    "model": _TEXT,
}
FIELDS = SOURCE_FIELDS | LABEL_FIELDS | TRAINING_FIELDS | PREDICTION_FIELDS


def feature_column(key: str) -> str:
    return f"features/{key}"


def place_fields(columns: Iterable[str]) -> list[str]:
    return [f"{column}.{part}" for column in columns for part in ("segment", "at")]


def columns_of(fields: Iterable[str]) -> list[str]:
    return [field.removesuffix(".segment") for field in fields if field.endswith(".segment")]


def to_arrow(rows: list[dict[str, Any]]) -> pa.Table:
    fields = dict.fromkeys(field for row in rows for field in row)
    schema = pa.schema({field: FIELDS.get(field, _ZERO).type for field in fields})
    return pa.Table.from_pylist(rows, schema)


def to_frame(table: pa.Table) -> pd.DataFrame:
    """With every field, and blanks for nulls: a null would turn segment names into floats."""
    filled, blanks = {}, _blanks(len(table))
    for field in dict.fromkeys([*FIELDS, *table.column_names]):
        blank = FIELDS.get(field, _ZERO)
        present = field in table.column_names
        filled[field] = _filled(table[field], blank) if present else blanks(blank)
    frame: pd.DataFrame = pa.table(filled).to_pandas(split_blocks=True)
    return frame


def _filled(values: pa.ChunkedArray, blank: pa.Scalar) -> pa.ChunkedArray:
    return values.fill_null(blank) if values.null_count else values


def _blanks(length: int) -> Callable[[pa.Scalar], pa.Array]:
    """Blank columns of one type share their memory."""
    made: dict[pa.DataType, pa.Array] = {}
    return lambda blank: made.setdefault(blank.type, pa.repeat(blank, length))


def concat(*frames: pd.DataFrame) -> pd.DataFrame:
    fields = dict.fromkeys(field for frame in frames for field in frame.columns)
    whole = [frame.assign(**{f: 0 for f in fields if f not in frame}) for frame in frames]
    return pd.concat([frame for frame in whole if len(frame)] or whole[:1], ignore_index=True)


def cleared(items: pd.DataFrame, fields: Iterable[str]) -> pd.DataFrame:
    blanks = _blanks(len(items))
    columns = {field: blanks(FIELDS.get(field, _ZERO)).to_pandas() for field in fields}
    return items.assign(**{field: blank.set_axis(items.index) for field, blank in columns.items()})


def find(keys: pd.Series, among: pd.Series) -> NDArray[np.int64]:
    """Each key's first position in ``among``, or -1. Arrow keeps the strings out of Python."""
    wanted, known = (pa.array(values, pa.large_string()) for values in (keys, among))
    return np.asarray(pc.index_in(wanted, value_set=known).fill_null(-1), dtype=np.int64)


def among(keys: pd.Series, others: pd.Series) -> NDArray[np.bool_]:
    return find(keys, others) >= 0


def copied(
    items: pd.DataFrame, donors: pd.DataFrame, found: NDArray[np.int64], fields: Iterable[str]
) -> pd.DataFrame:
    """Give row i the fields of ``donors`` row ``found[i]``, except where that is -1."""
    if not (found >= 0).any():
        return items
    order = np.where(found >= 0, len(items) + found, np.arange(len(items)))

    def mixed(field: str) -> pd.Series:
        both = pd.concat([items[field], donors[field]], ignore_index=True)
        return pd.Series(both.array.take(order), items.index, copy=False)

    return items.assign(**{field: mixed(field) for field in fields})


def holds(items: pd.DataFrame, columns: Iterable[str]) -> NDArray[np.bool_]:
    """The images for which all these columns are stored."""
    held = np.array(items["status"] == OK)
    for column in columns:
        segments = items.get(f"{column}.segment")
        stored = np.zeros_like(held) if segments is None else segments.to_numpy() != 0
        held &= (stored | ~items["masked"].to_numpy()) if column == MASKS else stored
    return held


def groups(items: pd.DataFrame) -> pd.Series:
    """The patient stands in where the labels give no group."""
    return items["group"].where(items["group"] != "", items["patient"])


def usable(items: pd.DataFrame) -> pd.DataFrame:
    ok = items["status"] == OK
    return items if ok.all() else items[ok].reset_index(drop=True)


def count(items: pd.DataFrame) -> dict[str, int]:
    return {
        "items": int((items["status"] == OK).sum()),
        "labelled": int((items["label"] != "").sum()),
        "predicted": int((items["prediction"] != "").sum()),
        "unreadable": int((items["cause"] != "").sum()),
        "passed_over": int((items["status"] == SKIPPED).sum()),
    }


def encode(table: pa.Table) -> bytes:
    sink = io.BytesIO()
    pq.write_table(table, sink, compression="zstd", row_group_size=1 << 16)
    return sink.getvalue()


def decode(content: bytes) -> pa.Table:
    return pq.ParquetFile(pa.BufferReader(content)).read(use_threads=False)


def read(files: Files, snapshot: Snapshot) -> pd.DataFrame:
    return to_frame(decode(read_blob(files, snapshot.items)) if snapshot.items else pa.table({}))


def write(files: Files, snapshot: Snapshot, items: pd.DataFrame) -> Snapshot:
    """A draft of ``snapshot`` with this table in place of its own."""
    pa.default_memory_pool().release_unused()
    create_groups(files, ["features", *columns_of(items.columns)])
    table = pa.Table.from_pandas(items, preserve_index=False, nthreads=1).replace_schema_metadata()
    path = write_blob(files, "tables", encode(table), ".parquet")
    return snapshot.model_copy(update={"items": path, "counts": count(items)})
