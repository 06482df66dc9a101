"""What extraction will cost, from trying a few of its files without storing anything."""

from __future__ import annotations

import pickle
import secrets
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from texture_core.cluster.isolation import Guard, run_isolated, stop_children
from texture_core.cluster.tasks import sandboxed
from texture_core.errors import TextureError
from texture_core.features import Feature
from texture_core.pipeline.plan.backlog import Load, sample
from texture_core.pipeline.worker.measuring import Extraction, Measurer
from texture_core.store.overlay import Overlay
from texture_core.store.tables.files import FileRow
from texture_core.store.tables.items import ItemRow
from texture_core.store.tables.rows import to_rows, to_table

_SAMPLE_ITEMS = 8
"""How many items of each sampled file are tried."""
_SAMPLE_PAIRS = 128
"""How many pairs of neighbouring objects or tiles are tried, in all the files together."""
_OVERHEAD_PER_IMAGE = 1000
"""Bytes for an image's search vector and its rows."""
_AMPLE = 50
"""Decoded and compressed again, pixels are never this many times their file's size."""


@dataclass(frozen=True)
class Estimate:
    cpu_seconds: float = 0
    disk_bytes: int = 0
    parts_a_file: float = 0
    """Objects, or tiles that are not blank."""


def estimate(loads: Sequence[Load], extraction: Extraction, guard: Guard) -> Estimate:
    if not loads:
        return Estimate()
    # A load's sample counts as often as its share of the files says.
    most = max(load.files for load in loads)
    files = sample([f for load in loads for f in load.sample[:: -(-most // load.files)]])
    guard = replace(guard, run=secrets.token_hex(8))
    try:
        task = sandboxed(partial(_try_parts if extraction.parts else _try_out, extraction, files))
        seconds, stored, found, usable = pickle.loads(run_isolated(guard, task))
    finally:
        stop_children(guard.run)
    scale = sum(load.files for load in loads) / len(files)
    if found:  # only some of a slide's tiles may be left to do
        scale = sum(load.items / (len(files) if load.of_files else found) for load in loads)
    return Estimate(seconds * scale, int(stored * scale), usable / len(files))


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


class _Trial(NamedTuple):
    """What the sampled files would cost together, and how many objects or tiles they have."""

    seconds: float
    bytes: float
    parts: float = 0
    usable_parts: float = 0


def _try_out(extraction: Extraction, files: Sequence[FileRow]) -> _Trial:
    """Scaled up from the first items of each file."""
    for _ in range(2):  # imports and caches are paid for once, not for each image
        scales, started = Overlay(extraction.files.location), time.perf_counter()
        measurer = Measurer(replace(extraction, files=scales), to_table(ItemRow))
        counts = [measurer.read_file(file, 0, limit=_SAMPLE_ITEMS) for file in files]
        tried = len(measurer.finish().items)
        seconds = time.perf_counter() - started
    scale = sum(counts) / tried if tried else 1
    return _Trial(seconds * scale, _stored(scales) * scale + _OVERHEAD_PER_IMAGE * sum(counts))


def _try_parts(extraction: Extraction, files: Sequence[FileRow]) -> _Trial:
    for file in files:  # imports and caches are paid for once
        if _try_parts_of(extraction, file, 4).usable_parts:
            break
    trials = [_try_parts_of(extraction, file, _SAMPLE_PAIRS // len(files)) for file in files]
    return _Trial(*map(sum, zip(*trials, strict=True)))


def _try_parts_of(extraction: Extraction, file: FileRow, pairs: int) -> _Trial:
    """The first of each pair pays for decoding, which in a run it would share with many others."""
    scales = Overlay(extraction.files.location)
    measurer = Measurer(replace(extraction, files=scales), to_table(ItemRow))
    started = time.perf_counter()
    planes = measurer.read_file(file, 0, limit=_SAMPLE_ITEMS)
    seconds, found = time.perf_counter() - started, measurer.finish().items
    found = found.filter(found["stale"])
    if not len(found):
        return _Trial(seconds, 0)

    firsts = np.arange(0, len(found), 2)
    firsts = np.sort(np.random.default_rng(0).permutation(firsts)[:pairs])
    chosen = np.add.outer(firsts, [0, 1]).reshape(-1)
    times = []
    for row in to_rows(ItemRow, found.take(chosen[chosen < len(found)])):
        started = time.perf_counter()
        measurer.read_again(file, [(row, {})])
        times.append(time.perf_counter() - started)
    parts = len(found) * max(planes / _SAMPLE_ITEMS, 1)
    scale = parts / len(times)
    usable = scale * measurer.finish().items["usable"].to_pylist().count(True)
    seconds = (seconds + times[0]) * planes / min(planes, _SAMPLE_ITEMS)
    seconds += parts * float(np.mean(times[1::2] or [0]))
    return _Trial(seconds, _stored(scales) * scale + _OVERHEAD_PER_IMAGE * usable, parts, usable)


def _stored(scales: Overlay) -> int:
    return sum(len(content) for path, content in scales.written.items() if "zarr.json" not in path)
