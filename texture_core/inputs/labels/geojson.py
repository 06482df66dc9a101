"""The outlines in a GeoJSON file, and the class that they give to a tile or a point."""

from __future__ import annotations

import gzip
import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray

from texture_core.errors import UsageError, prefixed
from texture_core.inputs.labels.reading import parsing
from texture_core.texts import one_array, tidy

COVER = 0.75
"""One class alone must cover this share of a tile to become its label."""
_NESTED = 0.9
"""An outline with this share of its area inside a larger one is nested in it."""
_CLASS_KEYS = ("classification", "pathClass", "class", "label")
_DETECTIONS = ("cell", "detection", "tile", "pathcellobject", "pathdetectionobject")
"""QuPath's types for the shapes that a program found, as opposed to those that a person drew."""


@dataclass(frozen=True, eq=False)
class Drawing:
    """The classified outlines on one slide."""

    shapes: NDArray[Any]
    classes: NDArray[Any]
    """The class of each shape. It is blank for an area that is to be ignored."""

    @classmethod
    def read(cls, name: str, content: bytes, for_objects: bool) -> Drawing:
        """Parse a GeoJSON file, leaving out unclassified outlines, lines and points."""
        shapes, classes, is_cell = [], [], []
        with prefixed(name, UsageError), parsing("GeoJSON"):
            text = gzip.decompress(content) if content.startswith(b"\x1f\x8b") else content
            for feature in _features(json.loads(text)):
                properties, geometry = feature.get("properties") or {}, feature["geometry"]
                label = _class_of(properties)
                if label is not None and geometry and "Point" not in geometry["type"]:
                    kind = properties.get("objectType") or properties.get("object_type")
                    is_cell.append(str(kind or feature.get("id")).lower() in _DETECTIONS)
                    shapes.append(_area(shapely.geometry.shape(geometry)))
                    classes.append(label)
        kept = shapely.area(np.array(shapes, object)) > 0
        if not (for_objects or all(is_cell)):  # The cells in a region do not change what it is.
            kept &= ~np.array(is_cell)
        names = np.array(tidy(one_array(classes)).to_pylist(), object)
        return cls(np.array(shapes, object)[kept], names[kept])

    @classmethod
    def together(cls, drawings: Sequence[Drawing]) -> Drawing:
        return cls(
            np.concatenate([drawing.shapes for drawing in drawings]),
            np.concatenate([drawing.classes for drawing in drawings]),
        )

    def classes_of(self, boxes: NDArray[np.float64]) -> NDArray[Any]:
        """The class of each tile's box, or of each object's centre, or a blank.

        A nested outline overrides the one around it. Where others overlap, neither counts.
        """
        labels = np.full(len(boxes), "", object)
        if not (len(boxes) and len(self.shapes)):
            return labels
        is_point = (boxes[:, :2] == boxes[:, 2:]).all(axis=1)
        if is_point.any():
            labels[is_point] = self._at(shapely.points(boxes[is_point, :2]))
        if not is_point.all():
            labels[~is_point] = self._over(shapely.box(*boxes[~is_point].T))
        return labels

    def _at(self, points: NDArray[Any]) -> NDArray[Any]:
        shapes, found = shapely.STRtree(points).query(self.shapes, "intersects")
        order = np.lexsort((shapely.area(self.shapes)[shapes], found))
        shapes, found = shapes[order], found[order]
        smallest = shapes[np.searchsorted(found, found)]
        labels = np.full(len(points), "", object)
        labels[found] = self.classes[smallest]
        rival = self.classes[shapes] != self.classes[smallest]
        labels[found[rival][~self._are_nested(smallest[rival], shapes[rival])]] = ""
        return labels

    def _over(self, tiles: NDArray[Any]) -> NDArray[Any]:
        outer, inner = shapely.STRtree(self.shapes).query(self.shapes, "intersects")
        rival = self.classes[outer] != self.classes[inner]
        outer, inner = outer[rival], inner[rival]
        nested = self._are_nested(inner, outer)
        own = self.shapes.copy()
        for k in np.unique(outer[nested]):
            own[k] = own[k] - shapely.union_all(self.shapes[inner[nested & (outer == k)]])
        areas = {name: shapely.union_all(own[self.classes == name]) for name in set(self.classes)}

        labels, tree = np.full(len(tiles), "", object), shapely.STRtree(tiles)
        for name, area in areas.items():
            area -= shapely.union_all([other for key, other in areas.items() if key != name])
            pieces, covered = shapely.get_parts(area), np.zeros(len(tiles))
            shapely.prepare(pieces)
            piece, tile = tree.query(pieces, "intersects")
            common = tiles[tile]
            cut = ~shapely.covers(pieces[piece], common)
            common[cut] = shapely.intersection(pieces[piece[cut]], common[cut])
            np.add.at(covered, tile, shapely.area(common))
            labels[covered >= COVER * shapely.area(tiles)] = name
        return labels

    def _are_nested(self, inner: NDArray[np.intp], outer: NDArray[np.intp]) -> NDArray[np.bool_]:
        """Two outlines of nearly one size contradict each other, and neither is nested."""
        small, large = self.shapes[inner], self.shapes[outer]
        shapely.prepare(large)
        is_smaller = shapely.area(small) < _NESTED * shapely.area(large)
        nested: NDArray[np.bool_] = is_smaller & shapely.covers(large, small)
        cut = is_smaller & ~nested
        common = shapely.area(shapely.intersection(small[cut], large[cut]))
        nested[cut] = common >= _NESTED * shapely.area(small[cut])
        return nested


def _features(node: Any) -> Iterator[dict[str, Any]]:
    """Yield every feature. QuPath writes a collection, a list or one feature, and can nest them."""
    if isinstance(node, list):
        for child in node:
            yield from _features(child)
    elif "features" in node:
        yield from _features(node["features"])
    elif "geometry" in node:
        yield node
        yield from _features((node.get("properties") or {}).get("childObjects", []))
    else:
        raise UsageError("it is JSON, but has no GeoJSON features")


def _class_of(properties: dict[str, Any]) -> str | None:
    """A feature's class, None if it has none, or a blank if it hides what lies below it.

    QuPath ignores the classes that end in a star. `Region*` only marks a field of view, while the
    others, such as `Ignore*`, exclude their area.
    """
    found = next(filter(None, map(properties.get, _CLASS_KEYS)), None)
    if isinstance(found, dict):
        found = found.get("name") or found.get("names")
    name = (": ".join(found) if isinstance(found, list) else str(found or "")).strip()
    if name.casefold() in ("", "unclassified", "none", "region*"):
        return None
    return "" if name.endswith("*") else name


def _area(shape: Any) -> Any:
    """Repair an outline that crosses itself, as those drawn by hand often do."""
    return shape if shape.is_valid else shapely.make_valid(shape, method="structure")
