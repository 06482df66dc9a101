"""`verify`: check every byte that a snapshot names, and forget what is damaged."""

from __future__ import annotations

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial

import pyarrow as pa

from texture_core.errors import DamagedStoreError, TextureError
from texture_core.store import items, receipts, runs, snapshots
from texture_core.store.backend import Files
from texture_core.store.pieces import read_blob, read_segment_bytes
from texture_core.store.snapshots import Snapshot

_READERS = 4


@dataclass
class Verification:
    latest: int
    checked: set[str] = field(default_factory=set)
    damage: dict[str, str] = field(default_factory=dict)
    """What is wrong with each damaged piece, by its path."""
    snapshots: list[int] = field(default_factory=list)
    damaged_snapshots: list[int] = field(default_factory=list)
    is_certain: bool = True
    """False when some pieces could not be read, and so may well be sound."""

    def check(self, path: str, read: Callable[[], object]) -> bool:
        if path not in self.checked:
            self.checked.add(path)
            try:
                read()
            except DamagedStoreError as error:
                self.damage[path] = error.problem
            except OSError as error:
                self.damage[path] = f"cannot be read: {error.strerror or error}"
                self.is_certain = False
        return path not in self.damage

    def forget_all_but(self, known_damage: set[str]) -> None:
        """For pieces that `gc` turns out to have taken while they were being checked."""
        for path in self.damage.keys() - known_damage:
            del self.damage[path]
            self.checked.discard(path)


def verify(files: Files) -> Verification:
    found = Verification(snapshots.latest_number(files))
    with ThreadPoolExecutor(_READERS) as pool:
        for number in range(1, found.latest + 1):
            sound = _verify_snapshot(files, number, found, pool)
            if sound is not None:
                found.snapshots.append(number)
            if sound is False:
                found.damaged_snapshots.append(number)
        for receipt, table in receipts.read_all(files):  # the next run would adopt their segments
            known_damage = set(found.damage)
            if not _check_segments(files, table, found, pool) and not files.exists(receipt):
                found.forget_all_but(known_damage)
    return found


def _verify_snapshot(
    files: Files, number: int, found: Verification, pool: ThreadPoolExecutor
) -> bool | None:
    """Whether it is sound; None if it has expired."""
    if not found.check(snapshots.manifest_path(number), partial(snapshots.load, files, number)):
        return False
    if (snapshot := snapshots.load(files, number)) is None:
        return None
    known_damage = set(found.damage)
    sound = [found.check(path, partial(read_blob, files, path)) for path in snapshot.blobs]
    if snapshot.items and snapshot.items not in found.damage:
        table = items.decode(read_blob(files, snapshot.items))
        sound.append(_check_segments(files, table, found, pool))
    if not all(sound) and snapshots.load(files, number) is None:
        found.forget_all_but(known_damage)
        return None
    return all(sound)


def _check_segments(
    files: Files, table: pa.Table, found: Verification, pool: ThreadPoolExecutor
) -> bool:
    pieces = {
        f"{column}/{segment}": partial(read_segment_bytes, files, column, segment)
        for column, segment in receipts.named_segments(table)
    }
    return all(list(pool.map(found.check, pieces, pieces.values())))


def repair(files: Files, found: Verification) -> Snapshot:
    """Publish a snapshot that names nothing damaged. The next run rebuilds what it lacks."""
    if not found.is_certain:
        raise TextureError("some pieces could not be read, and may be sound. Nothing was repaired.")
    with runs.maintenance(files, "repair") as run:
        draft = _newest_readable(files, found)
        table = items.read(files, draft)
        for column in items.columns_of(table.columns):
            segments = table[f"{column}.segment"]
            lost = [name for name in segments.unique() if f"{column}/{name}" in found.damage]
            table[f"{column}.segment"] = segments.where(~segments.isin(lost), 0)

        changes: dict[str, object] = {"number": found.latest, "shared": files.shared}
        if draft.model and draft.model.path in found.damage:
            changes["model"] = None
        if draft.index and {draft.index.path, draft.index.sample} & found.damage.keys():
            changes["index"] = None
        if draft.columns in found.damage:
            changes["columns"] = None

        for path in receipts.paths(files):  # they may name the same damaged segments
            files.delete(path)
        draft = draft.model_copy(update=changes)
        if draft.items:
            draft = items.write(files, draft, table)
        repaired = snapshots.publish(files, draft, run.id)
        for number in found.damaged_snapshots:
            snapshots.expire(files, number)
        return repaired


def _newest_readable(files: Files, found: Verification) -> Snapshot:
    """Without any readable table, what a manifest says of the recipe is still worth keeping."""
    readable = [
        snapshot
        for number in reversed(found.snapshots)
        if snapshots.manifest_path(number) not in found.damage
        and (snapshot := snapshots.load(files, number))
    ]
    for snapshot in readable:
        if snapshot.items not in found.damage:
            return snapshot
    return Snapshot(recipe=readable[0].recipe) if readable else Snapshot()
