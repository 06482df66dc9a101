"""`model.from`: copy in another store's model, and test it on the labelled images here."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import pyarrow as pa

from texture_core.cluster.on_demand import Cluster
from texture_core.job.method import BorrowedModel
from texture_core.learning.model import Model
from texture_core.pipeline.events import Journal
from texture_core.pipeline.stages.train import Lesson, gather_examples, with_results
from texture_core.pipeline.worker.patients import patient_key
from texture_core.store.backend import Files
from texture_core.store.manifest import Snapshot, StoredModel
from texture_core.store.pieces import MODELS, read_blob, write_blob
from texture_core.store.tables import rows

_SEEN_FIELDS = ["picture", "patient", "patient_id", "study"]
_COPIED = {"key", "settings", "classes", "class_sizes", "training_images", "recipe", "reading"}


def borrow(
    files: Files, draft: Snapshot, lesson: Lesson, origin: str, cluster: Cluster, journal: Journal
) -> StoredModel:
    borrowed, model = lesson.method.borrowed, draft.model
    assert borrowed is not None
    is_copy = model and (model.key, model.copied_from) == (borrowed.model.key, origin)
    if not (model and is_copy and (model.seen or not _knows_its_examples(borrowed.model))):
        model = _copy(files, borrowed, origin)
    if model.evaluation_key == lesson.evaluation_key:
        return model
    untested = model.but(
        evaluation_key=lesson.evaluation_key, evaluation=None, examples=None, notes=[]
    )
    if not len(lesson.training.table):
        return untested

    seen = rows.read_table(files, model.seen) if model.seen else None
    table = lesson.training.table
    is_seen = np.zeros(len(table), bool) if seen is None else _is_seen(table, seen)
    notes = _notes(table, seen, int(is_seen.sum()))
    if is_seen.all():
        return untested.but(notes=notes)

    from texture_core.learning.training import score

    unseen = replace(lesson, training=replace(lesson.training, table=table.filter(~is_seen)))
    examples, _ = gather_examples(files, draft, unseen, cluster, journal)
    fitted = score(Model.from_bytes(read_blob(files, model.path)), examples, lesson.evaluation)
    tested = with_results(files, model, unseen, fitted)
    return tested.but(evaluation_key=lesson.evaluation_key, notes=[*notes, *tested.notes])


def _knows_its_examples(model: StoredModel) -> bool:
    return bool(model.seen if model.copied_from else model.examples)


def _copy(files: Files, borrowed: BorrowedModel, origin: str) -> StoredModel:
    """Its evaluation stays behind: that is about the other store's images, and names its groups."""
    theirs, seen = borrowed.model, None
    if theirs.copied_from and theirs.seen:
        seen = rows.read_table(borrowed.files, theirs.seen)
    elif not theirs.copied_from and theirs.examples:
        examples = rows.read_table(borrowed.files, theirs.examples)
        seen = examples.filter(examples["in_training"]).select(_SEEN_FIELDS)
    return StoredModel(
        **theirs.model_dump(include=_COPIED),
        path=write_blob(files, MODELS, read_blob(borrowed.files, theirs.path), ".npz"),
        seen=None if seen is None else rows.write_table(files, seen),
        copied_from=origin,
    )


def _is_seen(table: pa.Table, seen: pa.Table) -> rows.Flags:
    """Never by id, since two archives can use one name for different images."""
    is_seen: rows.Flags = np.isin(table["picture"].to_numpy(), seen["picture"].to_numpy())
    # Where one side names no issuer, its `patient` is the other's `patient_id`.
    for ours, theirs in (
        ("patient", "patient"),
        ("patient", "patient_id"),
        ("patient_id", "patient"),
        ("study", "study"),
    ):
        is_seen |= rows.filled(table, ours) & rows.among(table[ours], seen[theirs])
    return is_seen


def _notes(table: pa.Table, seen: pa.Table | None, left_out: int) -> list[str]:
    if seen is None:
        return [
            "The model cannot tell which images it was trained on, so some may be in this test."
        ]
    notes = []
    if left_out:
        notes.append(
            f"The test leaves out {left_out:,} of the {len(table):,} labelled images: the model "
            "was trained on their pixels or their patients."
        )
    if rows.filled(table, "patient").any() and not patient_key().made(seen).all():
        notes.append(
            "The model's store has another patient key, so patients that it was trained on may be "
            "in this test. Give both stores one TEXTURE_CORE_PATIENT_KEY."
        )
    return notes
