"""What `status` shows of a store. The manifest has it all, so no heavy library is loaded."""

from __future__ import annotations

import json
from collections import Counter
from dataclasses import dataclass

from texture_core.store import snapshots
from texture_core.store.backend import Files
from texture_core.store.manifest import Snapshot
from texture_core.store.pieces import read_blob


@dataclass(frozen=True)
class Overview:
    snapshot: Snapshot
    counts: dict[str, int]
    unfinished: bool
    """A run stopped before every image had its prediction and its place in the search index."""


def overview(files: Files) -> Overview:
    snapshot = snapshots.latest(files)
    if snapshot.items:
        return _of_format_1(files, snapshot, snapshot.items)
    return Overview(snapshot, snapshot.counts, not snapshot.is_finished)


def _of_format_1(files: Files, snapshot: Snapshot, items: str) -> Overview:
    """Its manifest lacks the classes' sizes and the marked images, so a few columns are read."""
    stored = json.loads(files.read(snapshots.manifest_path(snapshot.number)))["counts"]
    counts, model = snapshot.counts | stored, snapshot.models.get("")
    if model is None:
        return Overview(snapshot, counts, snapshot.index is None)

    import numpy as np
    import pyarrow as pa
    import pyarrow.parquet as pq

    fields = ["label", "in_training", "unfamiliar", "confidence"]
    table = pq.ParquetFile(pa.BufferReader(read_blob(files, items))).read(fields, use_threads=False)
    sizes = Counter(table["label"].filter(table["in_training"]).to_pylist())
    classes = {} if model.copied_from else {name: sizes[name] for name in model.classes}
    is_finished = counts["predicted"] >= counts["items"]
    if is_finished:  # otherwise the marks may be an earlier model's
        counts["unfamiliar"] = sum(chunk.true_count for chunk in table["unfamiliar"].chunks)
        if snapshot.review_below:
            counts["review"] = int(np.less(table["confidence"], snapshot.review_below).sum())
    snapshot = snapshot.but(models={"": model.but(class_sizes=classes)})
    return Overview(snapshot, counts, not is_finished)
