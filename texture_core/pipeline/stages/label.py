"""Give the items their labels, from wherever the job says.

Workers pick out the items that the labels may name, and only those reach the driver.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from texture_core.cluster.on_demand import Cluster
from texture_core.errors import UsageError
from texture_core.inputs.labels.assigning import LabelFile
from texture_core.inputs.labels.folders import folder_cells
from texture_core.inputs.labels.items import Items
from texture_core.inputs.labels.result import Labels
from texture_core.inputs.labels.selector import Selector
from texture_core.inputs.labels.targets import Cells, Kind
from texture_core.inputs.sources.source import File, Source
from texture_core.job.schema import LabelSettings
from texture_core.pipeline.stages.training_set import TrainingSet
from texture_core.store.backend import Files
from texture_core.store.manifest import Partition, Snapshot, StoredLabels
from texture_core.store.pieces import key_of
from texture_core.store.tables import rows
from texture_core.store.tables.files import FileRow, State
from texture_core.store.tables.items import holds, in_id_order
from texture_core.store.tables.partitions import Rows, partition_of
from texture_core.store.tables.results import LabelRow, of_every_target, of_target
from texture_core.texts import one_array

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

    def training(self, target: str) -> TrainingSet:
        table = of_target(self.table, target).select(LabelRow._fields)
        return TrainingSet.of(table, self.draft.stack, self.targets.get(target) is Kind.NUMBER)

    @property
    def notes(self) -> list[str]:
        notes = [f"Label rows that match no image: {_some(self.unmatched)}."] * bool(self.unmatched)
        blank = f"Label rows that name an image and give no label: {self.blank:,}."
        return notes + [blank] * bool(self.blank)


def origins(table: pa.Table, stack: bool) -> pa.ChunkedArray:
    """What users know as each item's file. In a stack, every image stands alone."""
    return table["id" if stack else "file"]


def named_files(
    files: Files,
    draft: Snapshot,
    source: Source,
    selector: Selector,
    cluster: Cluster,
    *,
    unread: bool = False,
) -> pa.Array:
    """The listed files, or only the ``unread`` ones, that the selector takes."""
    workers = cluster.for_tables(len(draft.partitions))
    shared = workers.share("label-paths", selector)
    tasks = (
        workers.submit("select", partial(_named_files, files, source, unread, p), shared)
        for p in draft.partitions
    )
    return pa.concat_arrays(
        [names for _, names in sorted(workers.completed(tasks), key=lambda r: r[0])]
    )


def _named_files(
    files: Files, source: Source, unread: bool, partition: Partition, selector: Selector
) -> pa.Array:
    listed = rows.to_rows(FileRow, rows.read_table(files, partition.files))
    chosen = (f for f in listed if not f.aside and (f.state == State.UNREAD or not unread))
    items = (item for file in chosen for item in source.expected(File(*file[:4])))
    names = pa.array([str(item.origin) for item in items], pa.large_string())
    return names.filter(selector(names, names))


def check_labels(
    files: Files,
    draft: Snapshot,
    source: Source,
    table: LabelFile,
    columns: list[str],
    cluster: Cluster,
) -> None:
    """Meet a table that cannot work before hours of extraction, not after them."""
    if not (draft.labels and draft.labels.key == key_of(table.digest, columns)):
        names = named_files(files, draft, source, table.selector, cluster).to_pandas()
        listed = rows.to_rows(FileRow, rows.read_table(files, draft.partitions[0].files)[:_SHOWN])
        examples = [source.expected(File(*file[:4]))[0].id for file in listed]
        table.check(names, examples=examples, stack_length=_stack_length(draft))


