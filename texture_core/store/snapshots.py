"""Load and publish snapshots. A writer publishes by being first to create the next manifest."""

from __future__ import annotations

import json
import math
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime

from texture_core.errors import DamagedStoreError, TextureError, UsageError
from texture_core.locations import STORE_MARKER
from texture_core.store.backend import PARTIAL, Entry, Files
from texture_core.store.manifest import FORMAT, Snapshot
from texture_core.store.overlay import Overlay
from texture_core.store.pieces import checksum
from texture_core.version import __version__

RESERVE = "reserve"
"""Space that `gc` can give up on a full disk, since it must write before it may delete."""
_RESERVE_BYTES = 1 << 18
_PARTITIONS_A_RESERVE = 64
_MARKER = json.dumps({"format": FORMAT}).encode()
_GROUP = b'{"zarr_format": 3, "node_type": "group", "attributes": {}}'
_EXPIRED = b'{"expired": true}'


class LostRace(TextureError):
    """Another writer published first."""


def is_store(files: Files) -> bool:
    """Whether there is a store here. Raises if its format is newer than this release knows."""
    if not files.exists(STORE_MARKER):
        return False
    try:
        found = json.loads(files.read(STORE_MARKER))["format"]
    except (ValueError, KeyError, TypeError):
        raise TextureError(
            f"{STORE_MARKER} in {files.location} is damaged. "
            f'Restore it from a backup; in this release it holds {{"format": {FORMAT}}}.'
        ) from None
    _refuse_newer(files, found)
    return True


def _refuse_newer(files: Files, found: int) -> None:
    if found > FORMAT:
        raise TextureError(
            f"{files.location} has store format {found}, and texture-core {__version__} reads "
            f"formats up to {FORMAT}. Upgrade texture-core."
        )


def check_claimable(files: Files) -> bool:
    """Whether the store exists. Raises for a place that holds anything that is not ours."""
    if is_store(files):
        return True
    try:
        is_taken = any(not entry.path.endswith(PARTIAL) for entry in files.walk())
    except NotADirectoryError:
        is_taken = True
    if is_taken and not is_store(files):  # a racing run may have just claimed it
        raise UsageError(
            f"{files.location} holds other data and is not a texture-core store. "
            "Set `store` to a new path."
        )
    return False


def create_store(files: Files) -> None:
    if not check_claimable(files):
        files.create(STORE_MARKER, _MARKER)  # a disk that cannot publish is refused here
    create_groups(files, [""])
    keep_reserve(files, 0)


def keep_reserve(files: Files, partitions: int) -> None:
    """Keep the reserve large enough for a manifest, which grows with the partitions."""
    size = _RESERVE_BYTES * (1 + partitions // _PARTITIONS_A_RESERVE)
    if files.free_bytes() < math.inf and not (
        files.exists(RESERVE) and files.read_ranges(RESERVE, [(size - 1, size)])[0]
    ):
        files.write(RESERVE, os.urandom(size))


def create_groups(files: Files, folders: list[str]) -> None:
    for folder in folders:
        path = f"{folder}/zarr.json".lstrip("/")
        if not files.exists(path):
            files.write(path, _GROUP)


def manifest_path(number: int) -> str:
    return f"snapshots/{number:08}.json"


def manifests(files: Files) -> dict[int, Entry]:
    """Return each manifest's entry, in order of number."""
    return {
        int(match[1]): entry
        for entry in sorted(files.walk("snapshots"))
        if (match := re.fullmatch(r"snapshots/(\d+)\.json", entry.path))
    }


def load(files: Files, number: int) -> Snapshot | None:
    """Return the snapshot with this number, or None if it has expired."""
    path = manifest_path(number)
    try:
        content = files.read(path)
        if content == _EXPIRED:
            return None
        manifest = json.loads(content)
        _refuse_newer(files, manifest["format"])
        sound = manifest.pop("checksum") == checksum(manifest)
    except FileNotFoundError:
        raise DamagedStoreError(files.location, path, "is missing") from None
    except (ValueError, KeyError, TypeError):
        sound = False
    if not sound:
        raise DamagedStoreError(files.location, path, "does not match its digest")
    return Snapshot.model_validate(manifest)


def standing(files: Files) -> Iterator[Snapshot]:
    """The snapshots that have not expired."""
    for number, entry in manifests(files).items():
        if not is_expired(entry) and (snapshot := load(files, number)):
            yield snapshot


def latest_number(files: Files) -> int:
    return max(manifests(files), default=0)


def latest(files: Files) -> Snapshot:
    while number := latest_number(files):
        if snapshot := load(files, number):
            return snapshot
        if number == latest_number(files):  # otherwise it expired while we looked
            raise DamagedStoreError(files.location, manifest_path(number + 1), "is missing")
    return Snapshot()


def current_format(files: Files, snapshot: Snapshot) -> Snapshot:
    """The snapshot itself, or for an older format a draft whose new tables go to ``files``."""
    if snapshot.format == FORMAT:
        return snapshot
    from texture_core.store.migration import migrated

    return migrated(files, snapshot)


def for_reading(files: Files) -> tuple[Files, Snapshot]:
    """The newest snapshot. An older format is converted in memory, and the store stays as it is."""
    snapshot = latest(files)
    if snapshot.format != FORMAT:
        files = Overlay(files.location, files.shared)
    return files, current_format(files, snapshot)


def open_latest(location: str) -> tuple[Files, Snapshot]:
    files, snapshot = for_reading(open_existing(location))
    if not snapshot.partitions:
        raise TextureError(f"no run has finished in {location} yet. See `texture-core status`.")
    return files, snapshot


def open_existing(location: str) -> Files:
    """Open a store, in which new files get the permissions that its last job asked for."""
    files = Files.at(location)
    if not is_store(files):
        raise TextureError(f"there is no store at {location}. `texture-core run` creates it.")
    with suppress(DamagedStoreError):
        return Files.at(location, latest(files).shared)
    return files


def publish(files: Files, draft: Snapshot, run: str) -> Snapshot:
    """Publish ``draft`` as the successor of the snapshot whose number it carries."""
    columns = {c for p in draft.partitions for c in (*p.columns, *p.partial_columns)}
    create_groups(files, sorted({"features", "index", *columns}))
    if draft.format == FORMAT and files.read(STORE_MARKER) != _MARKER:
        files.write(STORE_MARKER, _MARKER)
    snapshot = draft.but(
        number=draft.number + 1, run=run, created=datetime.now(UTC), version=__version__
    )
    manifest = json.loads(snapshot.model_dump_json())
    content = json.dumps({**manifest, "checksum": checksum(manifest)})
    if not files.create(manifest_path(snapshot.number), content.encode()):
        raise LostRace(f"other runs keep publishing to {files.location}. Try again when they end.")
    return snapshot


def expire(files: Files, number: int) -> None:
    """Empty a manifest. It is not deleted, or a stale run could publish under its number."""
    files.write(manifest_path(number), _EXPIRED)


def is_expired(manifest: Entry) -> bool:
    return manifest.size == len(_EXPIRED)
