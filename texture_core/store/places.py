"""Pack many images' pixels or vectors into segments, and get them back.

Everything stored for an image (pixels, mask, colour, each family, its search vector) is a *column*.
Two fields of a table place it: ``COLUMN.segment`` names a segment, or is 0, and ``COLUMN.at`` is
the image's first row in it.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from texture_core.store.backend import Files
from texture_core.store.segments import COLOUR, MASKS, PLANES, Integers, Segment, write_segment

INDEX = "index"
SEGMENT_BYTES = 16 << 20
_BATCH_BYTES = 32 << 20
_WRITES_AT_ONCE = 4

Places = dict[str, tuple[int, int]]
"""One image's segment and first row, by column."""
_Kind = tuple[str, np.dtype[Any]]
_Entry = tuple[Places, NDArray[Any]]


def feature_column(key: str) -> str:
    return f"features/{key}"


def place_fields(columns: Iterable[str]) -> list[str]:
    return [f"{column}.{part}" for column in columns for part in ("segment", "at")]


def columns_of(table: pa.Table) -> list[str]:
    fields = table.column_names
    return [field.removesuffix(".segment") for field in fields if field.endswith(".segment")]


def places_in(table: pa.Table, column: str) -> Integers:
    """A segment and a first row for each row of the table; zeros where nothing is stored."""
    fields = place_fields([column])
    if fields[0] not in table.column_names:
        return np.zeros((len(table), 2), np.int64)
    return np.column_stack([table[field].to_numpy() for field in fields])


def with_places(table: pa.Table, column: str, places: Integers) -> pa.Table:
    """Set a column's places. If no row has any it is left out, so that equal tables match."""
    fields = place_fields([column])
    table = table.drop_columns([field for field in fields if field in table.column_names])
    if places.any():
        for field, values in zip(fields, places.T, strict=True):
            table = table.append_column(field, pa.array(np.ascontiguousarray(values)))
    return table


def row_places(table: pa.Table) -> list[Places]:
    found: list[Places] = [{} for _ in range(len(table))]
    for column in columns_of(table):
        for places, (segment, at) in zip(found, places_in(table, column).tolist(), strict=True):
            if segment:
                places[column] = segment, at
    return found


def with_row_places(table: pa.Table, rows: Sequence[Places]) -> pa.Table:
    for column in sorted(set[str]().union(*rows)):
        places = np.array([row.get(column, (0, 0)) for row in rows], np.int64)
        table = with_places(table, column, places)
    return table


def named_segments(table: pa.Table) -> dict[str, Integers]:
    """By column, the segments that a table points to."""
    return {
        column: np.setdiff1d(table[f"{column}.segment"].unique().to_numpy(), [0])
        for column in columns_of(table)
    }


class SegmentWriter:
    """Buffers values, and stores them in segments while the caller goes on working.

    Syncing a file or sending it to S3 is mostly waiting, so threads do it. A value's place is sure
    to be noted only after ``flush``.
    """

    def __init__(self, files: Files, before_waiting: Callable[[], None] = lambda: None) -> None:
        self._files, self._before_waiting = files, before_waiting
        self._pending: dict[_Kind, list[_Entry]] = defaultdict(list)
        self._bytes: Counter[_Kind] = Counter()
        self._threads = ThreadPoolExecutor(_WRITES_AT_ONCE)
        self._writes: list[Future[None]] = []

    def add(self, places: Places, column: str, values: NDArray[Any]) -> None:
        kind, is_large = (column, values.dtype), values.nbytes >= SEGMENT_BYTES
        flat = values.reshape(-1) if column in PLANES else values.reshape(1, -1)
        if is_large and kind in self._pending:
            self._start(kind)  # joining a volume to them would copy it
        self._pending[kind].append((places, flat))
        self._bytes[kind] += values.nbytes
        if self._bytes[kind] >= SEGMENT_BYTES:
            self._wait()  # or a slow disk would let segments pile up in memory
            self._start(kind)
        if is_large:
            self._wait()  # the next volume needs this one's memory

    def flush(self) -> None:
        for kind in list(self._pending):
            self._start(kind)
        self._wait()

    def _start(self, kind: _Kind) -> None:
        del self._bytes[kind]
        self._writes.append(self._threads.submit(self._write, kind[0], self._pending.pop(kind)))

    def _wait(self) -> None:
        self._before_waiting()
        writes, self._writes = self._writes, []
        wait(writes)  # none may still be running when another's error is raised
        for write in writes:
            write.result()

    def _write(self, column: str, entries: list[_Entry]) -> None:
        parts = [values for _, values in entries]
        whole = parts[0] if len(parts) == 1 else np.concatenate(parts)
        segment, at = write_segment(self._files, column, whole), 0
        for places, values in entries:
            places[column] = segment, at
            at += len(values)
        entries.clear()  # the thread holds its arguments until after it has answered


