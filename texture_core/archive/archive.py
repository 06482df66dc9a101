"""A store as users open it: its tables and images, with search and audit on top of them."""

from __future__ import annotations

import os
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import ArrayLike

from texture_core.archive.changes import change_batches
from texture_core.archive.cut_image import CutImage
from texture_core.archive.groups import group_table
from texture_core.archive.images import StoredImages
from texture_core.archive.outcomes import probability_batches
from texture_core.archive.search import HIT_FIELDS, Filter, Halves, SearchIndex
from texture_core.archive.shares import block_shares
from texture_core.archive.tables import as_frame
from texture_core.errors import UsageError
from texture_core.features.family import spacing_for
from texture_core.inputs.labels.edits import read_edits
from texture_core.job import networks
from texture_core.job.loading import load_job, names_a_store, store_location
from texture_core.job.method import features_of
from texture_core.learning.search.similarity import near_duplicates
from texture_core.settings import unknown
from texture_core.store.manifest import ModelEvent, Partition, is_current
from texture_core.store.tables import rows
from texture_core.store.tables.items import PATIENT_LINKS, images_of
from texture_core.store.tables.results import LabelRow
from texture_core.texts import positions


def open_store(location: str | os.PathLike[str], target: str | None = None) -> Archive:
    """Open a store for reading. Later runs do not change what the opened store returns.

    Parameters
    ----------
    location
        The store's path, its ``s3://`` address or its job file.
    target
        Which of several targets to search and audit. By default it is the first.

    Examples
    --------
    >>> store = open_store("job.toml")
    >>> store.predictions().loc["smooth/1.png", "prediction"]
    'smooth'
    """
    archive = Archive(store_location(location), target)
    archive.job_file = None if names_a_store(os.fspath(location)) else os.path.abspath(location)
    return archive


