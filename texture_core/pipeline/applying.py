"""Predict and index on the workers, which read each image's features once for both."""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from texture_core.cluster.child import Watch
from texture_core.learning.examples import Block
from texture_core.learning.model import Model, Predictions
from texture_core.learning.similarity import SAMPLE_ROWS, Projection
from texture_core.pipeline.context import Context, Draft
from texture_core.pipeline.method import key_of
from texture_core.pipeline.training import MODELS
from texture_core.store import items
from texture_core.store.files import Files
from texture_core.store.items import INDEX
from texture_core.store.pieces import read_blob, write_blob, write_segment
from texture_core.store.segments import Vectors, rows_per_batch
from texture_core.store.snapshots import StoredIndex

_INDEX_FIELDS = items.place_fields([INDEX])


def predict_and_index(context: Context, draft: Draft) -> Draft:
    measured = items.holds(draft.table, context.method.columns)
    if not measured.any():
        return draft
    draft = _with_projection(context, draft, measured)
    table, model, index = draft.table, draft.snapshot.model, draft.snapshot.index
    assert index is not None
    to_predict = measured & (table["model"] != (model.key if model else "")).to_numpy()
    to_index = measured & ~items.holds(table, [INDEX])
    positions = np.flatnonzero(to_predict | to_index)
    if not len(positions):
        return draft

    vectors = Vectors.of(table, context.method.columns)[positions]
    batches = list(vectors.batches(rows_per_batch(context.method.width)))
    apply = _Apply(context.files, model.path if model else "", index.path)
    tasks = (
        partial(apply, vectors[batch], to_predict[positions[batch]], to_index[positions[batch]])
        for batch in batches
    )
    workers = context.workers(len(batches))
    predictions = _PredictionColumns(len(table), model.classes if model else [])
    segments, places = (table[field].to_numpy(copy=True) for field in _INDEX_FIELDS)
    name = "predict" if to_predict.any() else "index"
    with context.journal.stage(name, len(positions)) as advance:
        for k, (predicted, segment) in workers.map(name, tasks):
            rows = positions[batches[k]]
            if predicted is not None:
                predictions.put(rows[to_predict[rows]], predicted)
            indexed = rows[to_index[rows]]
            segments[indexed], places[indexed] = segment, np.arange(len(indexed))
            advance(len(rows))

    table = table.assign(**dict(zip(_INDEX_FIELDS, (segments, places), strict=True)))
    if model and to_predict.any():
        before, table = table["prediction"], predictions.onto(table, to_predict, model.key)
        context.summary.predicted = int(to_predict.sum())
        context.summary.flipped = int(((before != "") & (before != table["prediction"])).sum())
    return draft.changing(table)


class _PredictionColumns:
    """Gathers predictions as numbers, which for a million images is far smaller than as text."""

    def __init__(self, count: int, classes: list[str]) -> None:
        self._classes = pd.Index(classes, dtype=str)
        self._codes = np.zeros(count, np.int32)
        self._numbers: dict[str, NDArray[Any]] = {
            "confidence": np.zeros(count),
            "unfamiliarity": np.zeros(count),
            "unfamiliar": np.zeros(count, bool),
        }

    def put(self, rows: NDArray[np.intp], predicted: Predictions) -> None:
        self._codes[rows] = self._classes.get_indexer(pd.Index(predicted.label))
        for field, values in self._numbers.items():
            values[rows] = getattr(predicted, field)

    def onto(self, table: pd.DataFrame, rows: NDArray[np.bool_], model: str) -> pd.DataFrame:
        news: dict[str, Any] = {
            "prediction": self._classes.array.take(self._codes),
            "model": pa.repeat(pa.scalar(model, pa.large_string()), len(table)).to_pandas().array,
            **self._numbers,
        }
        if not rows.all():
            news = {field: table[field].mask(rows, new) for field, new in news.items()}
        return table.assign(**news)


def _with_projection(context: Context, draft: Draft, measured: NDArray[np.bool_]) -> Draft:
    """The projection is fitted on the images with the lowest hashes: a sample with no history.

    A new one means embedding every image again, so a large store keeps its projection while at
    least half of its sample would still be chosen.
    """
    files, method, old = context.files, context.method, draft.snapshot.index
    candidates = np.flatnonzero(measured)
    _, lowest = np.unique(draft.table["picture"].to_numpy()[candidates], return_index=True)
    chosen = candidates[lowest[:SAMPLE_ROWS]]
    sample = draft.table["digest"].iloc[chosen].tolist()
    key = key_of(method.columns, [vars(block) for block in method.blocks()])
    if old and old.key == key:
        fitted_on = read_blob(files, old.sample).decode().split()
        shared = len(set(sample).intersection(fitted_on))
        if fitted_on == sample or (len(fitted_on) == len(sample) == SAMPLE_ROWS <= 2 * shared):
            return draft

    vectors = Vectors.of(draft.table, method.columns)[chosen]
    task = partial(_fit_projection, files, vectors, method.blocks())
    workers = context.workers()
    with context.journal.stage("fit the search index"):
        ((_, path),) = workers.map("fit-index", [task])
    sample_path = write_blob(files, MODELS, "\n".join(sample).encode(), ".txt")
    index = StoredIndex(key=key, path=path, sample=sample_path)
    return draft.changing(items.cleared(draft.table, _INDEX_FIELDS), index=index)


def _fit_projection(files: Files, sample: Vectors, blocks: tuple[Block, ...], watch: Watch) -> str:
    return write_blob(files, MODELS, Projection.fit(sample.read(files), blocks).to_bytes(), ".npz")


@dataclass(frozen=True)
class _Apply:
    files: Files
    model: str
    projection: str

    def __call__(
        self,
        vectors: Vectors,
        to_predict: NDArray[np.bool_],
        to_index: NDArray[np.bool_],
        watch: Watch,
    ) -> tuple[Predictions | None, int]:
        """The predictions, and the segment of search vectors."""
        features = vectors.read(self.files)
        predictions, segment = None, 0
        if to_predict.any():
            predictions = _load(Model, self.files, self.model).predict(features[to_predict])
        if to_index.any():
            embedded = _load(Projection, self.files, self.projection).embed(features[to_index])
            segment = write_segment(self.files, INDEX, embedded)
        return predictions, segment


@lru_cache(maxsize=2)
def _load(kind: type[Model] | type[Projection], files: Files, path: str) -> Any:
    return kind.from_bytes(read_blob(files, path))
