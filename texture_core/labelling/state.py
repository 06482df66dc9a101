"""Every item's label: the job's own, as the last run found them, under the page's edits."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from texture_core.archive.archive import Archive
from texture_core.errors import UsageError
from texture_core.inputs.labels.edits import RANDOM, Edit, Edits
from texture_core.inputs.labels.targets import NO, YES
from texture_core.job.schema import Job
from texture_core.labelling.collection import Collection
from texture_core.learning.arrays import Flags, Integers
from texture_core.settings import unknown
from texture_core.store.tables import rows
from texture_core.store.tables.results import LabelRow, of_target
from texture_core.texts import Texts, encode, one_array, positions


def stored_labels(archive: Archive) -> pa.Table:
    """The last run's labels, even where its model was held back."""
    stored = archive.snapshot.labels
    return rows.read_table(archive.files, stored.path) if stored else rows.to_table(LabelRow)


@dataclass(frozen=True)
class Target:
    """What is being labelled."""

    column: str
    """What the file calls it."""
    is_finding: bool
    fixed_classes: list[str]
    """Those that exist without a label and keep their names: a finding's or a borrowed model's."""

    @classmethod
    def of(cls, job: Job, archive: Archive, name: str) -> Target:
        labels, model = job.labels, archive.snapshot.models.get(name)
        is_finding = bool(labels and labels.separator and name not in labels.label_column)
        fixed = model.classes if model and model.copied_from else [YES, NO] * is_finding
        return cls(name or job.sole_target, is_finding, fixed)


@dataclass(frozen=True)
class Listed:
    """What the job's table, folders or metadata say of each item."""

    codes: Integers
    """Positions among ``names``, or -1."""
    names: list[str]
    is_test: Flags
    group_codes: Integers
    groups: Texts
    """The first is blank."""

    @classmethod
    def of(cls, collection: Collection) -> Listed:
        table = of_target(stored_labels(collection.archive), collection.target)
        labels = table["listed"]
        names = sorted({*labels.unique().to_pylist()} - {""})
        found = positions(collection.ids, table["id"])
        group_codes, groups = encode(pa.concat_arrays([one_array([""]), one_array(table["group"])]))
        return cls(
            np.append(positions(labels, names), -1)[found],
            names,
            np.append(rows.among(table["split"], ["test"]), False)[found],
            group_codes[found + 1],
            groups,
        )


@dataclass(frozen=True)
class State:
    target: Target
    edits: Edits
    classes: list[str]
    codes: Integers
    """Each item's position among the classes, or -1."""
    edited: dict[int, Edit]
    """By row, in the order in which they were first changed."""
    listed: Listed
    new_names: dict[str, str]

    @classmethod
    def of(cls, collection: Collection, listed: Listed, edits: Edits, target: Target) -> State:
        images, renamed = edits.images(target.column), edits.renamed(target.column)
        names = [renamed.get(name, name) for name in (*listed.names, *target.fixed_classes)]
        given = (edit.label for edit in images.values() if edit.label)
        classes = list(dict.fromkeys([*edits.classes(target.column), *names, *given]))
        code = {name: k for k, name in enumerate(classes)} | {"": -1}
        codes = np.array([*(code[name] for name in names), -1], np.int32)[listed.codes]
        found = zip(collection.find(list(images)).tolist(), images.values(), strict=True)
        edited = {row: edit for row, edit in found if row >= 0}
        codes[list(edited)] = [code[edit.label] for edit in edited.values()]
        return cls(target, edits, classes, codes, edited, listed, renamed)

    def renamed(self, name: str) -> str:
        """What a class of the last run is called now, as far as the file tells."""
        return name if name in self.classes else self.new_names.get(name, name)

    def code(self, name: str) -> int:
        if name not in self.classes:
            raise UsageError(unknown("class", name, self.classes))
        return self.classes.index(name)

    def label(self, row: int) -> str:
        return self.classes[self.codes[row]] if self.codes[row] >= 0 else ""

    @cached_property
    def counts(self) -> Integers:
        return np.bincount(self.codes + 1, minlength=len(self.classes) + 1)[1:]

    @cached_property
    def is_fair(self) -> Flags:
        """The labelled items that may be scored: those drawn at random, and the job's own."""
        fair = self.listed.codes >= 0
        fair[[row for row, edit in self.edited.items() if edit.chosen == RANDOM]] = True
        return fair & (self.codes >= 0)

    @cached_property
    def is_confirmed(self) -> Flags:
        confirmed = np.zeros(len(self.codes), bool)
        confirmed[[row for row, edit in self.edited.items() if edit.confirmed]] = True
        return confirmed
