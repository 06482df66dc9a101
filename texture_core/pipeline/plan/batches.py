"""Cut backlogs into batches, each of which is one task."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from texture_core.pipeline.plan.backlog import BATCH_ITEMS, Demand, Load

BATCH_BYTES = 64 << 20
_BATCH_FILES = 256
_SMALLEST_TAIL = 16
_ITEMS_OF_ONE_FILE = 1024
_FILES_A_THREAD = 8
"""With fewer files than this for each thread, whole files cannot keep them evenly busy."""


@dataclass(frozen=True)
class Batch:
    demand: Demand
    of_files: bool
    rows: slice
    """A slice of the backlog's files if ``of_files`` is set, and otherwise of its items."""
    most_items: int
    """A file with more items is only listed now, and the next round shares its items out."""


def batches(loads: Sequence[Load], threads: Callable[[], int]) -> Iterator[Batch]:
    """Yield batches that shrink towards the end, so that every thread has work until then.

    ``threads`` is asked anew for each batch, since workers may join.
    """
    total = left = sum(load.items for load in loads)
    files = sum(load.files for load in loads)
    for load in loads:
        items_a_row, start = load.items / load.rows, 0
        largest = min(
            _BATCH_FILES * load.rows / load.files,
            BATCH_ITEMS / items_a_row,
            BATCH_BYTES * load.rows / max(load.bytes, 1),
        )
        while start < load.rows:
            share = max(min(_SMALLEST_TAIL, -(-total // threads())), left // (2 * threads()))
            stop = min(load.rows, start + max(1, int(min(largest, share / items_a_row))))
            most = _ITEMS_OF_ONE_FILE if files >= _FILES_A_THREAD * threads() else _SMALLEST_TAIL
            yield Batch(load.demand, load.of_files, slice(start, stop), most)
            left, start = left - round((stop - start) * items_a_row), stop
