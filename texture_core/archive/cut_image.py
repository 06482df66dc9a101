"""An image that was cut into tiles or objects, with its parts' predictions and outlines."""

from __future__ import annotations

import os
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from texture_core.archive.outcomes import Outcomes
from texture_core.errors import UsageError
from texture_core.inputs.item import Part
from texture_core.inputs.sources.name_pattern import parse_pattern
from texture_core.store.manifest import Partition
from texture_core.store.places import places_in, read_planes
from texture_core.store.segments import MASKS
from texture_core.store.tables import rows
from texture_core.texts import positions

if TYPE_CHECKING:
    from texture_core.archive.archive import Archive

Ring = list[list[float]]
Polygon = list[Ring]
"""An outer ring of x and y, and then any holes."""


def planes_of(items: pa.Table) -> pa.ChunkedArray:
    """The id of the plane that each tile or object was cut from."""
    return pc.replace_substring_regex(items["id"], "@[^@]*$", "")


@dataclass(frozen=True)
class CutImage:
    archive: Archive
    name: str
    partition: Partition
    parts: Outcomes
    """In order of place or number, for the archive's target."""

    @classmethod
    def find(cls, archive: Archive, image: str | os.PathLike[str]) -> CutImage:
        """``image`` is its id, its path, one of its channel files, or the id of a part."""
        archive.require_model()
        snapshot, given = archive.snapshot, os.fspath(image)
        if snapshot.has_volumes:
            raise UsageError(
                "a map shows the parts of one plane, and this store holds volumes. "
                "`texture-core export JOB predictions OUT` lists each lesion's class and centre."
            )
        if snapshot.noun == "image":
            raise UsageError(
                "a map shows the tiles or objects of an image, and this store holds whole images. "
                "Set images.tile or images.objects, or try `texture-core explain`."
            )
        names, root = [given], os.path.join(os.path.realpath(snapshot.source), "")
        for path in (os.path.abspath(given), os.path.realpath(given)):
            if path.startswith(root):
                names.append(path.removeprefix(root).replace(os.sep, "/"))
        if snapshot.pattern and (pattern := parse_pattern(snapshot.pattern)).joins:
            names += [place[0] for place in map(pattern.place, names) if place]
        # The partition whose files reach over the name comes first; the rest are a last resort.
        partitions = sorted(
            snapshot.partitions, key=lambda p: not any(p.first <= n <= p.last for n in names)
        )
        example = ""
        for partition in partitions:
            items = rows.recent_table(archive.files, partition.items)
            items = items.filter(items["usable"])
            if planes := _named_planes(items, names):
                if len(planes) > 1:
                    raise UsageError(f"{given} has several planes; name one, such as {planes[0]}")
                return cls.of(archive, partition, planes[0])
            example = example or "".join(planes_of(items[:1]).to_pylist())
        raise UsageError(f"the store has no parts of {given}; name an image such as {example}")

    @classmethod
    def of(cls, archive: Archive, partition: Partition, name: str) -> CutImage:
        found = Outcomes.of(archive, partition, held_out=False)
        own = np.flatnonzero(rows.among(planes_of(found.images), [name]))
        order = np.lexsort([found.images[f].to_numpy()[own] for f in ("x", "y", "object")])
        return cls(archive, name, partition, found.take(own[order]))

    def for_target(self, target: str) -> CutImage:
        found = Outcomes.of(self.archive, self.partition, target, held_out=False)
        return replace(
            self, parts=found.take(positions(self.parts.images["id"], found.images["id"]))
        )

    @property
    def has_objects(self) -> bool:
        return self.archive.snapshot.noun == "object"

    @property
    def boxes(self) -> NDArray[np.int64]:
        """Each part's left, top, right and bottom, in pixels of the full resolution."""
        edges = ("left", "top", "right", "bottom")
        return np.column_stack([self.parts.images[edge].to_numpy() for edge in edges])

    def masks(self) -> Iterator[NDArray[np.bool_] | None]:
        """Each object's own pixels within its box; None for a part that fills its box."""
        items = self.parts.images
        if not self.has_objects:
            yield from [None] * len(items)
            return
        is_unkept = rows.flags(items["masked"]) & (places_in(items, MASKS)[:, 0] == 0)
        if not is_unkept.any():
            yield from read_planes(self.archive.files, items, MASKS)
            return
        with self.archive.open_source(items[:1]) as file:
            for position, part in zip(
                items["position"].to_pylist(), rows.to_rows(Part, items), strict=True
            ):
                yield file.read(position, part=part).mask

    def outlines(self) -> Iterator[list[Polygon]]:
        """Each part's polygons, in pixels of the full resolution from the top left corner."""
        for (left, top, right, bottom), mask in zip(self.boxes.tolist(), self.masks(), strict=True):
            if mask is None:
                yield [[[[left, top], [right, top], [right, bottom], [left, bottom], [left, top]]]]
                continue
            scale = np.array([right - left, bottom - top]) / mask.shape[::-1]
            yield [
                [(ring * scale + (left, top)).round(2).tolist() for ring in polygon]
                for polygon in polygons_of(mask)
            ]


def polygons_of(mask: NDArray[np.bool_]) -> list[list[NDArray[Any]]]:
    """Outlines that pass halfway between the pixels inside and outside, and so never touch.

    >>> [ring] = polygons_of(np.ones((1, 1), bool))[0]
    >>> sorted(ring[:-1].tolist())
    [[0.0, 0.5], [0.5, 0.0], [0.5, 1.0], [1.0, 0.5]]
    """
    from contourpy import contour_generator

    generator = contour_generator(z=np.pad(mask, 1), fill_type="OuterOffset")
    filled: Any = generator.filled(0.5, 2)
    return [
        [_without_straights(ring) - 0.5 for ring in np.split(points, offsets[1:-1])]
        for points, offsets in zip(*filled, strict=True)
    ]


def _without_straights(ring: NDArray[Any]) -> NDArray[Any]:
    onward = np.diff(ring, axis=0)
    before = np.roll(onward, 1, axis=0)
    corners = ring[:-1][before[:, 0] * onward[:, 1] != before[:, 1] * onward[:, 0]]
    return np.vstack([corners, corners[:1]])


def _named_planes(items: pa.Table, names: list[str]) -> list[str]:
    planes = planes_of(items)
    for column in (planes, items["id"], items["file"]):
        if len(found := planes.filter(rows.among(column, names)).unique()):
            return list(found.to_pylist())
    return []
