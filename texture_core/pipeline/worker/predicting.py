"""Predict and index a partition's images, reading each one's features once for both."""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
import pyarrow as pa

from texture_core.learning.model import Model
from texture_core.learning.search.similarity import Projection
from texture_core.store.backend import Files
from texture_core.store.manifest import Partition, Results
from texture_core.store.pieces import read_blob
from texture_core.store.places import INDEX, Vectors, rows_per_batch, with_places
from texture_core.store.segments import write_segment
from texture_core.store.tables import rows
from texture_core.store.tables.items import holds
from texture_core.store.tables.results import (
    PredictionRow,
    ResultRow,
    prediction_counts,
    result_keys,
    results_for,
)


@dataclass(frozen=True)
class Prediction:
    """What the tasks of this stage share."""

    files: Files
    columns: list[str]
    width: int
    review_below: float | None


@dataclass(frozen=True)
class StoredFit:
    """A stored model or projection, which each process loads once."""

    kind: type[Model] | type[Projection]
    path: str
    name: str
    """As ``Results.made_by``."""

    def load(self, files: Files) -> Any:
        return _load(self, files)


@lru_cache(maxsize=2)
def _load(fitted: StoredFit, files: Files) -> Any:
    return fitted.kind.from_bytes(read_blob(files, fitted.path))


def check_model(files: Files, model: StoredFit | None) -> StoredFit | None:
    """Prediction waits on this task, which fails once for all if the model cannot be loaded."""
    if model:
        model.load(files)
    return model


@dataclass(frozen=True)
class Share:
    """New results for some of a partition's images."""

    predictions: list[pa.Table]
    index: list[pa.Table]


def predict(
    terms: Prediction,
    partition: Partition,
    share: tuple[int, int],
    model: StoredFit | None,
    projection: StoredFit,
) -> Share:
    """``share`` is (k, n) for the k-th of n equal parts of what is lacking."""
    items, keys = _measured(terms, partition)
    to_predict = np.zeros(len(keys), bool)
    if model:
        to_predict = results_for(keys, _valid(terms.files, partition.predictions, model)) < 0
    to_index = results_for(keys, _valid(terms.files, partition.index, projection)) < 0
    chosen = np.array_split(np.flatnonzero(to_predict | to_index), share[1])[share[0]]

    vectors, done = Vectors.of(items, terms.columns)[chosen], Share([], [])
    for batch in vectors.batches(rows_per_batch(terms.width)):
        features, positions = vectors[batch].read(terms.files), chosen[batch]
        if model and (wanted := to_predict[positions]).any():
            found = model.load(terms.files).predict(features[wanted])
            columns = {name: part for name, part in vars(found).items() if part.ndim == 1}
            values = pa.table({"prediction": found.label, **columns})
            done.predictions.append(
                rows.beside(keys.take(positions[wanted]), rows.as_kind(PredictionRow, values))
            )
        if (wanted := to_index[positions]).any():
            embedded = projection.load(terms.files).embed(features[wanted])
            segment = write_segment(terms.files, INDEX, embedded)
            places = np.column_stack([np.full(len(embedded), segment), np.arange(len(embedded))])
            done.index.append(with_places(keys.take(positions[wanted]), INDEX, places))
    return done


@dataclass(frozen=True)
class Written:
    partition: Partition
    predicted: int
    flipped: int


def write_results(
    terms: Prediction,
    partition: Partition,
    model: StoredFit | None,
    projection: StoredFit,
    *shares: Share,
) -> Written:
    """Write the partition's tables of predictions and search places, with nothing left over."""
    files, (_, keys) = terms.files, _measured(terms, partition)
    places = _current(
        keys, _valid(files, partition.index, projection), *(t for s in shares for t in s.index)
    )
    index = Results(path=_write(files, places, partition.index), made_by=projection.name)
    unmoved = partition.index is not None and partition.index.path == index.path
    partition = partition.but(index=index, compact=partition.compact and unmoved)
    if model is None:
        return Written(partition.but(predictions=None), 0, 0)

    new = [table for share in shares for table in share.predictions]
    table = _current(keys, _valid(files, partition.predictions, model), *new)
    unsure = table["confidence"].to_numpy() < (terms.review_below or 0)
    table = rows.changed(table, review=unsure | rows.flags(table["unfamiliar"]))
    flipped = 0
    if partition.predictions and partition.predictions.made_by != model.name:
        old = rows.read_table(files, partition.predictions.path)
        before = results_for(table, old)
        then = old["prediction"].take(before[before >= 0]).to_numpy()
        flipped = int((then != table["prediction"].filter(before >= 0).to_numpy()).sum())
    predictions = Results(
        path=_write(files, table, partition.predictions),
        made_by=model.name,
        counts=prediction_counts(table),
    )
    return Written(partition.but(predictions=predictions), sum(map(len, new)), flipped)


def _measured(terms: Prediction, partition: Partition) -> tuple[pa.Table, pa.Table]:
    items = rows.recent_table(terms.files, partition.items)
    items = items.filter(holds(items, terms.columns))
    return items, result_keys(items)


def _valid(files: Files, results: Results | None, maker: StoredFit) -> pa.Table:
    if results and results.made_by == maker.name:
        return rows.recent_table(files, results.path)
    empty = rows.to_table(ResultRow)
    return rows.beside(empty, rows.to_table(PredictionRow)) if maker.kind is Model else empty


def _current(keys: pa.Table, old: pa.Table, *new: pa.Table) -> pa.Table:
    """A row for each key. New rows come first, since an old one may be for other pixels."""
    results = rows.joined([*new, old])
    return results.take(results_for(keys, results))


def _write(files: Files, table: pa.Table, earlier: Results | None) -> str:
    return rows.write_table(files, table, earlier.path if earlier else None)
