"""Give the items their labels, from wherever the job says.

Workers pick out the items that the labels may name, and only those reach the driver.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from texture_core.cluster.on_demand import Cluster
from texture_core.errors import UsageError
from texture_core.inputs.labels.edits import Edits
from texture_core.inputs.labels.folders import folder_cells
from texture_core.inputs.labels.items import Items
from texture_core.inputs.labels.label_file import LabelFile
from texture_core.inputs.labels.result import Labels
from texture_core.inputs.labels.selector import Selector, select_all
from texture_core.inputs.labels.targets import NO, Cells, Kind
from texture_core.job.schema import Job, LabelSettings
from texture_core.learning.settings import EvaluationSettings
from texture_core.pipeline.request import Request
from texture_core.pipeline.stages.edits import lay_over
from texture_core.pipeline.stages.following import present_in
from texture_core.pipeline.stages.training_set import TrainingSet
from texture_core.store.backend import Files
from texture_core.store.manifest import Partition, Snapshot, StoredLabels
from texture_core.store.pieces import key_of
from texture_core.store.tables import rows
from texture_core.store.tables.items import holds, in_id_order
from texture_core.store.tables.metadata import unpacked
from texture_core.store.tables.partitions import Rows, partition_of
from texture_core.store.tables.results import (
    LabelRow,
    groups,
    of_every_target,
    of_target,
    target_field,
)
from texture_core.texts import is_filled, one_array, plain

_SHOWN = 5


@dataclass(frozen=True)
class Labelled:
    draft: Snapshot
    table: pa.Table
    """Of ``LabelRow`` and any further targets' labels, in id order."""
    targets: dict[str, Kind] = field(default_factory=dict)
    """Where there is only one, its name is blank."""
    unmatched: list[str] = field(default_factory=list)
    blank: int = 0
    unused_columns: list[str] = field(default_factory=list)
    remarks: tuple[str, ...] = ()
    renamed: dict[str, dict[str, str]] = field(default_factory=dict)
    """For each target, the new names that the labelling page has given to classes."""
    before: str | None = None
    """The path of the last run's table, if that was another."""

    @property
    def is_blank(self) -> bool:
        """Whether the table names images, and leaves all their classes to be filled in."""
        has_classes = Kind.CLASSES in self.targets.values()
        return bool(self.blank) and has_classes and not _has_label(self.table).any()

    def positive(
        self, target: str, training: TrainingSet, settings: EvaluationSettings
    ) -> str | None:
        """What the job's positive class is called now, or None if this target lacks it."""
        new_name = self.renamed.get(target, {}).get(settings.positive or "")
        return next(filter(training.has_label, (settings.positive, new_name)), None)

    def training(self, target: str | None) -> TrainingSet:
        if target not in self.targets or target is None:
            return TrainingSet(rows.to_table(LabelRow), self.draft.stack)
        table = of_target(self.table, target).select(LabelRow._fields)
        return TrainingSet.of(table, self.draft.stack, self.targets.get(target) is Kind.NUMBER)

    def all_no(self) -> TrainingSet:
        """Every labelled image as one that lacks a finding."""
        table = self.table.select(LabelRow._fields).filter(_has_label(self.table))
        return TrainingSet.of(rows.changed(table, label=NO), self.draft.stack)

    @property
    def notes(self) -> list[str]:
        notes = [f"Label rows that match no image: {_some(self.unmatched)}."] * bool(self.unmatched)
        blank = f"Label rows that name an image and give no label: {self.blank:,}."
        if Kind.FINDING in self.targets.values():
            blank += " They are not trained on. For an image without findings, write No Finding."
        return [*notes, *[blank] * bool(self.blank), *self.remarks]


def labels_without_file(items: Items, tag_labels: pa.Array, settings: LabelSettings) -> Labels:
    given = folder_cells(items.files) if settings.folders else {}
    if settings.dicom_tag:
        given = {"label": Cells.of(tag_labels, items.files, settings.dicom_tag)}
    # A job that once had a table may still name its columns.
    idle = ["label_column"] if given and settings.label_column else []
    if given and settings.group_column and not items.metadata:
        idle.append("group_column")
        settings = settings.model_copy(update={"group_column": None})
    notes = tuple(f"labels.{key} has no effect here, since there is no table." for key in idle)
    return replace(Labels.of(given, items, settings), notes=notes)


