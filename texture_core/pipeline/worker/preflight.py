"""What every worker must share with the driver, checked before it gets any work."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib import import_module
from typing import Any

from texture_core.errors import TextureError, WorkerMismatch
from texture_core.features import Feature, warm_up
from texture_core.inputs.sources.source import Source
from texture_core.locations import STORE_MARKER
from texture_core.store import runs
from texture_core.store.backend import Files

_REMEDY = "Mount it at the same path, or for S3 give the worker the same AWS settings."


def sees_the_store(files: Files, run: str | None = None) -> None:
    """Raise unless this worker sees the store. With ``run``, a stale copy of it is refused too."""
    try:
        is_there = runs.load(files, run) is not None if run else files.exists(STORE_MARKER)
    except OSError:
        is_there = False
    if not is_there:
        raise WorkerMismatch(f"does not see the store {files.location}. {_REMEDY}")


@dataclass(frozen=True)
class Preflight:
    files: Files
    run: str
    source: Source
    landmarks: Mapping[str, object]
    """Stamps of a few source files that a worker must see too. Local workers get none."""
    features: Mapping[str, dict[str, Any]]
    """``[[features]]`` tables, by key."""

    def __call__(self) -> None:
        for key, table in self.features.items():
            try:
                same = Feature.from_table(table).key == key
            except TextureError as error:
                raise WorkerMismatch(f"cannot load {table['kind']}: {error}") from None
            if not same:
                raise WorkerMismatch(
                    f"has another version of {table['kind']}. Install the same code there."
                )
        if self.landmarks:
            sees_the_store(self.files, self.run)
            if not self._sees_the_source():
                raise WorkerMismatch(
                    f"does not see the same images at {self.source.root}. {_REMEDY}"
                )
        import_module("pandas")  # Arrow will want it, and now the cluster is still starting

    def _sees_the_source(self) -> bool:
        try:
            seen = self.source.landmarks()
        except (OSError, TextureError):
            return False
        return any(seen.get(name) == stamp for name, stamp in self.landmarks.items())


def compile_kernels(tables: Sequence[dict[str, Any]]) -> None:
    warm_up([Feature.from_table(table).family for table in tables])
