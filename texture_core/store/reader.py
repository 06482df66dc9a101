"""What users read from a store: tables by id, from one pinned snapshot."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator
from functools import cached_property, partial
from typing import TYPE_CHECKING, Literal, overload

import numpy as np
import pandas as pd

from texture_core.errors import TextureError
from texture_core.store import items, snapshots
from texture_core.store.backend import Files
from texture_core.store.pieces import read_blob
from texture_core.store.segments import Vectors, rows_per_batch

if TYPE_CHECKING:
    import dask.dataframe as dd

_ITEM_FIELDS = "file label group split format height width source_height source_width masked digest"
_PREDICTION_FIELDS = (
    "prediction confidence label group in_training heldout_prediction model "
    "review unfamiliar unfamiliarity"
)


class Store:
    """The newest snapshot at the time of opening. Later runs do not change what it returns."""

    def __init__(self, location: str | os.PathLike[str]) -> None:
        self.files, self.snapshot = snapshots.open_latest(os.fspath(location))

    def __repr__(self) -> str:
        return f"<Store {self.files.location}, snapshot {self.snapshot.number}>"

    @cached_property
    def table(self) -> pd.DataFrame:
        """Every row and field, as docs/store.md describes them."""
        return items.read(self.files, self.snapshot)

    @cached_property
    def images(self) -> pd.DataFrame:
        """The rows of ``table`` that are usable images."""
        return items.usable(self.table)

    def items(self) -> pd.DataFrame:
        """Each usable image: its file, label, size and content digest."""
        return by_id(self.images, _ITEM_FIELDS.split())

    def errors(self) -> pd.DataFrame:
        """Each file, plane or folder that could not be read, with its ``cause``."""
        return by_id(self.table[self.table["cause"] != ""], ["cause", "file"])

    def predictions(self) -> pd.DataFrame:
        """For an image with ``in_training``, only ``heldout_prediction`` is a fair one."""
        if self.snapshot.model is None:
            raise TextureError(
                f"{self.files.location} has no model, so no predictions. "
                "Give the job [labels] or model.from, and run it."
            )
        review = self.images["confidence"] < (self.snapshot.review_below or 0)
        return by_id(self.images.assign(review=review), _PREDICTION_FIELDS.split())

    @overload
    def features(self, lazy: Literal[False] = False) -> pd.DataFrame: ...
    @overload
    def features(self, lazy: Literal[True]) -> dd.DataFrame: ...
    def features(self, lazy: bool = False) -> pd.DataFrame | dd.DataFrame:
        """One float32 column a value, in recipe order. ``lazy`` gives a Dask DataFrame."""
        if not lazy:
            return _feature_frame(self.files, self.feature_names, self._located(self.measured))
        import dask.dataframe as dd

        read = partial(_feature_frame, self.files, self.feature_names)
        parts = list(self._parts())
        meta = read(self._located(self.measured.iloc[:0]))
        frame: dd.DataFrame = dd.from_map(read, parts, meta=meta, enforce_metadata=False)
        return frame

    def feature_batches(self) -> Iterator[pd.DataFrame]:
        """The rows of ``features()``, a few tens of megabytes at a time."""
        return (_feature_frame(self.files, self.feature_names, part) for part in self._parts())

    @cached_property
    def feature_names(self) -> list[str]:
        if self.snapshot.columns is None:
            raise self.unfinished("has no features yet")
        return list(json.loads(read_blob(self.files, self.snapshot.columns)))

    @property
    def feature_columns(self) -> list[str]:
        return [items.feature_column(feature.key) for feature in self.snapshot.recipe.features]

    @cached_property
    def measured(self) -> pd.DataFrame:
        return self.holding(self.feature_columns, "features")

    def holding(self, columns: list[str], what: str) -> pd.DataFrame:
        """The images with these columns. Any that lack them must be listed in ``errors()``."""
        held = items.holds(self.images, columns)
        if lacking := int((~held & (self.images["cause"] == "")).sum()):
            raise self.unfinished(f"lacks {what} for {lacking:,} of {len(held):,} images")
        return self.images if held.all() else self.images[held].reset_index(drop=True)

    def unfinished(self, problem: str) -> TextureError:
        return TextureError(f"{self.files.location} {problem}. Finish with `texture-core run`.")

    def _located(self, rows: pd.DataFrame) -> _Part:
        return _Part(pd.Index(rows["id"]), Vectors.of(rows, self.feature_columns))

    def _parts(self) -> Iterator[_Part]:
        size = rows_per_batch(len(self.feature_names))
        for start in range(0, max(len(self.measured), 1), size):
            yield self._located(self.measured.iloc[start : start + size])


class _Part:
    def __init__(self, ids: pd.Index, vectors: Vectors) -> None:
        self.ids, self.vectors = ids, vectors


def _feature_frame(files: Files, names: list[str], part: _Part) -> pd.DataFrame:
    empty = np.empty((0, len(names)), np.float32)
    values = part.vectors.read(files) if len(part.ids) else empty
    return pd.DataFrame(values, index=part.ids, columns=names, copy=False)


def by_id(rows: pd.DataFrame, fields: list[str]) -> pd.DataFrame:
    """Blank text becomes missing."""
    table = rows.assign(group=items.groups(rows)).set_index("id")[fields]
    text = [field for field in fields if pd.api.types.is_string_dtype(table[field])]
    return table.assign(**{field: table[field].where(table[field] != "") for field in text})
