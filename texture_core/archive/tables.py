"""A store's tables as users see them: by id, from one pinned snapshot, a partition at a time."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Iterable, Iterator
from functools import cache, cached_property, partial
from typing import TYPE_CHECKING, Literal, overload

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from texture_core.errors import TextureError
from texture_core.features.grid import Grid
from texture_core.inputs.sources.name_pattern import parse_pattern
from texture_core.store import snapshots
from texture_core.store.backend import Files
from texture_core.store.manifest import Partition, Results
from texture_core.store.pieces import read_blob
from texture_core.store.places import Vectors, feature_column, rows_per_batch
from texture_core.store.tables import metadata, rows
from texture_core.store.tables.items import holds, in_id_order, usable
from texture_core.store.tables.partitions import Rows, partition_of
from texture_core.store.tables.results import (
    GivenRow,
    HeldOutRow,
    LabelRow,
    PredictionRow,
    ResultRow,
    chosen_target,
    groups,
    of_target,
    pixel_keys,
    result_keys,
    results_for,
    with_cases,
)
from texture_core.texts import positions

if TYPE_CHECKING:
    import dask.dataframe as dd

_SIZES = ["height", "width", "source_height", "source_width"]
_SPACINGS = ["spacing_z", "spacing_y", "spacing_x"]
_FIELDS = {
    "items": ["file", "label", "group", "split", "format", *_SIZES, "masked", "digest"],
    "errors": ["cause", "file"],
    "predictions": [
        *("prediction", "confidence", "label", "group", "in_training", "heldout_prediction"),
        *("model", "review", "unfamiliar", "unfamiliarity", "pose"),
    ],
}
NAMING = ["id", "metadata", "object", "x", "y", "z"]
"""The fields from which ``Store.shown`` makes a table's first columns."""
_OF_ALL_TARGETS = set(_FIELDS["items"]) - {"label"} | {"change", "depth", *_SPACINGS}
_INTERVAL = ["prediction_low", "prediction_high"]
_NUMBERS = {"label", "prediction", "old_prediction", "heldout_prediction", "suggested_label"}
"""The fields that a continuous target stores as text."""
_HELD_OUT = [*NAMING, "patient", "study", *GivenRow._fields, *HeldOutRow._fields]

Table = Literal["items", "errors", "predictions"]


