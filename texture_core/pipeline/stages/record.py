"""Note in the draft what this run changed, so that `status` and the report need not work it out."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from datetime import UTC, datetime
from functools import partial

import numpy as np
import pyarrow as pa

from texture_core.cluster.on_demand import Cluster
from texture_core.pipeline.stages.arrivals import describe_arrivals
from texture_core.pipeline.stages.settle import counterparts
from texture_core.pipeline.worker import comparing
from texture_core.pipeline.worker.comparing import Comparing
from texture_core.store.backend import Files
from texture_core.store.manifest import Marked, ModelEvent, Partition, Snapshot, StoredChanges
from texture_core.store.tables import rows
from texture_core.store.tables.changes import KINDS
from texture_core.store.tables.contents import Contents
from texture_core.store.tables.results import of_target, urgency

_HISTORY = 30
_MARKED = 12
_SAMPLED_PARTITIONS = 6


def record(
    files: Files, base: Snapshot, draft: Snapshot, removed: int, cluster: Cluster
) -> Snapshot:
    """Add the changes, history and review lists. ``removed`` counts the images that are gone."""
    stopped = base.changes if base.changes and not base.changes.finished else None
    known = Contents.of(files, base) if removed else None
    classes = {target: model.classes for target, model in draft.models.items()}
    terms = Comparing(files, draft.stack, classes, draft.models_key, bool(stopped), known)

    def tables(partition: Partition) -> tuple[str, str | None]:
        return partition.items, partition.predictions.path if partition.predictions else None

    settled = (p for p in base.partitions if not stopped or (p.index and p.index.complete))
    standing = set(map(tables, settled))
    work = [(p, counterparts(p, base)) for p in draft.partitions if tables(p) not in standing]
    counts, flips = Counter(dict.fromkeys(KINDS, 0)), Counter[str]()
    paths, arrived, totals = {}, 0, dict.fromkeys(classes, np.zeros(1))
    sample: list[pa.Table] = []
    results = cluster.map("list-changes", partial(comparing.compare, terms), work)
    for (partition, _), found in zip(work, results, strict=True):
        paths[partition.first], arrived = found.path, arrived + found.arrived
        counts.update(found.counts)
        flips.update(found.flips)
        totals |= {target: totals[target] + own for target, own in found.totals.items()}
        sample = [comparing.thinned(pa.concat_tables([*sample, found.sample]))]

    kept = {partition.items for partition in draft.partitions}
    work = [(p, counterparts(p, draft)) for p in base.partitions if removed and p.items not in kept]
    gone = cluster.map("list-removed", partial(comparing.list_removed, terms), work)
    counts["removed"] = removed + (stopped.counts["removed"] if stopped else 0)
    changes = StoredChanges(
        run=cluster.run,
        when=datetime.now(UTC),
        finished=draft.is_finished,
        counts=counts,
        tables=list(filter(None, paths.values())),
        removed=[*(stopped.removed if stopped else ()), *filter(None, gone)],
    )
    if changes.finished and 0 < arrived < draft.counts["predicted"]:
        chosen = [(p, paths.get(p.first)) for p in _spread(draft.partitions, base)]
        usual = cluster.map("sample", partial(comparing.sample_usual, terms), chosen)
        samples = sample[0], pa.concat_tables([sample[0][:0], *usual])
        changes = changes.but(arrivals=describe_arrivals(draft, arrived, totals, *samples))
    return draft.but(
        changes=changes,
        history={t: _history(base, draft, t, flips[t], changes.when) for t in draft.models},
        marked={t: _marked(files, draft, t) for t in draft.models if changes.finished},
    )


def _spread(partitions: Sequence[Partition], base: Snapshot) -> list[Partition]:
    """Choose a few partitions from all over the store, among those that may hold earlier images."""
    old = [partition for partition in partitions if counterparts(partition, base)]
    return old[:: -(-len(old) // _SAMPLED_PARTITIONS) or 1]


def _history(
    base: Snapshot, draft: Snapshot, target: str, flipped: int, now: datetime
) -> list[ModelEvent]:
    events, old, model = (
        list(base.history.get(target, ())),
        base.models.get(target),
        draft.models[target],
    )
    if old and not events:  # the store is older than histories
        events.append(ModelEvent.of(old, base.created or now))
    if old is None or old.key != model.key:
        events.append(ModelEvent.of(model, now))
    for position in reversed(range(len(events))):
        if not (event := events[position]).held_back:
            # A run that stops after training leaves the flips to the next one.
            events[position] = ModelEvent.of(model, event.when).but(flipped=event.flipped + flipped)
            break
    refused, known = model.held_back, old and old.held_back
    if refused and refused.event and not (known and known.key == refused.key):
        events.append(refused.event.but(when=now))
    return events[-_HISTORY:]


def _marked(files: Files, draft: Snapshot, target: str) -> list[Marked]:
    """Return the most urgent images to review, reading only the partitions that can have them."""
    ranked = [
        (results.urgency[target], results.path)
        for partition in draft.partitions
        if (results := partition.predictions) and target in results.urgency
    ]
    head: list[tuple[float, Marked]] = []
    for most, path in sorted(ranked, key=lambda entry: -entry[0]):
        if len(head) == _MARKED and most <= head[-1][0]:
            break
        table = of_target(rows.recent_table(files, path), target)
        table = table.filter(table["review"])
        scores = urgency(table)
        order = np.argsort(-scores, kind="stable")[:_MARKED]
        head += zip(scores[order], map(Marked.of, table.take(order).to_pylist()), strict=True)
        head = sorted(head, key=lambda entry: (-entry[0], entry[1].id))[:_MARKED]
    return [marked for _, marked in head]
