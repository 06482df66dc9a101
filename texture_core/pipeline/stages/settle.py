"""Count what the draft changes, and refuse one that would lose too much."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, replace
from functools import partial

import pyarrow as pa

from texture_core.cluster.on_demand import Cluster
from texture_core.errors import TextureError
from texture_core.pipeline.worker.failures import Failures
from texture_core.store.backend import Files
from texture_core.store.manifest import Partition, Snapshot
from texture_core.store.pieces import blob_digest
from texture_core.store.tables import rows
from texture_core.store.tables.contents import Contents, update_contents
from texture_core.store.tables.files import State
from texture_core.store.tables.items import ItemRow, contents_of, images_of, usable
from texture_core.store.tables.partitions import Rows, overlapping
from texture_core.store.tables.results import result_keys, unchanged
from texture_core.texts import positions

_LARGEST_CASE = 16
"""A mask that more volumes share is taken for an atlas."""


@dataclass(frozen=True)
class Changes:
    added: int = 0
    changed: int = 0
    removed: int = 0
    lost: int = 0
    """The removed or replaced images whose pixels are nowhere else, if that was looked into."""


def settle(files: Files, base: Snapshot, draft: Snapshot, cluster: Cluster) -> Snapshot:
    """Take back the partitions that came out as they were, and list the digests of the others."""

    def content(partition: Partition) -> tuple[int, int]:
        return blob_digest(partition.files), blob_digest(partition.items)

    if draft.has_volumes and draft.partitions != base.partitions:
        draft = _with_shared_masks(files, draft, cluster)
    before = {content(partition): partition for partition in base.partitions}
    settled = [before.get(content(partition), partition) for partition in draft.partitions]
    return update_contents(files, draft.but(partitions=settled), cluster.map)


def _with_shared_masks(files: Files, draft: Snapshot, cluster: Cluster) -> Snapshot:
    """Mark the volumes whose mask file is that of one case with several scans.

    A case may lie in two partitions, so the uses of each mask are counted over all of them.
    """
    used = list(cluster.map("count-masks", partial(_masks_in, files), draft.partitions))
    uses = Counter(mask for masks in used for mask in masks)
    most = min(_LARGEST_CASE, (uses.total() - 1) // 2)
    work = [
        (partition, {mask for mask in masks if 1 < uses[mask] <= most})
        for partition, masks in zip(draft.partitions, used, strict=True)
    ]
    marked = cluster.map("mark-masks", partial(_mark, files), work)
    return draft.but(partitions=[partition for parts in marked for partition in parts])


def _masks_in(files: Files, partition: Partition) -> list[str]:
    listed = rows.read_table(files, partition.files)
    has_items = rows.flags(listed["was_image"]) & ~rows.among(listed["state"], [State.DAMAGED])
    return list(listed["mask"].filter(has_items).to_pylist())


def _mark(files: Files, work: tuple[Partition, set[str]]) -> list[Partition]:
    partition, shared = work
    known = Rows.read(files, partition)
    masks = {file.name: file.mask for file in known.files if file.mask in shared}
    marks = [masks.get(name, "") for name in known.items["file"].to_pylist()]
    if marks == known.items["shared_mask"].to_pylist():
        return [partition]
    now = replace(known, items=rows.changed(known.items, shared_mask=marks))
    return now.write(files, False, partition)


def count_changes(
    files: Files,
    base: Snapshot,
    draft: Snapshot,
    cluster: Cluster,
    contents: Contents | None = None,
) -> Changes:
    """Count the added, changed and removed images.

    Given the draft's ``contents``, it also tells images that only moved from those that are lost.
    """
    standing = {partition.items for partition in draft.partitions}
    work = [
        (old.items, [partition.items for partition in counterparts(old, draft)])
        for old in base.partitions
        if old.items not in standing
    ]
    is_elsewhere = draft.source != base.source
    count = partial(_count, files, contents, is_elsewhere, _is_recut(base, draft), draft.stack)
    found = list(cluster.map("count-changes", count, work))
    changed, removed, lost = (
        sum(getattr(c, f) for c in found) for f in ("changed", "removed", "lost")
    )
    return Changes(draft.counts["items"] - base.counts["items"] + removed, changed, removed, lost)


def counterparts(old: Partition, draft: Snapshot) -> list[Partition]:
    """Return the draft's partitions that may have the items of one from another snapshot."""
    span = overlapping(draft.partitions, old.first, old.last)
    if not draft.stack:
        return draft.partitions[span.start : span.stop]
    # A stack's files are named by their first image, and may have been cut at other places.
    last = old.ids[1].partition("@")[0]
    stop = overlapping(draft.partitions, old.first, last.zfill(len(old.last))).stop
    return draft.partitions[max(span.start - 1, 0) : stop]


