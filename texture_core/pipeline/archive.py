"""A store as users open it: its tables, and search and audit on top of them."""

from __future__ import annotations

import os
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from texture_core import locations
from texture_core.errors import UsageError
from texture_core.inputs.images.reading import Plane, prepare
from texture_core.inputs.listing import Source
from texture_core.inputs.options import ReadOptions
from texture_core.learning.search.similarity import Projection, near_duplicates, nearest
from texture_core.pipeline.extraction import measure
from texture_core.pipeline.job import store_location
from texture_core.pipeline.method import features_of
from texture_core.pipeline.planes import read_plane
from texture_core.settings import unknown
from texture_core.store.items import INDEX, PIXELS
from texture_core.store.pieces import read_blob
from texture_core.store.reader import Store, by_id
from texture_core.store.segments import PlaneReader, Vectors


def open_store(location: str | os.PathLike[str]) -> Archive:
    """Pin the newest snapshot of a store, given by its path, its s3:// address or its job file."""
    return Archive(store_location(location))


class Archive(Store):
    def search(
        self,
        query: str | int | os.PathLike[str] | ArrayLike,
        count: int = 10,
        *,
        label: str | None = None,
        other_groups: bool = False,
        mask: str | os.PathLike[str] | ArrayLike | None = None,
    ) -> pd.DataFrame:
        """The stored images nearest to an id (itself left out), a file or an array, by id.

        ``label`` keeps to one class: an image's label, or without one its prediction.
        ``other_groups`` leaves out the query's own file, patient and group; it needs an id.
        """
        if count < 1:
            raise UsageError("the number of results must be at least 1")
        rows = self.indexed
        allowed = np.ones(len(rows), bool) if label is None else self._of_class(label)
        own = self._position(query)
        if own is not None:
            self._refuse_ambiguous(str(query), mask)
            vector = self.vectors[own]
            allowed[own] = False
            for field in ("file", "patient", "group") if other_groups else ():
                if value := rows[field].iloc[own]:
                    allowed &= (rows[field] != value).to_numpy()
        elif other_groups:
            raise UsageError("other groups can be chosen only for an id in the store")
        elif isinstance(query, str | int | os.PathLike):
            plane = self.read_query(str(query), mask)
            vector = self._embed(plane.pixels, plane.mask)
        else:
            inside = None if mask is None else np.asarray(mask) != 0
            vector = self._embed(*prepare(np.asarray(query), inside, self._options))
        found, distances = nearest(self.vectors, vector, count, allowed)
        hits = rows.iloc[found].assign(distance=distances.astype(float).round(4))
        return by_id(hits, ["distance", "label", "prediction", "group"])

    def suspects(self) -> pd.DataFrame:
        """Labelled images whose out-of-fold prediction disagrees, the least likely label first."""
        rows = self.images
        rows = rows[(rows["suggested_label"] != "") & (rows["suggested_label"] != rows["label"])]
        ranked = rows.sort_values("label_probability", kind="stable").round(
            {"label_probability": 6}
        )
        return by_id(ranked, ["label", "suggested_label", "label_probability", "group"])

    def duplicates(self) -> pd.DataFrame:
        """Images that are copies of each other, numbered by ``set``; ``kind`` is exact or near."""
        rows = self.indexed
        sets = pd.factorize(rows["digest"])[0]
        distinct = np.unique(sets, return_index=True)[1]
        merged = np.arange(len(distinct))
        vectors = self.vectors if len(distinct) == len(rows) else self.vectors[distinct]
        for members in near_duplicates(vectors, self._projection.signatures):
            merged[members] = members.min()
        sets = merged[sets]
        copied = np.bincount(sets)[sets] > 1
        rows = rows[copied].assign(set=pd.factorize(sets[copied])[0] + 1)
        is_exact = rows.groupby("set")["digest"].transform("nunique") == 1
        rows = rows.assign(kind=np.where(is_exact, "exact", "near"))
        return by_id(rows.sort_values("set", kind="stable"), ["set", "kind", "label", "group"])

    def pixels(self, image_id: str) -> NDArray[Any]:
        """An image as it was measured: from the store, or else from its source."""
        row = self.row(image_id)
        if row.get(f"{PIXELS}.segment"):
            return self._planes.read(row, PIXELS)
        if self.snapshot.stack:
            from texture_core.inputs.stack import StackReader

            source = Source(self.snapshot.source, stack=True)
            return StackReader(source, [], self._options).read(int(image_id)).pixels
        name = locations.join(self.snapshot.source, image_id)
        return read_plane(name, **self.snapshot.reading).pixels

    def has(self, image_id: str) -> bool:
        return bool((self.images["id"] == image_id).any())

    def row(self, image_id: str) -> dict[Any, Any]:
        matches = self.images[self.images["id"] == image_id]
        if matches.empty:
            raise UsageError(f"the store has no image with the id {image_id!r}")
        return matches.to_dict("records")[0]

    def read_query(self, name: str, mask: Any = None) -> Plane:
        """A file, read as the store's own images were."""
        if not locations.is_s3(name) and not any(
            map(os.path.exists, (name, name.rpartition("#")[0]))
        ):
            raise UsageError(f"{name} is neither an id in the store nor a file")
        return read_plane(name, mask=mask, **self.snapshot.reading)

    @cached_property
    def indexed(self) -> pd.DataFrame:
        """The images that ``vectors`` describes."""
        return self.holding([INDEX], "the search index")

    @cached_property
    def vectors(self) -> NDArray[np.float16]:
        return Vectors.of(self.indexed, [INDEX]).read(self.files)

    @cached_property
    def _projection(self) -> Projection:
        if self.snapshot.index is None:
            raise self.unfinished("has no search index")
        return Projection.from_bytes(read_blob(self.files, self.snapshot.index.path))

    @cached_property
    def _planes(self) -> PlaneReader:
        return PlaneReader(self.files)

    @property
    def _options(self) -> ReadOptions:
        return ReadOptions(**self.snapshot.reading)

    def _position(self, query: object) -> int | None:
        if not isinstance(query, str | int | np.integer):
            return None
        matches = np.flatnonzero(self.indexed["id"] == str(query))
        return int(matches[0]) if len(matches) else None

    def _refuse_ambiguous(self, image_id: str, mask: object) -> None:
        if mask is not None:
            raise UsageError("a stored image is searched for with its own mask; give its file")
        source = locations.join(self.snapshot.source, image_id)
        if os.path.isfile(image_id) and os.path.realpath(image_id) != os.path.realpath(source):
            raise UsageError(
                f"{image_id} is both an id in the store and another file here. Write ./{image_id} "
                "for the file, or search from another folder for the id."
            )

    def _of_class(self, label: str) -> NDArray[np.bool_]:
        rows = self.indexed
        chosen = (rows["label"] == label) | ((rows["label"] == "") & (rows["prediction"] == label))
        if not chosen.any():
            classes = sorted({*rows["label"].unique(), *rows["prediction"].unique()} - {""})
            raise UsageError(unknown("class", label, classes) if classes else "nothing is labelled")
        return chosen.to_numpy(copy=True)

    def _embed(self, pixels: NDArray[Any], mask: NDArray[Any] | None) -> NDArray[np.float16]:
        features = features_of(self.snapshot.recipe, "Run its job with --upgrade first")
        values = np.concatenate(measure([feature.family for feature in features], pixels, mask))
        if len(values) != len(self.feature_names):
            raise UsageError(
                f"the query has shape {pixels.shape}; give gray pixels with the channels of the "
                "stored images, or a file"
            )
        return np.asarray(self._projection.embed(values[None])[0])
