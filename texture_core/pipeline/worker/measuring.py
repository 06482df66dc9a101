"""Find a file's items, decode each image once, and store all that it lacks."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from itertools import groupby, islice, repeat
from typing import TYPE_CHECKING, Any

import pyarrow as pa
from numpy.typing import NDArray

from texture_core.cluster.tasks import current_watch
from texture_core.errors import ImageError
from texture_core.features import Feature, Grid, Network, extract, warm_up
from texture_core.features.networks.weights import Reader
from texture_core.features.slices import telling_slice
from texture_core.inputs.item import WHOLE, BlankPart, MissingPart, OwnFault, Part, check_part_count
from texture_core.inputs.sources.source import File, OpenFile, Source
from texture_core.job.networks import reading
from texture_core.pipeline.plan.batches import BATCH_BYTES
from texture_core.pipeline.worker.digests import content_digest, picture_digest
from texture_core.pipeline.worker.opened import LAST_OPENED
from texture_core.pipeline.worker.patients import PatientKey
from texture_core.store.backend import Files
from texture_core.store.places import (
    Places,
    SegmentWriter,
    read_planes,
    row_places,
    with_row_places,
)
from texture_core.store.segments import COLOUR, MASKS, PIXELS, PLANES
from texture_core.store.tables import metadata, rows
from texture_core.store.tables.contents import Contents
from texture_core.store.tables.files import FileRow, State
from texture_core.store.tables.items import ItemRow, shared_places, usable
from texture_core.store.tables.receipts import FileResult, Receipt

if TYPE_CHECKING:
    from texture_core.inputs.images.reading import Plane

_OUT_OF_MEMORY = "needed more memory than there is (see images.max_side)"
_CHANGED = "it changed during the run"
_NO_LONGER_AN_IMAGE = (
    "it was an image, and its content is now in no known format; copy or export it again"
)


@dataclass(frozen=True)
class Extraction:
    """What a run's batches share."""

    files: Files
    run: str
    source: Source
    contents: Contents
    patient_key: PatientKey
    by_patient: bool
    by_study: bool
    terms: str
    """As ``Receipt.terms``."""
    keep_pixels: bool
    features: Mapping[str, dict[str, Any]]
    """``[[features]]`` tables, by the column that each fills."""
    writes_pixels: bool = True
    parts: str = ""
    """As ``ReadOptions.parts``."""
    networks: Mapping[str, Reader] = field(default_factory=dict)
    """Where each pretrained network is read from, by its digest."""

    @property
    def columns(self) -> list[str]:
        return [*(PLANES if self.keep_pixels and self.writes_pixels else ()), *self.features]


@dataclass
class _Failure(Exception):
    cause: str
    may_pass: bool = False
    """It is no fault of the content, so the next run tries again."""
    is_own: bool = False
    """It leaves the file's other images usable."""


