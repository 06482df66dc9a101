"""Fit the projection behind the search index, on a worker, while the driver trains."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from texture_core.cluster.child import Watch
from texture_core.learning.examples import Block
from texture_core.learning.search.similarity import SAMPLE_ROWS, Projection
from texture_core.pipeline.context import Context, Draft
from texture_core.pipeline.method import key_of
from texture_core.pipeline.training import MODELS
from texture_core.store import items
from texture_core.store.backend import Files
from texture_core.store.pieces import read_blob, write_blob
from texture_core.store.segments import Vectors
from texture_core.store.snapshots import StoredIndex

INDEX_FIELDS = items.place_fields([items.INDEX])


def start_projection(context: Context, draft: Draft) -> Callable[[Draft], Draft]:
    """Returns the function that waits for it and puts it in a later draft.

    It is fitted on the images with the lowest digests: a sample with no history. A new one means
    embedding every image again, so a large store keeps its projection while at least half of its
    sample would still be chosen.
    """
    files, method, old = context.files, context.method, draft.snapshot.index
    candidates = np.flatnonzero(items.holds(draft.table, method.columns))
    _, lowest = np.unique(_as_numbers(draft.table["digest"].iloc[candidates]), return_index=True)
    chosen = candidates[lowest[:SAMPLE_ROWS]]
    sample = draft.table["digest"].iloc[chosen].tolist()
    # A block's signature follows from its family, which the columns name already.
    scaling = [{k: v for k, v in vars(b).items() if k != "signature"} for b in method.blocks()]
    key = key_of(method.columns, scaling)
    if not sample or (old and old.key == key and _still_serves(files, old, sample)):
        return lambda later: later

    vectors = Vectors.of(draft.table, method.columns)[chosen]
    result = context.workers().start("fit-index", partial(_fit, files, vectors, method.blocks()))

    def finish(later: Draft) -> Draft:
        with context.journal.stage("fit the search index"):
            path = result()
        sample_path = write_blob(files, MODELS, "\n".join(sample).encode(), ".txt")
        index = StoredIndex(key=key, path=path, sample=sample_path)
        return later.changing(items.cleared(later.table, INDEX_FIELDS), index=index)

    return finish


def _as_numbers(digests: pd.Series) -> NDArray[np.uint64]:
    """Their first eight characters, which sort in a tenth of the memory that the texts would."""
    heads = pa.chunked_array(digests.str[:8]).cast(pa.binary(8)).combine_chunks()
    return np.frombuffer(heads.buffers()[1] or b"", ">u8", len(heads))


def _still_serves(files: Files, index: StoredIndex, sample: list[str]) -> bool:
    fitted_on = read_blob(files, index.sample).decode().split()
    shared = len(set(sample).intersection(fitted_on))
    return fitted_on == sample or len(fitted_on) == len(sample) == SAMPLE_ROWS <= 2 * shared


def _fit(files: Files, sample: Vectors, blocks: tuple[Block, ...], watch: Watch) -> str:
    return write_blob(files, MODELS, Projection.fit(sample.read(files), blocks).to_bytes(), ".npz")
