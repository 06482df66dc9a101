"""What the labels of one moment say about the collection. Each result is worked out once."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from texture_core.inputs.labels.edits import Edits
from texture_core.inputs.sources.name_pattern import RENAMED
from texture_core.labelling.collection import Collection
from texture_core.labelling.model import MAX_ROWS, QuickModel
from texture_core.labelling.state import State
from texture_core.learning.arrays import Floats, Integers, squared_distances
from texture_core.learning.examples import link
from texture_core.learning.search.similarity import DIMENSIONS, near_duplicates
from texture_core.pipeline.stages.training_set import links_of
from texture_core.store.tables import rows
from texture_core.texts import plain, positions

_REFERENCES = 128


class Views:
    def __init__(self, collection: Collection, state: State, group: str | None) -> None:
        """``group`` is the job's ``group_column``, which may name metadata."""
        self.collection, self.state, self._group = collection, state, plain(group or "group")
        self._stored_model = collection.archive.snapshot.models.get(collection.target)

    @cached_property
    def training(self) -> Integers:
        """The rows to learn from: the job's own, and then the page's in the order of labelling.

        Too many are cut to an even share of each class, which prefers the page's. The choice goes
        by the ids, so a new label or a correction leaves the rest of the sample as it was.
        """
        state, collection = self.state, self.collection
        edited, is_listed = np.array(list(state.edited), np.intp), state.listed.codes >= 0
        own = collection.shuffled[is_listed[collection.shuffled]]
        order: Integers = np.append(own, edited[~is_listed[edited]])
        order = order[(state.codes[order] >= 0) & ~state.listed.is_test[order]]
        if len(order) <= MAX_ROWS:
            return order
        codes = state.codes[order]
        by_class = np.lexsort((collection.turns[order], is_listed[order], codes))
        rank = np.arange(len(order)) - np.searchsorted(codes[by_class], codes[by_class])
        return order[np.sort(by_class[np.argsort(rank, kind="stable")[:MAX_ROWS]])]

    @cached_property
    def model(self) -> QuickModel | None:
        """The page's model. It ignores ``links``, which are too slow to read for every batch."""
        return self._fit(np.arange(len(self.training)))

    @cached_property
    def links(self) -> Integers:
        """The training rows' linked sets, as `run` finds them, numbered in the shuffled order."""
        collection, listed, chosen = self.collection, self.state.listed, self.training
        table = rows.changed(
            collection.described(chosen), group=listed.groups.take(listed.group_codes[chosen])
        )
        names = collection.archive.snapshot.metadata
        for name in (name for name in names if plain(name.removeprefix(RENAMED)) == self._group):
            codes, values = collection.metadata[name]
            table = rows.changed(
                table, ~rows.filled(table, "group"), group=values.take(codes[chosen])
            )
        pictures = np.arange(len(chosen))
        if len(chosen) > 1 and len(collection.archive.feature_names) > DIMENSIONS:
            for copies in near_duplicates(collection.vectors(chosen), collection.signatures):
                pictures[copies] = copies[0]
        links = link(links_of(table, collection.archive.snapshot.stack), pictures)
        first = np.full(len(chosen), len(collection))
        np.minimum.at(first, links, collection.turns[chosen])
        return np.unique(first[links], return_inverse=True)[1]

    def predicted(self, chosen: Integers | None = None) -> Floats:
        """The code of a class, or -1, and the confidence, for these rows or for all.

        They are the last run's until the labels change.
        """
        if self._stored_model and (self._is_as_run or self.model is None) and self._stored:
            names = [self.state.renamed(name) for name in self._stored_model.classes]
            codes = np.append(positions(names, self.state.classes), -1)
            some = slice(None) if chosen is None else chosen
            fields = codes[self._stored["prediction"][some]], self._stored["confidence"][some]
            return np.column_stack(fields)
        if self.model is None:
            return np.full((len(self.collection) if chosen is None else len(chosen), 2), -1.0)
        return self._all if chosen is None else self.model.predict(self.collection.vectors(chosen))

    def least_sure(self) -> Floats:
        """Rank the items by confidence, after those that the last run marked for review."""
        codes, confidence = self.predicted().T
        marked = self._stored["review"] if self._stored else False
        return np.where(codes >= 0, confidence - marked, np.nan)

    def unfamiliarity(self) -> Floats:
        """The last run's figure, or else the distance from the labelled items or the clusters."""
        if self._stored:
            return self._stored["unfamiliarity"]
        some = self.training[:: len(self.training) // _REFERENCES + 1]
        known = self.collection.vectors(some) if len(some) else self.collection.centres
        return self.collection.apply(lambda v: squared_distances(v, known).min(axis=1))

    @cached_property
    def doubts(self) -> dict[int, tuple[str, float]]:
        """For each doubtful row, the class that it looks like and the chance that its own is right.

        They are those of `audit`, and the page's own for the labels that no run has checked.
        """
        state, found = self.state, {}
        if model := self._fit(self.links):
            scored = np.flatnonzero(~np.isnan(model.held_out[:, 0]))
            scores, chosen = model.held_out[scored], self.training[scored]
            own = np.searchsorted(model.classes, state.codes[chosen])
            chances = model.calibration.with_priors(scores)[np.arange(len(own)), own]
            for row, code, chance in zip(
                chosen, model.classes[scores.argmax(axis=1)], chances, strict=True
            ):
                found[int(row)] = state.classes[code], float(chance)
        if self._stored_model and self._stored_model.examples:
            table = rows.read_table(self.collection.archive.files, self._stored_model.examples)
            at = positions(table["id"], self.collection.ids)
            # A label that has changed since the run has not been checked by it.
            is_same = positions(table["label"], state.classes) == state.codes[at]
            checked = (at >= 0) & (state.codes[at] >= 0) & is_same
            checked &= rows.among(table["suggested_label"], state.classes)
            table, at = table.filter(checked), at[checked]
            found = {row: found[row] for row in np.setdiff1d(list(found), at).tolist()}
            doubted = rows.flags(pc.not_equal(table["suggested_label"], table["label"]))
            fields = ("suggested_label", "label_probability")
            doubts = zip(*(table[f].filter(doubted).to_pylist() for f in fields), strict=True)
            found |= dict(zip(at[doubted].tolist(), doubts, strict=True))
        return {
            row: doubt
            for row, doubt in found.items()
            if doubt[0] != state.label(row) and not state.is_confirmed[row]
        }

    def _fit(self, links: Integers) -> QuickModel | None:
        return QuickModel.fit(
            self.collection.vectors(self.training), self.state.codes[self.training], links
        )

    @property
    def _is_as_run(self) -> bool:
        stored, edits = self.collection.archive.snapshot.labels, self.state.edits
        return (stored.edits if stored and stored.edits else Edits().digest) == edits.digest

    @cached_property
    def _all(self) -> Floats:
        assert self.model
        return self.collection.apply(self.model.predict)

    @property
    def _stored(self) -> dict[str, NDArray[Any]] | None:
        return self.collection.predictions
