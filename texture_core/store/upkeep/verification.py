"""`verify`: check every byte that a snapshot names, and forget what is damaged."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from texture_core.errors import DamagedStoreError, TextureError
from texture_core.store import snapshots
from texture_core.store.backend import Files
from texture_core.store.manifest import Partition, Snapshot
from texture_core.store.pieces import read_blob
from texture_core.store.places import columns_of, named_segments, places_in, with_places
from texture_core.store.segments import Integers, Segment
from texture_core.store.tables import receipts
from texture_core.store.tables.contents import update_contents
from texture_core.store.tables.partitions import Rows
from texture_core.store.tables.rows import read_table
from texture_core.store.upkeep.inventory import Segments, segments_by_table, union
from texture_core.tasks import Map, batched, map_here

_PIECES_A_TASK = 128

Piece = str | tuple[str, int]
"""A blob's path, or a segment's column and name."""


class Damage(NamedTuple):
    problem: str
    is_certain: bool = True
    """False when the piece could not be read, and so may well be sound."""


@dataclass(frozen=True)
class Verification:
    latest: int
    pieces: int
    damage: dict[str, Damage]
    """By the piece's path."""
    snapshots: list[int]
    damaged_snapshots: list[int]


def verify(files: Files, map: Map = map_here) -> Verification:
    latest, standing, damage = snapshots.latest_number(files), {}, {}
    for number in range(1, latest + 1):
        try:
            if snapshot := snapshots.load(files, number):
                standing[number] = snapshot
        except DamagedStoreError as error:
            standing[number], damage[error.path] = Snapshot(), Damage(error.problem)

    blobs = sorted({path for snapshot in standing.values() for path in snapshot.blobs})
    broken = _check_all(files, blobs, map)
    unpublished = receipts.paths(files)  # the next run would adopt their segments
    tables = {table for s in standing.values() for table in s.placing_tables} - broken.keys()
    named = segments_by_table(files, [*sorted(tables), *unpublished], map)
    segments = [(c, name) for c, names in union(named.values()).items() for name in names.tolist()]
    broken |= _check_all(files, segments, map)

    # `gc` may have taken a snapshot or a receipt, and its pieces, while they were being checked.
    for receipt in unpublished if broken else ():
        if (found := _among(broken, [], [named[receipt]])) and files.exists(receipt):
            damage |= found
    damaged = []
    for number, snapshot in list(standing.items()) if broken or damage else ():
        found = _among(broken, snapshot.blobs, [named.get(t) for t in snapshot.placing_tables])
        if found and snapshots.load(files, number) is None:
            del standing[number]
        elif found or snapshots.manifest_path(number) in damage:
            damage |= found
            damaged.append(number)
    pieces = len(standing) + len(blobs) + len(segments)
    return Verification(latest, pieces, damage, list(standing), damaged)


def _check_all(files: Files, pieces: Sequence[Piece], map: Map) -> dict[str, Damage]:
    found = map("verify", partial(_check, files), batched(pieces, _PIECES_A_TASK))
    return {path: damage for batch in found for path, damage in batch.items()}


def _check(files: Files, pieces: Sequence[Piece]) -> dict[str, Damage]:
    found = {}
    for piece in pieces:
        try:
            if isinstance(piece, str):
                read_blob(files, piece)
            else:
                Segment(files, *piece).checked_shard()
        except DamagedStoreError as error:
            found[error.path] = Damage(error.problem)
        except OSError as error:
            path = piece if isinstance(piece, str) else f"{piece[0]}/{piece[1]}"
            found[path] = Damage(f"cannot be read: {error.strerror or error}", is_certain=False)
    return found


def _among(
    broken: dict[str, Damage], blobs: list[str], segments: Sequence[Segments | None]
) -> dict[str, Damage]:
    named = (f"{column}/{name}" for column, names in union(segments).items() for name in names)
    return {path: broken[path] for path in (*blobs, *named) if path in broken}


def repair(files: Files, run: str, found: Verification, map: Map = map_here) -> Snapshot:
    """Publish a snapshot that names nothing damaged. The next run rebuilds what it lacks."""
    if not all(damage.is_certain for damage in found.damage.values()):
        raise TextureError("some pieces could not be read, and may be sound. Nothing was repaired.")
    lost = frozenset(found.damage)
    draft = snapshots.current_format(files, _newest_readable(files, found))
    sound = list(map("repair", partial(_without, files, draft.stack, lost), draft.partitions))
    index, labels = draft.index, draft.labels
    models = {target: model for target, model in draft.models.items() if model.path not in lost}
    for target, model in models.items():
        if lost & {model.examples, model.seen}:
            models[target] = model.but(examples=None, seen=None, evaluation_key=None)
    draft = draft.but(
        number=found.latest,
        shared=files.shared,
        partitions=[partition for parts in sound for partition in parts],
        contents={path: keys for path, keys in draft.contents.items() if path not in lost},
        networks={k: own for k, own in draft.networks.items() if lost.isdisjoint(own.values())},
        columns=None if draft.columns in lost else draft.columns,
        labels=None if labels and labels.path in lost else labels,
        models=models,
        # These two must not name an image whose partition is now forgotten.
        changes=None,
        marked={t: own for t, own in draft.marked.items() if t in models and all(sound)},
        index=None if index and lost & {index.path, index.sample} else index,
    )
    for path in receipts.paths(files):  # they may name the same damaged segments
        files.delete(path)
    repaired = snapshots.publish(files, update_contents(files, draft, map), run)
    for number in found.damaged_snapshots:
        snapshots.expire(files, number)
    return repaired


def _without(
    files: Files, stack: bool, lost: frozenset[str], partition: Partition
) -> list[Partition]:
    """Return the partition without the lost pieces.

    If its own tables are lost, nothing is returned, and its files look new to the next run.
    """
    if lost & {partition.files, partition.items}:
        return []

    def is_lost(column: str, segments: Integers) -> NDArray[np.bool_]:
        return np.isin(segments, [s for s in np.unique(segments) if f"{column}/{s}" in lost])

    if partition.predictions and partition.predictions.path in lost:
        partition = partition.but(predictions=None)
    if (index := partition.index) and (
        index.path in lost
        or any(
            is_lost(*named).any() for named in named_segments(read_table(files, index.path)).items()
        )
    ):
        partition = partition.but(index=None)
    rows = Rows.read(files, partition)
    items = rows.items
    for column in columns_of(items):
        places = places_in(items, column)
        places[is_lost(column, places[:, 0])] = 0
        items = with_places(items, column, places)
    return Rows(rows.files, items).write(files, stack, partition)


def _newest_readable(files: Files, found: Verification) -> Snapshot:
    """Return the newest snapshot that can be read. Failing that, at least the recipe is kept."""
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
