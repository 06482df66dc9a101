"""Find an image by its digest, so that a renamed or copied file is not extracted again.

A few blobs list the first bits of every partition's digests. A run adds one for the partitions
that it changed, so a night neither reads nor rewrites the tables of the others.
"""

from __future__ import annotations

import io
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from texture_core.store.backend import Files
from texture_core.store.manifest import Partition, Snapshot
from texture_core.store.pieces import TABLES, read_blob, write_blob
from texture_core.store.places import Places, columns_of, places_in
from texture_core.store.tables.items import VARIANTS, ItemRow, contents_of, shared_places, usable
from texture_core.store.tables.rows import Flags, read_table
from texture_core.tasks import Map, batched

PARTITION_BITS = 20
"""In memory, the low bits of each listed digest give way to the number of its partition."""
_PARTITION_MASK = (1 << PARTITION_BITS) - 1
_BLOB_PARTITIONS = 128
_SMALL_BLOBS = 8
_COPIES_TRIED = 4

Numbers = NDArray[np.integer[Any]]


def update_contents(files: Files, draft: Snapshot, map: Map, *, tidy: bool = False) -> Snapshot:
    """List the digests of every partition. ``tidy`` also drops those of vanished partitions."""
    live = {p.digests: p for p in draft.partitions if p.counts.get("items")}
    use = {path: len(live.keys() & keys) for path, keys in draft.contents.items()}
    kept = [
        path for path, keys in draft.contents.items() if use[path] >= (len(keys) if tidy else 1)
    ]
    small = sorted(
        (path for path in kept if use[path] < _BLOB_PARTITIONS // 2), key=use.__getitem__
    )
    merged = small[: len(small) // 2 + 1] if len(small) > _SMALL_BLOBS else []
    contents = {path: draft.contents[path] for path in kept if path not in merged}

    covered = {key for keys in contents.values() for key in keys}
    missing = [partition for key, partition in live.items() if key not in covered]
    groups = batched(missing, _BLOB_PARTITIONS)
    for group, path in zip(
        groups, map("list-digests", partial(_write, files), groups), strict=True
    ):
        contents[path] = [partition.digests for partition in group]
    return draft.but(contents=contents)


def _write(files: Files, partitions: Sequence[Partition]) -> str:
    lists = {p.digests: contents_of(usable(read_table(files, p.items))) for p in partitions}
    content = io.BytesIO()
    np.savez(content, allow_pickle=False, **lists)
    return write_blob(files, TABLES, content.getvalue(), ".npz")


@dataclass(frozen=True)
class Contents:
    """The images of one snapshot. It travels as paths, and each process loads the lists once."""

    files: Files
    blobs: tuple[str, ...]
    keys: tuple[str, ...]
    tables: tuple[str, ...]

    @classmethod
    def of(cls, files: Files, snapshot: Snapshot) -> Contents:
        keys = tuple(partition.digests for partition in snapshot.partitions)
        tables = tuple(partition.items for partition in snapshot.partitions)
        return cls(files, tuple(snapshot.contents), keys, tables)

    @cached_property
    def _entries(self) -> Numbers:
        return _load(self.files, self.blobs, self.keys)

    def has(self, contents: Numbers) -> Flags:
        lowest = contents >> PARTITION_BITS << PARTITION_BITS
        after = self._entries.searchsorted(lowest | _PARTITION_MASK, "right")
        return after > self._entries.searchsorted(lowest)

    def places(self, item: ItemRow) -> Places:
        """Find what is stored for other images with this digest, and is valid for this one."""
        found: Places = {}
        if self.blobs:
            for table in self._tables_with(int(item.digest[:16], 16)):
                found = _stored(self.files, table).places(item) | found
        return found

    def lowest(self, count: int) -> tuple[Numbers, Numbers]:
        """The first bits of the lowest distinct digests, and a partition that holds each."""
        entries, reach = self._entries, count
        while True:
            heads, first = np.unique(entries[:reach] >> PARTITION_BITS, return_index=True)
            if len(heads) >= count or reach >= len(entries):
                return heads[:count], entries[first[:count]] & _PARTITION_MASK
            reach *= 4

    def _tables_with(self, content: int) -> Iterator[str]:
        head = content >> PARTITION_BITS
        start = int(self._entries.searchsorted(np.uint64(head << PARTITION_BITS)))
        for entry in self._entries[start : start + _COPIES_TRIED].tolist():
            if entry >> PARTITION_BITS == head:
                yield self.tables[entry & _PARTITION_MASK]


@lru_cache(maxsize=1)
def _load(files: Files, blobs: tuple[str, ...], keys: tuple[str, ...]) -> Numbers:
    numbers = {key: number for number, key in enumerate(keys)}
    parts = [np.empty(0, np.uint64)]
    for path in blobs:
        with np.load(io.BytesIO(read_blob(files, path))) as lists:
            for key in numbers.keys() & lists.keys():
                heads = np.unique(lists[key] >> PARTITION_BITS)
                parts.append(heads << PARTITION_BITS | numbers.pop(key))
    entries = np.concatenate(parts)
    entries.sort()
    return entries


class _Stored:
    """The places of one partition's images, by digest."""

    def __init__(self, items: pa.Table) -> None:
        contents = contents_of(items)
        order = np.argsort(contents)
        self._contents, self._digests = (
            contents[order],
            items.select(["digest", *VARIANTS]).take(order),
        )
        self._places = {column: places_in(items, column)[order] for column in columns_of(items)}

    def places(self, item: ItemRow) -> Places:
        found: Places = {}
        start = int(self._contents.searchsorted(np.uint64(int(item.digest[:16], 16))))
        for row in range(start, min(start + _COPIES_TRIED, len(self._contents))):
            if self._digests["digest"][row].as_py() != item.digest:
                break
            pairs = ((column, places[row].tolist()) for column, places in self._places.items())
            own = {column: (segment, at) for column, (segment, at) in pairs if segment}
            theirs = [self._digests[name][row].as_py() for name in VARIANTS]
            found = shared_places(own, theirs, item.variants) | found
        return found


@lru_cache(maxsize=128)
def _stored(files: Files, path: str) -> _Stored:
    return _Stored(usable(read_table(files, path)))
