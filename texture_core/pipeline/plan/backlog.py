"""What a partition still needs. This is the one rule for runs, dry runs and `compare`."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from texture_core.store.backend import Files
from texture_core.store.manifest import Partition
from texture_core.store.places import place_fields
from texture_core.store.segments import PIXELS, PLANES
from texture_core.store.tables import rows
from texture_core.store.tables.files import FileRow, State
from texture_core.store.tables.items import holds
from texture_core.store.tables.partitions import Rows

SAMPLE_FILES = 12
BATCH_ITEMS = 4096
_READING_ORDER = ["file", "position", "top", "left"]
_SIDES = ["depth", "height", "width"]


@dataclass(frozen=True)
class Demand:
    """Columns that a partition's items should have."""

    files: str
    items: str
    """``files`` and ``items`` are the paths of the partition's two tables."""
    columns: tuple[str, ...]
    only: tuple[str, ...] | None = None
    """If set, only these ids matter, and no file is read for the first time."""

    @classmethod
    def on(cls, partition: Partition, columns: list[str], only: list[str] | None = None) -> Demand:
        ids = None if only is None else tuple(only)
        return cls(partition.files, partition.items, tuple(columns), ids)


def may_lack(partition: Partition, columns: list[str]) -> bool:
    """Return False if the partition's summary alone shows that there is nothing to do."""
    has_gaps = "items" in partition.counts and not set(columns) <= set(partition.columns)
    return has_gaps or partition.fingerprint is None


class Backlog:
    """The work that a demand leaves in one partition, as a list of files and a list of items."""

    def __init__(self, store: Files, demand: Demand) -> None:
        files = rows.to_rows(FileRow, rows.read_table(store, demand.files))
        self.known, self._demand = Rows(files, rows.read_table(store, demand.items)), demand

    @cached_property
    def by_name(self) -> dict[str, FileRow]:
        return {file.name: file for file in self.known.files}

    @cached_property
    def files(self) -> list[FileRow]:
        """The files whose items have yet to be found."""
        unread = [file for file in self.known.files if file.state == State.UNREAD]
        return unread if self._demand.only is None else []

    @cached_property
    def items(self) -> pa.Table:
        """The items to read, or to measure from stored pixels, in the order that is quickest.

        ``stored`` tells the two apart, and ``row`` says where the rest of each is in ``known``.
        """
        items, columns = self.known.items, self._demand.columns
        is_stale = rows.flags(items["stale"])
        wanted = is_stale | (rows.flags(items["usable"]) & ~holds(items, columns))
        wanted &= ~rows.filled(items, "cause")
        if self._demand.only is not None:
            wanted &= rows.among(items["id"], self._demand.only)
        stored = ~is_stale & holds(items, PLANES)
        read, unreachable = (
            rows.among(items["file"], (f.name for f in self.known.files if f.state == state))
            for state in (State.READ, State.UNREACHABLE)
        )
        by_place = [field for field in place_fields([PIXELS]) if field in items.column_names]
        items = items.select([*_READING_ORDER, "id", "object", *_SIDES, *by_place])
        items = rows.beside(items, pa.table({"stored": stored, "row": np.arange(len(items))}))
        items = items.filter(wanted & (read | (unreachable & stored)))
        parts = [
            items.filter(rows.flags(items["stored"]) == is_stored).sort_by(
                [(f, "ascending") for f in order]
            )
            for is_stored, order in ((True, by_place or ["id"]), (False, _READING_ORDER))
        ]
        return pa.concat_tables(parts).combine_chunks()

    def share(self, wanted: slice) -> pa.Table:
        """Return the full rows for a slice of ``items``, whose ends may be moved a little.

        An image's objects stay together, so that it is decoded once, unless they exceed a batch.
        """
        start, stop = (int(self._cuts[row]) for row in (wanted.start, wanted.stop))
        chosen = self.items[start:stop]
        return self.known.items.take(chosen["row"]).append_column("stored", chosen["stored"])

    @cached_property
    def _cuts(self) -> NDArray[np.intp]:
        """For each row, and for the end, the first row from there at which a batch may start."""
        items, own = self.items, np.arange(len(self.items) + 1)
        joins = (items["object"].to_numpy() > 0) & ~rows.flags(items["stored"])
        for field in ("file", "position"):
            joins[1:] &= rows.flags(pc.equal(items[field][1:], items[field][:-1]))
        starts = np.flatnonzero(np.r_[True, ~joins[1:], True])
        after = starts.searchsorted(own)
        return np.where(starts[after] - starts[after - 1] <= BATCH_ITEMS, starts[after], own)


backlog_of = lru_cache(maxsize=1)(Backlog)
"""A worker's next batch is usually of the same partition."""


@dataclass(frozen=True)
class Load:
    """The size of one of a backlog's two lists."""

    demand: Demand
    of_files: bool
    rows: int
    items: int
    new_items: int
    """The items of files that have never given an image before."""
    bytes: int
    files: int
    sample: list[FileRow]
    """A few of those files, from the smallest to the largest."""


def size_of_backlog(store: Files, demand: Demand) -> list[Load]:
    """Return the size of each list of the backlog that is not empty."""
    backlog, loads = Backlog(store, demand), []
    if files := backlog.files:
        items, size = sum(file.items for file in files), sum(file.size for file in files)
        new = sum(file.items for file in files if not file.was_image)
        loads.append(Load(demand, True, len(files), items, new, size, len(files), sample(files)))
    if count := len(backlog.items):
        files = [backlog.by_name[name] for name in backlog.items["file"].unique().to_pylist()]
        depths, heights, widths = (backlog.items[side].to_numpy() for side in _SIDES)
        pixels = int(depths.clip(1) * heights @ widths)
        size = max(pixels, sum(file.size for file in files))
        loads.append(Load(demand, False, count, count, 0, size, len(files), sample(files)))
    return loads


def sample(files: list[FileRow]) -> list[FileRow]:
    """Choose a few files, evenly spaced from the smallest to the largest."""
    ordered, count = sorted(files, key=lambda file: file.size), min(SAMPLE_FILES, len(files))
    return [ordered[k] for k in ((np.arange(count) + 0.5) * len(files) / count).astype(int)]
