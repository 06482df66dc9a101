"""Bring chosen images' features together: on the driver, or for the tasks that need them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from texture_core.cluster.on_demand import Cluster
from texture_core.learning.examples import Examples
from texture_core.learning.rows import LazyRows, Matrix
from texture_core.pipeline.events import Journal
from texture_core.store.backend import Files
from texture_core.store.manifest import Partition, Snapshot
from texture_core.store.places import Vectors, rows_per_batch
from texture_core.store.runs import Run
from texture_core.store.tables import rows
from texture_core.store.tables.items import holds
from texture_core.store.tables.partitions import partition_of
from texture_core.texts import positions

if TYPE_CHECKING:
    from texture_core.learning.evaluation.folds import FoldFunction, StartFolds


def by_partition(draft: Snapshot, table: pa.Table) -> list[tuple[Partition, list[str]]]:
    """Group the ids of the table's rows by the partition that has them."""
    numbers = partition_of(draft.partitions, table["file"])
    order = np.argsort(numbers, kind="stable")
    used, starts = np.unique(numbers[order], return_index=True)
    return [
        (draft.partitions[number], table["id"].take(own).to_pylist())
        for number, own in zip(used.tolist(), np.split(order, starts)[1:], strict=True)
    ]


def locate(
    files: Files, draft: Snapshot, table: pa.Table, columns: list[str], cluster: Cluster
) -> tuple[pa.Table, Vectors]:
    """Return the table's rows whose images have these columns, and where their values lie."""
    parts = cluster.map("locate", partial(_locate, files, columns), by_partition(draft, table))
    ids, places = [table["id"][:0]], [np.empty((0, len(columns), 2), np.int64)]
    for some, vectors in parts:
        ids.append(some)
        places.append(vectors.places)
    found = positions(
        table["id"], pa.chunked_array([c for part in ids for c in part.chunks], ids[0].type)
    )
    return table.filter(found >= 0), Vectors(
        tuple(columns), np.concatenate(places)[found[found >= 0]]
    )


def _locate(
    files: Files, columns: list[str], wanted: tuple[Partition, list[str]]
) -> tuple[pa.ChunkedArray, Vectors]:
    items = rows.read_table(files, wanted[0].items)
    items = items.filter(rows.among(items["id"], wanted[1]) & holds(items, columns))
    return items["id"], Vectors.of(items, columns)


def _stored_rows(files: Files, vectors: Vectors, width: int) -> LazyRows:
    return LazyRows(vectors.places, partial(_read, files, vectors.columns), width)


def _read(files: Files, columns: tuple[str, ...], places: NDArray[np.int64]) -> NDArray[Any]:
    return Vectors(columns, places).read(files)


def gather(
    files: Files, vectors: Vectors, width: int, cluster: Cluster, journal: Journal
) -> Matrix:
    """Fetch feature rows, which workers pick out so that no other rows reach the driver.

    If there are too many to hold, they stay in the store, and the workers do each pass that
    training makes over them.
    """
    stored = _stored_rows(files, vectors, width)
    if not stored.is_small:
        return replace(stored, run=partial(cluster.workers(len(vectors)).map, "pass"))
    features = np.empty((len(vectors), width), np.float32)
    batches = list(vectors.batches(rows_per_batch(width)))
    workers = cluster.workers(len(batches))
    tasks = (workers.submit("gather", partial(vectors[batch].read, files)) for batch in batches)
    with journal.stage("gather", len(vectors)) as advance:
        for k, values in workers.completed(tasks):
            features[batches[k]] = values
            advance(len(values))
    return features


@dataclass(frozen=True)
class _StoredExamples:
    """Examples whose features each worker reads from the store, once."""

    examples: Examples
    _last: ClassVar[dict[bytes, Matrix]] = {}

    def load(self) -> Examples:
        stored = LazyRows.of(self.examples.features)
        key = stored.places.tobytes()
        if key not in self._last:
            self._last.clear()
            self._last[key] = stored[:]
        return replace(self.examples, features=self._last[key])


def _fold(function: FoldFunction, argument: Any, examples: _StoredExamples) -> Any:
    return function(examples.load(), argument)


def folds_on_workers(
    name: str,
    files: Files,
    vectors: Vectors,
    examples: Examples,
    cluster: Cluster,
    journal: Journal | None = None,
) -> StartFolds:
    """Each fold is a task called ``name``. With a ``journal``, waiting for them is a stage."""
    width = sum(block.width for block in examples.blocks)
    stored = _StoredExamples(replace(examples, features=_stored_rows(files, vectors, width)))

    def start(function: FoldFunction, arguments: Sequence[Any]) -> Callable[[], list[Any]]:
        workers = cluster.workers(len(arguments))
        shared = workers.share("examples", stored)
        tasks = [workers.submit(name, partial(_fold, function, a), shared) for a in arguments]

        def wait() -> list[Any]:
            results = {}
            with (journal or Journal(Run())).stage(name, len(tasks)) as advance:
                for k, result in workers.completed(tasks):
                    results[k] = result
                    advance(1)
            return [results[k] for k in range(len(tasks))]

        return wait

    return start
