"""The tables of what is known about items: labels, held-out results, predictions, search places."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from math import nan
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from texture_core.errors import UsageError
from texture_core.settings import unknown
from texture_core.store.pieces import digest_of
from texture_core.store.tables.items import contents_of
from texture_core.store.tables.rows import Flags, Numbers, changed, flags
from texture_core.texts import positions


class LabelRow(NamedTuple):
    """An item or unreadable file that the labels may name, and what training needs of it."""

    id: str
    file: str
    usable: bool = False
    measured: bool = False
    digest: str = ""
    grid: str = ""
    picture: int = 0
    depth: int = 0
    source_height: int = 0
    source_width: int = 0
    patient: str = ""
    patient_id: str = ""
    study: str = ""
    shared_mask: str = ""
    tag_label: str = ""
    metadata: str = ""
    image: str = ""
    object: int = 0
    x: float = 0
    y: float = 0
    z: float = 0
    right: int = 0
    bottom: int = 0
    label: str = ""
    group: str = ""
    split: str = ""
    listed: str = ""
    """The label that the job's table, folders or metadata give, before the labelling page's."""
    picked: str = ""
    """How the labelling page chose it, if not at random. Such an image is never scored."""
    confirmed: str = ""


class GivenRow(NamedTuple):
    """The part of a ``LabelRow`` that the user gave."""

    label: str = ""
    group: str = ""
    split: str = ""


class HeldOutRow(NamedTuple):
    """What a model's table of examples adds to each one's ``LabelRow``."""

    in_training: bool = False
    heldout_prediction: str = ""
    heldout_confidence: float = nan
    label_probability: float = nan
    suggested_label: str = ""
    heldout_probabilities: Numbers = ()


class ResultRow(NamedTuple):
    """Names the image that a prediction or a search vector is for."""

    id: str
    content: int
    """The first 64 bits of its digest, mixed with its grid, so that a result outlives neither."""


class PredictionRow(NamedTuple):
    prediction: str = ""
    """A class, or the text of a number."""
    confidence: float = nan
    prediction_low: float = nan
    prediction_high: float = nan
    unfamiliarity: float = nan
    unfamiliar: bool = False
    review: bool = False
    pose: str = ""
    probabilities: Numbers = ()
    """The probability of each of the model's classes, in their order."""


def chosen_target(name: str | None, targets: Sequence[str]) -> str:
    """Return the target that a user names, or else the first. A sole target takes any name."""
    if not any(targets):
        return ""
    if name is not None and name not in targets:
        raise UsageError(unknown("target", name, targets))
    return name or targets[0]


def target_field(field: str, target: str) -> str:
    """Name one target's field in a table of labels or of predictions."""
    return f"{field}:{target}" if target else field


def of_target(table: pa.Table, target: str) -> pa.Table:
    """The fields that all targets share, and this one's under their plain names."""
    parts = {name: name.partition(":") for name in table.column_names}
    shared = {name: table[name] for name, (_, _, owner) in parts.items() if not owner}
    own = {field: table[name] for name, (field, _, owner) in parts.items() if owner == target}
    return pa.table(shared | own)


def of_every_target(table: pa.Table, field: str) -> list[pa.ChunkedArray]:
    return [table[name] for name in table.column_names if name.partition(":")[0] == field]


def pixel_keys(items: pa.Table) -> pa.Table:
    """Return the items' ``result_keys`` as they would be without any spacing."""
    return pa.table({"id": items["id"], "content": contents_of(items).view(np.int64)})


def result_keys(items: pa.Table) -> pa.Table:
    grids = items["grid"].combine_chunks().dictionary_encode()
    marks = [digest_of(grid.encode()) if grid else 0 for grid in grids.dictionary.to_pylist()]
    contents = contents_of(items).view(np.int64) ^ np.array(marks, np.int64)[grids.indices]
    return pa.table({"id": items["id"], "content": contents})


def unchanged(items: pa.Table, before: pa.Table) -> Flags:
    """Flag the items that match the earlier keys. Gaining a spacing is not a change."""
    keys = result_keys(items), pixel_keys(items)
    return np.maximum(*(results_for(own, before) for own in keys)) >= 0


def results_for(keys: pa.Table, results: pa.Table) -> NDArray[np.int64]:
    """Each key's row among the results, or -1."""
    found = np.array(positions(keys["id"], results["id"]), np.int64)
    contents = np.append(results["content"].to_numpy(), 0)[found]
    return np.where(contents == keys["content"].to_numpy(), found, -1)


def prediction_counts(predictions: pa.Table) -> dict[str, int]:
    """Count the predicted images, and those that any target marks as unfamiliar or to review."""
    marked = {
        field: int(np.any([*map(flags, of_every_target(predictions, field))], axis=0).sum())
        for field in ("unfamiliar", "review")
    }
    return {"predicted": len(predictions), **marked}


def as_numbers(texts: pa.ChunkedArray) -> NDArray[np.float64]:
    """A continuous target's predictions; NaN for a blank one."""
    return np.asarray(pc.if_else(pc.equal(texts, ""), "nan", texts).cast(pa.float64()))


def outcome_columns(predictions: pa.Table, classes: Sequence[str]) -> NDArray[np.float64]:
    """Return a 0-or-1 column for each class (or the predicted number), and one for unfamiliar."""
    if classes:
        values = positions(predictions["prediction"], classes)[:, None] == np.arange(len(classes))
    else:
        values = as_numbers(predictions["prediction"])
    return np.column_stack([values, flags(predictions["unfamiliar"])]).astype(np.float64)


def totals_of(
    predictions: pa.Table, classes: Mapping[str, Sequence[str]]
) -> dict[str, list[float]]:
    """The sums of each target's ``outcome_columns``."""
    return {
        target: outcome_columns(of_target(predictions, target), own).sum(axis=0).tolist()
        for target, own in classes.items()
    }


def urgency(predictions: pa.Table) -> NDArray[np.float64]:
    """The order of the review list: the most unfamiliar images, and then the least sure."""
    strangeness, confidence = (predictions[f].to_numpy() for f in ("unfamiliarity", "confidence"))
    scores = np.where(flags(predictions["unfamiliar"]), 1 + strangeness, 1 - confidence)
    return np.where(np.isnan(scores), 1.0, scores)


def groups(table: pa.Table) -> pa.ChunkedArray:
    """Return each row's group. Where the labels give none, it is the patient or the study."""
    texts = (table[field] for field in ("group", "patient"))
    return pc.coalesce(*(pc.if_else(pc.equal(t, ""), None, t) for t in texts), table["study"])


def with_cases(table: pa.Table) -> pa.Table:
    """Give the volumes that share a mask, and have no other group, one that is named after it."""
    return changed(table, flags(pc.equal(groups(table), "")), group=table["shared_mask"])
