"""Carry the table of items forward: compare it with the source, and take in workers' receipts."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from texture_core.errors import TextureError
from texture_core.inputs.listing import Listing
from texture_core.inputs.walk import fault_over
from texture_core.pipeline.patients import patient_key
from texture_core.store import items
from texture_core.store.items import FAILED, OK, among, find

_CHUNK_GONE = (
    "a Zarr chunk is gone; restore it, or if it is meant to be blank, run with --allow-removal"
)


@dataclass(frozen=True)
class Changes:
    added: int
    changed: int
    removed: int


def count_changes(before: pd.DataFrame, after: pd.DataFrame) -> Changes:
    old, new = (items.usable(table[["id", "digest", "status"]]) for table in (before, after))
    found = find(new["id"], old["id"])
    known = found >= 0
    same = new["digest"].array[known] == old["digest"].array[found[known]]
    kept = int(known.sum())
    return Changes(len(new) - kept, kept - int(np.sum(same)), len(old) - kept)


def refuse_mass_removal(before: pd.DataFrame, after: pd.DataFrame) -> None:
    """A lost mount looks just like deleted files."""
    had = int((before["status"] == OK).sum())
    lost = count_changes(before, after).removed
    if lost and 2 * lost >= had:
        causes = after.loc[after["cause"] != "", "cause"]
        clue = f"One cause: {causes.iloc[0]}." if len(causes) else "Is a disk not mounted?"
        raise TextureError(
            f"{lost:,} of the {had:,} indexed images are gone or unreadable. {clue} Nothing was "
            "changed. If losing them is intended, run with --allow-removal."
        )


def reconcile(
    table: pd.DataFrame, listing: Listing, *, retry_failed: bool, allow_removal: bool
) -> tuple[pd.DataFrame, dict[str, str]]:
    """The table without files that are gone, and the faults of files that cannot be read now."""
    faults = dict(listing.unreadable)
    found = find(table["file"], listing.files["file"])
    if not allow_removal:
        chunks, layouts = (_take(listing.files[field], found) for field in ("chunks", "layout"))
        shrunk = (chunks < table["chunks"].to_numpy()) & (layouts == table["layout"].to_numpy())
        faults |= dict.fromkeys(table.loc[shrunk & (found >= 0), "file"], _CHUNK_GONE)

    keep = found >= 0
    if faults:
        for position, file in zip(np.flatnonzero(~keep), table["file"][~keep], strict=True):
            if (cause := fault_over(file, listing.unreadable)) and not file.endswith("/"):
                keep[position], faults[file] = True, cause
    table = table if keep.all() else table[keep].reset_index(drop=True)

    failed = table["status"] == FAILED
    cleared = table.assign(cause=table["cause"].where(failed, ""))
    return (forget_failures(cleared) if retry_failed else cleared), faults


def forget_failures(table: pd.DataFrame, rows: NDArray[np.bool_] | bool = True) -> pd.DataFrame:
    """So that they are read again."""
    failed = (table["status"] == FAILED) & rows
    return table.assign(signature=table["signature"].mask(failed, 0))


def _take(values: pd.Series, found: NDArray[np.int64]) -> NDArray[np.int64]:
    """Zero where nothing was found."""
    return np.append(values.to_numpy(np.int64), 0)[found]


def is_current(table: pd.DataFrame, listing: Listing, max_pixels: int) -> NDArray[np.bool_]:
    """The rows that still describe their file."""
    signatures = _take(listing.files["signature"], find(table["file"], listing.files["file"]))
    area = table["source_height"].to_numpy(np.int64) * table["source_width"].to_numpy(np.int64)
    current = (signatures != 0) & (table["signature"].to_numpy() == signatures)
    return np.asarray(current & (area <= max_pixels) & has_current_pseudonym(table))


def has_current_pseudonym(table: pd.DataFrame) -> NDArray[np.bool_]:
    fine = table["patient"] == ""
    if not fine.all():
        fine |= table["patient"].str.startswith(patient_key().prefix)
    return fine.to_numpy(bool)


def with_faults(table: pd.DataFrame, faults: Mapping[str, str]) -> pd.DataFrame:
    """List passing faults. What was indexed for those files stays."""
    if not faults:
        return table
    rows = [{"id": f, "file": f, "status": FAILED, "cause": why} for f, why in faults.items()]
    listed = items.to_frame(items.to_arrow(rows))
    found = find(table["file"], listed["file"])
    table = items.copied(table, listed, found, ["cause"])
    table["signature"] = table["signature"].where((found < 0) | (table["status"] == OK), 0)
    return items.concat(table, listed[~among(listed["file"], table["file"])])


def frame_of(receipts: Sequence[pa.Table]) -> pd.DataFrame:
    numbered = [
        table.append_column("receipt", pa.repeat(number, len(table)))
        for number, table in enumerate(receipts)
    ]
    return items.to_frame(pa.concat_tables(numbered, promote_options="default"))


def adopt(
    table: pd.DataFrame, news: pd.DataFrame, listing: Listing, max_pixels: int
) -> pd.DataFrame:
    """Take what is still true from the receipts of runs that never published.

    Their failures are met again instead, so that the run that publishes them also reports them.
    """
    doubtful = (news["status"] == FAILED) | ~is_current(news, listing, max_pixels)
    current = is_current(table, listing, max_pixels)
    settled, unsettled = table["file"][current], table["file"][~current]
    needed = ~among(news["file"], settled) | among(news["file"], unsettled)
    spoiled = doubtful.groupby([news["receipt"], news["file"]]).transform("any")
    accounts = news[needed & ~spoiled]
    first = accounts["receipt"].to_numpy()[find(accounts["file"], accounts["file"])]
    return _filled(_with_accounts(table, accounts[accounts["receipt"] == first]), [table, news])


def merge(table: pd.DataFrame, news: pd.DataFrame) -> pd.DataFrame:
    """Take in this run's own receipts."""
    is_account = news["file"] != ""
    passing = is_account & (news["signature"] == 0)
    # Each stored plane that turns out to be poison fails its file, perhaps in several batches.
    repeated = news.loc[news["status"] == FAILED, "id"].duplicated()
    settled = is_account & ~passing & ~repeated.reindex(news.index, fill_value=False)
    merged = _with_accounts(table, news if settled.all() else news[settled])
    failures = news[~is_account & (news["status"] == FAILED)]
    merged = items.copied(merged, failures, find(merged["id"], failures["id"]), ["status", "cause"])
    faults = dict(zip(news.loc[passing, "file"], news.loc[passing, "cause"], strict=True))
    return _filled(with_faults(merged, faults), [table, news])


