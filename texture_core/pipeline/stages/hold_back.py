"""Keep the standing model where new labels would replace it with a much poorer one."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pyarrow as pa

from texture_core.cluster.on_demand import Cluster
from texture_core.errors import UsageError
from texture_core.learning.evaluation.results import (
    AnyEvaluation,
    Evaluation,
    in_units,
    read_evaluation,
)
from texture_core.learning.holding_back import (
    RENAMED_SHARE,
    is_much_worse,
    kept_together,
    lost_classes,
)
from texture_core.pipeline.stages.label import Labelled
from texture_core.pipeline.stages.train import TrainingPlan
from texture_core.pipeline.stages.training_set import TrainingSet
from texture_core.pipeline.summary import RunOptions
from texture_core.store.backend import Files
from texture_core.store.manifest import HeldBack, ModelEvent, Partition, Snapshot, StoredModel
from texture_core.store.pieces import key_of
from texture_core.store.tables import rows
from texture_core.store.tables.items import holds, in_id_order
from texture_core.store.tables.partitions import Rows
from texture_core.store.tables.results import LabelRow, of_target
from texture_core.texts import positions

_FIRST_LABELS = 30
"""A model with fewer labels is a first try, which the labelling page's next ones replace."""


@dataclass(frozen=True)
class Choice:
    model: StoredModel
    notes: tuple[str, ...] = ()


def is_guarded(
    standing: StoredModel | None, plan: TrainingPlan, job_key: str, options: RunOptions
) -> bool:
    """Whether the standing model is protected from a poorer one.

    It is only while the job is unchanged, since whoever changes the job expects another model. A
    store of format 1 has no ``job_key``, and counts as unchanged.
    """
    if options.upgrade or options.accept_model:
        return False
    if standing is None or standing.copied_from or standing.examples is None:
        return False
    if standing.continuous != plan.training.continuous:
        return False
    was = standing.settings, standing.recipe, standing.reading, standing.job_key or job_key
    return was == (plan.settings, plan.method.recipe, plan.method.reading, job_key)


def is_page_work(
    files: Files, standing: StoredModel | None, labelled: Labelled, target: str
) -> bool:
    """Whether the labels differ from the model's only as work on the labelling page makes them.

    The accuracy then rises and falls with every batch, and classes come and go. A file that has
    been cut short or scrambled is no such work.
    """
    if standing is None or standing.examples is None:
        return True
    then, now = rows.read_table(files, standing.examples), of_target(labelled.table, target)
    after = rows.taken(LabelRow, now, positions(then["id"], now["id"]))
    added = now.filter(rows.filled(now, "label") & ~rows.among(now["id"], then["id"]))
    if not then["listed"].equals(after["listed"]) or rows.filled(added, "listed").any():
        return False
    pairs = zip(then["label"].to_pylist(), after["label"].to_pylist(), strict=True)
    return len(then) < _FIRST_LABELS or kept_together(pairs) >= RENAMED_SHARE * len(then)


def choose(
    files: Files,
    draft: Snapshot,
    plan: TrainingPlan,
    train: Callable[[TrainingPlan], StoredModel],
    cluster: Cluster,
) -> Choice:
    """Return the model that the plan gives, unless it is much poorer than the standing one."""
    standing, new = draft.models[plan.target], None
    if not is_held_back(standing, plan):
        new = _candidate(files, standing, plan, train)
        if isinstance(new, StoredModel) and not _objection(files, standing, new):
            return Choice(new.but(held_back=None))

    # The standing model may keep nothing of a deleted image, so it learns its own labels again.
    rest = _without_deleted(files, draft, standing, plan, cluster)
    if rest is None and new is None:
        return Choice(standing)
    new = new or _candidate(files, standing, plan, train)
    first_objection = _objection(files, standing, new)
    try:
        standing = standing if rest is None else train(replace(plan, training=rest))
        objection = _objection(files, standing, new)
    except UsageError:  # too little is left to train on
        objection = None
    if objection:
        event = (
            ModelEvent.of(new)
            if isinstance(new, StoredModel)
            else ModelEvent(labels=len(new.labels))
        )
        held_back = HeldBack(
            key=_pair(standing, plan), reason=objection, event=event.but(held_back=True)
        )
        return Choice(standing.but(held_back=held_back))
    note = f"{first_objection} It is used: the old one rested on gone or unreadable images."
    model = new if isinstance(new, StoredModel) else train(plan)
    return Choice(model.but(held_back=None), notes=(note,) if first_objection else ())


def is_held_back(standing: StoredModel, plan: TrainingPlan) -> bool:
    """Whether an earlier run has judged this plan's model against the standing one already."""
    return standing.held_back is not None and standing.held_back.key == _pair(standing, plan)


