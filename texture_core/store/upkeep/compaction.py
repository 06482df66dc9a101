"""Rewrite a partition's segments that hold anything but its own images, or are too small."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterator

import numpy as np
import pyarrow as pa

from texture_core.store.backend import Files
from texture_core.store.manifest import Partition
from texture_core.store.places import (
    SEGMENT_BYTES,
    Places,
    SegmentWriter,
    Vectors,
    columns_of,
    place_fields,
    places_in,
    plane_shapes,
    read_planes,
    rows_per_batch,
    with_places,
)
from texture_core.store.segments import PLANES, Integers, Segment, write_segment
from texture_core.store.tables.rows import read_table, write_table

_FEW_IMAGES = 64


def compact(files: Files, families: Collection[str] | None, partition: Partition) -> Partition:
    """Compact one partition. ``families`` are the feature columns to keep, or None for all."""
    items = read_table(files, partition.items)
    if families is not None:
        unused = [c for c in columns_of(items) if c not in PLANES and c not in families]
        items = items.drop_columns(place_fields(unused))
        partition = partition.but(
            columns=[c for c in partition.columns if c not in unused],
            partial_columns=[c for c in partition.partial_columns if c not in unused],
        )
    path = write_table(files, _compacted(files, items), partition.items)
    if index := partition.index:
        table = _compacted(files, read_table(files, index.path))
        index = index.but(path=write_table(files, table, index.path))
    return partition.but(items=path, index=index, compact=True)


def _compacted(files: Files, table: pa.Table) -> pa.Table:
    for column in sorted(columns_of(table)):
        places = places_in(table, column)
        # Copies of an image share a place, and go on sharing it.
        distinct, first, owner = np.unique(places, axis=0, return_index=True, return_inverse=True)
        wasteful = _wasteful(files, table.take(first), column)
        moving = np.flatnonzero(np.isin(distinct[:, 0], wasteful))
        if len(moving):
            move = _move_planes if column in PLANES else _move_vectors
            distinct[moving] = np.concatenate(list(move(files, table.take(first[moving]), column)))
        table = with_places(table, column, distinct[owner.ravel()])
    return table


def _wasteful(files: Files, distinct: pa.Table, column: str) -> list[int]:
    """Name the segments that hold unused rows, and the small ones that could be joined."""
    names, segment = np.unique(places_in(distinct, column)[:, 0], return_inverse=True)
    lengths = plane_shapes(distinct, column).clip(1).prod(axis=1) if column in PLANES else None
    holed, small = [], defaultdict(list)
    for name, images, used in zip(
        names.tolist(), np.bincount(segment), np.bincount(segment, lengths), strict=True
    ):
        if name and used < (form := Segment(files, column, name).form).shape[0]:
            holed.append(name)
        elif name and images < _FEW_IMAGES and form.nbytes < SEGMENT_BYTES // 4:
            small[form.dtype].append(name)
    return holed + [name for alike in small.values() if len(alike) > 1 for name in alike]


def _move_vectors(files: Files, moving: pa.Table, column: str) -> Iterator[Integers]:
    vectors = Vectors.of(moving, [column])
    size = rows_per_batch(2 * Segment(files, column, int(vectors.places[0, 0, 0])).form.shape[1])
    for start in range(0, len(vectors), size):
        values = vectors[start : start + size].read(files)
        segment = write_segment(files, column, values)
        yield np.column_stack([np.full(len(values), segment), np.arange(len(values))])


def _move_planes(files: Files, moving: pa.Table, column: str) -> Iterator[Integers]:
    writer = SegmentWriter(files)
    moved: list[Places] = [{} for _ in range(len(moving))]
    for places, plane in zip(moved, read_planes(files, moving, column), strict=True):
        assert plane is not None
        writer.add(places, column, plane.copy())  # a view would keep its whole segment in memory
    writer.flush()
    yield np.array([places[column] for places in moved], np.int64)