def _with_accounts(table: pd.DataFrame, accounts: pd.DataFrame) -> pd.DataFrame:
    """Replace all the rows of these files. An unchanged image keeps what was learnt about it."""
    accounts = accounts.drop(columns="receipt")
    found = find(accounts["id"], table["id"])
    accounts = items.copied(accounts, table, found, items.LABEL_FIELDS)
    known = np.flatnonzero(found >= 0)
    differs = accounts["digest"].array[known] != table["digest"].array[found[known]]
    found[known[np.asarray(differs)]] = -1
    learnt = items.TRAINING_FIELDS | items.PREDICTION_FIELDS
    accounts = items.copied(accounts, table, found, learnt)
    return items.concat(table[~among(table["file"], accounts["file"])], accounts)


def _filled(table: pd.DataFrame, donors: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Point each image to any stored column that has its digest."""
    for donor in donors:
        for column in items.columns_of(donor.columns):
            fields = items.place_fields([column])
            if fields[0] not in table:
                table = table.assign(**dict.fromkeys(fields, 0))
            lacking = (table[fields[0]] == 0).to_numpy() & (table["status"] == OK).to_numpy()
            if lacking.any():
                stored = donor.loc[donor[fields[0]] != 0, ["digest", *fields]]
                found = np.full(len(table), -1)
                found[lacking] = find(table["digest"][lacking], stored["digest"])
                table = items.copied(table, stored, found, fields)
    return without_derived(table, (table["status"] != OK).to_numpy())


def without_derived(table: pd.DataFrame, rows: NDArray[np.bool_]) -> pd.DataFrame:
    """Forget all that was stored or learnt for these rows."""
    if not rows.any():
        return table
    learnt = items.TRAINING_FIELDS | items.PREDICTION_FIELDS
    fields = [*learnt, *items.place_fields(items.columns_of(table.columns))]
    blank = items.cleared(table.iloc[:1], fields)
    return items.copied(table, blank, np.where(rows, 0, -1), fields)


def in_id_order(table: pd.DataFrame, stack: bool) -> pd.DataFrame:
    ids = table["id"].astype("int64[pyarrow]") if stack else table["id"]
    if ids.is_monotonic_increasing:
        return table
    return table.take(ids.argsort(kind="stable").to_numpy()).reset_index(drop=True)
