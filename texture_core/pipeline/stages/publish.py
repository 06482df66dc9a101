"""Make the draft the store's next snapshot, and clear away what led to it."""

from __future__ import annotations

from collections.abc import Sequence

from texture_core.cluster.on_demand import Cluster
from texture_core.store import runs, snapshots
from texture_core.store.backend import Files
from texture_core.store.manifest import Snapshot
from texture_core.store.tables import receipts
from texture_core.store.upkeep.collection import delete


def publish(
    files: Files, latest: Snapshot, draft: Snapshot, spent: Sequence[str], cluster: Cluster
) -> Snapshot:
    """Publish the draft if it differs from ``latest``, and return the newest snapshot.

    Raises ``LostRace`` if another writer has published meanwhile. The ``spent`` files are deleted,
    except the receipts of a run that is still going, which needs them to plan again.
    """
    snapshot = latest
    if draft != latest:
        snapshot = snapshots.publish(files, draft, cluster.run)
        snapshots.keep_reserve(files, len(snapshot.partitions))
    unused = set(spent).difference(latest.blobs, snapshot.blobs)
    authors = {path: receipts.author(path) for path in unused if path.startswith(receipts.FOLDER)}
    live = {run for run in set(authors.values()) - {cluster.run} if runs.is_running(files, run)}
    delete(files, [path for path in unused if authors.get(path) not in live], cluster.map)
    return snapshot
