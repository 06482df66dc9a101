"""`gc`: compact the store, then delete what no reader or run can still need."""

from __future__ import annotations

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import timedelta

from texture_core.errors import DiskFullError
from texture_core.store import items, receipts, runs, snapshots
from texture_core.store.backend import PARTIAL, Entry, Files
from texture_core.store.compaction import compact
from texture_core.store.pieces import read_blob
from texture_core.store.snapshots import LostRace, Snapshot

_ATTEMPTS = 5

# Only names of our own making are ever deleted.
_RECEIPT = re.compile(rf"receipts/\d+-[0-9a-f]{{12}}\.{runs.ID_PATTERN}\.parquet")
_OURS = re.compile(
    r"(pixels|masks|index|features/[^/]+)/\d+/(zarr\.json|c\.0|c\.0\.0)"
    r"|(tables|models)/\d+-[0-9a-f]{12}\.\w+"
    rf"|.+\.[0-9a-f]{{12}}{re.escape(PARTIAL)}"
)


@dataclass(frozen=True)
class Collected:
    snapshot: int
    expired_snapshots: int
    freed_bytes: int
    waiting_bytes: int
    """Dead, but spared for now by the grace period or a running job."""
    compacted: bool = True
    """False when the disk was too full for that."""


def collect(files: Files, grace: timedelta, *, drop_unused_features: bool = False) -> Collected:
    """Readers and runs that began within ``grace``, and runs with a heartbeat, are spared."""

    def compacted(snapshot: Snapshot) -> Snapshot:
        before = table = items.read(files, snapshot)
        if drop_unused_features:
            used = [items.feature_column(feature.key) for feature in snapshot.recipe.features]
            unused = [c for c in items.columns_of(table.columns) if "/" in c and c not in used]
            table = table.drop(columns=items.place_fields(unused))
        table = compact(files, table)
        return snapshot if table.equals(before) else items.write(files, snapshot, table)

    try:
        return _collect(files, grace, compacted)
    except DiskFullError:
        files.delete(snapshots.RESERVE)  # the next run puts it back
        return replace(_collect(files, grace, lambda snapshot: snapshot), compacted=False)


def _collect(files: Files, grace: timedelta, tidied: Callable[[Snapshot], Snapshot]) -> Collected:
    """Old receipts go first. Then a snapshot is published, so that any run that had adopted them
    loses its race and plans again. Only then are their segments safe to delete.
    """
    with runs.maintenance(files, "gc") as run:
        cutoff = _cutoff(files, run.id, runs.start_times(files)[run.id] - grace.total_seconds())
        for entry in list(files.walk(receipts.FOLDER)):
            if _RECEIPT.fullmatch(entry.path) and entry.modified < cutoff:
                files.delete(entry.path)

        snapshot = _publish(files, run.id, tidied)
        published = snapshots.manifests(files)[snapshot.number].modified
        cutoff = _cutoff(files, run.id, published - grace.total_seconds())
        expired = _expire(files, cutoff)

        ours = [entry for entry in files.walk() if _OURS.fullmatch(entry.path)]
        needed = _needed(files)
        dead = [entry for entry in ours if entry.path not in needed and entry.modified < cutoff]
        for entry in dead:
            files.delete(entry.path)

        current = _paths_of(files, snapshot)
        unused = _size([entry for entry in ours if entry.path not in current])
        return Collected(snapshot.number, expired, _size(dead), unused - _size(dead))


def _size(entries: list[Entry]) -> int:
    return sum(entry.size for entry in entries)


def _cutoff(files: Files, own_run: str, latest: float) -> float:
    """Ages are by the store's own clock, which may not be this machine's."""
    others = {run: start for run, start in runs.start_times(files).items() if run != own_run}
    return min([latest, *(start for run, start in others.items() if runs.is_running(files, run))])


def _publish(files: Files, run: str, tidied: Callable[[Snapshot], Snapshot]) -> Snapshot:
    for _ in range(_ATTEMPTS - 1):
        with suppress(LostRace):
            return snapshots.publish(files, tidied(snapshots.latest(files)), run)
    return snapshots.publish(files, tidied(snapshots.latest(files)), run)


def _expire(files: Files, cutoff: float) -> int:
    """Expire the snapshots that had been superseded by ``cutoff``."""
    manifests = snapshots.manifests(files)
    standing = [number for number, entry in manifests.items() if not snapshots.is_expired(entry)]
    newest_old = max((n for n in standing if manifests[n].modified <= cutoff), default=0)
    superseded = [number for number in standing if number < newest_old]
    for number in superseded:
        snapshots.expire(files, number)
    return len(superseded)


def _needed(files: Files) -> set[str]:
    # Receipts first: a run deletes one only after publishing the snapshot that takes it over.
    needed = {path for _, table in receipts.read_all(files) for path in receipts.named_paths(table)}
    for number, entry in snapshots.manifests(files).items():
        if not snapshots.is_expired(entry) and (snapshot := snapshots.load(files, number)):
            needed |= _paths_of(files, snapshot)
    return needed


def _paths_of(files: Files, snapshot: Snapshot) -> set[str]:
    if snapshot.items is None:
        return set(snapshot.blobs)
    return {*snapshot.blobs, *receipts.named_paths(items.decode(read_blob(files, snapshot.items)))}