def _is_recut(base: Snapshot, draft: Snapshot) -> bool:
    """Whether an image can lose items, to a new mask or tile size, without being lost itself."""
    is_cut = any(s.reading.get(key) for s in (base, draft) for key in ("objects", "tile"))
    is_cut |= base.has_volumes != draft.has_volumes
    return is_cut and draft.source == base.source


def _count(
    files: Files,
    contents: Contents | None,
    is_elsewhere: bool,
    is_recut: bool,
    stack: bool,
    tables: tuple[str, list[str]],
) -> Changes:
    old = usable(rows.read_table(files, tables[0]))
    new = usable(
        rows.joined([rows.to_table(ItemRow), *(rows.read_table(files, t) for t in tables[1])])
    )
    found = positions(old["id"], new["id"])
    removed = found < 0
    changed = ~removed
    changed[~removed] = ~unchanged(new.take(found[~removed]), result_keys(old))
    # Under another source, an image with an old name is no new version of the old image.
    missed = old.filter(removed | changed if is_elsewhere else removed)
    if is_recut:
        missed = missed.filter(~rows.among(images_of(missed, stack), images_of(new, stack)))
    lost = int((~contents.has(contents_of(missed))).sum()) if contents else 0
    return Changes(0, int(changed.sum()), int(removed.sum()), lost)


def may_lose_half(base: Snapshot, draft: Snapshot) -> bool:
    """Whether the listing gives cause to look for the old images before measuring new ones."""
    had = base.counts["items"]
    return bool(had) and (draft.source != base.source or 2 * draft.counts["items"] <= had)


def refuse_losing_half(
    files: Files,
    base: Snapshot,
    draft: Snapshot,
    changes: Changes,
    failures: Failures,
    cluster: Cluster,
) -> None:
    """Refuse a draft that has lost half of the images or more.

    A lost mount looks just like deleted files, and another job's source like replaced ones.
    """
    had, is_elsewhere = base.counts["items"], draft.source != base.source
    if not had or 2 * (changes.removed + changes.changed * is_elsewhere) < had:
        return
    lost = count_changes(files, base, draft, cluster, Contents.of(files, draft)).lost
    if not _is_recut(base, draft):
        lost = max(lost, had - draft.counts["items"])
    if 2 * lost < had:
        return
    if is_elsewhere:
        raise TextureError(
            f"{files.location} indexes {base.source}, and {lost:,} of its {had:,} images are not "
            f"in {draft.source}. Nothing was changed. Give this job a `store` of its own, or to "
            "replace those images, run with --allow-removal."
        )
    cause = next(iter(failures.first.values()), None)
    guess = "Is a disk not mounted?"
    if draft.pattern != base.pattern:
        guess = "images.pattern has changed, and with it which files make one image."
    elif draft.has_volumes != base.has_volumes:
        guess = "images.volumes has changed, and with it which files make one image."
    raise TextureError(
        f"{lost:,} of the {had:,} indexed images are gone or unreadable. "
        f"{f'One cause: {cause}.' if cause else guess} Nothing was changed. "
        "If losing them is intended, run with --allow-removal."
    )


def drop_old_readings(files: Files, draft: Snapshot, allowed: bool, cluster: Cluster) -> Snapshot:
    """Drop the images that could not be read again after a change of the ingest settings.

    Their pixels would not match the others'. Unless that is ``allowed``, the run stops instead.
    """
    waiting = [partition for partition in draft.partitions if partition.fingerprint is None]
    results = list(cluster.map("drop-old-readings", partial(_drop, files, draft.stack), waiting))
    dropped = sum((failures for _, failures in results), Failures())
    if dropped.count and not allowed:
        name, cause = next(iter(dropped.first.items()))
        raise TextureError(
            f"the ingest settings changed, and {dropped.count:,} indexed images cannot be read "
            f"again ({name}: {cause}). Nothing was changed. Mend that, or drop them with "
            "--allow-removal."
        )
    now = {old.first: parts for old, (parts, _) in zip(waiting, results, strict=True)}
    return draft.but(
        partitions=[new for old in draft.partitions for new in now.get(old.first, [old])]
    )


def _drop(files: Files, stack: bool, partition: Partition) -> tuple[list[Partition], Failures]:
    known = Rows.read(files, partition)
    errors, items = known.errors(), known.items
    is_old = rows.flags(items["usable"]) & rows.among(items["id"], errors["id"])
    bare = rows.as_kind(
        ItemRow, items.filter(is_old).select(["id", "file", "position", "cause"]), stale=True
    )
    now = replace(known, items=rows.joined([items.filter(~is_old), bare]))
    dropped: pa.Table = errors.filter(rows.among(errors["id"], bare["id"]))
    return now.write(files, stack, partition), Failures.of(dropped)
