"""Label tiles and objects from the outlines that were drawn on their slide, as in QuPath."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
from pyarrow import compute

from texture_core.errors import UsageError
from texture_core.inputs.labels.geojson import Drawing
from texture_core.inputs.labels.items import Items, SourceInfo, may_be_images, seem_images
from texture_core.inputs.labels.label_file import LabelFile, blaming_labels
from texture_core.inputs.labels.matching import locate
from texture_core.inputs.labels.result import Labels
from texture_core.inputs.labels.selector import PathSelector, Selector, first_of_each
from texture_core.inputs.labels.targets import Cells
from texture_core.inputs.options import LabelColumns
from texture_core.texts import Flags, Positions, Texts, encode, is_filled, one_array

# QuPath names an image "a.svs - 20x", and scripts add "_annotations".
_NOT_THE_SLIDE = re.compile(
    r"(?i)((?<=\.)\w{3,6}) - [^/]*$|([-_. ]annotations?)?\.(geo)?json(\.gz)?$"
)


@dataclass(frozen=True, eq=False)
class _Slides:
    """The drawings, each with the name of its slide.

    It is also the selector, which takes every item that has a class, and one item of each slide.
    """

    names: Texts
    drawings: list[Drawing]
    source: str

    def __call__(self, items: Items) -> Flags:
        named = PathSelector.of(self.names)(items.files)
        selected = named & first_of_each(items.by_file[0])
        if items.boxes is not None and named.any():
            with suppress(UsageError):  # The driver meets it too, and says which file it is in.
                selected |= is_filled(self.classes(items))
        return selected

    def locate(self, items: Items, *, are_read: bool) -> Positions:
        """Each drawing's position among the distinct files, or -1."""
        files = items.by_file[1]
        return locate(self.names, files, self.source, may_be_images(files, are_read))

    def classes(self, items: Items) -> Texts:
        found, file_of_item = self.locate(items, are_read=True), items.by_file[0]
        labels = np.full(len(items), "", object)
        for file in np.unique(found[found >= 0]) if items.boxes is not None else ():
            assert items.boxes is not None
            own = (file_of_item == file) & is_filled(items.endings[1])
            drawing = Drawing.together([self.drawings[k] for k in np.flatnonzero(found == file)])
            labels[own] = drawing.classes_of(items.boxes[own])
        return one_array(labels.tolist())


class Annotations(LabelFile):
    def __init__(
        self,
        location: str,
        digest: str,
        columns: LabelColumns,
        contents: Mapping[str, bytes],
        info: SourceInfo,
    ) -> None:
        """``contents`` holds the bytes of each GeoJSON file, by its name."""
        super().__init__(location, digest, columns)
        if not (info.objects or info.tiles):
            raise UsageError(
                "annotations label parts of an image; set images.tile, or images.objects = true"
            )
        self._files = list(contents)
        if columns.label_column:
            raise UsageError("annotations have no columns; remove labels.label_column")
        names = [_slide_name(name) for name in contents]
        if len(names) == 1:  # The only file is about the only slide, whatever their names.
            listed, is_all = info.first_files
            slides = one_array(listed).filter(seem_images(one_array(listed))).to_pylist()
            names = slides if is_all and len(slides) == 1 else names
        drawings = [Drawing.read(name, content, info.objects) for name, content in contents.items()]
        self._slides = _Slides(one_array(names), drawings, info.source)
        if not self.classes():
            raise UsageError(
                "no outline in it has a class; in QuPath, select each and use Set classification"
            )

    @property
    def selector(self) -> Selector:
        return self._slides

    def match(self, items: Items, *, examples: Items, stack_length: int | None) -> Labels:
        with blaming_labels(self.location):
            found = self._locate(items, examples, are_read=True)
            planes = items.ids.filter(compute.match_substring_regex(items.endings[0], "#[1-9]"))
            if len(planes):
                raise UsageError(
                    f"annotations do not say which plane they are on, and there are several, as in "
                    f"{planes[0].as_py()!r}; if its planes are channels, set images.channel, and "
                    "otherwise use a table of ids and labels"
                )
            codes, distinct = encode(self._slides.classes(items))
            cells = Cells(codes, distinct, np.bincount(codes), is_typed=True)
            labels = Labels.of({"label": cells}, items, _as_classes(self._columns))
        missed = sorted(self._classes(found >= 0).keys() - {*distinct.to_pylist()})
        note = (
            f"No tile or object is clearly covered by the annotations of "
            f"{', '.join(map(repr, missed))}. Draw larger ones, or make images.tile smaller."
        )
        unmatched = [name for name, file in zip(self._files, found, strict=True) if file < 0]
        return replace(labels, unmatched=unmatched, notes=(note,) * bool(missed))

    def check(self, files: Items, *, examples: Items, stack_length: int | None) -> None:
        with blaming_labels(self.location):
            names = list(self._classes(self._locate(files, examples, are_read=False) >= 0))
            nowhere = np.full(len(files), -1)
            cells = Cells(nowhere, one_array(names), np.ones(len(names), np.intp), is_typed=True)
            Labels.of({"label": cells}, files, _as_classes(self._columns))

    def classes(self, files: Items | None = None) -> dict[str, int]:
        if files is None:
            return self._classes(np.ones(len(self._files), bool))
        with blaming_labels(self.location):
            return self._classes(self._slides.locate(files, are_read=False) >= 0)

    def _classes(self, chosen: Flags) -> dict[str, int]:
        drawings = (self._slides.drawings[k] for k in np.flatnonzero(chosen))
        return Counter(name for drawing in drawings for name in drawing.classes.tolist() if name)

    def _locate(self, items: Items, examples: Items, *, are_read: bool) -> Positions:
        found = self._slides.locate(items, are_read=are_read)
        if len(examples) and (found < 0).all():
            raise UsageError(
                f"{self._files[0]!r} is named after no image, and images are named like "
                f"{examples.files[0].as_py()!r}; name each GeoJSON file as its slide is named"
            )
        return found


def _slide_name(file: str) -> str:
    """The name of the slide that a GeoJSON file is named after.

    >>> {_slide_name(f) for f in ("a.svs.geojson", "a.svs - 20x.json", "a.svs_annotations.json")}
    {'a.svs'}
    """
    return _NOT_THE_SLIDE.sub(r"\1", file)


def _as_classes(columns: LabelColumns) -> LabelColumns:
    return columns.model_copy(update={"continuous": columns.continuous or False})
