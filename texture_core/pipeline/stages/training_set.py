"""The labelled images that a model can be trained or tested on."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import xxhash

from texture_core.learning.arrays import Integers
from texture_core.learning.evaluation.results import Evaluated
from texture_core.learning.examples import Block, Examples, link
from texture_core.learning.rows import Matrix
from texture_core.learning.settings import EvaluationSettings
from texture_core.pipeline.worker.patients import patient_key
from texture_core.store.tables import rows
from texture_core.store.tables.items import images_of
from texture_core.store.tables.results import groups, with_cases
from texture_core.texts import positions

_PSEUDONYMS = ("patient", "study")
_LINKING = ["picture", "digest", *_PSEUDONYMS, "group"]


@dataclass(frozen=True)
class TrainingSet:
    table: pa.Table
    """Rows of ``LabelRow``, in order of id."""
    stack: bool
    continuous: bool = False
    """Its labels are numbers, written as text."""

    @classmethod
    def of(cls, labels: pa.Table, stack: bool, continuous: bool = False) -> TrainingSet:
        # A pseudonym under an old key would not link an image to its patient's others.
        usable = rows.flags(labels["measured"]) & patient_key().made(labels)
        return cls(labels.filter(usable & rows.filled(labels, "label")), stack, continuous)

    @property
    def digest(self) -> str:
        hasher, table = xxhash.xxh3_64(), self.table
        # Only which images share a pseudonym counts, so a new patient key changes nothing.
        for field in (*_PSEUDONYMS, "patient_id"):
            shared = np.where(rows.filled(table, field), positions(table[field], table[field]), -1)
            hasher.update(shared.astype("<i8").tobytes())
        for field in ("id", "digest", "label", "group", "split"):
            hasher.update("\0".join(table[field].to_pylist()).encode())
        for field in ("grid", "shared_mask"):
            if rows.filled(table, field).any():
                hasher.update("\0".join(table[field].to_pylist()).encode())
        hasher.update(b"numbers" * self.continuous)
        return hasher.hexdigest()

    @property
    def named_in_results(self) -> list[str | None]:
        """Results by group show pseudonyms, so they do depend on the key."""
        return [pc.max(self.table[field]).as_py() for field in _PSEUDONYMS]

    @property
    def lack(self) -> str | None:
        """Why no classifier can be trained on it, or None if one can."""
        classes = self.table["label"].filter(~rows.among(self.table["split"], ["test"])).unique()
        if self.continuous or len(classes) > 1:
            return None
        found = f"all are {classes[0].as_py()!r}" if len(classes) else "there are none"
        return f"it needs labels of two classes, and {found} so far."

    @property
    def picked(self) -> rows.Flags:
        return rows.filled(self.table, "picked")

    def has_label(self, label: str | None) -> bool:
        return label is not None and bool(rows.among(self.table["label"], [label]).any())

    def examples(
        self, features: Matrix, blocks: tuple[Block, ...], moves: Integers | None
    ) -> Examples:
        table = self.table
        return Examples(
            features,
            blocks,
            labels=table["label"].to_numpy().astype(str),
            links=links_of(table, self.stack),
            groups=groups(with_cases(_with_open_patients(table))).to_numpy().astype(str),
            is_test=rows.among(table["split"], ["test"]),
            continuous=self.continuous,
            moves=moves,
            picked=self.picked,
        )

    def evaluation(self, settings: EvaluationSettings) -> EvaluationSettings:
        """Use the table's own split if it has test images, unless the job names a protocol."""
        has_test = rows.among(self.table["split"], ["test"]).any()
        if has_test and "protocol" not in settings.model_fields_set:
            return settings.model_copy(update={"protocol": "split"})
        return settings

    def grouping_notes(self, result: Evaluated | None, unused_columns: list[str]) -> Iterator[str]:
        for field, element in zip(_PSEUDONYMS, ("PatientID", "StudyInstanceUID"), strict=True):
            if len(self.table[field].unique()) == 1 and rows.filled(self.table, field).all():
                yield (
                    f"All the labelled images have one DICOM {element}. If that is a placeholder, "
                    f"set images.group_by_{field} = false, and give the labels a `group` column."
                )
        images = images_of(self.table, self.stack)
        if not result and len(self.table) > len(images.unique()) == 1:
            yield (
                "All the labels are on one image. Its tiles, objects or planes are too alike to "
                "test each other, so an accuracy needs each class on two images or more. The model "
                "is trained all the same, and `map` shows what it predicts."
            )
        if not result and (mask := pc.max(self.table["shared_mask"]).as_py()):
            yield (
                f"Volumes that share a mask file, such as {mask}, count as one case. If they are "
                "of different patients, give the labels a `group` column that says so."
            )
        if result and (loose := result.ungrouped):
            who = "The images have no groups, so they were"
            if loose < len(self.table):
                who = f"{loose:,} of {len(self.table):,} labels have no group, so their images were"
            elif len(self.table) > len(images.unique()):
                who = "The parts of each image were kept together, but different images were"
            unused = f" The table's other columns are {', '.join(unused_columns)}."
            yield (
                f"{who} assumed independent. If several come from one patient, specimen or dish, "
                "the accuracy is too high. To correct it, give the labels a `group` column, or "
                "name another column or a part of the file names in labels.group_column."
                + unused
                * bool(unused_columns)
            )


def links_of(table: pa.Table, stack: bool) -> Integers:
    """Give equal numbers to the rows that share an image, pixels, a patient or a group.

    Where the labels give no group, a shared mask stands for one.
    """
    table = rows.changed(table, ~rows.filled(table, "group"), group=table["shared_mask"])
    linking = [images_of(table, stack), *_with_open_patients(table).select(_LINKING).columns]
    return link(*(key.to_numpy().astype(object) for key in linking))


def _with_open_patients(table: pa.Table) -> pa.Table:
    """Join the patients of one ID if some file names no issuer, since it may be of any of them."""
    is_open = rows.among(table["patient_id"], table["patient"])
    return rows.changed(table, is_open, patient=table["patient_id"])
