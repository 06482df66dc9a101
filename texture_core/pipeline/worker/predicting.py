"""Predict and index a partition's images, reading each one's features once for both."""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import ArrayLike, NDArray

from texture_core.learning.model import Model, needs_review
from texture_core.learning.search.similarity import Projection
from texture_core.pipeline.worker.opened import make_room
from texture_core.store.backend import Files
from texture_core.store.manifest import Partition, Results, Snapshot
from texture_core.store.pieces import read_blob
from texture_core.store.places import INDEX, Vectors, rows_per_batch, with_places
from texture_core.store.segments import write_segment
from texture_core.store.tables import rows
from texture_core.store.tables.items import areas, holds
from texture_core.store.tables.results import (
    PredictionRow,
    ResultRow,
    of_target,
    prediction_counts,
    result_keys,
    results_for,
    target_field,
    totals_of,
    urgency,
)


@dataclass(frozen=True)
class Prediction:
    """What the tasks of this stage share."""

    files: Files
    columns: list[str]
    width: int
    review_below: float | None


@dataclass(frozen=True)
class StoredModels:
    """The model of each target, which each process loads once."""

    paths: tuple[tuple[str, str], ...]
    key: str
    largest: tuple[int, ...]
    """The pixels of each model's largest training image, or 0 for tiles, whose size is fixed."""

    @classmethod
    def of(cls, snapshot: Snapshot) -> StoredModels:
        paths = tuple((target, model.path) for target, model in snapshot.models.items())
        is_tiled = "tile" in snapshot.reading
        largest = tuple(0 if is_tiled else model.largest for model in snapshot.models.values())
        return cls(paths, snapshot.models_key, largest)

    def predict(self, files: Files, features: NDArray[np.float32], pixels: ArrayLike) -> pa.Table:
        """Return the fields of ``PredictionRow`` for each target."""
        columns: dict[str, pa.ChunkedArray] = {}
        for (target, model), largest in zip(
            _models(self, files).items(), self.largest, strict=True
        ):
            found = model.predict(features).minding_sizes(pixels, largest)
            shown = pa.table(found.columns() | {"prediction": found.label})
            values = rows.as_kind(PredictionRow, shown, probabilities=found.probabilities)
            columns |= {target_field(name, target): values[name] for name in values.column_names}
        return pa.table(columns)


@lru_cache(maxsize=1)
def _models(stored: StoredModels, files: Files) -> dict[str, Model]:
    return {target: Model.from_bytes(read_blob(files, path)) for target, path in stored.paths}


@lru_cache(maxsize=1)
def _projection(path: str, files: Files) -> Projection:
    return Projection.from_bytes(read_blob(files, path))


def check_models(files: Files, models: StoredModels) -> StoredModels:
    """Prediction waits on this task, which fails once for all if a model cannot be loaded."""
    _models(models, files)
    return models


@dataclass(frozen=True)
class Share:
    """New results for some of a partition's images."""

    predictions: list[pa.Table]
    index: list[pa.Table]


def predict(
    terms: Prediction,
    partition: Partition,
    share: tuple[int, int],
    models: StoredModels,
    projection: str,
) -> Share:
    """Predict and index the images that lack it. A ``share`` of (k, n) does the k-th of n parts."""
    make_room()
    items, keys = _measured(terms, partition)
    to_predict = np.zeros(len(keys), bool)
    if models.paths:
        to_predict = results_for(keys, _valid(terms.files, partition.predictions, models.key)) < 0
    to_index = results_for(keys, _valid(terms.files, partition.index, projection)) < 0
    chosen = np.array_split(np.flatnonzero(to_predict | to_index), share[1])[share[0]]

    vectors, done = Vectors.of(items, terms.columns)[chosen], Share([], [])
    for batch in vectors.batches(rows_per_batch(terms.width)):
        features, positions = vectors[batch].read(terms.files), chosen[batch]
        if (wanted := to_predict[positions]).any():
            values = models.predict(terms.files, features[wanted], areas(items)[positions[wanted]])
            done.predictions.append(rows.beside(keys.take(positions[wanted]), values))
        if (wanted := to_index[positions]).any():
            embedded = _projection(projection, terms.files).embed(features[wanted])
            segment = write_segment(terms.files, INDEX, embedded)
            places = np.column_stack([np.full(len(embedded), segment), np.arange(len(embedded))])
            done.index.append(with_places(keys.take(positions[wanted]), INDEX, places))
    return done


@dataclass(frozen=True)
class Written:
    partition: Partition
    predicted: int


def write_results(
    terms: Prediction,
    partition: Partition,
    models: StoredModels,
    projection: str,
    *shares: Share,
) -> Written:
    """Write the partition's tables of predictions and search places, with nothing left over."""
    files, (_, keys) = terms.files, _measured(terms, partition)
    places = _current(
        keys, _valid(files, partition.index, projection), *(t for s in shares for t in s.index)
    )
    index = Results(path=_write(files, places, partition.index), made_by=projection)
    unmoved = partition.index is not None and partition.index.path == index.path
    partition = partition.but(index=index, compact=partition.compact and unmoved)
    if not models.paths:
        return Written(partition.but(predictions=None), 0)

    new = [table for share in shares for table in share.predictions]
    blank = models.predict(files, np.empty((0, terms.width), np.float32), [])
    table = _current(keys, _valid(files, partition.predictions, models.key), blank, *new)
    classes, most_urgent = {}, {}
    for target, model in _models(models, files).items():
        own, classes[target] = of_target(table, target), model.classes.tolist()
        marks = own["confidence"].to_numpy(), rows.flags(own["unfamiliar"])
        review = needs_review(*marks, terms.review_below)
        table = rows.changed(table, None, **{target_field("review", target): review})
        if review.any():
            most_urgent[target] = float(urgency(own)[review].max())
    predictions = Results(
        path=_write(files, table, partition.predictions),
        made_by=models.key,
        counts=prediction_counts(table),
        totals=totals_of(table, classes),
        urgency=most_urgent,
    )
    return Written(partition.but(predictions=predictions), sum(map(len, new)))


def _measured(terms: Prediction, partition: Partition) -> tuple[pa.Table, pa.Table]:
    items = rows.recent_table(terms.files, partition.items)
    items = rows.where(items, holds(items, terms.columns))
    return items, result_keys(items)


def _valid(files: Files, results: Results | None, maker: str) -> pa.Table:
    if results and results.made_by == maker:
        table = rows.recent_table(files, results.path)
        if "probabilities" in table.column_names:  # release 0.1.0 kept none, so it predicts again
            is_number = np.isnan(table["confidence"].to_numpy())
            table = table.filter(
                is_number | rows.flags(pc.list_value_length(table["probabilities"]))
            )
        return table
    return rows.to_table(ResultRow)


def _current(keys: pa.Table, old: pa.Table, *new: pa.Table) -> pa.Table:
    """Take one row for each key. New rows win, since an old one may be for other pixels."""
    results = rows.joined([old[:0], *new, old])
    return results.take(results_for(keys, results))


def _write(files: Files, table: pa.Table, earlier: Results | None) -> str:
    return rows.write_table(files, table, earlier.path if earlier else None)
