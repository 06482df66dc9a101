"""What the labels of one moment say about the collection. Each result is worked out once."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from texture_core.labelling.collection import Collection
from texture_core.labelling.model import MAX_ROWS, QuickModel
from texture_core.labelling.state import State
from texture_core.learning.arrays import Floats, Integers, squared_distances
from texture_core.learning.evaluation.splits import Targets
from texture_core.pipeline.stages.training_set import links_of
from texture_core.store.tables import rows
from texture_core.texts import positions

_REFERENCES = 128


class Views:
    def __init__(
        self, collection: Collection, state: State, target: str, group: str | None
    ) -> None:
        """``group`` is the job's ``group_column``, which may name metadata."""
        self.collection, self.state, self._target, self._group = collection, state, target, group

    @cached_property
    def training(self) -> Integers:
        """The rows to learn from, in the order in which they were labelled."""
        state, shuffled = self.state, self.collection.shuffled
        edited = np.array(list(state.edited), np.intp)
        order = np.append(shuffled[~np.isin(shuffled, edited)], edited)
        order = order[(state.codes[order] >= 0) & ~state.listed.is_test[order]]
        if len(order) <= MAX_ROWS:
            return order
        codes = np.unique(state.codes[order], return_inverse=True)[1]
        return order[Targets(codes, np.arange(len(order))).spread(MAX_ROWS, seed=0)]

    @cached_property
    def model(self) -> QuickModel | None:
        """It does without the links, which take longer to read than a batch should."""
        return self._fit(np.arange(len(self.training)))

    @cached_property
    def links(self) -> Integers:
        """Of the training rows, as `run` would find them."""
        collection, listed, chosen = self.collection, self.state.listed, self.training
        table = rows.changed(
            collection.described(chosen), group=listed.groups.take(listed.group_codes[chosen])
        )
        if self._group in collection.archive.snapshot.metadata:
            codes, values = collection.metadata[self._group]
            table = rows.changed(
                table, ~rows.filled(table, "group"), group=values.take(codes[chosen])
            )
        return links_of(table, collection.archive.snapshot.stack)

    def predicted(self, chosen: Integers | None = None) -> Floats:
        """The code of a class, or -1, and the confidence, for these rows or for all."""
        if self._stored and (self.model is None or self._is_as_run):
            model, renamed = self.collection.archive.snapshot.models[self._target], self._renamed
            codes = np.append(
                positions([renamed(c) for c in model.classes], self.state.classes), -1
            )
            found = np.column_stack([codes[self._stored["prediction"]], self._stored["confidence"]])
            return found if chosen is None else found[chosen]
        if self.model is None:
            return np.full((len(self.collection) if chosen is None else len(chosen), 2), -1.0)
        return self._all if chosen is None else self.model.predict(self.collection.vectors(chosen))

    def least_sure(self) -> Floats:
        """Lower is sooner. What the last run marked for review comes first."""
        codes, confidence = self.predicted().T
        marked = self._stored["review"] if self._stored else False
        return np.where(codes >= 0, confidence - marked, np.nan)

    def unfamiliarity(self, centres: Floats) -> Floats:
        """The last run's figure, or else the distance from the labelled items and the centres."""
        if self._stored:
            return self._stored["unfamiliarity"]
        some = self.training[:: len(self.training) // _REFERENCES + 1]
        known = self.collection.vectors(some) if len(some) else centres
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
        archive = self.collection.archive
        if (stored := archive.snapshot.models.get(self._target)) and stored.examples:
            table = rows.read_table(archive.files, stored.examples)
            table = table.filter(rows.filled(table, "suggested_label"))
            at = positions(table["id"], self.collection.ids)
            now = np.array([*state.classes, ""], object)[state.codes[at]]
            checked = (at >= 0) & (now == table["label"].to_numpy())
            was_checked = set(at[checked][np.isin(at[checked], list(found))].tolist())
            found = {row: doubt for row, doubt in found.items() if row not in was_checked}
            doubted = checked & (now != table["suggested_label"].to_numpy())
            fields = (
                table[f].filter(doubted).to_pylist()
                for f in ("suggested_label", "label_probability")
            )
            for row, name, chance in zip(at[doubted].tolist(), *fields, strict=True):
                found[row] = self._renamed(name), chance
        return {
            row: doubt
            for row, doubt in found.items()
            if doubt[0] != state.label(row) and not state.is_confirmed[row]
        }

    def _fit(self, links: Integers) -> QuickModel | None:
        return QuickModel.fit(
            self.collection.vectors(self.training), self.state.codes[self.training], links
        )

    def _renamed(self, name: str) -> str:
        return name

    @property
    def _is_as_run(self) -> bool:
        return not self.state.edits.rows

    @cached_property
    def _all(self) -> Floats:
        assert self.model
        return self.collection.apply(self.model.predict)

    @cached_property
    def _stored(self) -> dict[str, NDArray[Any]] | None:
        return self.collection.predictions(self._target)
