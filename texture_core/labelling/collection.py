"""One snapshot's items as rows, numbered in the order of the search index."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import xxhash
from numpy.typing import NDArray

from texture_core.archive.archive import Archive
from texture_core.archive.search import SearchIndex
from texture_core.errors import UsageError
from texture_core.inputs.labels.fingerprints import Present
from texture_core.learning.arrays import Flags, Floats, Integers, chunks, squared_distances
from texture_core.learning.search.similarity import widen
from texture_core.pipeline.stages.following import centres_of
from texture_core.settings import unknown
from texture_core.store.manifest import Partition, is_current
from texture_core.store.tables import metadata, rows
from texture_core.store.tables.results import LabelRow, PredictionRow, of_target
from texture_core.texts import Texts, one_array, positions, release_memory

CLUSTERS = 24
_CLUSTERED = 4000

Where = Mapping[str, str | Sequence[str]]
"""For some names of metadata, the value or the values that an item must have."""


class Collection:
    """The ids and search vectors of a store. All else is read when it is first needed."""

    def __init__(self, archive: Archive, target: str, seed: int) -> None:
        self.archive, self.target, self._seed = archive, target, seed
        self._partitions, index = archive.snapshot.partitions, SearchIndex(archive)
        self.signatures = index.projection.signatures
        vectors = np.empty((archive.snapshot.counts["items"], index.projection.width), np.float16)
        ids, contents, self._starts = [], [], [0]
        for partition in self._partitions:
            entries, start = index.entries(partition), self._starts[-1]
            vectors[start : start + len(entries)] = index.read(entries)
            ids += entries["id"].chunks
            contents.append(entries["content"].to_numpy().view(np.uint64))
            self._starts.append(start + len(entries))
        self.ids = one_array(pa.chunked_array(ids, pa.large_string()))
        self.present = Present(
            self.ids, np.concatenate(contents), lambda chosen: centres_of(self.described(chosen))
        )
        self._vectors = vectors[: len(self.ids)]
        self._described = rows.to_table(LabelRow)
        self.layouts: dict[bytes, Floats] = {}
        """The places of the maps that have been drawn, by their rows."""
        release_memory()

    def __len__(self) -> int:
        return len(self.ids)

    def vectors(self, chosen: Integers | slice) -> Floats:
        return widen(self._vectors[chosen])

    def apply(self, function: Callable[[Floats], Floats]) -> Floats:
        """Call a function on all the vectors, a few thousand at a time, and join its results."""
        return np.concatenate([function(self.vectors(c)) for c in chunks(len(self), 2048)])

    def find(self, ids: Sequence[str]) -> Integers:
        """The row of each id, or -1."""
        return self.present.rows(ids)

    def rows(self, ids: Sequence[str]) -> Integers:
        """Like ``find``, but an id that is not there is refused."""
        if ((found := self.find(ids)) < 0).any():
            raise UsageError(f"the store has no image {ids[int(found.argmin())]!r}")
        return found

    def names(self, chosen: Integers) -> list[str]:
        return list(self.ids.take(np.asarray(chosen, np.intp)).to_pylist())

    @cached_property
    def shuffled(self) -> Integers:
        """The rows in a random order that depends on the ids alone, so every server agrees."""
        ids = (name for c in chunks(len(self), 50_000) for name in self.ids[c].to_pylist())
        keys = (xxhash.xxh3_64_intdigest(name.encode(), self._seed) for name in ids)
        return np.argsort(np.fromiter(keys, np.uint64, len(self)))

    @cached_property
    def turns(self) -> Integers:
        """Each row's position in ``shuffled``."""
        return np.argsort(self.shuffled)

    @cached_property
    def metadata(self) -> dict[str, tuple[Integers, Texts]]:
        """For each name, every item's position among the distinct values, and those."""
        parts: dict[str, list[Texts]] = {name: [] for name in self.archive.snapshot.metadata}
        for partition, ids in self._parts() if parts else ():
            items = rows.read_table(self.archive.files, partition.items).select(["id", "metadata"])
            own = metadata.unpacked(items.take(positions(ids, items["id"])), parts)
            for name, values in own.items():
                parts[name].append(values.dictionary_encode())
        joined = {name: pa.chunked_array(part).combine_chunks() for name, part in parts.items()}
        return {name: (one.indices.to_numpy(), one.dictionary) for name, one in joined.items()}

    def matching(self, where: Where | None) -> Flags:
        allowed = np.ones(len(self), bool)
        for name, wanted in (where or {}).items():
            if name not in self.metadata:
                raise UsageError(unknown("metadata", name, list(self.metadata)))
            codes, values = self.metadata[name]
            allowed &= rows.among(values, [wanted] if isinstance(wanted, str) else wanted)[codes]
        return allowed

    @cached_property
    def membership(self) -> Floats:
        """Each item's cluster, and how far it is from the centre."""

        def nearest(vectors: Floats) -> Floats:
            distances = squared_distances(vectors, self.centres)
            return np.column_stack([distances.argmin(axis=1), distances.min(axis=1)])

        return self.apply(nearest)

    @cached_property
    def centres(self) -> Floats:
        """The centres of k-means on a sample, found in less time than scikit-learn's import."""
        sample = self.vectors(self.shuffled[:_CLUSTERED])
        centres = sample[: np.clip(len(sample) // 8, 1, CLUSTERS)].copy()
        for _ in range(15):
            nearest = squared_distances(sample, centres).argmin(axis=1)
            members = (nearest == np.unique(nearest)[:, None]).astype(np.float32)
            centres = members @ sample / members.sum(axis=1, keepdims=True)
        return centres

    @cached_property
    def predictions(self) -> dict[str, NDArray[Any]] | None:
        """The stored model's results. Its ``prediction`` is a position among its classes."""
        snapshot, target, parts = self.archive.snapshot, self.target, []
        if target not in snapshot.models:
            return None
        for partition, ids in self._parts():
            if not (
                partition.predictions and is_current(partition.predictions, snapshot.models_key)
            ):
                return None
            table = of_target(
                rows.read_table(self.archive.files, partition.predictions.path), target
            )
            table = rows.taken(PredictionRow, table, positions(ids, table["id"]))
            codes = positions(table["prediction"], snapshot.models[target].classes)
            fields = ["confidence", "unfamiliarity", "review"]
            parts.append(table.select(fields).append_column("prediction", pa.array(codes)))
        joined = pa.concat_tables(parts)
        return {name: joined[name].to_numpy() for name in joined.column_names}

    def described(self, chosen: Integers) -> pa.Table:
        """These rows as ``LabelRow``, with what links them: their files, pixels and patients."""
        wanted = self.ids.take(chosen)
        lacking = chosen[positions(wanted, self._described["id"]) < 0]
        parts = [self._described]
        for number in np.unique(np.searchsorted(self._starts, lacking, "right") - 1):
            items = rows.recent_table(self.archive.files, self._partitions[number].items)
            items = items.filter(rows.among(items["id"], self.ids.take(lacking)))
            parts.append(rows.as_kind(LabelRow, items))
        self._described = pa.concat_tables(parts).combine_chunks()
        return self._described.take(positions(wanted, self._described["id"]))

    def _parts(self) -> Iterator[tuple[Partition, Texts]]:
        spans = zip(self._partitions, self._starts, self._starts[1:], strict=False)
        return ((part, self.ids[start:stop]) for part, start, stop in spans if stop > start)
