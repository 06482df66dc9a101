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
from texture_core.learning.model import Model, Predictions
from texture_core.learning.search.similarity import Projection
from texture_core.pipeline.context import Context, Draft
from texture_core.pipeline.indexing import INDEX_FIELDS
from texture_core.store import items
from texture_core.store.backend import Files
from texture_core.store.items import INDEX
from texture_core.store.pieces import read_blob, write_segment
from texture_core.store.segments import Vectors, rows_per_batch

_SMALLEST_BATCH = 256


def predict_and_index(context: Context, draft: Draft) -> Draft:
    measured = items.holds(draft.table, context.method.columns)
    if not measured.any():
        return draft
    table, model, index = draft.table, draft.snapshot.model, draft.snapshot.index
    assert index is not None
    to_predict = measured & (table["model"] != (model.key if model else "")).to_numpy()
    to_index = measured & ~items.holds(table, [INDEX])
    positions = np.flatnonzero(to_predict | to_index)
    if not len(positions):
        return draft

    vectors = Vectors.of(table, context.method.columns)[positions]
    workers = context.workers(len(vectors) // _SMALLEST_BATCH + 1)
    share = max(_SMALLEST_BATCH, -(-len(vectors) // workers.threads))
    batches = list(vectors.batches(min(share, rows_per_batch(context.method.width))))
    apply = _Apply(context.files, model.path if model else "", index.path)
    tasks = (
        partial(apply, vectors[batch], to_predict[positions[batch]], to_index[positions[batch]])
        for batch in batches
    )
    predictions = _PredictionColumns(len(table), model.classes if model else [])
    segments, places = (table[field].to_numpy(copy=True) for field in INDEX_FIELDS)
    name = "predict" if to_predict.any() else "index"
    with context.journal.stage(name, len(positions)) as advance:
        for k, (predicted, segment) in workers.map(name, tasks):
            rows = positions[batches[k]]
            if predicted is not None:
                predictions.put(rows[to_predict[rows]], predicted)
            indexed = rows[to_index[rows]]
            segments[indexed], places[indexed] = segment, np.arange(len(indexed))
            advance(len(rows))

    table = table.assign(**dict(zip(INDEX_FIELDS, (segments, places), strict=True)))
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
