"""What extraction will cost, from trying a few of its files without storing anything."""

from __future__ import annotations

import pickle
import secrets
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

from texture_core.cluster.isolation import Guard, run_isolated, stop_children
from texture_core.cluster.tasks import sandboxed
from texture_core.errors import TextureError
from texture_core.features import Feature
from texture_core.pipeline.plan.backlog import Load, sample
from texture_core.pipeline.worker.measuring import Extraction, Measurer
from texture_core.store.overlay import Overlay
from texture_core.store.tables.files import FileRow
from texture_core.store.tables.items import ItemRow
from texture_core.store.tables.rows import to_table

_SAMPLE_ITEMS = 8
"""Of each file."""
_OVERHEAD_PER_IMAGE = 1000
"""Bytes for an image's search vector and its rows."""
_AMPLE = 50
"""Decoded and compressed again, pixels are never this many times their file's size."""


@dataclass(frozen=True)
class Estimate:
    cpu_seconds: float = 0
    disk_bytes: int = 0


def estimate(loads: Sequence[Load], extraction: Extraction, guard: Guard) -> Estimate:
    if not loads:
        return Estimate()
    # A load's sample counts as often as its share of the files says.
    most = max(load.files for load in loads)
    files = sample([f for load in loads for f in load.sample[:: -(-most // load.files)]])
    guard = replace(guard, run=secrets.token_hex(8))
    try:
        task = sandboxed(partial(_try_out, extraction, files))
        seconds, stored = pickle.loads(run_isolated(guard, task))
    finally:
        stop_children(guard.run)
    scale = sum(load.files for load in loads) / len(files)
    return Estimate(seconds * scale, int(stored * scale))


def refuse_if_too_large(loads: Sequence[Load], extraction: Extraction, guard: Guard) -> None:
    free = extraction.files.free_bytes()
    width = sum(len(Feature.from_table(t).family.columns) for t in extraction.features.values())
    pixels = sum(load.bytes for load in loads) * extraction.keep_pixels
    vectors = sum(load.items for load in loads) * (4 * width + _OVERHEAD_PER_IMAGE)
    if (
        free <= _AMPLE * pixels + vectors
        and (cost := estimate(loads, extraction, guard)).disk_bytes > free
    ):
        raise TextureError(too_large(cost.disk_bytes, free))


def too_large(needed: float, free: float) -> str:
    return (
        f"the run needs about {needed / 1e6:,.0f} MB, and the store's disk has {free / 1e6:,.0f} "
        "MB free. Store less with images.keep_pixels = false or images.max_side, or move the store."
    )


def _try_out(extraction: Extraction, files: Sequence[FileRow]) -> tuple[float, float]:
    """Seconds and bytes for these files together, scaled up from the first items of each."""
    for _ in range(2):  # imports and caches are paid for once, not for each image
        scales, started = Overlay(extraction.files.location), time.perf_counter()
        measurer = Measurer(replace(extraction, files=scales), to_table(ItemRow))
        counts = [measurer.read_file(file, 0, limit=_SAMPLE_ITEMS) for file in files]
        tried = len(measurer.finish().items)
        seconds = time.perf_counter() - started
    stored = sum(
        len(content) for path, content in scales.written.items() if "zarr.json" not in path
    )
    scale = sum(counts) / tried if tried else 1
    return seconds * scale, stored * scale + _OVERHEAD_PER_IMAGE * sum(counts)
