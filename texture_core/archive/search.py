"""Find the stored images nearest to a vector, a partition at a time."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import cached_property

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from texture_core.archive.tables import NAMING, Store
from texture_core.learning.search.similarity import Projection, nearest
from texture_core.store.manifest import Partition, is_current
from texture_core.store.pieces import read_blob
from texture_core.store.places import INDEX, Vectors
from texture_core.store.tables import rows
from texture_core.store.tables.items import usable
from texture_core.store.tables.results import ResultRow
from texture_core.texts import positions

HIT_FIELDS = [*NAMING, "label", "prediction", "group", "patient", "study"]
_KEPT_BYTES = 600 << 20
"""Of vectors, in a store that is searched more than once."""

Halves = NDArray[np.float16]
Filter = Callable[[Partition, pa.ChunkedArray], rows.Flags]
"""Which of a partition's indexed ids may be found."""


class SearchIndex:
    def __init__(self, store: Store) -> None:
        if store.snapshot.index is None:
            raise store.unfinished("has no search index")
        self._store, self._path = store, store.snapshot.index.path
        self._kept: dict[str, Halves] = {}
        self._room = 0

    @cached_property
    def projection(self) -> Projection:
        return Projection.from_bytes(read_blob(self._store.files, self._path))

    def entries(self, partition: Partition) -> pa.Table:
        """The id of each of the partition's indexed images, and the place of its vector."""
        store, index = self._store, partition.index
        table = store.results(index, self._path, rows.to_table(ResultRow))
        if is_current(index, self._path):
            return table
        items = usable(rows.recent_table(store.files, partition.items))
        found = store.require(partition, items, table, "the search index")
        return table.take(found[found >= 0])

    def read(self, entries: pa.Table) -> Halves:
        if not len(entries):
            return np.empty((0, self.projection.width), np.float16)
        return Vectors.of(entries, [INDEX]).read(self._store.files)

    def vector(self, partition: Partition, image_id: str) -> Halves | None:
        entries = self.entries(partition)
        own = self.read(entries.filter(rows.among(entries["id"], [image_id])))
        return own[0] if len(own) else None

    def nearest(self, query: Halves, count: int, allow: Filter | None) -> pa.Table:
        """The nearest images with their labels, predictions and ``distance``. Ties go by id."""
        best = np.empty(0, [("distance", np.float32), ("partition", np.intp), ("row", np.intp)])
        partitions = self._store.snapshot.partitions
        for number, partition in enumerate(partitions):
            allowed = allow(partition, self.entries(partition)["id"]) if allow else None
            found, distances = nearest(self._vectors(partition), query, count, allowed)
            near = np.rec.fromarrays(
                [distances, np.full(len(found), number), found], dtype=best.dtype
            )
            best = np.sort(np.concatenate([best, near]))[:count]
        self._room = self._room or _KEPT_BYTES
        return pa.concat_tables(self._described(best)).sort_by("rank")

    def _vectors(self, partition: Partition) -> Halves:
        if (vectors := self._kept.get(partition.first)) is None:
            vectors = self.read(self.entries(partition))
            if vectors.nbytes < self._room:
                self._kept[partition.first] = vectors
                self._room -= vectors.nbytes
        return vectors

    def _described(self, best: NDArray[np.void]) -> Iterator[pa.Table]:
        for number in np.unique(best["partition"]).tolist() or [0]:
            partition, ranks = (
                self._store.snapshot.partitions[number],
                np.flatnonzero(best["partition"] == number),
            )
            images, ids = self._store.predicted(partition), self.entries(partition)["id"]
            hits = images.take(positions(ids.take(best["row"][ranks]), images["id"]))
            distances = best["distance"][ranks].astype(float).round(4)
            own = pa.table({"distance": distances, "rank": ranks})
            yield rows.beside(hits.select(HIT_FIELDS), own)
