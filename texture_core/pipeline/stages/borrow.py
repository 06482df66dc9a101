"""`model.from`: copy in a model from elsewhere, and test it on the labelled images here."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import pyarrow as pa

from texture_core.cluster.on_demand import Cluster
from texture_core.errors import TextureError
from texture_core.job.portable import PortableModel
from texture_core.learning.model import Model
from texture_core.pipeline.events import Journal
from texture_core.pipeline.stages.train import TrainingPlan, gather_examples, with_results
from texture_core.pipeline.worker.patients import patient_key
from texture_core.store.backend import Files
from texture_core.store.manifest import Snapshot, StoredModel
from texture_core.store.pieces import MODELS, blob_digest, key_of, read_blob, write_blob
from texture_core.store.tables import rows
from texture_core.store.tables.items import PATIENT_LINKS

_SEEN_FIELDS = ["picture", "patient", "patient_id", "study"]


def borrow(
    files: Files,
    draft: Snapshot,
    plan: TrainingPlan,
    origin: str,
    cluster: Cluster,
    journal: Journal,
) -> StoredModel:
    borrowed, target = plan.method.borrowed, plan.target
    assert borrowed is not None
    depths = (rows.read_table(files, p.items)["depth"].to_numpy() for p in draft.partitions)
    if borrowed.needs_slices and not any((own > 1).any() for own in depths):
        raise TextureError(
            f"{origin} was trained on volumes, and every image in {draft.source} is a single "
            "plane. Give model.from a model that was trained on planes."
        )
    model = _copy(files, borrowed, target, origin, draft.models.get(target))
    key = key_of(plan.evaluation_key, model.seen and blob_digest(model.seen))
    if model.evaluation_key == key:
        return model
    untested = model.but(evaluation_key=key, evaluation=None, examples=None, notes=[])
    if not len(plan.training.table):
        return untested

    seen = rows.read_table(files, model.seen) if model.seen else None
    table = plan.training.table
    is_seen = np.zeros(len(table), bool) if seen is None else _is_seen(table, seen)
    notes = _notes(table, seen, int(is_seen.sum()))
    if is_seen.all():
        return untested.but(notes=notes)

    from texture_core.learning.training import score

    unseen = replace(plan, training=replace(plan.training, table=table.filter(~is_seen)))
    examples, _ = gather_examples(files, draft, unseen, cluster, journal)
    fitted = score(Model.from_bytes(read_blob(files, model.path)), examples, plan.evaluation)
    tested = with_results(files, model, unseen, fitted)
    return tested.but(evaluation_key=key, notes=[*notes, *tested.notes])


def _copy(
    files: Files, borrowed: PortableModel, target: str, origin: str, model: StoredModel | None
) -> StoredModel:
    theirs = borrowed.models[target]
    if not (model and (model.key, model.copied_from) == (theirs.key, origin)):
        path = write_blob(files, MODELS, borrowed.fitted(target).to_bytes(), ".npz")
        model = theirs.but(path=path, copied_from=origin)
    # A model keeps its key when its store's patient key changes, so this is looked at every time.
    seen = _trained_on(*borrowed.store, target) if borrowed.store else None
    return model.but(
        class_sizes=theirs.class_sizes,
        seen=None if seen is None else rows.write_table(files, seen, model.seen),
    )


def _trained_on(files: Files, snapshot: Snapshot, target: str) -> pa.Table | None:
    model = snapshot.models[target]
    if model.copied_from or not model.examples:
        return rows.read_table(files, model.seen) if model.seen else None
    examples = rows.read_table(files, model.examples)
    return examples.filter(examples["in_training"]).select(_SEEN_FIELDS)


def _is_seen(table: pa.Table, seen: pa.Table) -> rows.Flags:
    """Flag the images whose pixels, patient or study the model was trained on.

    Ids are not compared, since two archives can use one name for different images.
    """
    is_seen: rows.Flags = np.isin(table["picture"].to_numpy(), seen["picture"].to_numpy())
    for ours, theirs in (*PATIENT_LINKS, ("study", "study")):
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