def plane_shapes(items: pa.Table, column: str) -> Integers:
    """Each item's layers, depth, height and width in this column; 0 for an axis that it lacks."""
    layers = {MASKS: 0, COLOUR: 3}.get(column, items["channels"].to_numpy())
    sides = (items[side].to_numpy() for side in ("depth", "height", "width"))
    return np.column_stack(np.broadcast_arrays(layers, *sides))


def read_planes(files: Files, items: pa.Table, column: str) -> Iterator[NDArray[Any] | None]:
    """Each item's array, or None. Neighbours that share a segment are fetched together."""
    places, shapes = places_in(items, column), plane_shapes(items, column)
    for segment, group in groupby(range(len(items)), places[:, 0].tolist().__getitem__):
        rows = list(group)
        if not segment:
            yield from (None for _ in rows)
            continue
        lengths = shapes[rows].clip(1).prod(axis=1)
        values, starts = Segment(files, column, segment).read(places[rows, 1], lengths)
        for start, length, shape in zip(starts, lengths, shapes[rows].tolist(), strict=True):
            yield values[start : start + length].reshape([side for side in shape if side])
        del values  # before the next volume is read


def read_slice(files: Files, item: pa.Table, column: str, z: int) -> NDArray[Any] | None:
    """The volume in a table of one item, cut down to slice ``z``. Only that is fetched."""
    [(segment, at)], [shape] = places_in(item, column).tolist(), plane_shapes(item, column).tolist()
    if not segment:
        return None
    layers, depth, height, width = shape
    area = height * width
    firsts = at + (np.arange(layers or 1) * depth + z) * area
    values, starts = Segment(files, column, segment).read(firsts, area)
    planes = np.stack([values[start : start + area] for start in starts])
    return planes.reshape((layers, 1, height, width) if layers else (1, height, width))


@dataclass(frozen=True)
class Vectors:
    """Where some images' vectors are. Small enough to put in a task; indexed like an array."""

    columns: tuple[str, ...]
    places: Integers
    """By image and column: the segment and the row."""

    @classmethod
    def of(cls, table: pa.Table, columns: Sequence[str]) -> Vectors:
        return cls(tuple(columns), np.stack([places_in(table, c) for c in columns], axis=1))

    def __len__(self) -> int:
        return len(self.places)

    def __getitem__(self, index: slice | NDArray[Any]) -> Vectors:
        return Vectors(self.columns, self.places[index])

    def batches(self, size: int) -> Iterator[NDArray[np.intp]]:
        """Yield the images' positions in batches, so that few batches open the same segment."""
        _, first, segment = np.unique(self.places[:, 0, 0], return_index=True, return_inverse=True)
        order = np.argsort(first[segment], kind="stable")
        return (order[start : start + size] for start in range(0, len(order), size))

    def read(self, files: Files) -> NDArray[Any]:
        """Return a row for each image, with its columns side by side. There must be an image."""
        parts = [self._read_column(files, k) for k in range(len(self.columns))]
        return parts[0] if len(parts) == 1 else np.hstack(parts)

    def _read_column(self, files: Files, k: int) -> NDArray[Any]:
        vectors = None
        order = np.argsort(self.places[:, k, 0], kind="stable")
        names, starts = np.unique(self.places[order, k, 0], return_index=True)
        for name, positions in zip(names.tolist(), np.split(order, starts[1:]), strict=True):
            values, rows = Segment(files, self.columns[k], name).read(self.places[positions, k, 1])
            if vectors is None:
                vectors = np.empty((len(self), values.shape[1]), values.dtype)
            vectors[positions] = values[rows]
        assert vectors is not None
        return vectors


def rows_per_batch(width: int) -> int:
    """How many float32 vectors of this width to handle at once."""
    return max(1, min(16384, _BATCH_BYTES // (4 * width)))
