"""The workers' side of ingest and extract: decode an image once, and store all that it lacks."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from texture_core.cluster.child import Watch
from texture_core.errors import ImageError, TextureError
from texture_core.features import Family, Feature, extract, warm_up
from texture_core.inputs.images.reading import Plane
from texture_core.inputs.listing import Source
from texture_core.inputs.options import ReadOptions
from texture_core.pipeline.digests import content_digest, picture_digest
from texture_core.pipeline.patients import PatientKey
from texture_core.pipeline.planes import FileWork, SourcePlanes
from texture_core.store import items, receipts
from texture_core.store.backend import Files
from texture_core.store.items import FAILED, MASKS, OK, PIXELS, SKIPPED
from texture_core.store.segments import PlaneReader, Row, SegmentWriter

ACCOUNT_FIELDS = ("file", "signature", "chunks", "layout")
_MANY_POISONS = 10
_POISON_SHARE = 0.05
_OUT_OF_MEMORY = "needed more memory than there is (see images.max_side)"


class StoredWork(NamedTuple):
    row: Row
    held: frozenset[str]


@dataclass(frozen=True)
class Outcome:
    receipt: str
    table: bytes
    units: int
    extracted: int
    poisons: list[str]


@dataclass(frozen=True)
class Extraction:
    """The terms that a run's batches share."""

    files: Files
    run: str
    source: Source
    options: ReadOptions
    dicom_tag: str | None
    patient_key: PatientKey | None
    """None where images are not to be grouped by patient."""
    keep_pixels: bool
    features: Mapping[str, dict[str, Any]]
    """``[[features]]`` tables, by the column that each fills."""
    known_poisons: int = 0
    """Files that were poison before and are tried again; they do not count towards giving up."""
    max_planes: int | None = None

    @property
    def columns(self) -> list[str]:
        return [*([PIXELS, MASKS] if self.keep_pixels else []), *self.features]

    def refuse_many_poisons(self, poisons: Sequence[str], tried: int = 0) -> None:
        if len(poisons) - self.known_poisons >= max(_MANY_POISONS, _POISON_SHARE * tried):
            raise TextureError(
                f"{len(poisons)} images killed their process; the last, {poisons[-1]}. So many "
                "point to the code, the limits or the machine, so the job stopped. If the files "
                "are at fault, leave them out with images.exclude."
            )

    def from_source(self, work: Sequence[FileWork], watch: Watch) -> Outcome:
        batch = _Batch(self, watch, [file.file for file in work])
        planes_of = SourcePlanes(self.source, self.options, work, self.dicom_tag)
        for unit, file in enumerate(work):
            batch.add_file(unit, file, islice(planes_of(file), self.max_planes))
        return batch.finish()

    def from_store(self, work: Sequence[StoredWork], watch: Watch) -> Outcome:
        batch = _Batch(self, watch, [row["id"] for row, _ in work])
        read = PlaneReader(self.files)
        for unit, (row, held) in enumerate(work):
            batch.add_stored(unit, row, held, *read(row))
        return batch.finish()


def measure(
    families: Sequence[Family], pixels: NDArray[Any], mask: NDArray[np.bool_] | None
) -> list[NDArray[np.float32]]:
    """Each family's values, with those of several channels side by side."""
    if pixels.ndim == 2:
        return extract(families, pixels, mask)
    by_channel = [extract(families, channel, mask) for channel in pixels]
    return [np.concatenate(values) for values in zip(*by_channel, strict=True)]


