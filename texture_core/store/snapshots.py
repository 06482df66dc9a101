"""Numbered manifests. Creating the next number, only if absent, is what publishes a snapshot."""

from __future__ import annotations

import json
import math
import os
import re
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

import xxhash
from pydantic import BaseModel, ConfigDict

from texture_core.errors import DamagedStoreError, TextureError, UsageError
from texture_core.locations import STORE_MARKER
from texture_core.store.backend import PARTIAL, Entry, Files
from texture_core.version import __version__

FORMAT = 1
RESERVE = "reserve"
"""Space that `gc` can give up on a full disk, since it must write before it may delete."""
_RESERVE_BYTES = 1 << 18
_GROUP = b'{"zarr_format": 3, "node_type": "group", "attributes": {}}'
_EXPIRED = b'{"expired": true}'


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)


class StoredFeature(Record):
    key: str
    table: dict[str, Any]
    """The ``[[features]]`` table, with every parameter resolved."""
    working_side: int | None = None
    """The longest side at which it looks at an image; None for full size."""


class StoredRecipe(Record):
    name: str | None = None
    """None when the job listed its own features."""
    features: list[StoredFeature] = []
    model: dict[str, Any] = {}


class StoredModel(Record):
    key: str
    path: str
    settings: dict[str, Any]
    classes: list[str]
    training_images: int
    recipe: StoredRecipe
    reading: dict[str, Any]
    copied_from: str | None = None
    evaluation_key: str | None = None
    evaluation: dict[str, Any] | None = None
    comparison: dict[str, Any] | None = None
    winner: list[dict[str, Any]] = []
    """The ``[[features]]`` tables that won the comparison."""
    notes: list[str] = []


class StoredIndex(Record):
    key: str
    """What the projection was fitted for: the families and their weights."""
    path: str
    sample: str
    """A blob with the digests of the images that it was fitted on."""


class Snapshot(Record):
    number: int = 0
    """Zero for a store with nothing published yet."""
    format: int = FORMAT
    version: str = __version__
    run: str = ""
    created: datetime | None = None
    shared: bool = False
    source: str = ""
    masks: str | None = None
    stack: bool = False
    label_file: str | None = None
    reading: dict[str, Any] = {}
    """The ingest settings: ``channel`` and ``max_side``."""
    failures_key: str = ""
    """The version and limits under which the failed files were tried."""
    recipe: StoredRecipe = StoredRecipe()
    items: str | None = None
    columns: str | None = None
    """A blob with the names of the feature columns."""
    counts: dict[str, int] = {}
    model: StoredModel | None = None
    index: StoredIndex | None = None
    review_below: float | None = None

    @property
    def blobs(self) -> list[str]:
        paths = [self.items, self.columns, self.model and self.model.path]
        paths += [self.index.path, self.index.sample] if self.index else []
        return [path for path in paths if isinstance(path, str)]


class LostRace(TextureError):
    """Another writer published first."""


def is_store(files: Files) -> bool:
    """Raises for a format newer than this release knows."""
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
        files.write(STORE_MARKER, json.dumps({"format": FORMAT}).encode())
    create_groups(files, [""])
    if not files.exists(RESERVE) and files.free_bytes() < math.inf:
        files.write(RESERVE, os.urandom(_RESERVE_BYTES))


def create_groups(files: Files, folders: list[str]) -> None:
    for folder in folders:
        path = f"{folder}/zarr.json".lstrip("/")
        if not files.exists(path):
            files.write(path, _GROUP)


def manifest_path(number: int) -> str:
    return f"snapshots/{number:08}.json"


def manifests(files: Files) -> dict[int, Entry]:
    """In order of number."""
    return {
        int(match[1]): entry
        for entry in sorted(files.walk("snapshots"))
        if (match := re.fullmatch(r"snapshots/(\d+)\.json", entry.path))
    }


def _checksum(manifest: dict[str, Any]) -> str:
    return xxhash.xxh3_64_hexdigest(json.dumps(manifest, sort_keys=True).encode())


def load(files: Files, number: int) -> Snapshot | None:
    """None for a snapshot that has expired."""
    path = manifest_path(number)
    try:
        content = files.read(path)
        if content == _EXPIRED:
            return None
        manifest = json.loads(content)
        _refuse_newer(files, manifest["format"])
        sound = manifest.pop("checksum") == _checksum(manifest)
    except FileNotFoundError:
        raise DamagedStoreError(files.location, path, "is missing") from None
    except (ValueError, KeyError, TypeError):
        sound = False
    if not sound:
        raise DamagedStoreError(files.location, path, "does not match its digest")
    return Snapshot.model_validate(manifest)


def latest_number(files: Files) -> int:
    return max(manifests(files), default=0)


def latest(files: Files) -> Snapshot:
    while number := latest_number(files):
        if snapshot := load(files, number):
            return snapshot
        if number == latest_number(files):  # otherwise it expired while we looked
            raise DamagedStoreError(files.location, manifest_path(number + 1), "is missing")
    return Snapshot()


def open_latest(location: str) -> tuple[Files, Snapshot]:
    files = open_existing(location)
    snapshot = latest(files)
    if not snapshot.items:
        raise TextureError(f"no run has finished in {location} yet. See `texture-core status`.")
    return files, snapshot


def open_existing(location: str) -> Files:
    """New files get the permissions that the store's last job asked for."""
    files = Files.at(location)
    if not is_store(files):
        raise TextureError(f"there is no store at {location}. `texture-core run` creates it.")
    with suppress(DamagedStoreError):
        return Files.at(location, latest(files).shared)
    return files


def publish(files: Files, draft: Snapshot, run: str) -> Snapshot:
    """Publish ``draft`` as the successor of the snapshot whose number it carries."""
    stamp = {"run": run, "created": datetime.now(UTC), "version": __version__, "format": FORMAT}
    snapshot = draft.model_copy(update={"number": draft.number + 1, **stamp})
    manifest = json.loads(snapshot.model_dump_json())
    content = json.dumps({**manifest, "checksum": _checksum(manifest)}, indent=1)
    if not files.create(manifest_path(snapshot.number), content.encode()):
        raise LostRace(f"other runs keep publishing to {files.location}. Try again when they end.")
    return snapshot


def expire(files: Files, number: int) -> None:
    """The number stays taken, or a stale run could publish under it."""
    files.write(manifest_path(number), _EXPIRED)


def is_expired(manifest: Entry) -> bool:
    return manifest.size == len(_EXPIRED)
