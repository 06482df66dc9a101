"""Map the extractors over whatever lacks them."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from texture_core.cluster.on_demand import Cluster
from texture_core.features import kernels_are_cached
from texture_core.pipeline.events import Journal
from texture_core.pipeline.plan.backlog import Demand, Load, may_lack, size_of_backlog
from texture_core.pipeline.plan.batches import batches
from texture_core.pipeline.plan.estimate import refuse_if_too_large
from texture_core.pipeline.stages.merge import Extracted, merge
from texture_core.pipeline.worker.extracting import extract_batch, refuse_many_deaths
from texture_core.pipeline.worker.measuring import Extraction
from texture_core.pipeline.worker.merging import ReceiptRange
from texture_core.pipeline.worker.preflight import compile_kernels
from texture_core.store.backend import Files
from texture_core.store.manifest import Snapshot


def loads_of(files: Files, demands: Sequence[Demand], cluster: Cluster) -> list[Load]:
    return [
        load
        for loads in cluster.map("plan", partial(size_of_backlog, files), demands)
        for load in loads
    ]


def outstanding(files: Files, draft: Snapshot, columns: list[str], cluster: Cluster) -> list[Load]:
    demands = [Demand.on(p, columns) for p in draft.partitions if may_lack(p, columns)]
    return loads_of(files, demands, cluster)


def extract(
    draft: Snapshot, extraction: Extraction, cluster: Cluster, journal: Journal
) -> Extracted:
    """Extract in rounds until nothing is lacking.

    The first round reads files. Of a large one, or one that is cut into objects or tiles, it only
    finds the items, and the next round shares those out among the workers.
    """
    done = Extracted(draft)
    while loads := outstanding(extraction.files, done.draft, extraction.columns, cluster):
        if extraction.parts:  # so that progress is counted in files, and then in their parts
            loads = [load for load in loads if load.of_files] or loads
        done = done.then(extract_loads(done.draft, loads, extraction, cluster, journal))
    return done


def extract_loads(
    draft: Snapshot,
    loads: Sequence[Load],
    extraction: Extraction,
    cluster: Cluster,
    journal: Journal,
    *,
    final: bool = True,
) -> Extracted:
    """Do one round of extraction. Unless ``final`` is set, failures leave no mark on the store."""
    refuse_if_too_large(loads, extraction, cluster.guard)
    total = sum(load.items for load in loads)
    workers = cluster.workers(total)
    if extraction.features:
        _compile_kernels(extraction, cluster, journal)

    name = "extract" if extraction.features else "ingest"
    is_finding = extraction.parts and all(load.of_files for load in loads)
    terms = workers.share("terms", extraction)
    tasks = (
        workers.submit(name, partial(extract_batch, batch), terms)
        for batch in batches(loads, lambda: workers.threads)
    )
    receipts: list[ReceiptRange] = []
    deaths: list[str] = []
    tried = 0
    with journal.stage(f"find {extraction.parts}" if is_finding else name, total) as advance:
        for _, outcome in workers.completed(tasks):
            receipts += outcome.receipts
            deaths += outcome.deaths
            tried += outcome.done
            journal.extracted += outcome.extracted
            refuse_many_deaths(deaths, tried)
            advance(outcome.done)
    return merge(extraction.files, draft, receipts, cluster, final=final)


def _compile_kernels(extraction: Extraction, cluster: Cluster, journal: Journal) -> None:
    """Compile on one worker of each host, so that the others can load from its cache."""
    workers = cluster.workers()
    is_warm = partial(kernels_are_cached, [table["kind"] for table in extraction.features.values()])
    cold = [address for address, warm in workers.on_each(is_warm).items() if not warm]
    if hosts := {address.rpartition(":")[0]: address for address in cold}:
        with journal.stage("compile kernels (first run only)"):
            task = partial(compile_kernels, list(extraction.features.values()))
            workers.on_each(task, hosts.values(), keeps_child=False)
