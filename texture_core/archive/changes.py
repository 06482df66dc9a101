"""What the last run that published a snapshot changed."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

import pyarrow as pa

from texture_core.archive.tables import Store
from texture_core.errors import DamagedStoreError, TextureError
from texture_core.store.tables import rows
from texture_core.store.tables.changes import ChangedPredictionRow, ChangeRow
from texture_core.store.tables.results import of_target


def change_batches(store: Store) -> Iterator[pa.Table]:
    if (changes := store.snapshot.changes) is None:
        raise TextureError(
            f"{store.files.location} has no record of its last run, which was before an upgrade or "
            "a repair. The next run that changes something leaves one."
        )
    yield _shown(store, rows.to_table(ChangeRow))
    for path in changes.tables:
        yield _shown(store, rows.read_table(store.files, path))
    nameless = changes.counts["removed"]
    for path in changes.removed:
        try:
            table = rows.read_table(store.files, path)
        except DamagedStoreError:
            if store.files.exists(path):
                raise
            continue  # `gc` has erased these names
        nameless -= len(table)
        yield _shown(store, table)
    if nameless > 0:
        yield _shown(store, rows.to_table(ChangeRow, [ChangeRow(change="removed")] * nameless))


def _shown(store: Store, table: pa.Table) -> pa.Table:
    fields = ["change", "old_prediction", "prediction", "confidence", "review", "unfamiliar"]
    return store.side_by_side(partial(_of, table), fields if store.model else fields[:3])


def _of(table: pa.Table, target: str) -> pa.Table:
    own = rows.as_kind(ChangedPredictionRow, of_target(table, target))
    return rows.beside(table.select(ChangeRow._fields), own)
