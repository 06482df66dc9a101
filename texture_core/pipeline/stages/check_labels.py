"""Try the labels on the files' names, before any image is read."""

from __future__ import annotations

from functools import partial

import pyarrow as pa

from texture_core.cluster.on_demand import Cluster
from texture_core.inputs.labels.items import SourceInfo, seem_images
from texture_core.inputs.labels.selector import Selector, select_all
from texture_core.inputs.sources.source import File, Source
from texture_core.job.schema import LabelSettings
from texture_core.pipeline.request import Request
from texture_core.pipeline.stages.label import labels_key, labels_without_file, stack_length
from texture_core.store.backend import Files
from texture_core.store.manifest import Partition, Snapshot
from texture_core.store.tables import rows
from texture_core.store.tables.files import FileRow, State
from texture_core.texts import blanks


def named_files(
    files: Files,
    draft: Snapshot,
    request: Request,
    selector: Selector,
    cluster: Cluster,
    *,
    unread: bool = False,
) -> pa.Array:
    """Return the listed files, or only the ``unread`` ones, that the selector takes."""
    workers, table = cluster.for_tables(len(draft.partitions)), request.label_file
    shared = workers.share("label-paths", selector)
    outline = _outline(request) if table and table.metadata else SourceInfo()
    select = partial(_named_files, files, request.source, outline, unread)
    tasks = (workers.submit("select", partial(select, p), shared) for p in draft.partitions)
    return pa.concat_arrays(
        [names for _, names in sorted(workers.completed(tasks), key=lambda r: r[0])]
    )


def _named_files(
    files: Files,
    source: Source,
    outline: SourceInfo,
    unread: bool,
    partition: Partition,
    selector: Selector,
) -> pa.Array:
    listed = rows.to_rows(FileRow, rows.read_table(files, partition.files))
    chosen = (f for f in listed if not f.aside and (f.state == State.UNREAD or not unread))
    items = (item for file in chosen for item in source.expected(File(*file[:4])))
    names = pa.array([str(item.origin) for item in items], pa.large_string())
    return names.filter(selector(outline.unread(names)))


def _outline(request: Request) -> SourceInfo:
    return SourceInfo.of(request.source, request.method.options)


def check_labels(
    files: Files,
    draft: Snapshot,
    settings: LabelSettings | None,
    request: Request,
    cluster: Cluster,
) -> None:
    """Refuse labels that cannot work now, and not after hours of extraction."""
    table, outline = request.label_file, _outline(request)
    if settings is None:
        return
    if draft.labels and draft.labels.key == labels_key(settings, table, request.method.columns):
        return
    first = _named_files(
        files, request.source, SourceInfo(), False, draft.partitions[0], select_all
    )
    examples = outline.unread(first.filter(seem_images(first)) or first)
    if table:
        named = outline.unread(named_files(files, draft, request, table.selector, cluster))
        table.check(named, examples=examples, stack_length=stack_length(draft))
    elif settings.dicom_tag:
        labels_without_file(examples, blanks(len(examples)), settings)
    else:
        names = named_files(files, draft, request, select_all, cluster)
        if 2 * (is_image := seem_images(names)).sum() > len(names):
            named = outline.unread(names.filter(is_image))
            labels_without_file(named, blanks(len(named)), settings)
