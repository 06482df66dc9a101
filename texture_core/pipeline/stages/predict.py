"""Have the workers predict and index every image that lacks it, and write the results."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial

from texture_core.cluster.on_demand import Cluster
from texture_core.cluster.tasks import Pending
from texture_core.job.method import Method
from texture_core.pipeline.events import Journal
from texture_core.pipeline.stages.index import Indexing
from texture_core.pipeline.worker import predicting
from texture_core.pipeline.worker.predicting import Prediction, StoredModels, Written
from texture_core.store.backend import Files
from texture_core.store.manifest import Partition, Snapshot, is_current

_SMALLEST_SHARE = 256


@dataclass(frozen=True)
class Predicted:
    draft: Snapshot
    images: int = 0


def predict(
    files: Files,
    draft: Snapshot,
    method: Method,
    indexing: Indexing,
    cluster: Cluster,
    journal: Journal,
) -> Predicted:
    index, stored = indexing.index, StoredModels.of(draft)
    if index is None:
        return Predicted(draft)
    if not draft.models:
        draft = draft.but(partitions=[p.but(predictions=None) for p in draft.partitions])
    is_recounted = draft.review_below != method.model.review_below
    draft = draft.but(index=index, review_below=method.model.review_below)
    stale = [
        partition
        for partition in draft.partitions
        if not is_current(partition.index, index.path)
        or (draft.models and (is_recounted or not is_current(partition.predictions, stored.key)))
    ]
    if not stale:
        return Predicted(draft)

    total = sum(partition.counts.get("items", 0) for partition in stale)
    workers = cluster.workers(total // _SMALLEST_SHARE + 1)
    model = workers.submit("model", partial(predicting.check_models, files, stored))
    projection = indexing.fitting or workers.share("index", index.path)
    terms = Prediction(files, method.columns, method.width, draft.review_below)
    name = "predict" if draft.models else "index"

    def submit(partition: Partition) -> Pending[Written]:
        # With fewer partitions than threads, each is shared among several.
        most = partition.counts.get("items", 0) // _SMALLEST_SHARE
        count = max(1, min(most, 2 * workers.threads // len(stale)))
        shares = [
            workers.submit(
                name, partial(predicting.predict, terms, partition, (k, count)), model, projection
            )
            for k in range(count)
        ]
        write = partial(predicting.write_results, terms, partition)
        return workers.submit("write-results", write, model, projection, *shares)

    written: dict[str, Written] = {}
    with journal.stage(name, total) as advance:
        for _, result in workers.completed(map(submit, stale)):
            written[result.partition.first] = result
            advance(result.partition.counts.get("items", 0))
    draft = draft.but(
        index=index.but(path=projection.result()),
        partitions=[
            written[p.first].partition if p.first in written else p for p in draft.partitions
        ],
    )
    return Predicted(draft, sum(result.predicted for result in written.values()))
