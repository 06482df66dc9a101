"""Fit the projection behind the search index, on the workers, while the driver trains."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from texture_core.cluster.on_demand import Cluster
from texture_core.cluster.tasks import Pending
from texture_core.job.method import Method
from texture_core.learning.examples import Block
from texture_core.learning.search.similarity import SAMPLE_ROWS, Projection
from texture_core.store.backend import Files
from texture_core.store.manifest import Snapshot, StoredIndex
from texture_core.store.pieces import MODELS, key_of, read_blob, write_blob
from texture_core.store.places import Vectors, place_fields
from texture_core.store.tables import rows
from texture_core.store.tables.contents import PARTITION_BITS, Contents, Numbers
from texture_core.store.tables.items import contents_of, holds

_DIGITS = (64 - PARTITION_BITS) // 4
"""The number of a digest's hexadecimal digits that the lists of contents keep."""
_GATHERED_ROWS = 256


@dataclass(frozen=True)
class Indexing:
    index: StoredIndex | None
    """It has no ``path`` while ``fitting`` is under way, and is None if no image has features."""
    fitting: Pending[str] | None = None


def start_index(files: Files, draft: Snapshot, method: Method, cluster: Cluster) -> Indexing:
    """Start to fit the projection, unless the store's own still serves.

    It is fitted on the images with the lowest digests, a sample that does not depend on the order
    in which images came. A new projection means embedding every image again, so a large store
    keeps its own while at least half of its sample would still be chosen.
    """
    # What is left out follows from the families, which the columns name already.
    implied = ("signature", "needs_evidence")
    scaling = [{k: v for k, v in vars(b).items() if k not in implied} for b in method.blocks()]
    key = key_of(method.columns, scaling)
    if draft.counts["items"] <= SAMPLE_ROWS and any(c.endswith("grid") for c in method.columns):
        key = key_of(key, sum(partition.grids for partition in draft.partitions))
    checked = key_of([(p.digests, set(method.columns) <= set(p.columns)) for p in draft.partitions])
    old = draft.index if draft.index and draft.index.key == key else None
    if old and old.checked == checked:
        return Indexing(old)

    workers = cluster.for_tables(len(draft.partitions))
    heads, holders = workers.submit(
        "sample", partial(Contents.of(files, draft).lowest, SAMPLE_ROWS)
    ).result()
    if old and (kept := _if_it_still_serves(files, old, heads)):
        return Indexing(kept.but(checked=checked))
    work = [(draft.partitions[k].items, heads[holders == k]) for k in np.unique(holders).tolist()]
    found = cluster.map("locate", partial(_sampled_rows, files, method.columns), work)
    sample = pa.concat_tables(list(filter(len, found)) or [pa.table({"digest": []})]).sort_by(
        "digest"
    )
    if not len(sample):
        return Indexing(None)

    workers, vectors = cluster.workers(), Vectors.of(sample, method.columns)
    batches = list(vectors.batches(_GATHERED_ROWS))
    gathered = [workers.submit("gather", partial(vectors[batch].read, files)) for batch in batches]
    fit = partial(_fit, files, method.blocks(), np.concatenate(batches))
    if len(heads) < SAMPLE_ROWS:  # a small store fits again once the rest have their features
        heads = contents_of(sample) >> PARTITION_BITS
    index = StoredIndex(key=key, path="", sample=_listed(files, heads.tolist()), checked=checked)
    return Indexing(index, workers.submit("fit-index", fit, *gathered))


def _listed(files: Files, heads: list[int]) -> str:
    lines = "\n".join(f"{head:0{_DIGITS}x}" for head in heads)
    return write_blob(files, MODELS, lines.encode(), ".txt")


def _if_it_still_serves(files: Files, index: StoredIndex, heads: Numbers) -> StoredIndex | None:
    """Return the index if enough of its sample is unchanged.

    An image that left the sample may have been deleted, so a zero takes its digest's place.
    """
    fitted_on = [int(digest[:_DIGITS], 16) for digest in read_blob(files, index.sample).split()]
    shared = set(fitted_on).intersection(heads.tolist())
    is_same = len(shared) == len(fitted_on) == len(heads)
    if not (is_same or len(fitted_on) == len(heads) == SAMPLE_ROWS <= 2 * len(shared)):
        return None
    left = [head if head in shared else 0 for head in fitted_on]
    return index if left == fitted_on else index.but(sample=_listed(files, left))


def _sampled_rows(files: Files, columns: list[str], wanted: tuple[str, Numbers]) -> pa.Table:
    items = rows.read_table(files, wanted[0])
    items = items.filter(holds(items, columns))
    heads, first = np.unique(contents_of(items) >> PARTITION_BITS, return_index=True)
    chosen = items.take(first[np.isin(heads, wanted[1])])
    return chosen.select(["digest", *place_fields(columns)]) if len(chosen) else chosen


def _fit(
    files: Files, blocks: Sequence[Block], order: NDArray[np.intp], *parts: NDArray[np.float32]
) -> str:
    sample = np.concatenate(parts)[np.argsort(order)]
    return write_blob(files, MODELS, Projection.fit(sample, blocks).to_bytes(), ".npz")
