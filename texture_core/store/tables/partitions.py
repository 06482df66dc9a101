"""Read and write a partition's tables of files and items."""

from __future__ import annotations

import os
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from texture_core.store.backend import Files
from texture_core.store.manifest import Partition
from texture_core.store.pieces import digest_of
from texture_core.store.places import columns_of, place_fields
from texture_core.store.segments import COLOUR, MASKS
from texture_core.store.tables import metadata, rows
from texture_core.store.tables.files import FileRow, State, fingerprint
from texture_core.store.tables.items import (
    ItemRow,
    areas,
    contents_of,
    holds,
    in_id_order,
    passed_over,
)
from texture_core.store.tables.results import result_keys
from texture_core.texts import positions

SIZE = int(os.environ.get("TEXTURE_CORE_PARTITION_SIZE", 8192))
"""The usual number of items in a partition. One that has grown by half is split between files."""
_KEPT = "; meanwhile it keeps its earlier values"


@dataclass(frozen=True)
class Rows:
    """Some files, in order of name, and their items."""

    files: list[FileRow]
    items: pa.Table

    @classmethod
    def read(cls, store: Files, partition: Partition | None) -> Rows:
        if partition is None:
            return cls([], rows.to_table(ItemRow))
        files = rows.to_rows(FileRow, rows.read_table(store, partition.files))
        return cls(files, rows.read_table(store, partition.items))

    def between(self, start: str, stop: str | None) -> Rows:
        first = bisect_left(self.files, (start,))
        last = len(self.files) if stop is None else bisect_left(self.files, (stop,))
        if last - first == len(self.files):
            return self
        inside = rows.within(self.items["file"], start, stop)
        return Rows(self.files[first:last], rows.where(self.items, inside))

    def errors(self) -> pa.Table:
        """An id, a cause and a file for each item, file or folder that could not be read."""
        faulty = rows.to_table(FileRow, (file for file in self.files if file.cause))
        found = positions(self.items["file"], faulty["name"])
        theirs = faulty["cause"].take(pa.array(found, mask=found < 0))
        items = self.items.select(["id", "cause", "file"])
        items = rows.changed(items, cause=pc.coalesce(theirs, items["cause"]))
        is_kept = rows.flags(self.items["usable"]) & rows.filled(items, "cause")
        if is_kept.any():
            said = [cause + _KEPT for cause in items["cause"].to_pylist()]
            items = rows.changed(items, is_kept, cause=said)
        bare = faulty.filter(~rows.among(faulty["name"], items["file"]))
        listed = [
            items.filter(rows.filled(items, "cause")),
            pa.table({"id": bare["name"], "cause": bare["cause"], "file": bare["name"]}),
        ]
        return pa.concat_tables(listed)

    def write(self, store: Files, stack: bool, earlier: Partition | None) -> list[Partition]:
        """Write as many partitions as the rows need. Each keeps what is valid of ``earlier``."""
        return [part._write_one(store, stack, earlier) for part in self._parts()]

    def _parts(self) -> Iterator[Rows]:
        if not self.files:
            return
        names = pa.array([file.name for file in self.files], pa.large_string())
        known = np.bincount(positions(self.items["file"], names), minlength=len(names))
        ends = np.cumsum(np.maximum(known, [file.items for file in self.files]))
        count = max(1, round(ends[-1] / SIZE))
        cuts = {0, *np.searchsorted(ends, ends[-1] * np.arange(1, count) / count, "right").tolist()}
        for start, stop in pairwise([*(self.files[k].name for k in sorted(cuts)), None]):
            assert start is not None
            yield self.between(start, stop)

    def _write_one(self, store: Files, stack: bool, earlier: Partition | None) -> Partition:
        items = in_id_order(self.items, stack)
        stored = sorted(
            c for c in columns_of(items) if pc.any(items[f"{c}.segment"].cast(pa.bool_())).as_py()
        )
        items = items.select([*ItemRow._fields, *place_fields(stored)])
        known = (earlier.files, earlier.items) if earlier else (None, None)
        paths = [
            rows.write_table(store, table, path)
            for table, path in zip((rows.to_table(FileRow, self.files), items), known, strict=True)
        ]
        if earlier and tuple(paths) == known:
            return earlier

        is_usable, ids = rows.flags(items["usable"]), items["id"]
        images = items.select(["id", "digest", "grid", "source_height", "source_width"]).filter(
            is_usable
        )
        whole = [c for c in sorted({MASKS, COLOUR, *stored}) if holds(items, [c])[is_usable].all()]
        states = Counter(file.state for file in self.files)
        asides = Counter(file.aside for file in self.files)
        waits = states[State.UNREAD] or states[State.UNREACHABLE] or pc.any(items["stale"]).as_py()
        pseudonyms = pa.chunked_array([*items["patient"].chunks, *items["study"].chunks], ids.type)
        prefixes = pc.replace_substring_regex(pseudonyms.unique(), "^[a-z]+-|-.*", "").unique()
        counts = {
            "items": len(images),
            "unreadable": len(self.errors()),
            "passed_over": states[State.PASSED_OVER],
            "blank": int(passed_over(items).sum()),
            "masks": asides["mask"],
            "thumbnails": asides["thumbnail"],
            "other_channels": asides["channel"],
        }
        results = {
            name: old and old.but(complete=old.complete and paths[1] == known[1])
            for name in ("predictions", "index")
            for old in [getattr(earlier, name, None)]
        }
        return Partition(
            first=self.files[0].name,
            last=self.files[-1].name,
            ids=(ids[0].as_py(), ids[-1].as_py()) if len(ids) else ("", ""),
            files=paths[0],
            items=paths[1],
            fingerprint=None if waits else fingerprint(file.signature for file in self.files),
            counts={name: count for name, count in counts.items() if count},
            columns=whole,
            partial_columns=[column for column in stored if column not in whole],
            expected=sum(file.items for file in self.files),
            digests=f"{digest_of(np.unique(contents_of(images)).tobytes()):x}",
            grids=int(result_keys(images)["content"].to_numpy().astype(np.uint16).sum()),
            largest=int(areas(images).max(initial=0)),
            pseudonyms=sorted(filter(None, prefixes.to_pylist())),
            metadata=metadata.names_in(items),
            compact=bool(earlier and earlier.compact and paths[1] == known[1]),
            **results,
        )


def overlapping(partitions: Sequence[Partition], first: str, last: str) -> range:
    """The positions of the partitions with files from ``first`` to ``last``."""
    start = bisect_left(partitions, first, key=lambda partition: partition.last)
    return range(start, bisect_right(partitions, last, key=lambda partition: partition.first))


def partition_of(partitions: Sequence[Partition], names: pa.ChunkedArray) -> NDArray[np.intp]:
    """The position of the partition whose files reach over each name, or -1."""
    bounds = np.array([name for p in partitions for name in (p.first, p.stop)], object)
    edges = bounds.searchsorted(names.to_numpy(), "right")
    return np.where(edges % 2, edges // 2, -1)