class _Batch:
    def __init__(self, terms: Extraction, watch: Watch, names: list[str]) -> None:
        self._terms, self._watch, self._units = terms, watch, len(names)
        self._poisons = [f"{unit} {death.cause}" for unit, death in watch.fatal.items()]
        self._names = names
        terms.refuse_many_poisons(self._poisons)
        self._families = {c: Feature.from_table(t).family for c, t in terms.features.items()}
        self._writer = SegmentWriter(terms.files, before_writing=watch.pause)
        self._rows: list[Row] = []
        self._extracted = 0
        warm_up(self._families.values())

    def add_file(self, unit: int, work: FileWork, planes: Iterator[Plane]) -> None:
        """A file is read whole or not at all: a cut one keeps none of its planes."""
        blank = _account_of(work._asdict())
        rows: list[Row] = []
        death = self._watch.fatal.get(self._names[unit])
        problem = {"cause": death.cause} if death else None
        while problem is None:
            self._watch.begin(self._names[unit])
            plane = _next_plane(planes)
            if not isinstance(plane, Plane):
                problem = plane
                break
            row = blank | self._describe(work.file, plane)
            self._store(row, work.held.get(row["digest"], frozenset()), plane.pixels, plane.mask)
            rows.append(row)
        if problem:
            rows = [blank | {"status": FAILED} | problem]
        self._rows += rows or [blank | {"status": SKIPPED}]

    def add_stored(
        self,
        unit: int,
        stored: Row,
        held: frozenset[str],
        pixels: NDArray[Any],
        mask: NDArray[np.bool_] | None,
    ) -> None:
        if death := self._watch.fatal.get(self._names[unit]):
            self._rows.append(_account_of(stored) | {"status": FAILED, "cause": death.cause})
            return
        # Without a ``file``, the row adds to an item instead of replacing its file's account.
        self._rows.append(row := {"id": stored["id"], "digest": stored["digest"], "status": OK})
        self._watch.begin(self._names[unit])
        self._store(row, held, pixels, mask)

    def finish(self) -> Outcome:
        self._watch.pause()
        self._writer.flush()
        table = items.encode(items.to_arrow(self._rows))
        receipt = receipts.write(self._terms.files, self._terms.run, table)
        return Outcome(receipt, table, self._units, self._extracted, self._poisons)

    def _describe(self, file: str, plane: Plane) -> Row:
        return {
            "id": file if plane.index is None else f"{file}#{plane.index}",
            "status": OK,
            "digest": content_digest(plane),
            "picture": picture_digest(plane.pixels),
            "format": plane.format,
            "channels": len(plane.pixels) if plane.pixels.ndim == 3 else 0,
            "height": plane.pixels.shape[-2],
            "width": plane.pixels.shape[-1],
            "source_height": plane.source_shape[0],
            "source_width": plane.source_shape[1],
            "masked": plane.mask is not None,
            "patient": key.pseudonym(plane.patient) if (key := self._terms.patient_key) else "",
            "tag_label": plane.label or "",
        }

    def _store(
        self, row: Row, held: frozenset[str], pixels: NDArray[Any], mask: NDArray[np.bool_] | None
    ) -> None:
        lacking = {column: f for column, f in self._families.items() if column not in held}
        try:
            values = measure(list(lacking.values()), pixels, mask) if lacking else []
        except (ImageError, MemoryError) as error:
            cause = str(error) if isinstance(error, ImageError) else _OUT_OF_MEMORY
            row.update(status=FAILED, cause=cause)
            return
        except Exception as error:
            error.add_note(f"while measuring {row['id']}")
            raise
        self._extracted += bool(lacking)
        for column, vector in zip(lacking, values, strict=True):
            self._writer.add(row, column, vector)
        for column, plane in ((PIXELS, pixels), (MASKS, mask)):
            if self._terms.keep_pixels and plane is not None and column not in held:
                self._writer.add(row, column, plane)


def _account_of(listed: Row) -> Row:
    return {"id": listed["file"], **{field: listed[field] for field in ACCOUNT_FIELDS}}


def _next_plane(planes: Iterator[Plane]) -> Plane | Row | None:
    """Or the fields that say why there is none. Only reading is guarded: a full store is fatal."""
    try:
        return next(planes, None)
    except ImageError as error:
        return {"cause": str(error)}
    except MemoryError:
        return {"cause": _OUT_OF_MEMORY}
    except OSError as error:
        return {"cause": error.strerror or str(error), "signature": 0}
