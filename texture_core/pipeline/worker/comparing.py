"""Compare a partition's images and predictions with those of the snapshot before."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from texture_core.pipeline.worker.opened import make_room
from texture_core.store.backend import Files
from texture_core.store.manifest import Partition, Results
from texture_core.store.tables import rows
from texture_core.store.tables.changes import ChangedPredictionRow, ChangeRow
from texture_core.store.tables.contents import Contents
from texture_core.store.tables.items import ItemRow, contents_of, images_of, usable
from texture_core.store.tables.results import (
    PredictionRow,
    ResultRow,
    of_target,
    result_keys,
    results_for,
    target_field,
    totals_of,
    unchanged,
)
from texture_core.texts import positions

SAMPLE_ROWS = 2048
_SAMPLED = ["id", "file", "patient", "study", "metadata"]


@dataclass(frozen=True)
class Comparing:
    """What the tasks of this stage share."""

    files: Files
    stack: bool
    classes: dict[str, list[str]]
    """By target."""
    models_key: str
    resumes: bool
    """Whether the run before stopped early, so that its images count as this run's."""
    known: Contents | None
    """The earlier images' digests, if some were removed, so that a moved image is not new."""


@dataclass(frozen=True)
class Compared:
    path: str | None
    counts: Counter[str]
    flips: Counter[str]
    """By target."""
    arrived: int
    totals: dict[str, list[float]]
    """The sums of the new images' predictions, by target."""
    sample: pa.Table
    """Some of the new images."""


def compare(terms: Comparing, work: tuple[Partition, Sequence[Partition]]) -> Compared:
    """Write the table of the partition's added, changed and flipped images."""
    files, (partition, earlier) = terms.files, work
    make_room()
    items = usable(rows.recent_table(files, partition.items))
    keys = result_keys(items)
    # The search index was last written by the last run that finished.
    before = (
        _joined(files, [old.index for old in earlier])
        if terms.resumes
        else result_keys(_items(files, earlier))
    )
    is_added = positions(keys["id"], before["id"]) < 0
    is_same = unchanged(items, before)

    is_flipped, flips = np.zeros(len(items), bool), Counter[str]()
    new, old = _current(terms, partition), _joined(files, [p.predictions for p in earlier])
    found, had = results_for(keys, new), positions(keys["id"], old["id"])
    parts = {}
    for target, classes in terms.classes.items():
        now, then = _predictions(new, target, found), _predictions(old, target, had)
        differs = is_same & _differs(then, now, continuous=not classes)
        flips[target], is_flipped = int(differs.sum()), is_flipped | differs
        parts[target] = rows.changed(now, old_prediction=then["prediction"])
    change = np.select([is_added, ~is_same, is_flipped], ["added", "changed", "flipped"], "")
    table = _change_table(items, change, parts).filter(change != "")

    has_arrived = is_added & (found >= 0)
    if terms.known and has_arrived.any():
        has_arrived &= ~terms.known.has(contents_of(items))
    return Compared(
        rows.write_table(files, table) if len(table) else None,
        Counter(table["change"].to_pylist()),
        flips,
        int(has_arrived.sum()),
        totals_of(new.take(found[has_arrived]), terms.classes) if has_arrived.any() else {},
        _sample(terms, rows.where(items, has_arrived), new),
    )


def list_removed(terms: Comparing, work: tuple[Partition, Sequence[Partition]]) -> str | None:
    """Write the table of an earlier partition's images that none of its successors has."""
    files, (partition, later) = terms.files, work
    items = _items(files, [partition])
    items = items.filter(~rows.among(items["id"], _items(files, later)["id"]))
    if not len(items):
        return None
    old = _joined(files, [partition.predictions])
    had = positions(items["id"], old["id"])
    parts = {
        target: pa.table({"old_prediction": _predictions(old, target, had)["prediction"]})
        for target in terms.classes
    }
    return rows.write_table(files, _change_table(items, "removed", parts))


def sample_usual(terms: Comparing, work: tuple[Partition, str | None]) -> pa.Table:
    """Sample the partition's images that its table of changes does not list as added."""
    files, (partition, changes) = terms.files, work
    items = usable(rows.recent_table(files, partition.items))
    if changes:
        listed = rows.read_table(files, changes)
        added = listed["id"].filter(rows.among(listed["change"], ["added"]))
        items = items.filter(~rows.among(items["id"], added))
    return _sample(terms, items, _current(terms, partition))


def thinned(sample: pa.Table) -> pa.Table:
    """Keep the rows with the lowest digests, so that samples of parts make one of the whole."""
    return sample.take(np.argsort(sample["content"].to_numpy(), kind="stable")[:SAMPLE_ROWS])


def _sample(terms: Comparing, items: pa.Table, predictions: pa.Table) -> pa.Table:
    items = thinned(items.append_column("content", result_keys(items)["content"]))
    found = results_for(items, predictions)
    items, found = items.filter(found >= 0), found[found >= 0]
    columns = {field: items[field] for field in (*_SAMPLED, "content")}
    columns["image"] = images_of(items, terms.stack)
    for target in terms.classes:
        own = _predictions(predictions, target, found)
        columns |= {target_field(f, target): own[f] for f in ("prediction", "unfamiliar")}
    return pa.table(columns)


def _differs(then: pa.Table, now: pa.Table, continuous: bool) -> rows.Flags:
    """Flag the predictions that flipped.

    Any new model moves a number a little, so a number must leave its old interval to count.
    """
    differs: rows.Flags = then["prediction"].to_numpy() != now["prediction"].to_numpy()
    differs &= rows.filled(then, "prediction") & rows.filled(now, "prediction")
    if continuous:
        value = now["prediction"].filter(differs).cast(pa.float64()).to_numpy()
        low, high = (then[f"prediction_{end}"].to_numpy()[differs] for end in ("low", "high"))
        differs[differs] = ~((low <= value) & (value <= high))
    return differs


def _change_table(
    items: pa.Table, change: str | NDArray[np.str_], parts: dict[str, pa.Table]
) -> pa.Table:
    table = rows.as_kind(ChangeRow, items, change=change)
    for target, part in parts.items():
        names = [target_field(field, target) for field in ChangedPredictionRow._fields]
        table = rows.beside(table, rows.as_kind(ChangedPredictionRow, part).rename_columns(names))
    return table


def _predictions(table: pa.Table, target: str, found: NDArray[np.int64]) -> pa.Table:
    """Take a target's predictions, with blanks for images or a target that the table lacks."""
    return rows.taken(PredictionRow, rows.as_kind(PredictionRow, of_target(table, target)), found)


def _items(files: Files, partitions: Sequence[Partition]) -> pa.Table:
    tables = (rows.recent_table(files, p.items).select(ItemRow._fields) for p in partitions)
    return usable(pa.concat_tables([rows.to_table(ItemRow), *tables]))


def _current(terms: Comparing, partition: Partition) -> pa.Table:
    results = partition.predictions
    return _joined(
        terms.files, [results if results and results.made_by == terms.models_key else None]
    )


def _joined(files: Files, results: Sequence[Results | None]) -> pa.Table:
    paths = dict.fromkeys(one.path for one in results if one)
    tables = [rows.recent_table(files, path) for path in paths]
    return pa.concat_tables([rows.to_table(ResultRow), *tables], promote_options="default")