class Store:
    """The newest snapshot at the time of opening. Later runs do not change what it returns.

    ``items`` and ``predictions`` have columns for every target. All else is about ``target``.
    """

    def __init__(self, location: str | os.PathLike[str], target: str | None = None) -> None:
        self.files, self.snapshot = snapshots.open_latest(os.fspath(location))
        self.targets = list(self.snapshot.models) or [""]
        self.target = chosen_target(target, self.targets)
        self.model = self.snapshot.models.get(self.target)

    def __repr__(self) -> str:
        return f"<Store {self.files.location}, snapshot {self.snapshot.number}>"

    def items(self) -> pd.DataFrame:
        """Each usable image, object or tile, with its file, label, size and hash.

        >>> open_store("job.toml").items().loc["rough/0.png", ["label", "format"]].tolist()
        ['rough', 'png']
        """
        return as_frame(self.batches("items"))

    def errors(self) -> pd.DataFrame:
        """Each file, plane or folder that could not be read, with its ``cause``.

        >>> open_store("job.toml").errors().index.tolist()
        ['rough/empty.png']
        """
        return as_frame(self.batches("errors"))

    def predictions(self) -> pd.DataFrame:
        """Each image's ``prediction`` and ``confidence``, and whether it needs ``review``.

        The model has seen the images with ``in_training``, so judge it on those only by their
        ``heldout_prediction``.

        >>> open_store("job.toml").predictions().loc["rough/0.png", "heldout_prediction"]
        'rough'
        """
        return as_frame(self.batches("predictions"))

    def batches(self, table: Table) -> Iterator[pa.Table]:
        """The rows of one of those three tables, some thousands at a time."""
        if table == "predictions":
            self.require_model()
        partitions, fields = self.snapshot.partitions, _FIELDS[table]
        if table == "errors":
            return (self.shown(self._errors(partition), fields) for partition in partitions)
        if table == "items" and self.snapshot.has_volumes:
            fields = [*fields, "depth", *_SPACINGS]
            return (self.side_by_side(partial(self._spaced, p), fields) for p in partitions)
        read = self.labelled if table == "items" else self.predicted
        return (self.side_by_side(partial(read, partition), fields) for partition in partitions)

    def require_model(self) -> None:
        if not self.snapshot.models:
            if self.snapshot.index is None:
                raise self.unfinished("has no model yet, so no predictions")
            raise TextureError(
                f"{self.files.location} has no model, so no predictions. "
                "Give the job [labels] or model.from, and run it."
            )

    def side_by_side(self, read: Callable[[str], pa.Table], fields: list[str]) -> pa.Table:
        """As ``shown``. With several targets, each one's columns start with its name."""
        columns = {}
        for target in self.targets:
            shown = self.shown_for(target, read(target), fields)
            for name in shown.column_names:
                is_own = target and name in (*fields, *_INTERVAL) and name not in _OF_ALL_TARGETS
                columns[f"{target}_{name}" if is_own else name] = shown[name]
        return pa.table(columns)

    @overload
    def features(self, lazy: Literal[False] = False) -> pd.DataFrame: ...
    @overload
    def features(self, lazy: Literal[True]) -> dd.DataFrame: ...
    def features(self, lazy: bool = False) -> pd.DataFrame | dd.DataFrame:
        """Each image's features, as float32 columns in the order of the recipe.

        ``lazy`` gives a Dask DataFrame, for stores that are larger than memory.

        >>> open_store("job.toml").features().shape
        (13, 10)
        """
        read = partial(_feature_frame, self.files, self.feature_columns, self.feature_names)
        if not lazy:
            return read([partition.items for partition in self._measured()], slice(None))
        import dask.dataframe as dd

        frame: dd.DataFrame = dd.from_map(
            read,
            *zip(*self._feature_parts(), strict=True),
            meta=read([], slice(0)),
            enforce_metadata=False,
        )
        return frame

    def feature_batches(self) -> Iterator[pd.DataFrame]:
        """The rows of ``features()``, a few tens of megabytes at a time."""
        read = partial(_feature_frame, self.files, self.feature_columns, self.feature_names)
        return (read(*part) for part in self._feature_parts())

    @cached_property
    def feature_names(self) -> list[str]:
        if self.snapshot.columns is None:
            raise self.unfinished("has no features yet")
        return list(json.loads(read_blob(self.files, self.snapshot.columns)))

    @property
    def feature_columns(self) -> list[str]:
        return [feature_column(feature.key) for feature in self.snapshot.recipe.features]

    @cached_property
    def held_out(self) -> pa.Table:
        """The images that the model was trained or tested on, with their held-out results."""
        partitions = self.snapshot.partitions
        numbers = np.setdiff1d(partition_of(partitions, self._examples(self.target)["file"]), [-1])
        parts = (self.labelled(partitions[k]).select(_HELD_OUT) for k in numbers.tolist() or [0])
        return pa.concat_tables(part.filter(rows.filled(part, "label")) for part in parts)

    def labelled(self, partition: Partition, target: str | None = None) -> pa.Table:
        """The partition's usable items, with their labels and held-out results."""
        items, target = (
            usable(rows.recent_table(self.files, partition.items)),
            target or self.target,
        )
        labels, examples = (
            table.filter(rows.within(table["file"], partition.first, partition.stop))
            for table in (self._labels(target), self._examples(target))
        )
        given = rows.taken(GivenRow, labels, positions(items["id"], labels["id"]))
        learnt = results_for(pixel_keys(items), pixel_keys(examples))
        items = with_cases(rows.beside(items, given))
        return rows.beside(items, rows.taken(HeldOutRow, examples, learnt))

    def predicted(self, partition: Partition, target: str | None = None) -> pa.Table:
        """Those, with the model's predictions. None of another model's is ever shown."""
        target = target or self.target
        items, model = self.labelled(partition, target), self.snapshot.models.get(target)
        results, found = rows.to_table(PredictionRow), np.full(len(items), -1)
        if model:
            blank = rows.beside(rows.to_table(ResultRow), results)
            results = of_target(
                self.results(partition.predictions, self.snapshot.models_key, blank), target
            )
            found = self.require(partition, items, results, "predictions by its model")
        made_by = np.where(found >= 0, model.key if model else "", "")
        predicted = rows.beside(items, rows.taken(PredictionRow, results, found))
        return predicted.append_column("model", pa.array(made_by, pa.large_string()))

    def results(self, results: Results | None, maker: str, otherwise: pa.Table) -> pa.Table:
        is_current = results is not None and results.made_by == maker
        return rows.read_table(self.files, results.path) if results and is_current else otherwise

    def require(
        self, partition: Partition, items: pa.Table, results: pa.Table, what: str
    ) -> NDArray[np.int64]:
        """Each item's row among the results, or -1 for one that is listed in ``errors()``."""
        found = results_for(result_keys(items), results)
        self._refuse_gaps(partition, items["id"].filter(found < 0), what)
        return found

    def shown(self, table: pa.Table, fields: list[str]) -> pa.Table:
        """``id``, the metadata, any object's or tile's place, and these fields.

        Blank text becomes missing.
        """
        columns = {"id": table["id"]}
        if "metadata" in table.column_names:
            columns |= metadata.unpacked(table, self.snapshot.metadata)
        if "object" in table.column_names:
            columns |= self._place(table)
        columns |= {field: table[field] for field in fields}
        if "group" in columns:
            columns["group"] = groups(table)
        if "file" in columns and self.snapshot.stack:
            columns["file"] = table["id"]
        for field, values in columns.items():
            if field in _SIZES:
                columns[field] = values.cast(pa.int32())
            elif pa.types.is_large_string(values.type):
                columns[field] = pc.if_else(pc.equal(values, ""), None, values)
        return pa.table(columns)

    def shown_for(self, target: str, table: pa.Table, fields: list[str]) -> pa.Table:
        """As ``shown``. A continuous target has numbers, and an interval for ``confidence``."""
        if not ((model := self.snapshot.models.get(target)) and model.continuous):
            return self.shown(table, fields)
        fields = [f for field in fields for f in (_INTERVAL if field == "confidence" else [field])]
        shown = self.shown(table, fields)
        for field in _NUMBERS.intersection(fields):
            numbers = pd.to_numeric(shown[field].to_pandas(), errors="coerce")
            values = pa.array(numbers.to_numpy(float, na_value=np.nan), from_pandas=True)
            shown = shown.set_column(shown.column_names.index(field), field, values)
        return shown

    def _spaced(self, partition: Partition, target: str) -> pa.Table:
        """``labelled``, with the spacing along each axis; NaN where an item lacks it."""
        items = self.labelled(partition, target)
        spacings = np.full((len(items), 3), np.nan)
        for own, grid in zip(spacings, map(Grid.from_text, items["grid"].to_pylist()), strict=True):
            if grid:
                own[-len(grid.spacing) :] = grid.spacing
        return rows.beside(items, pa.table(list(spacings.T.copy()), _SPACINGS))

    def _place(self, table: pa.Table) -> dict[str, pa.ChunkedArray]:
        if self.snapshot.reading.get("tile"):
            return {axis: table[axis].cast(pa.int64()) for axis in "xy"}
        if not self.snapshot.reading.get("objects"):
            return {}
        return {
            field: table[field] for field in ["object", "x", "y", *"z" * self.snapshot.has_volumes]
        }

    def unfinished(self, problem: str) -> TextureError:
        return TextureError(f"{self.files.location} {problem}. Finish with `texture-core run`.")

    def _refuse_gaps(self, partition: Partition, lacking: pa.ChunkedArray, what: str) -> None:
        if len(lacking):
            unexplained = lacking.filter(~rows.among(lacking, self._errors(partition)["id"]))
            if len(unexplained):
                raise self.unfinished(f"lacks {what} for some images, such as {unexplained[0]}")

    def _examples(self, target: str) -> pa.Table:
        model = self.snapshot.models.get(target)
        if model and model.examples:
            return self._table(model.examples)
        return rows.beside(rows.to_table(LabelRow), rows.to_table(HeldOutRow))

    def _labels(self, target: str) -> pa.Table:
        """While a model is held back, so are the labels that it was trained on."""
        model = self.snapshot.models.get(target)
        if (model and model.held_back) or self.snapshot.labels is None:
            return self._examples(target)
        return of_target(self._table(self.snapshot.labels.path), target)

    @cached_property
    def _table(self) -> Callable[[str], pa.Table]:
        return cache(partial(rows.read_table, self.files))

    def _errors(self, partition: Partition) -> pa.Table:
        has_any = partition.counts.get("unreadable")
        errors = Rows.read(self.files, partition if has_any else None).errors()
        if self.snapshot.pattern:
            told = map(parse_pattern(self.snapshot.pattern).metadata, errors["file"].to_pylist())
            errors = rows.changed(
                errors, metadata=pa.array(map(metadata.packed, told), pa.string())
            )
        return in_id_order(errors, self.snapshot.stack)

    def _measured(self) -> list[Partition]:
        columns = self.feature_columns
        for partition in self.snapshot.partitions:
            if not set(columns) <= set(partition.columns):
                items = usable(rows.read_table(self.files, partition.items))
                self._refuse_gaps(partition, items["id"].filter(~holds(items, columns)), "features")
        return self.snapshot.partitions

    def _feature_parts(self) -> list[tuple[list[str], slice]]:
        size = rows_per_batch(len(self.feature_names))
        return [
            ([partition.items], slice(start, start + size))
            for partition in self._measured()
            for start in range(0, partition.counts.get("items", 0), size)
        ] or [([], slice(0))]


def _feature_frame(
    files: Files, columns: list[str], names: list[str], tables: list[str], part: slice
) -> pd.DataFrame:
    ids, places = [], [np.empty((0, len(columns), 2), np.int64)]
    for path in tables:
        items = rows.recent_table(files, path)
        items = items.filter(holds(items, columns))[part]
        ids += items["id"].chunks
        places.append(Vectors.of(items, columns).places)
    vectors = Vectors(tuple(columns), np.concatenate(places))
    values = vectors.read(files) if len(vectors) else np.empty((0, len(names)), np.float32)
    index = pd.Index(pa.chunked_array(ids, pa.large_string()).to_pandas(), name="id")
    return pd.DataFrame(values, index=index, columns=names, copy=False)


def as_frame(batches: Iterable[pa.Table]) -> pd.DataFrame:
    frame: pd.DataFrame = pa.concat_tables(batches).to_pandas()
    return frame.set_index("id")
