"""The task that measures one batch of files or items, and writes its receipts."""

from __future__ import annotations

import gc
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import pyarrow as pa

from texture_core.cluster.tasks import current_watch
from texture_core.errors import TextureError
from texture_core.pipeline.plan.backlog import BATCH_ITEMS, backlog_of
from texture_core.pipeline.plan.batches import Batch
from texture_core.pipeline.worker.measuring import Extraction, Measurer
from texture_core.pipeline.worker.merging import ReceiptRange

_MANY_DEATHS = 10
_DEATH_SHARE = 0.05


@dataclass(frozen=True)
class Outcome:
    receipts: list[ReceiptRange]
    done: int
    """In the units of ``Load.items``."""
    extracted: int
    deaths: list[str]
    """A message for each image that killed a process for the first time."""


def extract_batch(batch: Batch, extraction: Extraction) -> Outcome:
    backlog = backlog_of(extraction.files, batch.demand)
    if batch.of_files:
        files = backlog.files[batch.rows]
    else:
        items = backlog.share(batch.rows)
        files = [backlog.by_name[name] for name in items["file"].unique().to_pylist()]
    fatal = [f"{unit} {death.cause}" for unit, death in current_watch.get().fatal.items()]
    deaths = fatal[sum(file.deaths for file in files) :]
    refuse_many_deaths(deaths)

    measurer = Measurer(extraction, backlog.known.items)
    _tune_memory()
    receipts = []

    def write_receipt() -> None:
        if (receipt := measurer.finish()).files:
            path = receipt.write(extraction.files, extraction.run)
            receipts.append(ReceiptRange.of(path, receipt))

    if batch.of_files:
        for file in files:
            measurer.read_file(file, batch.most_items)
            if measurer.waiting > 2 * BATCH_ITEMS:  # a few files can hold very many objects
                write_receipt()
    else:
        measurer.complete(items, backlog.by_name)
    write_receipt()
    done = sum(file.items for file in files) if batch.of_files else len(items)
    return Outcome(receipts, done, measurer.extracted, deaths)


@cache
def _tune_memory() -> None:
    gc.freeze()  # searching the libraries for garbage would slow every object
    pa.set_memory_pool(pa.system_memory_pool())  # Arrow's own holds on to a large file's tables


def refuse_many_deaths(deaths: Sequence[str], tried: int = 0) -> None:
    """Stop the job if so many images kill their process that the files are unlikely to be why."""
    if len(deaths) >= max(_MANY_DEATHS, _DEATH_SHARE * tried):
        raise TextureError(
            f"{len(deaths)} images killed their process; the last, {deaths[-1]}. So many point to "
            "the code, the limits or the machine, so the job stopped. If the files are at fault, "
            "leave them out with images.exclude."
        )
