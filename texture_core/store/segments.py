"""Pack many images' pixels or vectors into segments, and get them back."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from texture_core.store.backend import Files
from texture_core.store.items import MASKS, PIXELS
from texture_core.store.pieces import open_segment, write_segment

SEGMENT_BYTES = 16 << 20
_BATCH_BYTES = 32 << 20

Row = dict[str, Any]
_Kind = tuple[str, np.dtype[Any]]


class SegmentWriter:
    """Buffers values, and writes each one's place into its row when its segment is stored."""

    def __init__(self, files: Files, before_writing: Callable[[], None] = lambda: None) -> None:
        self._files, self._before_writing = files, before_writing
        self._pending: dict[_Kind, list[tuple[Row, NDArray[Any]]]] = defaultdict(list)
        self._bytes: Counter[_Kind] = Counter()

    def add(self, row: Row, column: str, values: NDArray[Any]) -> None:
        kind = column, values.dtype
        flat = values.reshape(-1) if column in (PIXELS, MASKS) else values.reshape(1, -1)
        self._pending[kind].append((row, flat))
        self._bytes[kind] += values.nbytes
        if self._bytes[kind] >= SEGMENT_BYTES:
            self._write(kind)

    def flush(self) -> None:
        for kind in list(self._pending):
            self._write(kind)

    def _write(self, kind: _Kind) -> None:
        self._before_writing()
        column, entries = kind[0], self._pending.pop(kind)
        del self._bytes[kind]
        parts = [values for _, values in entries]
        whole = parts[0] if len(parts) == 1 else np.concatenate(parts)
        segment = write_segment(self._files, column, whole)
        at = 0
        for row, values in entries:
            row[f"{column}.segment"], row[f"{column}.at"] = segment, at
            at += len(values)


class PlaneReader:
    """Reads stored images, keeping the last segments decoded: neighbours usually share them."""

    def __init__(self, files: Files) -> None:
        self._files = files
        self._last: dict[str, tuple[int, NDArray[Any]]] = {}

    def __call__(self, row: Mapping[Any, Any]) -> tuple[NDArray[Any], NDArray[np.bool_] | None]:
        return self.read(row, PIXELS), self.read(row, MASKS) if row["masked"] else None

    def read(self, row: Mapping[Any, Any], column: str) -> NDArray[Any]:
        segment, at = int(row[f"{column}.segment"]), int(row[f"{column}.at"])
        if self._last.get(column, (0,))[0] != segment:
            self._last[column] = segment, np.asarray(open_segment(self._files, column, segment)[:])
        shape = [int(row["height"]), int(row["width"])]
        if column == PIXELS and row["channels"]:
            shape.insert(0, int(row["channels"]))
        return self._last[column][1][at : at + int(np.prod(shape))].reshape(shape)


@dataclass(frozen=True)
class Vectors:
    """Where some images' vectors are. Small enough to put in a task; indexed like an array."""

    columns: tuple[str, ...]
    segments: NDArray[np.int64]
    rows: NDArray[np.int64]

    @classmethod
    def of(cls, items: pd.DataFrame, columns: Sequence[str]) -> Vectors:
        segments, rows = (
            items.reindex(columns=[f"{column}.{part}" for column in columns]).to_numpy(np.int64)
            for part in ("segment", "at")
        )
        return cls(tuple(columns), segments, rows)

    def __len__(self) -> int:
        return len(self.segments)

    def __getitem__(self, index: slice | NDArray[Any]) -> Vectors:
        return Vectors(self.columns, self.segments[index], self.rows[index])

    def batches(self, size: int) -> Iterator[NDArray[np.intp]]:
        """Positions, grouped so that few batches have to open the same segment."""
        order = np.argsort(pd.factorize(self.segments[:, 0])[0], kind="stable")
        return (order[start : start + size] for start in range(0, len(order), size))

    def read(self, files: Files) -> NDArray[Any]:
        """One row an image, with the columns side by side. Needs at least one image."""
        parts = [self._read_column(files, k) for k in range(len(self.columns))]
        return parts[0] if len(parts) == 1 else np.hstack(parts)

    def _read_column(self, files: Files, k: int) -> NDArray[Any]:
        values = None
        order = np.argsort(self.segments[:, k], kind="stable")
        segments, starts = np.unique(self.segments[order, k], return_index=True)
        for segment, positions in zip(segments, np.split(order, starts[1:]), strict=True):
            rows = self.rows[positions, k]
            array = open_segment(files, self.columns[k], int(segment))
            if values is None:
                values = np.empty((len(self), array.shape[1]), array.dtype)
            values[positions] = np.asarray(array[rows.min() : rows.max() + 1])[rows - rows.min()]
        assert values is not None
        return values


def rows_per_batch(width: int) -> int:
    """How many float32 vectors of this width to handle at once."""
    return max(1, min(16384, _BATCH_BYTES // (4 * width)))