def labels_key(settings: LabelSettings, table: LabelFile | None, columns: list[str]) -> str:
    return key_of(table.digest if table else settings.model_dump(exclude_defaults=True), columns)


def _items(table: pa.Table, stack: bool, metadata: Iterable[str]) -> Items:
    """A table of ``LabelRow`` as the labels see it, with only the metadata that is named."""
    ids = one_array(table["id"])
    files = pc.replace_substring_regex(ids, "@.*", "") if stack else one_array(table["file"])
    x, y, right, bottom = (table[f].to_numpy() for f in ("x", "y", "right", "bottom"))
    corner = np.where(table["object"].to_numpy() > 0, [x, y], [right, bottom])
    boxes = np.column_stack([x, y, *corner]) if right.any() else None
    return Items(ids, files, unpacked(table, metadata) if metadata else {}, boxes)


def label(files: Files, draft: Snapshot, job: Job, request: Request, cluster: Cluster) -> Labelled:
    table, edits, columns = request.label_file, request.edits, request.method.columns
    is_gone = edits is None and draft.labels and draft.labels.edits
    lost = ("The labelling page's file is gone, and its labels with it.",) if is_gone else ()
    if job.labels is None and edits is None:
        return Labelled(draft.but(labels=None), rows.to_table(LabelRow), remarks=lost)
    settings = job.labels or LabelSettings.model_construct()
    key, names = labels_key(settings, table, columns), draft.metadata
    wanted = _Wanted(
        table.selector if table else select_all if settings.folders else None,
        names if table and table.metadata else [],
        table.from_metadata if table else settings.targets_in_metadata,
        edits or Edits(),
    )
    candidates = _candidates(files, draft, key, wanted, columns, cluster)

    items = _items(candidates, draft.stack, names)
    if table:
        first = rows.as_kind(LabelRow, _first_items(files, draft))
        examples = _items(first, draft.stack, names)
        found = table.match(items, examples=examples, stack_length=stack_length(draft))
    else:
        found = labels_without_file(items, candidates["tag_label"], settings)
    unusable = ~rows.flags(candidates["usable"])
    given: dict[str, Any] = {
        str(part): found.table[part].fillna("").mask(unusable, "") for part in found.table
    }
    targets = found.targets
    if edits and not settings.has_origin:
        targets = dict.fromkeys(edits.targets or ([] if job.model.origin else [""]), Kind.CLASSES)
        given |= {target_field("label", target): "" for target in targets}
    given |= {target_field("listed", t): given[target_field("label", t)] for t in targets}
    labelled = rows.changed(candidates, **given)
    notes = (*found.notes, *lost)
    if edits:
        labelled, said = lay_over(labelled, targets, edits, job.sole_target)
        notes += said
    # A DICOM patient or study is the better group, where there is one.
    if found.units is not None and (loose := ~(unusable | is_filled(groups(labelled)))).any():
        labelled = rows.changed(labelled, loose, group=found.units)
        notes += ("The images that one row labels are a group, which no evaluation splits.",)

    before = draft.labels.path if draft.labels else None
    path = rows.write_table(files, labelled, before)
    count = int(_has_label(labelled).sum())
    stored = StoredLabels(path=path, key=key, labelled=count, edits=wanted.digest)
    draft = draft.but(labels=stored, partitions=[p.but(in_labels=True) for p in draft.partitions])
    return Labelled(
        draft,
        labelled,
        targets,
        found.unmatched,
        found.blank,
        found.unused_columns,
        notes,
        {t: edits.renamed(t or job.sole_target) for t in targets} if edits else {},
        before if before != path else None,
    )


def _first_items(files: Files, draft: Snapshot) -> pa.Table:
    filled = next((p for p in draft.partitions if p.ids[0]), None)
    return rows.read_table(files, filled.items)[:_SHOWN] if filled else rows.to_table(LabelRow)


def _has_label(labels: pa.Table, field: str = "label") -> rows.Flags:
    """Whether each item has a label for any target."""
    return rows.flags(np.any([*map(is_filled, of_every_target(labels, field))], axis=0))


