"""What a plan will cost, from trying a few of its files without storing anything."""

from __future__ import annotations

import pickle
import secrets
import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
import pandas as pd

from texture_core.cluster.child import Watch
from texture_core.cluster.isolation import Guard, run_isolated, stop_children
from texture_core.errors import TextureError
from texture_core.inputs.listing import Listing
from texture_core.pipeline.extraction import Extraction
from texture_core.pipeline.plan import Plan
from texture_core.pipeline.planes import FileWork
from texture_core.store import items, receipts
from texture_core.store.backend import LocalFiles

_SAMPLE_FILES = 12
_SAMPLE_PLANES = 8
_OVERHEAD_PER_IMAGE = 1000
"""Bytes for an image's search vector and its row."""
_AMPLE = 50
"""Decoded and compressed again, pixels are never this many times their file's size."""


@dataclass(frozen=True)
class Estimate:
    cpu_seconds: float = 0
    disk_bytes: int = 0


def estimate(plan: Plan, listing: Listing, guard: Guard) -> Estimate:
    unread = items.among(listing.files["file"], plan.to_measure["file"])
    files = pd.concat([plan.to_read, listing.files[unread]])
    if files.empty:
        return Estimate()
    count = min(_SAMPLE_FILES, len(files))
    middles = ((np.arange(count) + 0.5) * len(files) / count).astype(int)
    sample = files.sort_values("size").iloc[middles]
    (work,) = plan.file_work(sample, [slice(0, count)])

    guard = replace(guard, run=secrets.token_hex(8))
    try:
        task = pickle.dumps(partial(_try_out, plan.extraction, work, sample["size"].tolist()))
        seconds, stored = pickle.loads(run_isolated(guard, task))
    finally:
        stop_children(guard.run)
    return Estimate(seconds * len(files) / count, int(stored * len(files) / count))


def refuse_if_too_large(plan: Plan, listing: Listing, guard: Guard, width: int) -> None:
    free = plan.extraction.files.free_bytes()
    pixels = int(plan.to_read["size"].sum())
    if free > _AMPLE * pixels + len(plan) * (4 * width + _OVERHEAD_PER_IMAGE):
        return
    if (needed := estimate(plan, listing, guard).disk_bytes) > free:
        raise TextureError(too_large(needed, free))


def too_large(needed: float, free: float) -> str:
    return (
        f"the run needs about {needed / 1e6:,.0f} MB, and the store's disk has {free / 1e6:,.0f} "
        "MB free. Store less with images.keep_pixels = false or images.max_side, or move the store."
    )


@dataclass(frozen=True)
class _Scales(LocalFiles):
    """Weighs what would be written."""

    sizes: list[int] = field(default_factory=list)

    def write(self, path: str, content: bytes) -> None:
        if not path.startswith(receipts.FOLDER) and not path.endswith(".json"):
            self.sizes.append(len(content))


def _try_out(
    extraction: Extraction, work: Sequence[FileWork], sizes: Sequence[int], watch: Watch
) -> tuple[float, float]:
    """Seconds and bytes for these files together."""
    scales = _Scales("")
    trial = replace(extraction, files=scales, max_planes=_SAMPLE_PLANES)
    trial.from_source(work, watch)  # imports and caches are paid for once, not for each image
    scales.sizes.clear()
    started = time.perf_counter()
    rows = items.to_frame(items.decode(trial.from_source(work, watch).table))
    seconds = time.perf_counter() - started

    # Of a long stack only the first planes were tried. Assume two bytes a pixel for the rest.
    area = rows["source_height"].astype(float) * rows["source_width"]
    tried = area.groupby(rows["file"]).agg(["size", "sum"]).loc[[file.file for file in work]]
    whole = tried["size"].where(
        tried["size"] < _SAMPLE_PLANES, tried["size"] * (sizes / (2 * tried["sum"])).clip(lower=1)
    )
    scale = whole.sum() / len(rows)
    return seconds * scale, (sum(scales.sizes) + _OVERHEAD_PER_IMAGE * len(rows)) * scale
