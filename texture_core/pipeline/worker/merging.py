"""Fold the rows that receipts bring into a partition's tables."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from texture_core.errors import DamagedStoreError
from texture_core.pipeline.worker.failures import Failures
from texture_core.pipeline.worker.opened import make_room
from texture_core.pipeline.worker.reconciling import Span
from texture_core.store.backend import Files
from texture_core.store.manifest import Partition
from texture_core.store.places import named_segments
from texture_core.store.segments import segment_paths
from texture_core.store.tables import rows
from texture_core.store.tables.files import FileRow, State
from texture_core.store.tables.items import ItemRow
from texture_core.store.tables.partitions import Rows
from texture_core.store.tables.receipts import Receipt
from texture_core.texts import positions, release_memory


class ReceiptRange(NamedTuple):
    """What the driver knows of a receipt."""

    path: str
    first: str
    last: str
    items: int

    @classmethod
    def of(cls, path: str, receipt: Receipt) -> ReceiptRange:
        names = [file.name for file in receipt.files]
        return cls(path, min(names), max(names), len(receipt.items))


def adoptable(store: Files, terms: str, path: str) -> ReceiptRange | None:
    """Return another run's receipt, if it has the same terms and its segments are all there."""
    try:
        receipt = Receipt.read(store, path)
    except DamagedStoreError:  # or just published and removed; at worst its work is done again
        return None
    pieces = (
        piece
        for column, segments in named_segments(receipt.items).items()
        for segment in segments.tolist()
        for piece in segment_paths(column, segment)
    )
    is_sound = receipt.terms == terms and all(map(store.exists, pieces))
    return ReceiptRange.of(path, receipt) if is_sound else None


@dataclass(frozen=True)
class Merged:
    partitions: list[Partition]
    failures: Failures


def merge(store: Files, stack: bool, final: bool, work: tuple[Span, Sequence[str]]) -> Merged:
    """Apply the receipts to one span of a partition, and write its new tables.

    Unless ``final`` is set, failures are left out, so that a later run meets and reports them.
    """
    span, paths = work
    make_room()
    known = Rows.read(store, span.partition).between(span.start, span.stop)
    files = {file.name: file for file in known.files}
    unread = {file.name for file in known.files if file.state == State.UNREAD}
    found, failed, news = set(), set(), [rows.to_table(ItemRow)]
    for receipt in _receipts(store, paths, final):
        accepted = []
        for name, signature, state, cause, deaths in receipt.files:
            file = files.get(name)
            if file is None or file.signature != signature or (cause and not final):
                continue
            if cause:
                failed.add(name)
            elif state and name not in unread:
                continue  # another run has published this reading
            elif state:
                found.add(name)
            accepted.append(name)
            if state or deaths:
                files[name] = _after(file, state, cause, deaths)
        news.append(rows.where(receipt.items, rows.among(receipt.items["file"], accepted)))

    new = rows.joined(news)
    if not final:
        new = rows.changed(new, rows.filled(new, "cause"), stale=True, cause="")
    new_ids, items = new["id"], _updated(known.items, new, found)
    del known, new, news
    release_memory()
    # A file may have failed in an earlier run, and a receipt for its first planes be left over.
    emptied = (file.name for file in files.values() if file.state == State.DAMAGED)
    now = Rows(list(files.values()), rows.where(items, ~rows.among(items["file"], emptied)))
    errors = now.errors()
    is_new = rows.among(errors["file"], failed) | (positions(errors["id"], new_ids) >= 0)
    return Merged(now.write(store, stack, span.partition), Failures.of(errors.filter(is_new)))


def _receipts(store: Files, paths: Sequence[str], final: bool) -> Iterator[Receipt]:
    for path in paths:
        try:
            yield Receipt.read(store, path)
        except DamagedStoreError:
            if final:  # otherwise its author or `gc` has just removed it
                raise


def _after(file: FileRow, state: str, cause: str, deaths: int) -> FileRow:
    """The file's row with a ``FileResult`` applied."""
    if not state:
        return file._replace(deaths=file.deaths + deaths)
    was_image = state == State.READ or (file.was_image and state != State.PASSED_OVER)
    return file._replace(state=state, cause=cause, deaths=deaths, was_image=was_image)


def _updated(old: pa.Table, new: pa.Table, found: set[str]) -> pa.Table:
    """The old items with the new rows, in order of id. The files in ``found`` keep only new ones.

    For one id, a row that was read beats a stale one, and a later beats an earlier. A stale row
    keeps the places of the old one, so that an unchanged item is not measured again.
    """
    is_waiting = rows.flags(new["stale"])
    waiting = np.flatnonzero(is_waiting)
    before = positions(new["id"].take(waiting), old["id"])
    kept = old.take(before[before >= 0])
    kept = rows.changed(kept, stale=True, cause=new["cause"].take(waiting[before >= 0]))
    # Only row numbers are handled until the end, since one slide's rows can take 100 MB.
    pool = rows.joined([old, kept, new])
    of_old, of_kept, of_new = np.split(np.arange(len(pool)), [len(old), len(old) + len(kept)])
    untouched = of_old[~rows.among(old["file"], found)]
    latest_first = np.r_[untouched, of_new[is_waiting], of_kept, of_new[~is_waiting]][::-1]
    ids = pool["id"].take(latest_first)
    order = pc.sort_indices(ids).to_numpy()  # it is stable, so the latest of each id comes first
    ids, is_first = ids.take(order), np.ones(len(order), bool)
    is_first[1:] = rows.flags(pc.not_equal(ids[1:], ids[:-1]))
    return pool.take(latest_first[order[is_first]])
