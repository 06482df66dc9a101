"""Rewrite the segments that hold dead rows or are too small, in id order."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from texture_core.errors import DamagedStoreError
from texture_core.store.backend import Files
from texture_core.store.items import MASKS, PIXELS, columns_of, place_fields
from texture_core.store.pieces import segment_paths, write_segment
from texture_core.store.segments import SEGMENT_BYTES, PlaneReader, Row, SegmentWriter, Vectors

_SEGMENT_IMAGES = 256


def compact(files: Files, items: pd.DataFrame) -> pd.DataFrame:
    """``items``, pointing to new segments that hold nothing but its own images."""
    for column in columns_of(items.columns):
        fields = place_fields([column])
        stale = items[fields[0]].isin(_wasteful(files, items, column))
        if not stale.any():
            continue
        # Duplicate images can share a place, and go on sharing it.
        codes, _ = pd.MultiIndex.from_frame(items.loc[stale, fields]).factorize()
        moving = items[stale].drop_duplicates(fields)
        move = _move_planes if column in (PIXELS, MASKS) else _move_vectors
        places = items[fields].to_numpy(copy=True)
        places[stale] = np.concatenate(list(move(files, moving, column)))[codes]
        items = items.assign(**dict(zip(fields, places.T, strict=True)))
    return items


def _wasteful(files: Files, items: pd.DataFrame, column: str) -> list[int]:
    segment, at = place_fields([column])
    live = items[items[segment] != 0].drop_duplicates([segment, at])
    lengths = pd.Series(1, live.index)
    if column in (PIXELS, MASKS):
        lengths = live["height"].astype("int64") * live["width"]
    if column == PIXELS:
        lengths *= live["channels"].clip(lower=1)

    holed: list[int] = []
    small: dict[str, list[int]] = {}
    usage = lengths.groupby(live[segment]).agg(["sum", "size"])
    for name, used, images in usage.itertuples():
        metadata = _metadata(files, column, name)
        size = np.prod(metadata["shape"]) * np.dtype(metadata["data_type"]).itemsize
        if used < metadata["shape"][0]:
            holed.append(name)
        elif images < _SEGMENT_IMAGES // 4 and size < SEGMENT_BYTES // 4:
            small.setdefault(metadata["data_type"], []).append(name)
    return holed + [name for alike in small.values() if len(alike) > 1 for name in alike]


def _metadata(files: Files, column: str, segment: int) -> dict[str, Any]:
    """Unchecked, since its digest covers the whole segment. What is rewritten gets checked."""
    try:
        metadata = json.loads(files.read(segment_paths(column, segment)[1]))
        return {"shape": metadata["shape"], "data_type": np.dtype(metadata["data_type"]).name}
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        raise DamagedStoreError(files.location, f"{column}/{segment}", "is damaged") from None


def _batches(moving: pd.DataFrame) -> Iterator[pd.DataFrame]:
    for start in range(0, len(moving), _SEGMENT_IMAGES):
        yield moving.iloc[start : start + _SEGMENT_IMAGES]


def _move_vectors(files: Files, moving: pd.DataFrame, column: str) -> Iterator[NDArray[Any]]:
    for batch in _batches(moving):
        segment = write_segment(files, column, Vectors.of(batch, [column]).read(files))
        yield np.column_stack([np.full(len(batch), segment), np.arange(len(batch))])


def _move_planes(files: Files, moving: pd.DataFrame, column: str) -> Iterator[NDArray[Any]]:
    reader, writer = PlaneReader(files), SegmentWriter(files)
    fields = place_fields([column])
    for batch in _batches(moving):
        rows: list[Row] = [{str(k): v for k, v in r.items()} for r in batch.to_dict("records")]
        for row in sorted(rows, key=lambda row: row[fields[0]]):
            # A view would keep the whole of its old segment in memory.
            writer.add(row, column, reader.read(row, column).copy())
        writer.flush()
        yield np.array([[row[field] for field in fields] for row in rows], np.int64)
