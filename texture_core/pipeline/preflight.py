"""What every worker must share with the driver, checked before it gets any work."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from texture_core import locations
from texture_core.cluster.child import Watch
from texture_core.errors import TextureError, WorkerMismatch
from texture_core.features import Feature, kernels_are_cached, warm_up
from texture_core.inputs.walk import stamp_file
from texture_core.store import runs
from texture_core.store.backend import Files


@dataclass(frozen=True)
class Preflight:
    files: Files | None
    """None where the workers are on this machine."""
    run: str
    source: str
    witnesses: Mapping[str, object]
    features: Mapping[str, dict[str, Any]]
    """``[[features]]`` tables, by key."""

    def __call__(self, watch: Watch) -> None:
        for key, table in self.features.items():
            try:
                same = Feature.from_table(table).family.key == key
            except TextureError as error:
                raise WorkerMismatch(f"cannot load {table['kind']}: {error}") from None
            if not same:
                raise WorkerMismatch(
                    f"has another version of {table['kind']}. Install the same code there."
                )
        remedy = "Mount it at the same path, or for S3 give the worker the same AWS settings."
        if self.files and not _has_record(self.files, self.run):
            raise WorkerMismatch(f"does not see the store {self.files.location}. {remedy}")
        seen = witness(list(self.witnesses))
        if self.witnesses and not any(seen.get(k) == v for k, v in self.witnesses.items()):
            raise WorkerMismatch(f"does not see the same images at {self.source}. {remedy}")


def _has_record(files: Files, run: str) -> bool:
    try:
        return runs.load(files, run) is not None
    except OSError:
        return False


def witness(places: Sequence[str]) -> dict[str, object]:
    """Like a signature, but equal on a faithful copy of the source as well."""
    seen: dict[str, object] = {}
    for place in places:
        with suppress(OSError):
            size, stamp = stamp_file(place)
            seen[place] = stamp if locations.is_s3(place) else (size, int(os.path.getmtime(place)))
    return seen


def has_kernels(watch: Watch) -> bool:
    return kernels_are_cached()


def compile_kernels(tables: Sequence[dict[str, Any]], watch: Watch) -> None:
    warm_up([Feature.from_table(table).family for table in tables])