def _pair(standing: StoredModel, plan: TrainingPlan) -> str:
    return key_of(standing.evaluation_key, plan.evaluation_key)


@dataclass(frozen=True)
class _OneClass:
    """Labels that have lost every class but one, so that no model can be trained on them."""

    labels: dict[str, str]


def _candidate(
    files: Files,
    standing: StoredModel,
    plan: TrainingPlan,
    train: Callable[[TrainingPlan], StoredModel],
) -> StoredModel | _OneClass:
    table = plan.training.table
    if len(table["label"].unique()) == 1 and not standing.continuous:
        labels = _by_digest(table)
        if lost_classes(_training_labels(files, standing), labels):
            return _OneClass(labels)
    return train(plan)


def _objection(files: Files, standing: StoredModel, new: StoredModel | _OneClass) -> str | None:
    """Say why the new model should not replace the standing one, or return None if it should."""
    if new is standing:
        return None
    then = read_evaluation(standing.evaluation)
    if isinstance(new, _OneClass):
        labels, now = new.labels, None
    else:
        labels, now = _training_labels(files, new), read_evaluation(new.evaluation)
    lost = [] if standing.continuous else lost_classes(_training_labels(files, standing), labels)
    if not lost and not is_much_worse(then, now):
        return None
    figures = f"{_figure(now)} where the standing one has {_figure(then)}"
    classes = f"{'class' if len(lost) == 1 else 'classes'} {', '.join(map(repr, lost))}"
    reason = f"The new model has {f'lost the {classes}, and has ' if lost else ''}{figures}."
    if lost and not (then or now):
        reason = f"The new model has lost the {classes}."
    return reason + " Training needs a second class." * isinstance(new, _OneClass)


def _figure(evaluation: AnyEvaluation | None) -> str:
    if evaluation is None:
        return "no accuracy that can be measured"
    fair = evaluation.fair
    if isinstance(fair, Evaluation):
        return f"a balanced accuracy of {fair.balanced_accuracy:.1%}"
    return f"a mean error of {in_units(fair.mae)} (a guess has {in_units(fair.baseline_mae)})"


def _training_labels(files: Files, model: StoredModel) -> dict[str, str]:
    assert model.examples is not None
    examples = rows.read_table(files, model.examples)
    return _by_digest(examples.filter(examples["in_training"]))


def _by_digest(table: pa.Table) -> dict[str, str]:
    return dict(zip(table["digest"].to_pylist(), table["label"].to_pylist(), strict=True))


def _without_deleted(
    files: Files, draft: Snapshot, standing: StoredModel, plan: TrainingPlan, cluster: Cluster
) -> TrainingSet | None:
    """Return what is left of the standing model's examples, or None if nothing has changed."""
    assert standing.examples is not None
    examples = rows.read_table(files, standing.examples)
    workers = cluster.for_tables(len(draft.partitions))
    wanted = workers.share("examples", examples.select(["file", "digest"]))
    find = partial(_find, files, plan.method.columns)
    tasks = (workers.submit("select", partial(find, p), wanted) for p in draft.partitions)
    found = [result for _, result in workers.completed(tasks)]
    now = in_id_order(pa.concat_tables(items for items, _ in found), draft.stack)

    own = positions(examples["id"], now["id"])
    anywhere = positions(examples["digest"], now["digest"])
    digests = now["digest"].take(pa.array(own, mask=own < 0)).to_numpy()
    stayed = digests == examples["digest"].to_numpy()
    is_damaged = rows.among(examples["file"], (name for _, names in found for name in names))
    if (stayed | is_damaged).all():
        return None

    # A moved image takes its labels along. A deleted one does not pass them to a copy that stayed.
    rows_now = np.where(stayed, own, np.where(np.isin(anywhere, own[stayed]), -1, anywhere))
    _, distinct = np.unique(rows_now, return_index=True)
    kept = distinct[rows_now[distinct] >= 0]
    parts = "label", "group", "split", "listed", "picked"
    labels = {part: examples[part].take(kept) for part in parts}
    table = rows.changed(now.take(rows_now[kept]), **labels)
    return TrainingSet.of(table, draft.stack, plan.training.continuous)


def _find(
    files: Files, columns: list[str], partition: Partition, wanted: pa.Table
) -> tuple[pa.Table, list[str]]:
    """Find the images with these digests, and those of the files that are there but unreadable."""
    known = Rows.read(files, partition)
    items = known.items.filter(holds(known.items, columns))
    items = items.filter(rows.among(items["digest"], wanted["digest"]))
    errors = known.errors()["file"]
    damaged = errors.filter(rows.among(errors, wanted["file"])).to_pylist()
    return rows.as_kind(LabelRow, items, measured=True), damaged
