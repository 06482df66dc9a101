"""Compare a partition with the listing of its range, and mark the files that must be read."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cache, partial
from operator import itemgetter
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from texture_core.inputs.sources.source import File, Listing, Source
from texture_core.pipeline.worker.failures import Failures
from texture_core.pipeline.worker.patients import PatientKey
from texture_core.store.backend import Files
from texture_core.store.manifest import Partition
from texture_core.store.places import place_fields
from texture_core.store.segments import PIXELS, PLANES
from texture_core.store.tables import rows
from texture_core.store.tables.files import FileRow, State, fingerprint
from texture_core.store.tables.items import areas
from texture_core.store.tables.partitions import Rows
from texture_core.texts import positions

_CHUNK_GONE = (
    "a Zarr chunk is gone; restore it, or if it is meant to be blank, run with --allow-removal"
)
_MASKS_GONE = (
    "its whole folder of masks is gone; restore it, or drop its images with --allow-removal"
)
_SLICE_GONE = (
    "a slice is missing that an earlier run has read; restore it, or accept the series as it is "
    "now with --allow-removal"
)


class Span(NamedTuple):
    """A range of file names, and the partition that has what the store knows of them."""

    start: str
    stop: str | None
    partition: Partition | None

    def __contains__(self, name: object) -> bool:
        return self.start <= str(name) and (self.stop is None or str(name) < self.stop)


@dataclass(frozen=True)
class Reconciled:
    partitions: list[Partition]
    mounts: list[str]
    rest: Span | None
    """What the listing did not reach."""
    failures: Failures = field(default_factory=Failures)


@dataclass(frozen=True)
class Rules:
    """What, besides a changed signature, puts a partition's rows out of date."""

    stack: bool
    cuts: bool
    """Whether the items are objects or tiles."""
    retry_failed: bool
    allow_removal: bool
    keep_pixels: bool
    max_pixels: int
    patient_key: PatientKey
    lost_mounts: Mapping[str, str]
    """Causes, by folder."""

    def spare(self, partition: Partition) -> bool:
        """Whether its summary shows that none of them applies."""
        has_pixels = PIXELS in (*partition.columns, *partition.partial_columns)
        return (
            not (self.retry_failed and partition.counts.get("unreadable"))
            and (self.keep_pixels or not has_pixels)
            and partition.largest <= self.max_pixels
            and set(partition.pseudonyms) <= {self.patient_key.name}
        )


@dataclass
class Memory:
    """What a snapshot has listed, by name. A table is read when it is first asked about."""

    store: Files
    tables: list[tuple[str, str]]
    """For each partition, its first name and its table of files."""
    _read: dict[str, dict[str, File]] = field(default_factory=dict)

    def __call__(self, name: str) -> File | None:
        if not (number := bisect_right(self.tables, name, key=itemgetter(0))):
            return None
        path = self.tables[number - 1][1]
        if path not in self._read:
            files = rows.to_rows(File, rows.read_table(self.store, path))
            self._read[path] = {file.name: file for file in files}
        return self._read[path].get(name)


def list_span(
    source: Source, store: Files, tables: list[tuple[str, str]], limit: int, span: Span
) -> Listing:
    """The series of one folder may lie in several partitions, so all are at hand."""
    return source.list(span.start, span.stop, limit, Memory(store, tables))


def reconcile(
    store: Files,
    source: Source,
    rules: Rules,
    former_mounts: list[str],
    nearby: list[str],
    span: Span,
    listing: Listing,
) -> Reconciled:
    """``nearby`` has the tables of files of the span's partition and of its neighbours."""
    rest = None if listing.rest is None else span._replace(start=listing.rest)
    span, old = span._replace(stop=listing.rest or span.stop), span.partition
    mounts = [m for m in listing.mounts if any(f.name.startswith(m) for f in listing.files)]
    listing = replace(listing, unreadable={**listing.unreadable, **rules.lost_mounts})
    # A share often stops answering before it is unmounted.
    mounts += [mount for mount in former_mounts if listing.fault_over(mount)]
    if (
        old
        and old.fingerprint == fingerprint(file.signature for file in listing.files)
        and rules.spare(old)
        and not any(name in span for name in listing.unreadable)
        and not any(file.note for file in listing.files)  # a note changes with the neighbours
    ):
        return Reconciled([old], mounts, rest)

    known = Rows.read(store, old).between(span.start, span.stop)
    files = sorted(_files(known, listing, span, rules, _lost_masks(store, source, nearby)))
    now = Rows(files, _items(known.items, files, rules))
    unreachable = (file.name for file in files if file.state == State.UNREACHABLE)
    errors = now.errors()
    failures = Failures.of(errors.filter(rows.among(errors["file"], unreachable)))
    return Reconciled(now.write(store, rules.stack, old), mounts, rest, failures)


