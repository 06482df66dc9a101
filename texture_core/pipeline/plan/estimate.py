"""What extraction will cost, from trying a few of its files without storing anything."""

from __future__ import annotations

import io
import pickle
import secrets
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from texture_core.cluster.isolation import Guard, run_isolated, stop_children
from texture_core.cluster.tasks import sandboxed
from texture_core.errors import TextureError
from texture_core.features import Feature, kernels_are_cached
from texture_core.locations.s3 import as_file
from texture_core.pipeline.plan.backlog import Load, sample
from texture_core.pipeline.plan.batches import BATCH_BYTES
from texture_core.pipeline.worker.measuring import Extraction, Measurer
from texture_core.pipeline.worker.preflight import compile_kernels
from texture_core.store.backend import Content
from texture_core.store.overlay import Overlay
from texture_core.store.tables.files import FileRow
from texture_core.store.tables.items import ItemRow
from texture_core.store.tables.rows import to_rows, to_table

_SAMPLE_ITEMS = 8
"""How many items of each sampled file are tried."""
_SAMPLE_PAIRS = 128
"""How many pairs of neighbouring objects or tiles are tried, in all the files together."""
_SAMPLE_SECONDS = 4
"""After this long no further file is tried, since a single volume can take longer."""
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
        tables = list(extraction.features.values())
        if tables and not kernels_are_cached(table["kind"] for table in tables):
            compiling = sandboxed(partial(compile_kernels, tables))
            run_isolated(replace(guard, keeps_child=False), compiling)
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


@dataclass(frozen=True)
class _Scales(Overlay):
    """Weighs the shards that are written, and keeps nothing."""

    sizes: list[int] = field(default_factory=list, compare=False)

    def write(self, path: str, content: Content) -> None:
        if "zarr.json" not in path:
            self.sizes.append(as_file(content).seek(0, io.SEEK_END))


class _Sample:
    """The files, from the middle size outwards, for as long as there is time."""

    def __init__(self, files: Sequence[FileRow]) -> None:
        order = np.argsort(abs(np.arange(len(files)) - len(files) // 2), kind="stable")
        self._files, self._tried = [files[k] for k in order], 0

    def __iter__(self) -> Iterator[FileRow]:
        started = time.process_time()
        for file in self._files:
            yield file
            self._tried += 1
            if time.process_time() - started > _SAMPLE_SECONDS:
                return

    @property
    def scale(self) -> float:
        """From the files that were tried to all of them."""
        sizes = [max(file.size, 1) for file in self._files]
        return sum(sizes) / sum(sizes[: self._tried])


def _try_out(extraction: Extraction, files: Sequence[FileRow]) -> _Trial:
    """Scaled up from the first items of each file."""
    for _ in range(2):  # imports and caches are paid for once, not for each image
        scales, chosen = _Scales(extraction.files.location), _Sample(files)
        measurer = Measurer(replace(extraction, files=scales), to_table(ItemRow))
        started = time.perf_counter()
        counts = [measurer.read_file(file, 0, limit=_SAMPLE_ITEMS) for file in chosen]
        tried = len(measurer.finish().items)
        seconds = time.perf_counter() - started
        if seconds > _SAMPLE_SECONDS and files[0].size > BATCH_BYTES:
            break  # beside such large files they hardly count
    scale = sum(counts) / tried if tried else 1
    stored = sum(scales.sizes) * scale + _OVERHEAD_PER_IMAGE * sum(counts)
    return _Trial(seconds * scale * chosen.scale, stored * chosen.scale)


def _try_parts(extraction: Extraction, files: Sequence[FileRow]) -> _Trial:
    for file in files:  # imports and caches are paid for once
        if _try_parts_of(extraction, file, 4).usable_parts:
            break
    chosen = _Sample(files)
    trials = [_try_parts_of(extraction, file, _SAMPLE_PAIRS // len(files)) for file in chosen]
    return _Trial(*(sum(own) * chosen.scale for own in zip(*trials, strict=True)))


def _try_parts_of(extraction: Extraction, file: FileRow, pairs: int) -> _Trial:
    """The first of each pair pays for decoding, which in a run it would share with many others."""
    scales = _Scales(extraction.files.location)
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
    stored = sum(scales.sizes) * scale + _OVERHEAD_PER_IMAGE * usable
    return _Trial(seconds, stored, parts, usable)
