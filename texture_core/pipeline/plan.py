"""Which files must be read and which stored images measured, and in what batches."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from texture_core.cluster.child import Task
from texture_core.inputs.listing import Listing
from texture_core.pipeline.changes import is_current
from texture_core.pipeline.extraction import ACCOUNT_FIELDS, Extraction, Outcome, StoredWork
from texture_core.pipeline.planes import LISTED_FIELDS, FileWork
from texture_core.store import items
from texture_core.store.items import MASKS, OK, PIXELS, among, holds

_BATCH_BYTES = 64 << 20
_BATCH_FILES = 256
_BATCH_STACK_IMAGES = 1024
_SMALLEST_TAIL = 16
_STORED_FIELDS = ["id", *ACCOUNT_FIELDS, "digest", "channels", "height", "width", "masked"]


@dataclass(frozen=True)
class Plan:
    extraction: Extraction
    to_read: pd.DataFrame
    """Rows of the listing, in id order."""
    to_measure: pd.DataFrame
    """Items whose pixels are stored, but not all of their features."""
    table: pd.DataFrame

    def __len__(self) -> int:
        return len(self.to_read) + len(self.to_measure)

    def tasks(self, threads: Callable[[], int]) -> Iterator[Task[Outcome]]:
        """``threads`` is asked anew for each batch, since workers may join."""
        largest = _BATCH_STACK_IMAGES if self.extraction.source.stack else _BATCH_FILES
        spans = batches(self.to_read["size"].to_numpy(), largest, threads)
        for work in self.file_work(self.to_read, spans):
            yield partial(self.extraction.from_source, work)

        if len(self.to_measure):
            rows = self.to_measure.sort_values(items.place_fields([PIXELS]))
            fields = [*_STORED_FIELDS, *items.place_fields([PIXELS, MASKS])]
            sizes = rows["height"].to_numpy(np.int64) * rows["width"].to_numpy(np.int64)
            held = self._held(rows)
            rows = rows.reindex(columns=fields, fill_value=0)
            for span in batches(sizes, _BATCH_FILES, threads):
                records = ({str(k): v for k, v in r.items()} for r in rows[span].to_dict("records"))
                yield partial(
                    self.extraction.from_store, list(map(StoredWork, records, held[span]))
                )

    def file_work(self, files: pd.DataFrame, spans: Iterable[slice]) -> Iterator[list[FileWork]]:
        """The work for each span of ``files``, made only when it is asked for."""
        known = self.table.loc[self.table["status"] == OK]
        position = items.find(known["file"], files["file"])
        order = np.flatnonzero(position >= 0)
        order = order[np.argsort(position[order], kind="stable")]
        position, digests, held = (
            position[order],
            known["digest"].array[order],
            self._held(known)[order],
        )
        columns = [files[field].array for field in LISTED_FIELDS]
        for span in spans:
            planes = slice(*np.searchsorted(position, [span.start, span.stop]))
            by_file: dict[int, dict[str, frozenset[str]]] = defaultdict(dict)
            for k, digest, stored in zip(
                position[planes], digests[planes], held[planes], strict=True
            ):
                by_file[int(k)][digest] = stored
            values = [column[span].tolist() for column in columns]
            values.append([by_file.get(k, {}) for k in range(span.start, span.stop)])
            yield list(map(FileWork, *values))

    def _held(self, rows: pd.DataFrame) -> NDArray[np.object_]:
        """Each row's set of stored columns. Equal sets are one object, and so pickle once."""
        columns = self.extraction.columns
        flags = np.column_stack([np.ones(len(rows), bool), *(holds(rows, [c]) for c in columns)])
        packed = np.ascontiguousarray(flags).view(f"V{flags.shape[1]}").ravel()
        _, first, kind = np.unique(packed, return_index=True, return_inverse=True)
        sets = np.empty(len(first), object)
        sets[:] = [frozenset(np.compress(flags[k, 1:], columns).tolist()) for k in first]
        return sets[kind]


def make_plan(
    extraction: Extraction,
    table: pd.DataFrame,
    listing: Listing,
    skip: Collection[str],
    wanted: NDArray[np.bool_] | None = None,
) -> Plan:
    """With ``wanted``, only those items are considered, and no new files."""
    lacking = (table["status"] == OK).to_numpy() & ~holds(table, extraction.columns)
    has_pixels = holds(table, [PIXELS, MASKS])
    stale = ~is_current(table, listing, extraction.options.max_pixels) | (lacking & ~has_pixels)

    files = listing.files
    unknown = ~among(files["file"], table["file"])
    if wanted is not None:
        lacking, stale, unknown = lacking & wanted, stale & lacking & wanted, unknown & False
    chosen = among(files["file"], table["file"][stale]) | unknown
    chosen &= ~among(files["file"], pd.Series(list(skip), dtype=str))
    to_read = files if chosen.all() else files[chosen]
    if not listing.source.stack:
        to_read = to_read.sort_values("file")
    to_measure = table[lacking & has_pixels & ~among(table["file"], to_read["file"])]
    return Plan(extraction, to_read, to_measure, table)


def batches(sizes: NDArray[np.int64], largest: int, threads: Callable[[], int]) -> Iterator[slice]:
    """Batches shrink towards the end, so that every thread has work until then."""
    ends = np.cumsum(sizes)
    start = 0
    while start < len(sizes):
        smallest = min(_SMALLEST_TAIL, -(-len(sizes) // threads()))
        share = max(smallest, (len(sizes) - start) // (2 * threads()))
        fitting = int(np.searchsorted(ends, ends[start] - sizes[start] + _BATCH_BYTES, "right"))
        stop = max(start + 1, min(start + share, start + largest, fitting))
        yield slice(start, stop)
        start = stop