class Archive(StoredImages):
    job_file: str | None = None
    """The job through which it was opened, if any."""

    def search(
        self,
        query: str | int | os.PathLike[str] | ArrayLike,
        count: int = 10,
        *,
        label: str | None = None,
        other_groups: bool = False,
        mask: str | os.PathLike[str] | ArrayLike | None = None,
        spacing: ArrayLike | None = None,
    ) -> pd.DataFrame:
        """Find the stored images that are most like a query, the nearest first.

        Parameters
        ----------
        query
            A file, an array, or the id of a stored image, which is left out of the results.
        count
            How many images to return.
        label
            Return only images with this label, or unlabelled ones with this prediction.
        other_groups
            Leave out the query's own file, patient, study and group. The query must be an id.
        mask
            The mask of a file or an array.
        spacing
            An array's spacing in millimetres: (y, x), or in a store of volumes (z, y, x).

        Examples
        --------
        >>> hits = open_store("job.toml").search("new.png", 3)
        >>> list(hits.columns), list(hits["prediction"])
        (['distance', 'label', 'prediction', 'group'], ['rough', 'rough', 'rough'])
        """
        if count < 1:
            raise UsageError("the number of results must be at least 1")
        index = self._index
        self.require_predictions()
        if label is not None:
            self._check_class(label)
        query = self._id_for(query) if isinstance(query, str) else query
        home = self._home(str(query)) if isinstance(query, str | int | np.integer) else None
        vector = index.vector(home, str(query)) if home else None
        own = None
        if home and vector is not None:
            self._refuse_ambiguous(str(query), mask)
            images = self._with_whole_images(self.labelled(home))
            (own,) = images.filter(rows.among(images["id"], [str(query)])).to_pylist()
        elif other_groups:
            raise UsageError("other groups can be chosen only for an id in the store")
        else:
            vector = self._embed(query, mask, spacing)
        allow = self._filter(label, own if other_groups else None)
        hits = index.nearest(vector, count + 1, allow)
        hits = hits.filter(~rows.among(hits["id"], [own["id"]] if own else []))[:count]
        return as_frame([self.shown(hits, ["distance", "label", "prediction", "group"])])

    def probabilities(self) -> pd.DataFrame:
        """Each image's probability for each class.

        A training image has the values of a model that did not see it, or blanks if there is none.
        With several targets each column starts with its target's name. A continuous target has
        its ``prediction`` and the two ends of its interval.

        >>> list(open_store("job.toml").probabilities().columns)
        ['rough', 'smooth']
        """
        return as_frame(probability_batches(self))

    def groups(self, *by: str) -> pd.DataFrame:
        """Sum up the predictions for each well, patient or other group of images.

        Training images count with their held-out values.

        Parameters
        ----------
        *by
            What the images of a group share, as in ``groups("plate", "well")``. Each name is
            metadata, or ``file``, ``folder``, ``group``, ``label``, ``patient`` or ``study``.

        Examples
        --------
        >>> open_store("job.toml").groups("folder")["items"].to_dict()
        {'rough': 7, 'smooth': 6}
        """
        return group_table(self, by)

    def map(self, image: str | os.PathLike[str]) -> pd.DataFrame:
        """List an image's tiles or objects, each with its ``prediction`` and its ``outline``.

        ``image`` is the id or path of the whole image. An outline has the coordinates of a GeoJSON
        MultiPolygon. ``texture_core.write_map`` draws them.

        >>> open_store("tiles.toml").map("rough/0.png").index[:2].tolist()
        ['rough/0.png@x0y0', 'rough/0.png@x16y0']
        """
        found = CutImage.find(self, image)
        fields = ["prediction", "label", "unfamiliar"]
        table = as_frame([self.shown_for(self.target, found.parts.images, fields)])
        return table.assign(outline=pd.Series(list(found.outlines()), table.index, object))

    def shares(self) -> pd.DataFrame:
        """How much the model relies on each block of features.

        The table is empty unless the classifier learns such weights, as ``linear`` does.

        >>> open_store("job.toml").shares()[["family", "share"]].values.tolist()
        [['lbp', 1.0]]
        """
        return block_shares(self)

    def changes(self) -> pd.DataFrame:
        """The images that were added, changed, removed or predicted differently.

        It describes the last run that changed the store.

        >>> open_store("job.toml").changes()["change"].to_dict()
        {'rough/misfiled.png': 'added'}
        """
        return as_frame(change_batches(self))

    def history(self) -> pd.DataFrame:
        """The target's recent models, the oldest first, with those that were held back.

        >>> len(open_store("job.toml").history())
        2
        """
        events = self.snapshot.history.get(self.target, [])
        return pd.DataFrame(map(dict, events), columns=list(ModelEvent.model_fields))

    def nearest_in_training(self, features: ArrayLike, count: int, but: str) -> pd.DataFrame:
        """The model's training images that are nearest to a row of features, less one id."""
        held_out, index = self.held_out, self._index
        trained = held_out["id"].filter(held_out["in_training"])
        trained = trained.filter(pc.not_equal(trained, but))
        vector = index.projection.embed(np.atleast_2d(features))[0]
        hits = index.nearest(vector, count, lambda _, ids: rows.among(ids, trained))
        return as_frame([self.shown(hits, ["distance", "label"])])

    def suspects(self) -> pd.DataFrame:
        """The labels that are most likely to be wrong, the least likely label first.

        These are the images for which a model that did not see them suggests another class, except
        those confirmed on the labelling page. For a continuous target they are the tenth with the
        largest ``error``.

        >>> open_store("job.toml").suspects()["suggested_label"].head(1).to_dict()
        {'rough/misfiled.png': 'smooth'}
        """
        table = self.held_out
        if self.model and self.model.continuous:
            table = table.filter(rows.filled(table, "suggested_label"))
            fields = ["label", "suggested_label", "group"]
            found = as_frame([self.shown_for(self.target, table, fields)])
            errors = (found["suggested_label"] - found["label"]).round(9)
            found.insert(len(found.columns) - 1, "error", errors)
            found = found.sort_values("error", key=abs, ascending=False, kind="stable")
            return found.head(-(-len(found) // 10))
        differs = rows.flags(pc.not_equal(table["suggested_label"], table["label"]))
        differs &= ~rows.among(table["id"], self._confirmed())
        ranked = table.filter(differs & rows.filled(table, "suggested_label")).sort_by(
            "label_probability"
        )
        fields = ["label", "suggested_label", "label_probability", "group"]
        return as_frame([self.shown(ranked, fields)]).round({"label_probability": 6})

    def _confirmed(self) -> list[str]:
        """As the job's file has them now, since they need no run. Otherwise as the store does."""
        job = load_job(self.job_file) if self.job_file else None
        if job and (edits := read_edits(job.edits_file, job.sole_target)):
            images = edits.images(self.target or job.sole_target)
            return [name for name, edit in images.items() if edit.confirmed]
        labels = rows.as_kind(LabelRow, self._labels(self.target))
        return list(labels["id"].filter(rows.filled(labels, "confirmed")).to_pylist())

    @property
    def checked_labels(self) -> int:
        """How many labels have an out-of-fold prediction to be compared with."""
        return int(rows.filled(self.held_out, "suggested_label").sum())

    def duplicates(self) -> pd.DataFrame:
        """The images that are copies of each other. Copies share a number in ``set``.

        >>> open_store("job.toml").duplicates()["kind"].to_dict()
        {'smooth/0.png': 'exact', 'smooth/copy.png': 'exact'}
        """
        table = self.indexed
        sets = pd.factorize(table["digest"].to_pandas())[0]
        distinct = np.unique(sets, return_index=True)[1]
        merged = np.arange(len(distinct))
        vectors = self.vectors if len(distinct) == len(table) else self.vectors[distinct]
        for members in near_duplicates(vectors, self._index.projection.signatures):
            merged[members] = members.min()
        sets = merged[sets]
        copied = np.bincount(sets)[sets] > 1
        found = as_frame([self.shown(table.filter(copied), ["digest", "label", "group"])])
        naming = found.columns[:-3]
        found = found.assign(set=pd.factorize(sets[copied])[0] + 1)
        is_exact = found.groupby("set")["digest"].transform("nunique") == 1
        found = found.assign(kind=np.where(is_exact, "exact", "near"))
        return found.sort_values("set", kind="stable")[[*naming, "set", "kind", "label", "group"]]

    @cached_property
    def indexed(self) -> pa.Table:
        """The images that ``vectors`` describes, with their digests, labels and predictions."""
        partitions = self.snapshot.partitions
        return pa.concat_tables(self._described(p, self._index.entries(p)) for p in partitions)

    def sample(self, count: int) -> tuple[pa.Table, Halves]:
        """Up to so many random rows of ``indexed`` and of ``vectors``, without reading the rest."""
        partitions, random = self.snapshot.partitions, np.random.default_rng(0)
        sizes = [partition.counts.get("items", 0) for partition in partitions]
        shares = random.multivariate_hypergeometric(sizes, min(count, sum(sizes)))
        tables, vectors = [], []
        for number in np.flatnonzero(shares):
            entries = self._index.entries(partitions[number])
            entries = entries.take(np.sort(random.permutation(len(entries))[: shares[number]]))
            tables.append(self._described(partitions[number], entries))
            vectors.append(self._index.read(entries))
        return pa.concat_tables(tables), np.concatenate(vectors)

    def _described(self, partition: Partition, entries: pa.Table) -> pa.Table:
        images = self.predicted(partition).select([*HIT_FIELDS, "digest"])
        return images.take(positions(entries["id"], images["id"]))

    @cached_property
    def vectors(self) -> Halves:
        """Every search vector at once."""
        index, start = self._index, 0
        vectors = np.empty((self.snapshot.counts["items"], index.projection.width), np.float16)
        for partition in self.snapshot.partitions:
            part = index.read(index.entries(partition))
            vectors[start : start + len(part)], start = part, start + len(part)
        return vectors[:start]

    def require_predictions(self) -> None:
        """Refuse a store that a run left between training and predicting."""
        made_by = self.snapshot.models_key
        for partition in self.snapshot.partitions:
            if made_by and not is_current(partition.predictions, made_by):
                self.predicted(partition)

    @cached_property
    def _index(self) -> SearchIndex:
        return SearchIndex(self)

    def _check_class(self, label: str) -> None:
        given = self._labels(self.target)["label"].unique().to_pylist()
        classes = {*(self.model.classes if self.model else ()), *given}
        if label not in (classes := classes - {""}):
            raise UsageError(
                unknown("class", label, sorted(classes)) if classes else "nothing is labelled"
            )

    def _filter(self, label: str | None, own: dict[str, Any] | None) -> Filter | None:
        """Keeps to a class, and away from the images that are linked with ``own``."""
        same = ["study", "group", "image", "shared_mask"]
        links = [*PATIENT_LINKS, *zip(same, same, strict=True)]

        def allow(partition: Partition, ids: pa.ChunkedArray) -> rows.Flags:
            images = self._with_whole_images(self.predicted(partition))
            allowed = np.ones(len(images), bool)
            if label is not None:
                predicted = rows.among(images["prediction"], [label]) & ~rows.filled(
                    images, "label"
                )
                allowed &= rows.among(images["label"], [label]) | predicted
            for ours, theirs in links if own else ():
                allowed &= ~rows.among(images[theirs], filter(None, [own and own[ours]]))
            return allowed[positions(ids, images["id"])]

        return allow if own or label is not None else None

    def _with_whole_images(self, items: pa.Table) -> pa.Table:
        return rows.changed(items, image=images_of(items, self.snapshot.stack))

    def _embed(self, query: Any, mask: Any, spacing: ArrayLike | None) -> Halves:
        features = features_of(self.snapshot.recipe, "Run its job with --upgrade first")
        features = networks.for_prediction(features, (self.files, self.snapshot), "", trust=False)
        families = [feature.family for feature in features]
        if isinstance(query, str | int | os.PathLike):
            plane = self.read_query(str(query), mask)
        else:
            steps = spacing_for(families, spacing, self.snapshot.has_volumes)
            plane = self._plane_of(np.asanyarray(query), mask, steps)
        values = plane.measure(families)
        if len(values) != len(self.feature_names):
            raise UsageError(
                f"the query has shape {plane.pixels.shape}; give pixels with the channels of the "
                "stored images, or a file"
            )
        return np.asarray(self._index.projection.embed(values[None])[0])