class _Wanted(NamedTuple):
    """Which items may have a label, beside those with the job's DICOM element."""

    selector: Selector | None
    metadata: list[str]
    """What the selector needs to see."""
    labelled_by: tuple[str, ...]
    """An item that has any of this metadata is wanted too."""
    edits: Edits
    """So are those that the labelling page's file is about."""

    @property
    def digest(self) -> str:
        return self.edits.digest if self.edits.location else ""


def _candidates(
    files: Files,
    draft: Snapshot,
    key: str,
    wanted: _Wanted,
    columns: list[str],
    cluster: Cluster,
) -> pa.Table:
    """The items that may have a label. Only the partitions that changed are searched again."""
    parts, changed = [rows.to_table(LabelRow)], draft.partitions
    if draft.labels and (draft.labels.key, draft.labels.edits) == (key, wanted.digest):
        blanks = dict.fromkeys(("label", "listed", "picked", "confirmed"), "")
        stored = rows.as_kind(LabelRow, rows.read_table(files, draft.labels.path), **blanks)
        holding = np.array([*(p.in_labels for p in draft.partitions), False])
        parts.append(stored.filter(holding[partition_of(draft.partitions, stored["file"])]))
        changed = [partition for partition in draft.partitions if not partition.in_labels]
    if changed:
        workers = cluster.for_tables(len(changed))
        shared = workers.share("label-paths", wanted)
        select = partial(_select, files, draft.stack, columns)
        tasks = (workers.submit("select", partial(select, p), shared) for p in changed)
        parts += [part for _, part in workers.completed(tasks)]
    return in_id_order(pa.concat_tables(parts), draft.stack)


def _select(
    files: Files, stack: bool, columns: list[str], partition: Partition, wanted: _Wanted
) -> pa.Table:
    known = Rows.read(files, partition)
    table = rows.as_kind(LabelRow, known.items, measured=holds(known.items, columns))
    if wanted.selector in (None, select_all):
        table = table.filter(table["usable"])
    else:  # Unreadable files are matched too, so that their rows are not said to match nothing.
        errors = known.errors()
        bare = errors.filter(~rows.among(errors["id"], table["id"]))
        table = pa.concat_tables([table, rows.as_kind(LabelRow, bare)]).combine_chunks()
    chosen = rows.filled(table, "tag_label")
    if wanted.edits.rows:
        chosen[wanted.edits.concerned(present_in(table))] = True
    if wanted.selector:
        chosen |= wanted.selector(_items(table, stack, wanted.metadata))
    targets = {*map(plain, wanted.labelled_by)}
    for name in (name for name in partition.metadata if plain(name) in targets):
        chosen |= is_filled(unpacked(table, [name])[name])
    return table.filter(chosen)


def stack_length(draft: Snapshot) -> int | None:
    return sum(partition.expected for partition in draft.partitions) if draft.stack else None


def _some(names: list[str]) -> str:
    shown = ", ".join(map(repr, names[:_SHOWN]))
    return f"{len(names):,} ({shown}{', ...' if len(names) > _SHOWN else ''})"


def refuse_unlabelled(labelled: Labelled, settings: LabelSettings) -> None:
    if not settings.has_origin or _has_label(labelled.table, "listed").any():
        return
    if settings.folders:
        raise UsageError("labels.folders is set, but no image is in a subfolder of images.source")
    if settings.dicom_tag:
        raise UsageError(f"no image has the DICOM tag {settings.dicom_tag}")
    if not settings.file:
        raise UsageError(f"no image has a value for {', '.join(settings.label_column)}")
    if settings.separator and not labelled.targets:
        raise UsageError(f"{settings.file} gives no image a finding")
    examples = [part.ids[0] for part in labelled.draft.partitions if part.ids[0]][:_SHOWN]
    unmatched = labelled.unmatched and f" Rows that match nothing: {_some(labelled.unmatched)}."
    raise UsageError(
        f"{settings.file} labels none of the images.{unmatched or ''} Paths are relative to "
        f"images.source, such as {', '.join(map(repr, examples))}."
    )
