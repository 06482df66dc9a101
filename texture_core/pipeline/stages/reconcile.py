"""List the source, a partition's range at a time, and mark what is new, changed or gone."""

from __future__ import annotations

from bisect import bisect_right
from dataclasses import dataclass
from functools import partial

from texture_core.cluster.on_demand import Cluster
from texture_core.inputs.sources.source import Source
from texture_core.pipeline.events import Journal
from texture_core.pipeline.worker import reconciling
from texture_core.pipeline.worker.failures import Failures
from texture_core.pipeline.worker.reconciling import Rules, Span
from texture_core.store.backend import Files
from texture_core.store.manifest import Partition, Snapshot
from texture_core.store.tables import partitions

_LOST_MOUNT = (
    "it was a mount point, and is now empty; mount it, or drop its images with --allow-removal"
)


@dataclass(frozen=True)
class Listed:
    draft: Snapshot
    failures: Failures


def lost_mounts(source: Source, base: Snapshot) -> dict[str, str]:
    former = base.mounts if source.root == base.source else []
    return {folder: _LOST_MOUNT for folder in former if source.is_empty(folder)}


def reconcile(
    files: Files, draft: Snapshot, source: Source, rules: Rules, cluster: Cluster, journal: Journal
) -> Listed:
    """A range with many new files is listed bit by bit, so that no task holds all their names."""
    cuts = [partition.first for partition in draft.partitions[1:]]
    spans = list(map(Span, ["", *cuts], [*cuts, None], draft.partitions)) or [Span("", None, None)]
    found: list[Partition] = []
    mounts, failures, tasks = set[str](), Failures(), 0
    tables = [(one.first, one.files) for one in draft.partitions if draft.reading.get("volumes")]
    list_span = partial(reconciling.list_span, source, files, tables, 2 * partitions.SIZE)
    compare = partial(reconciling.reconcile, files, source, rules, draft.mounts)
    with journal.stage("list"):
        while spans:
            tasks += len(spans)
            workers = cluster.for_tables(tasks)
            graph = [*spans]
            spans.clear()
            for _, result in workers.completed(
                workers.submit(
                    "reconcile",
                    partial(compare, _nearby(draft, span), span),
                    workers.submit("list", partial(list_span, span)),
                )
                for span in graph
            ):
                found += result.partitions
                mounts.update(result.mounts)
                failures += result.failures
                spans += [result.rest] if result.rest else []
    found.sort(key=lambda partition: partition.first)
    return Listed(draft.but(partitions=found, mounts=sorted(mounts)), failures)


def _nearby(draft: Snapshot, span: Span) -> list[str]:
    after = bisect_right(draft.partitions, span.start, key=lambda partition: partition.first)
    own = max(after - 1, 0)
    return [one.files for one in draft.partitions[max(own - 1, 0) : own + 2]]
