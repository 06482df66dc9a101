"""`gc`: compact the store, then delete what no reader or run can still need."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import partial

from texture_core.errors import DamagedStoreError, DiskFullError
from texture_core.store import runs, snapshots
from texture_core.store.backend import PARTIAL, Entry, Files
from texture_core.store.manifest import Snapshot
from texture_core.store.places import feature_column
from texture_core.store.snapshots import LostRace
from texture_core.store.tables import receipts
from texture_core.store.tables.contents import update_contents
from texture_core.store.upkeep.compaction import compact
from texture_core.store.upkeep.inventory import Segments, segments_by_table, union
from texture_core.tasks import Map, batched, map_here

_ATTEMPTS = 5
_DELETIONS_A_TASK = 256

# Only names of our own making are ever deleted.
_RECEIPT = re.compile(rf"receipts/\d+-[0-9a-f]{{12}}\.{runs.ID_PATTERN}\.parquet")
_OURS = re.compile(
    r"(pixels|masks|colour|index|features/[^/]+)/(?P<segment>\d+)/(zarr\.json|c\.0|c\.0\.0)"
    r"|(tables|models)/\d+-[0-9a-f]{12}\.\w+"
    rf"|.+\.[0-9a-f]{{12}}{re.escape(PARTIAL)}"
)


@dataclass(frozen=True)
class Collected:
    snapshot: int
    expired_snapshots: int
    freed_bytes: int
    waiting_bytes: int
    """The bytes that are unused, but kept for now for the grace period or a running job."""
    compacted: bool = True
    """False when the disk was too full to compact the store."""


def collect(
    files: Files, grace: timedelta, map: Map = map_here, *, unused_features: bool = False
) -> Collected:
    """Compact the store, and delete what is unused.

    Whatever may be needed by a live run, or by a reader or run that began within ``grace``, is
    kept.
    """

    def compacted(snapshot: Snapshot) -> Snapshot:
        draft = snapshots.current_format(files, snapshot)
        used = [feature_column(feature.key) for feature in draft.recipe.features]
        loose = [p for p in draft.partitions if unused_features or not p.compact]
        task = partial(compact, files, used if unused_features else None)
        done = {partition.first: partition for partition in map("compact", task, loose)}
        draft = draft.but(partitions=[done.get(p.first, p) for p in draft.partitions])
        return update_contents(files, draft, map, tidy=True)

    try:
        with runs.maintenance(files, "gc") as run:
            return _collect(files, run.id, grace, map, compacted)
    except DiskFullError:
        files.delete(snapshots.RESERVE)  # the next run puts it back
        with runs.maintenance(files, "gc") as run:
            collected = _collect(files, run.id, grace, map, lambda snapshot: snapshot)
        return replace(collected, compacted=False)


def _collect(
    files: Files, run: str, grace: timedelta, map: Map, tidy: Callable[[Snapshot], Snapshot]
) -> Collected:
    """Old receipts go first. Then a snapshot is published, so that any run that had adopted them
    loses its race and plans again. Only then are their segments safe to delete.

    A receipt that outlasts that snapshot can be adopted, and then vanish. So its segments are
    spared whatever becomes of it: it was read here before, or its author counts as running.
    """
    others = _OtherRuns(files, run)
    cutoff = others.cutoff(others.started[run] - grace.total_seconds())
    for entry in list(files.walk(receipts.FOLDER)):
        if _RECEIPT.fullmatch(entry.path) and entry.modified < cutoff:
            files.delete(entry.path)
    unpublished = segments_by_table(files, receipts.paths(files), map)

    snapshot = _publish(files, run, tidy)
    published = snapshots.manifests(files)[snapshot.number].modified
    cutoff = _OtherRuns(files, run, since=others).cutoff(published - grace.total_seconds())
    expired = _expire(files, cutoff)

    named = segments_by_table(files, snapshot.placing_tables, map)
    current = _Pieces.of(files, [snapshot], named)
    unused = [
        entry for entry in files.walk() if _OURS.fullmatch(entry.path) and entry not in current
    ]
    needed = _needed(files, map, named | unpublished)
    dead = [entry for entry in unused if entry not in needed and entry.modified < cutoff]
    delete(files, [entry.path for entry in dead], map)
    runs.prune(files, cutoff)
    return Collected(snapshot.number, expired, _size(dead), _size(unused) - _size(dead))


def delete(files: Files, paths: Sequence[str], map: Map) -> None:
    list(map("delete", partial(_delete, files), batched(paths, _DELETIONS_A_TASK)))


def _delete(files: Files, paths: Sequence[str]) -> None:
    for path in paths:
        files.delete(path)


def _size(entries: list[Entry]) -> int:
    return sum(entry.size for entry in entries)


class _OtherRuns:
    """The other runs that are at work, or have been at any time ``since`` an earlier look."""

    def __init__(self, files: Files, own_run: str, since: _OtherRuns | None = None) -> None:
        self.started = runs.start_times(files)
        records = {run: runs.load(files, run) for run in self.started if run != own_run}
        self._states = {
            run: record.state if record else "queued" for run, record in records.items()
        }
        before = since._states if since else self._states
        self._working = [
            run
            for run, state in self._states.items()
            if state == "running"
            or (state != "queued" and before.get(run, "queued") in ("queued", "running"))
        ]

    def cutoff(self, latest: float) -> float:
        """Return ``latest``, or the start of a working run if that is earlier.

        Times are by the store's own clock, which may not be this machine's.
        """
        return min([latest, *(self.started[run] for run in self._working)])


def _publish(files: Files, run: str, tidy: Callable[[Snapshot], Snapshot]) -> Snapshot:
    for _ in range(_ATTEMPTS - 1):
        with suppress(LostRace):
            return snapshots.publish(files, tidy(snapshots.latest(files)), run)
    return snapshots.publish(files, tidy(snapshots.latest(files)), run)


def _expire(files: Files, cutoff: float) -> int:
    """Expire the snapshots that had been superseded by ``cutoff``."""
    manifests = snapshots.manifests(files)
    standing = [number for number, entry in manifests.items() if not snapshots.is_expired(entry)]
    newest_old = max((n for n in standing if manifests[n].modified <= cutoff), default=0)
    superseded = [number for number in standing if number < newest_old]
    for number in superseded:
        snapshots.expire(files, number)
    return len(superseded)


@dataclass(frozen=True)
class _Pieces:
    blobs: set[str]
    segments: set[int]

    @classmethod
    def of(
        cls, files: Files, owners: Iterable[Snapshot], named: dict[str, Segments | None]
    ) -> _Pieces:
        """``named`` has the segments of the snapshots' tables, and perhaps of receipts."""
        blobs = {path for snapshot in owners for path in snapshot.blobs}
        for table in blobs & named.keys():
            if named[table] is None:  # what it points to is unknown, so nothing can be deleted
                raise DamagedStoreError(files.location, table, "is damaged")
        return cls(blobs, {n for names in union(named.values()).values() for n in names.tolist()})

    def __contains__(self, entry: Entry) -> bool:
        match = _OURS.fullmatch(entry.path)
        segment = match and match["segment"]
        return int(segment) in self.segments if segment else entry.path in self.blobs


def _needed(files: Files, map: Map, known: dict[str, Segments | None]) -> _Pieces:
    # Receipts first: a run deletes one only after publishing the snapshot that takes it over.
    unread = [path for path in receipts.paths(files) if path not in known]
    named = known | segments_by_table(files, unread, map)
    standing = list(snapshots.standing(files))
    tables = {table for snapshot in standing for table in snapshot.placing_tables} - named.keys()
    named |= segments_by_table(files, sorted(tables), map)
    # Another `gc` may have expired some of them meanwhile, and taken their tables.
    manifests = snapshots.manifests(files)
    return _Pieces.of(
        files, (s for s in standing if not snapshots.is_expired(manifests[s.number])), named
    )
