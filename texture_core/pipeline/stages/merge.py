"""Take receipts into the partitions: this run's own, or those of runs that never published."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise

from texture_core.cluster.on_demand import Cluster
from texture_core.pipeline.plan.backlog import may_lack
from texture_core.pipeline.worker import merging
from texture_core.pipeline.worker.failures import Failures
from texture_core.pipeline.worker.measuring import Extraction
from texture_core.pipeline.worker.merging import ReceiptRange
from texture_core.pipeline.worker.reconciling import Span
from texture_core.store.backend import Files
from texture_core.store.manifest import Partition, Snapshot
from texture_core.store.tables import partitions, receipts

_MOST_PARTITIONS = 4
"""One task merges about this many partitions' worth of new items at most.

Files can turn out to hold far more items than their listing suggested.
"""


@dataclass(frozen=True)
class Extracted:
    draft: Snapshot
    spent: list[str] = field(default_factory=list)
    """The receipts and earlier tables that the draft replaces, to delete once it is published."""
    failures: Failures = field(default_factory=Failures)

    def then(self, later: Extracted) -> Extracted:
        return Extracted(later.draft, self.spent + later.spent, self.failures + later.failures)


def adopt(draft: Snapshot, extraction: Extraction, cluster: Cluster) -> Extracted:
    """If anything is lacking, take what is still true from every receipt in the store."""
    if not any(may_lack(partition, extraction.columns) for partition in draft.partitions):
        return Extracted(draft)
    files, paths = extraction.files, receipts.paths(extraction.files)
    found = cluster.map("adopt", partial(merging.adoptable, files, extraction.terms), paths)
    merged = merge(files, draft, list(filter(None, found)), cluster, final=False)
    return Extracted(merged.draft, [*paths, *merged.spent])


def merge(
    files: Files, draft: Snapshot, new: Sequence[ReceiptRange], cluster: Cluster, *, final: bool
) -> Extracted:
    touched: dict[int, list[ReceiptRange]] = defaultdict(list)
    for receipt in new:
        for number in partitions.overlapping(draft.partitions, receipt.first, receipt.last):
            touched[number].append(receipt)
    work = [part for k, own in touched.items() for part in _parts(draft.partitions[k], own)]
    merged = list(cluster.map("merge", partial(merging.merge, files, draft.stack, final), work))

    now = [partition for k, partition in enumerate(draft.partitions) if k not in touched]
    now += [partition for result in merged for partition in result.partitions]
    now.sort(key=lambda partition: partition.first)
    failures = sum((result.failures for result in merged), Failures())
    replaced = [table for k in touched for table in draft.partitions[k].tables]
    return Extracted(draft.but(partitions=now), [*(r.path for r in new), *replaced], failures)


def _parts(partition: Partition, own: list[ReceiptRange]) -> Iterator[tuple[Span, list[str]]]:
    cuts, items = [partition.first], 0
    for receipt in sorted(own, key=lambda receipt: receipt.first):
        if items >= _MOST_PARTITIONS * partitions.SIZE and receipt.first > cuts[-1]:
            cuts.append(receipt.first)
            items = 0
        items += receipt.items
    for start, stop in pairwise([*cuts, partition.stop]):
        yield (
            Span(start, stop, partition),
            [r.path for r in own if r.first < stop and r.last >= start],
        )
