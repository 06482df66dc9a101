"""Lay the labelling page's file over the job's other labels."""

from __future__ import annotations

import numpy as np
import pyarrow as pa

from texture_core.errors import UsageError
from texture_core.inputs.labels.edits import RANDOM, Edits, refuse_twin
from texture_core.inputs.labels.label_file import blaming_labels
from texture_core.inputs.labels.targets import NO, YES, Kind
from texture_core.store.tables import rows
from texture_core.store.tables.results import target_field
from texture_core.texts import encode, one_array, positions
from texture_core.wording import about


def lay_over(
    table: pa.Table, targets: dict[str, Kind], edits: Edits, sole: str
) -> tuple[pa.Table, tuple[str, ...]]:
    """``table`` is of ``LabelRow``. ``sole`` is what the file calls a job's only target.

    Returns the table, and notes on what the file did. They name no image, which may be deleted.
    """
    notes = []
    for target, kind in targets.items():
        if kind is not Kind.NUMBER:
            with blaming_labels(edits.location):
                table, said = _one_target(table, target, kind, edits, target or sole)
            notes += [about(target, f"Labels from {edits.name}: {said}.")] * bool(said)
    known = {target or sole for target, kind in targets.items() if kind is not Kind.NUMBER}
    if others := [name for name in edits.targets if name not in known]:
        notes.append(
            f"{edits.name} has rows that are not used, since their `target` is none that this job "
            f"has classes for: {', '.join(map(repr, others))}."
        )
    return table, tuple(notes)


def _one_target(
    table: pa.Table, target: str, kind: Kind, edits: Edits, column: str
) -> tuple[pa.Table, str]:
    images, renamed = edits.images(column), edits.renamed(column)
    codes, distinct = encode(one_array(table[target_field("label", target)]))
    names = [renamed.get(name, name) for name in distinct.to_pylist()]
    given = {edit.label for edit in images.values()} - {""}
    for name in given.difference(names):
        refuse_twin(name, {*names, *given})
    if kind is Kind.FINDING and (odd := {*given, *names} - {YES, NO, ""}):
        raise UsageError(f"the finding {target} is {YES} or {NO}, not {min(odd)!r}")

    found = np.where(rows.flags(table["usable"]), positions(table["id"], list(images)), -1)
    is_edited, listed = found >= 0, one_array(names).take(codes)
    cells = {
        "label": [edit.label for edit in images.values()],
        "picked": ["" if e.chosen == RANDOM else e.chosen or "typed" for e in images.values()],
        "confirmed": [YES * edit.confirmed for edit in images.values()],
    }
    own = {part: one_array(["", *texts]).take(found + 1) for part, texts in cells.items()}
    was, now = (texts.filter(is_edited).to_numpy(False) for texts in (listed, own["label"]))
    table = rows.changed(table, **{target_field("label", target): listed})
    table = rows.changed(table, is_edited, **{target_field("label", target): own["label"]})
    table = rows.changed(table, **{target_field("confirmed", target): own["confirmed"]})
    is_new = is_edited & rows.among(listed, [""])
    table = rows.changed(table, is_new, **{target_field("picked", target): own["picked"]})

    counts = {
        "added": ((was == "") & (now != "")).sum(),
        "corrected": ((was != "") & (now != "") & (was != now)).sum(),
        "cleared": ((was != "") & (now == "")).sum(),
        "confirmed": rows.among(own["confirmed"], [YES]).sum(),
        "for no usable image": len(images) - is_edited.sum(),
    }
    said = [f"{count:,} {what}" for what, count in counts.items() if count]
    return table, ", ".join([*said, *(f"{old!r} renamed {new!r}" for old, new in renamed.items())])