class Measurer:
    """Gathers the rows of a receipt.

    A file fails as a whole, so a truncated one keeps none of its planes. Only a tile, a plate's
    field or a stack's image can fail alone.
    """

    def __init__(self, extraction: Extraction, known: pa.Table) -> None:
        self.extracted = 0
        self._terms, self._known, self._watch = extraction, known, current_watch.get()
        features = reading(
            extraction.networks, map(Feature.from_table, extraction.features.values())
        )
        self._families = {c: f.family for c, f in zip(extraction.features, features, strict=True)}
        self._planes = [column for column in extraction.columns if column in PLANES]
        self._writer = SegmentWriter(extraction.files, before_waiting=self._watch.pause)
        self._results: list[FileResult] = []
        self._rows: list[tuple[ItemRow, Places]] = []
        self._found: list[pa.Table] = []
        self._deaths = 0
        self._last_whole: tuple[Callable[[], object], int] = lambda: None, 0
        if self._families:
            warm_up(self._families.values())

    @property
    def waiting(self) -> int:
        """The rows that the receipt has so far."""
        return len(self._rows) + sum(map(len, self._found))

    def read_file(self, file: FileRow, most_items: int, limit: int | None = None) -> int:
        """Find a file's items, and measure them unless they are many. Returns their number."""
        with self._failing_together(file, State.READ), closing(LAST_OPENED):
            with self._reading(file.name, file):
                found = LAST_OPENED.open(self._terms.source, _as_listed(file))
            count = found.count
            if not count and file.was_image and not found.format:
                raise _Failure(_NO_LONGER_AN_IMAGE)
            until = min(count, limit or count)
            if self._terms.parts:
                self._find_parts(file, found, until)
            elif count > 1 and not limit and (count > most_items or file.size > BATCH_BYTES):
                waiting = (
                    ItemRow(found.item(k).id, file.name, k, stale=True) for k in range(count)
                )
                self._rows += [(row, {}) for row in waiting]
            else:
                self._rows += [self._read(file, found, k, until) for k in range(until)]
            return count
        return 0

    def complete(self, items: pa.Table, files: Mapping[str, FileRow]) -> None:
        """Give items that are known already what they lack."""
        stored = items.filter(items["stored"])
        takes_colour = any(family.takes == "colour" for family in self._families.values())
        planes = [
            read_planes(self._terms.files, stored, c)
            if c != COLOUR or takes_colour
            else repeat(None)
            for c in PLANES
        ]
        work = zip(rows.to_rows(ItemRow, items), row_places(items), strict=True)
        for row, places in islice(work, len(stored)):
            with self._failing_together(file := files[row.file]):
                # No name holds the arrays, so one volume is gone before the next is read.
                self._rows.append(self._measure_stored(file, row, places, *map(next, planes)))

        for name, group in groupby(work, lambda pair: pair[0].file):
            self.read_again(files[name], list(group))

    def read_again(self, file: FileRow, known: Sequence[tuple[ItemRow, Places]]) -> None:
        """Read some of a file's items, in order. The file stays open for the next call."""
        with self._failing_together(file):
            with self._reading(file.name, file):
                found = LAST_OPENED.open(self._terms.source, _as_listed(file))
            until = known[-1][0].position + 1
            if found.count < until:
                raise _Failure(_CHANGED, may_pass=True)
            self._rows += [self._read(file, found, old[0].position, until, old) for old in known]

    def finish(self) -> Receipt:
        self._watch.pause()
        self._writer.flush()
        table = rows.to_table(ItemRow, (row for row, _ in self._rows))
        items = with_row_places(table, [places for _, places in self._rows])
        receipt = Receipt(self._results, rows.joined([items, *self._found]), self._terms.terms)
        self._results, self._rows, self._found = [], [], []
        return receipt

    @contextmanager
    def _failing_together(self, file: FileRow, state: str = "") -> Iterator[None]:
        """Note how the work on a file ended: in ``state``, or with the failure that stopped it."""
        cause, self._deaths, rows_before = "", 0, self.waiting
        try:
            yield
            if state and self.waiting == rows_before:
                state = State.PASSED_OVER
        except _Failure as failure:
            LAST_OPENED.close()
            state, cause = State.UNREACHABLE if failure.may_pass else State.DAMAGED, failure.cause
        self._results.append(FileResult(file.name, file.signature, state, cause, self._deaths))

    @contextmanager
    def _reading(self, unit: str, file: FileRow) -> Iterator[None]:
        """Blame the source for what goes wrong inside. A fault of the store must stay outside."""
        self._begin(unit, file)
        try:
            yield
        except BlankPart:
            raise
        except MissingPart:
            raise _Failure(_CHANGED, may_pass=True) from None
        except ImageError as error:
            raise _Failure(str(error), is_own=isinstance(error, OwnFault)) from None
        except MemoryError:
            raise _Failure(_OUT_OF_MEMORY, self._is_indexed(unit, file)) from None
        except OSError as error:
            raise _Failure(error.strerror or str(error), may_pass=True) from None

    def _begin(self, unit: str, file: FileRow) -> None:
        """Tell the sandbox what is being worked on, unless that has killed a process before."""
        if death := self._watch.fatal.get(unit):
            self._deaths += 1
            raise _Failure(death.cause, death.kind != "crash" and self._is_indexed(unit, file))
        self._watch.begin(unit)

    def _is_indexed(self, unit: str, file: FileRow) -> bool:
        """An image that was measured before is not lost to the limits of one night's workers."""
        column, name = ("id", unit) if self._terms.source.is_stack else ("file", file.name)
        return bool(rows.among(usable(self._known)[column], [name]).any())

    def _find_parts(self, file: FileRow, found: OpenFile, planes: int) -> None:
        """Add a row for each object or tile, which the next round reads."""
        failed, tables, total = [], [], 0
        for position in range(planes):
            plane = found.item(position)
            try:
                with self._reading(plane.id, file):
                    parts = found.parts(position)
            except _Failure as failure:
                if failure.may_pass:  # the file then keeps the parts that it had
                    raise
                failed.append(self._alone(failure, ItemRow(plane.id, file.name, position)))
                continue
            total += len(parts)
            with self._reading(file.name, file):
                check_part_count(total, self._terms.parts)
            ids, places = [plane.at(part).id for part in parts], rows.to_table(Part, parts)
            tables.append(
                rows.as_kind(ItemRow, places, id=ids, file=file.name, position=position, stale=True)
            )
        self._rows += [(row, {}) for row in failed]
        self._found += tables

    def _read(
        self,
        file: FileRow,
        found: OpenFile,
        position: int,
        until: int,
        old: tuple[ItemRow, Places] | None = None,
    ) -> tuple[ItemRow, Places]:
        """Decode and measure one item. ``old`` is its row and places, if it is known already."""
        part = Part(*old[0][-len(WHOLE) :]) if old else WHOLE  # type: ignore[arg-type]
        item_id = found.item(position).at(part).id
        if old and old[0].id != item_id:
            raise _Failure(_CHANGED, may_pass=True)
        try:
            with self._reading(item_id, file):
                plane = found.read(position, until, part)
            if plane.is_unmarked:
                raise BlankPart
            row = self._describe(item_id, file.name, position, plane)
            places = self._terms.contents.places(row)
            if old and old[0].digest == row.digest:
                places |= shared_places(old[1], old[0].variants, row.variants)
            if not self._terms.keep_pixels:
                places = {column: at for column, at in places.items() if column not in PLANES}
            return self._measure(
                file, row, places, plane.pixels, plane.mask, plane.colour, plane.grid
            )
        except BlankPart:
            return ItemRow(item_id, file.name, position, **part._asdict()), {}
        except _Failure as failure:
            return self._alone(failure, ItemRow(item_id, file.name, position, **part._asdict())), {}

    def _measure_stored(
        self,
        file: FileRow,
        row: ItemRow,
        places: Places,
        pixels: NDArray[Any] | None,
        mask: NDArray[Any] | None,
        colour: NDArray[Any] | None,
    ) -> tuple[ItemRow, Places]:
        assert pixels is not None
        try:
            self._begin(row.id, file)
            return self._measure(file, row, places, pixels, mask, colour, Grid.from_text(row.grid))
        except _Failure as failure:
            if not failure.may_pass:
                raise
            # The pixels of an unreachable file are still measured, so the item must bear the cause.
            return row._replace(stale=True, cause=failure.cause), places

    def _alone(self, failure: _Failure, row: ItemRow) -> ItemRow:
        """The row with its failure, which is raised instead if it is that of the whole file."""
        if not (self._terms.source.is_stack or failure.is_own):
            raise failure
        return row._replace(stale=failure.may_pass, cause=failure.cause)

    def _picture(self, plane: Plane) -> int:
        """The picture's digest. An image's parts share one, which links them with its copies."""
        if plane.whole is None:
            return picture_digest(plane.pixels, plane.is_volume)
        if plane.whole is not self._last_whole[0]():
            digest = picture_digest(plane.whole, plane.is_volume)
            self._last_whole = weakref.ref(plane.whole), digest
        return self._last_whole[1]

    def _describe(self, item_id: str, file: str, position: int, plane: Plane) -> ItemRow:
        terms, pixels, pseudonym = self._terms, plane.pixels, self._terms.patient_key.pseudonym
        is_volume = plane.is_volume
        return ItemRow(
            item_id,
            file,
            position,
            usable=True,
            digest=content_digest(pixels, plane.mask),
            colour="" if plane.colour is None else content_digest(plane.colour),
            grid=plane.grid.to_text() if plane.grid else "",
            picture=self._picture(plane),
            format=plane.format,
            channels=len(pixels) if pixels.ndim == 3 + is_volume else 0,
            depth=pixels.shape[-3] if is_volume else 0,
            shown_slice=telling_slice(pixels, plane.mask) if is_volume else 0,
            height=pixels.shape[-2],
            width=pixels.shape[-1],
            source_height=plane.source_shape[-2],
            source_width=plane.source_shape[-1],
            masked=plane.mask is not None,
            patient=pseudonym("patient", plane.patient) if terms.by_patient else "",
            patient_id=pseudonym("patient", plane.patient_id) if terms.by_patient else "",
            study=pseudonym("study", plane.study) if terms.by_study else "",
            tag_label=plane.label or "",
            metadata=metadata.packed(plane.metadata),
            image=plane.image,
            **plane.part._asdict(),
        )

    def _measure(
        self,
        file: FileRow,
        row: ItemRow,
        places: Places,
        pixels: NDArray[Any],
        mask: NDArray[Any] | None,
        colour: NDArray[Any] | None,
        grid: Grid | None,
    ) -> tuple[ItemRow, Places]:
        lacking = {column: f for column, f in self._families.items() if column not in places}
        for family in lacking.values():
            if isinstance(family, Network) and not family.is_loaded:
                self._watch.pause()  # loading must not count towards this image's time limit
                family.load()
                self._watch.begin(row.id)
        try:
            values = extract(lacking.values(), pixels, mask, colour, grid) if lacking else []
        except ImageError as error:
            return row._replace(usable=False, cause=str(error)), {}
        except MemoryError:
            raise _Failure(_OUT_OF_MEMORY, self._is_indexed(row.id, file)) from None
        except Exception as error:
            error.add_note(f"while measuring {row.id}")
            raise
        self.extracted += bool(lacking)
        for column, vector in zip(lacking, values, strict=True):
            self._writer.add(places, column, vector)
        for column in self._planes:
            plane = {PIXELS: pixels, MASKS: mask, COLOUR: colour}[column]
            if plane is not None and column not in places:
                self._writer.add(places, column, plane)
        return row, places


def _as_listed(file: FileRow) -> File:
    return File._make(file[: len(File._fields)])