def label(
    files: Files,
    draft: Snapshot,
    settings: LabelSettings | None,
    table: LabelFile | None,
    columns: list[str],
    cluster: Cluster,
) -> Labelled:
    """``table`` is the opened ``settings.file``, and ``columns`` are the features to train on."""
    if settings is None:
        return Labelled(draft.but(labels=None), rows.to_table(LabelRow))
    key = key_of(table.digest if table else settings.folders, columns)
    selector = table.selector if table else None
    candidates = _candidates(files, draft, key, selector, settings.folders, columns, cluster)

    ids, names = candidates["id"].to_pandas(), origins(candidates, draft.stack).to_pandas()
    if table:
        found = table.match(
            ids, names, examples=_examples(draft), stack_length=_stack_length(draft)
        )
    else:
        items = Items(one_array(ids), one_array(names))
        tag = Cells.of(candidates["tag_label"], items.files, settings.dicom_tag or "")
        cells = folder_cells(items.files) if settings.folders else {"label": tag}
        found = Labels.of(cells, items, settings)
    unusable = ~rows.flags(candidates["usable"])
    given: dict[str, Any] = {
        str(part): found.table[part].fillna("").mask(unusable, "") for part in found.table
    }
    labelled = rows.changed(candidates, **given)

    path = rows.write_table(files, labelled, draft.labels.path if draft.labels else None)
    stored = StoredLabels(path=path, key=key, labelled=_count(labelled))
    draft = draft.but(labels=stored, partitions=[p.but(in_labels=True) for p in draft.partitions])
    return Labelled(
        draft, labelled, found.targets, found.unmatched, found.blank, found.unused_columns
    )


def _count(labels: pa.Table) -> int:
    """The items with a label for any target."""
    filled = [rows.flags(pc.not_equal(column, "")) for column in of_every_target(labels, "label")]
    return int(np.any(filled, axis=0).sum())


def _candidates(
    files: Files,
    draft: Snapshot,
    key: str,
    selector: Selector | None,
    by_folder: bool,
    columns: list[str],
    cluster: Cluster,
) -> pa.Table:
    """The stored table has those of the partitions that have not changed."""
    parts, changed = [rows.to_table(LabelRow)], draft.partitions
    if draft.labels and draft.labels.key == key:
        stored = rows.as_kind(LabelRow, rows.read_table(files, draft.labels.path), label="")
        holding = np.array([*(p.in_labels for p in draft.partitions), False])
        parts.append(stored.filter(holding[partition_of(draft.partitions, stored["file"])]))
        changed = [partition for partition in draft.partitions if not partition.in_labels]
    if changed:
        workers = cluster.for_tables(len(changed))
        shared = workers.share("label-paths", selector)
        select = partial(_select, files, draft.stack, by_folder, columns)
        tasks = (workers.submit("select", partial(select, p), shared) for p in changed)
        parts += [part for _, part in workers.completed(tasks)]
    return in_id_order(pa.concat_tables(parts), draft.stack)


def _select(
    files: Files,
    stack: bool,
    by_folder: bool,
    columns: list[str],
    partition: Partition,
    selector: Selector | None,
) -> pa.Table:
    known = Rows.read(files, partition)
    items = rows.as_kind(LabelRow, known.items, measured=holds(known.items, columns))
    if selector is None:
        return items.filter(
            rows.flags(items["usable"]) & (by_folder | rows.filled(items, "tag_label"))
        )
    # Unreadable files are matched too, so that their rows are not reported as matching nothing.
    errors = known.errors()
    bare = errors.filter(~rows.among(errors["id"], items["id"]))
    items = pa.concat_tables([items, rows.as_kind(LabelRow, bare)]).combine_chunks()
    return items.filter(
        selector(items["id"].combine_chunks(), origins(items, stack).combine_chunks())
    )


def _stack_length(draft: Snapshot) -> int | None:
    return sum(partition.expected for partition in draft.partitions) if draft.stack else None


def _examples(draft: Snapshot) -> list[str]:
    return [partition.ids[0] for partition in draft.partitions if partition.ids[0]][:_SHOWN]


def _some(names: list[str]) -> str:
    shown = ", ".join(map(repr, names[:_SHOWN]))
    return f"{len(names):,} ({shown}{', ...' if len(names) > _SHOWN else ''})"


def refuse_unlabelled(labelled: Labelled, settings: LabelSettings) -> None:
    if _count(labelled.table):
        return
    if settings.folders:
        raise UsageError("labels.folders is set, but no image is in a subfolder of images.source")
    if settings.dicom_tag:
        raise UsageError(f"no image has the DICOM tag {settings.dicom_tag}")
    unmatched = labelled.unmatched and f" Rows that match nothing: {_some(labelled.unmatched)}."
    raise UsageError(
        f"{settings.file} labels none of the images.{unmatched or ''} Paths are relative to "
        f"images.source, such as {', '.join(map(repr, _examples(labelled.draft)))}."
    )
