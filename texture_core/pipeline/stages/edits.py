"""Lay the labelling page's file over the job's other labels."""

from __future__ import annotations

import numpy as np
import pyarrow as pa

from texture_core.errors import UsageError
from texture_core.inputs.labels.edits import RANDOM, Edits, refuse_twin
from texture_core.inputs.labels.fingerprints import Present
from texture_core.inputs.labels.label_file import blaming_labels
from texture_core.inputs.labels.targets import NO, YES, Kind
from texture_core.pipeline.stages.following import present_in
from texture_core.store.tables import rows
from texture_core.store.tables.results import target_field
from texture_core.texts import encode, one_array
from texture_core.wording import about

_RENAME = "If they mean the same, rename the class on the labelling page."


def lay_over(
    table: pa.Table, targets: dict[str, Kind], edits: Edits, sole: str
) -> tuple[pa.Table, tuple[str, ...]]:
    """``table`` is of ``LabelRow``. ``sole`` is what the file calls a job's only target.

    Returns the table, and notes on what the file did. They name no image, which may be deleted.
    """
    notes, present = [], present_in(table)
    for target, kind in targets.items():
        if kind is not Kind.NUMBER:
            with blaming_labels(edits.location):
                table, said = _one_target(table, target, kind, edits, target or sole, present)
            notes += [about(target, f"Labels from {edits.name}: {said}.")] * bool(said)
    known = {target or sole for target, kind in targets.items() if kind is not Kind.NUMBER}
    for other in (name for name in edits.targets if name not in known):
        names = " or ".join(map(_shown, sorted(known)))
        notes.append(
            f"Labels in {edits.name} that are not used, since their `target` is {_shown(other)}: "
            f"{len(edits.images(other)):,}." + f" To use them, make it {names}." * bool(known)
        )
    return table, tuple(notes)


def _shown(name: str) -> str:
    return repr(name) if name else "blank"


def _one_target(
    table: pa.Table, target: str, kind: Kind, edits: Edits, column: str, present: Present
) -> tuple[pa.Table, str]:
    images, renamed = edits.images(column), edits.renamed(column)
    codes, distinct = encode(one_array(table[target_field("label", target)]))
    names = [renamed.get(name, name) for name in distinct.to_pylist()]
    given = {edit.label for edit in images.values()} - {""}
    for name in given.difference(names):
        refuse_twin(name, names, f". The job's own labels have the first. {_RENAME}")
        refuse_twin(name, given)
    if kind is Kind.FINDING and (odd := {*given, *names} - {YES, NO, ""}):
        raise UsageError(f"the finding {target} is {YES} or {NO}, not {min(odd)!r}")

    places, found = edits.find(column, present), np.full(len(table), -1)
    found[places[places >= 0]] = np.flatnonzero(places >= 0)
    is_edited, listed = found >= 0, one_array(names).take(codes)
    cells = {
        "label": [edit.label for edit in images.values()],
        "picked": ["" if e.chosen == RANDOM else e.chosen or "typed" for e in images.values()],
        "confirmed": [YES * edit.confirmed for edit in images.values()],
    }
    own = {part: one_array(["", *texts]).take(found + 1) for part, texts in cells.items()}
    was, now = (texts.filter(is_edited).to_numpy(False) for texts in (listed, own["label"]))
    classes = edits.classes(column)
    if classes and {*names}.isdisjoint(classes) and ((was != "") & (now != "")).any():
        raise UsageError(
            f"its classes, such as {classes[0]!r}, are none of those in the job's own labels, such "
            f"as {max(names)!r}, which they would overrule. {_RENAME} If they answer another "
            "question, write a name for that in the file's `target` column."
        )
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
        "found under another id": ((places >= 0) & (places != present.rows(list(images)))).sum(),
        "not used because the image is gone, unreadable or outlined anew": (places < 0).sum(),
    }
    said = [f"{count:,} {what}" for what, count in counts.items() if count]
    return table, ", ".join([*said, *(f"{old!r} renamed {new!r}" for old, new in renamed.items())])
