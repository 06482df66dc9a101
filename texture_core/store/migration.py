"""From format 1 to format 2. The one table is cut into partitions; no segment is touched."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from texture_core.store.backend import Files
from texture_core.store.manifest import FORMAT, Partition, Results, Snapshot, StoredLabels
from texture_core.store.places import INDEX, columns_of, feature_column, places_in, with_places
from texture_core.store.tables import partitions, rows
from texture_core.store.tables.contents import update_contents
from texture_core.store.tables.files import FileRow, State
from texture_core.store.tables.items import ItemRow, holds, usable
from texture_core.store.tables.results import (
    HeldOutRow,
    LabelRow,
    PredictionRow,
    pixel_keys,
    prediction_counts,
)
from texture_core.tasks import map_here

_RUN_LENGTH = 1024
"""The most images of a stack that are listed as one file."""


def migrated(files: Files, old: Snapshot) -> Snapshot:
    """A draft with the same images, labels and results. It only adds pieces to the store."""
    draft = old.but(format=FORMAT, items=None)
    if old.items is None:
        return draft
    table = _with_files_and_positions(rows.read_table(files, old.items), old.stack)
    parts = [
        _with_results(files, old, partition, piece)
        for piece in _pieces(table)
        for partition in _rows_of(piece, old.stack).write(files, old.stack, None)
    ]
    draft = _with_labels(files, draft.but(partitions=parts), table)
    return update_contents(files, draft, map_here)


def _with_files_and_positions(table: pa.Table, stack: bool) -> pa.Table:
    """Format 1 had no positions, and listed each image of a stack as a file."""
    if stack:
        indices, signatures = table["id"].cast(pa.int64()).to_numpy(), table["signature"].to_numpy()
        # The images of one stored chunk shared their signature.
        is_first = np.append(True, signatures[1:] != signatures[:-1])
        places = (indices - np.maximum.accumulate(indices * is_first)) % _RUN_LENGTH
        table = rows.changed(
            table, file=pc.utf8_lpad(pa.array(indices - places).cast("str"), 12, "0")
        )
    else:
        planes = pc.if_else(pc.equal(table["id"], table["file"]), "0", table["id"])
        places = pc.replace_substring_regex(planes, "(?s)^.*#", "").cast(pa.int64()).to_numpy()
        # A file named `a.tif#1` shared its id with that plane of `a.tif`.
        is_whole = rows.flags(pc.equal(table["id"], table["file"]))
        clashes = is_whole & rows.among(table["id"], table["id"].filter(~is_whole))
        table = rows.changed(table, clashes, id=pc.replace_substring_regex(table["id"], "$", "#0"))
    table = table.append_column("patient_id", table["patient"])
    table = table.append_column("position", pa.array(places))
    return table.append_column("usable", pc.equal(table["status"], "ok"))


def _pieces(table: pa.Table) -> Iterator[pa.Table]:
    """The rows of about a partition at a time, with no file cut in two."""
    order = pc.sort_indices(table["file"]).to_numpy()
    names = table["file"].take(order).combine_chunks()
    ends = pc.run_end_encode(names).run_ends.to_numpy()
    cuts = ends[np.searchsorted(ends, np.arange(partitions.SIZE, len(order), partitions.SIZE))]
    return (table.take(piece) for piece in np.split(order, cuts) if len(piece))


def _rows_of(table: pa.Table, stack: bool) -> partitions.Rows:
    # A row for a whole file that gave no image is now in the table of files alone.
    has_pixels = rows.filled(table, "digest") | stack
    listed: dict[str, FileRow] = {}
    fields = ["file", "signature", "chunks", "layout", "status", "cause"]
    for row, is_item in zip(table.select(fields).to_pylist(), has_pixels.tolist(), strict=True):
        state, cause = _state_of(row, is_item)
        count = listed[row["file"]].items + 1 if stack and row["file"] in listed else 1
        listed[row["file"]] = FileRow(
            row["file"],
            signature=row["signature"],
            items=count,
            chunks=row["chunks"],
            layout=row["layout"],
            state=state,
            cause=cause,
            was_image=is_item,
        )
    old = table.filter(has_pixels)
    items = rows.as_kind(ItemRow, old, stale=rows.flags(old["usable"]) & rows.filled(old, "cause"))
    for column in columns_of(old):
        if column != INDEX:
            items = with_places(items, column, places_in(old, column))
    return partitions.Rows(list(listed.values()), items)


def _state_of(row: dict[str, Any], is_item: bool) -> tuple[State, str]:
    if is_item:
        return State.READ, ""
    if row["status"] == "skipped":
        return State.PASSED_OVER, ""
    return State.DAMAGED if row["signature"] else State.UNREACHABLE, row["cause"]


def _with_results(files: Files, old: Snapshot, partition: Partition, table: pa.Table) -> Partition:
    images = usable(table.filter(rows.within(table["file"], partition.first, partition.stop)))
    if old.models:
        predicted = images.filter(pc.equal(images["model"], old.models_key))
        unsure = pc.less(predicted["confidence"], float(old.review_below or 0))
        values = rows.as_kind(PredictionRow, predicted, review=unsure)
        path = rows.write_table(files, rows.beside(pixel_keys(predicted), values))
        counts = prediction_counts(values)
        results = Results(path=path, made_by=old.models_key, complete=False, counts=counts)
        partition = partition.but(predictions=results)
    if old.index:
        indexed = images.filter(holds(images, [INDEX]))
        places = with_places(pixel_keys(indexed), INDEX, places_in(indexed, INDEX))
        results = Results(
            path=rows.write_table(files, places), made_by=old.index.path, complete=False
        )
        partition = partition.but(index=results)
    return partition


def _with_labels(files: Files, draft: Snapshot, table: pa.Table) -> Snapshot:
    table = table.filter(
        rows.filled(table, "label") | rows.filled(table, "group") | rows.filled(table, "split")
    )
    measured = holds(table, [feature_column(feature.key) for feature in draft.recipe.features])
    labels, has_label = (
        rows.as_kind(LabelRow, table, measured=measured, listed=table["label"]),
        rows.filled(table, "label"),
    )
    if len(labels):
        path = rows.write_table(files, labels)
        draft = draft.but(labels=StoredLabels(path=path, key="", labelled=int(has_label.sum())))
    if (model := draft.models.get("")) and not model.copied_from:
        examples = rows.beside(labels, rows.as_kind(HeldOutRow, table)).filter(has_label)
        sizes = Counter(examples.filter(examples["in_training"])["label"].to_pylist())
        model = model.but(
            examples=rows.write_table(files, examples),
            class_sizes={name: sizes[name] for name in model.classes},
        )
        draft = draft.but(models={"": model})
    return draft