def _lost_masks(store: Files, source: Source, tables: list[str]) -> Callable[[str], bool]:
    """Make a test of whether a mask went with a whole folder of several, as on a lost mount."""
    masks = replace(source, root=source.masks or source.root)
    read = cache(partial(rows.read_table, store))

    @cache
    def is_lost(folder: str) -> bool:
        if not folder or not masks.is_empty(folder):
            return False
        former = pa.concat_tables(map(read, tables))["mask"]
        held = former.filter(pc.starts_with(former, f"{folder}/"))
        return len(held.unique()) > 1 or is_lost(folder.rpartition("/")[0])

    return lambda mask: is_lost(mask.rpartition("/")[0])


def _files(
    known: Rows, listing: Listing, span: Span, rules: Rules, is_lost: Callable[[str], bool]
) -> Iterator[FileRow]:
    unlisted = {file.name: file for file in known.files}
    outdated = _outdated(known.items, rules)
    former_names = _former_names(known.files, listing)
    for file in listing.files:
        name = former_names.get(file.members.partition("\n")[0] or file.name, file.name)
        if name in unlisted and _has_lost_parts(file, unlisted[name]) and not rules.allow_removal:
            whole = unlisted.pop(name)
            gone = _SLICE_GONE if whole.note else _CHUNK_GONE
            yield whole._replace(state=State.UNREACHABLE, cause=gone)
            continue
        old = unlisted.pop(file.name, None)
        # A row that was migrated from format 1 has no such signature.
        is_same = old and old.was_image and old.own_signature in (0, file.own_signature)
        if old and is_same and file.problem and not rules.allow_removal and is_lost(old.mask):
            yield old._replace(state=State.UNREACHABLE, cause=_MASKS_GONE)
        else:
            yield _listed(file, old, file.name in outdated, rules)

    # What cannot be looked at may well be there still.
    kept = {name: row for name, row in unlisted.items() if not name.endswith("/")}
    kept = {name: FileRow(name) for name in listing.unreadable if name in span} | kept
    for name, row in kept.items():
        if cause := listing.fault_over(name):
            yield row._replace(state=State.UNREACHABLE, cause=cause)


def _former_names(known: list[FileRow], listing: Listing) -> dict[str, str]:
    """By slice, the series that are no longer listed, as when the file that named one is lost."""
    names = {file.name for file in listing.files}
    gone = (old for old in known if old.note and old.name not in names)
    return {path: old.name for old in gone for path in old.members.split("\n")}


def _has_lost_parts(file: File, old: FileRow) -> bool:
    """Lost chunks would read as blank, and a series that lost its end as a shorter one."""
    if file.chunks >= old.chunks or file.layout != old.layout or file.aside:
        return False
    return not (old.note and old.state == State.DAMAGED)  # a doubled slice was taken out


def _listed(file: File, old: FileRow | None, is_outdated: bool, rules: Rules) -> FileRow:
    if file.aside:
        return FileRow(*file, state=State.PASSED_OVER)
    if old is None:
        return FileRow(*file)
    if file.signature != old.signature or old.aside:
        return FileRow(*file, was_image=old.was_image)
    old = old if old.note == file.note else old._replace(note=file.note)
    retried = (State.UNREACHABLE, State.DAMAGED) if rules.retry_failed else (State.UNREACHABLE,)
    return (
        old._replace(state=State.UNREAD, cause="") if is_outdated or old.state in retried else old
    )


def _outdated(items: pa.Table, rules: Rules) -> set[str]:
    """The files with an image that is now too large, or a pseudonym made under another key."""
    outdated = (areas(items) > rules.max_pixels) | ~rules.patient_key.made(items)
    if rules.cuts and rules.retry_failed:  # or a plane whose parts could not be found
        outdated |= rows.filled(items, "cause") & (items["right"].to_numpy() == 0)
    return set(items["file"].filter(outdated).to_pylist())


def _items(items: pa.Table, files: list[FileRow], rules: Rules) -> pa.Table:
    """Those of the files that remain. What failed is made ready to be tried again."""
    owners = rows.to_table(FileRow, (file for file in files if file.state != State.PASSED_OVER))
    found = positions(items["file"], owners["name"])
    items, found = rows.where(items, found >= 0), found[found >= 0]
    if rules.stack:  # it may have been cut into other chunks
        items = items.filter(pc.less(items["position"], owners["items"].take(found)))
    again = rows.filled(items, "cause") if rules.retry_failed else rows.flags(items["stale"])
    items = rows.changed(items, again, stale=True, cause="")
    unwanted = [] if rules.keep_pixels else place_fields(PLANES)
    return items.select([name for name in items.column_names if name not in unwanted])
