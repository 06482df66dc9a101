"""Give each item its row of a label table."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import nullcontext, suppress
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from pyarrow import compute

from texture_core.errors import UsageError
from texture_core.inputs.labels import split_names, values
from texture_core.inputs.labels.header import is_object_header
from texture_core.inputs.labels.items import Items, SourceInfo, seem_images, split_ids
from texture_core.inputs.labels.keys import Keys
from texture_core.inputs.labels.label_file import LabelFile, blaming_labels
from texture_core.inputs.labels.links import Link, assign, linked_rows, narrowed
from texture_core.inputs.labels.paths import Paths
from texture_core.inputs.labels.reading import Table
from texture_core.inputs.labels.result import Labels
from texture_core.inputs.labels.selector import Names, RowSelector, Selector
from texture_core.inputs.labels.targets import Cells, Kind
from texture_core.inputs.options import LabelColumns
from texture_core.inputs.wells import COLUMN, ROW, WELL
from texture_core.texts import Flags, Texts, blanks, counted, encode, is_filled, joined, tidy

_OBJECT = r"^0*(\d+)(?:\.0+)?$"
_CORNER = r"^(\d+)(?:\.0+)? (\d+)(?:\.0+)?$"
_THOUSANDS = r"^(\d{1,3})[,'\pZ](\d{3})$"


class _Join(NamedTuple):
    """How the rows were joined to the items."""

    by: Paths | Keys
    links: list[Link]
    planes: Texts
    parts: Texts
    """Each row's plane (`#3`) and its object or tile (`@7`), where it names one."""


class LabelTable(LabelFile):
    """A table whose rows name images by path or by metadata, and perhaps an object in each."""

    def __init__(
        self, location: str, digest: str, columns: LabelColumns, table: Table, info: SourceInfo
    ) -> None:
        super().__init__(location, digest, columns)
        self._table, self._info = table, info
        # Each column is let go as soon as its tidy form exists.
        cells = {part: tidy(table.columns.pop(part)) for part in list(table.columns)}
        self._length = len(next(iter(cells.values())))
        keys = {part[4:]: cells.pop(part) for part in list(cells) if part.startswith("key:")}
        if (ids := cells.pop("id", None)) is not None:  # An id says more than its file does.
            extends = compute.equal(split_ids(ids)[0], cells["path"])
            cells["path"] = compute.if_else(extends, ids, cells["path"])
        self._paths = Paths(cells.pop("path"), info) if "path" in cells else None
        needs_keys = keys and not (self._paths and self._paths.seem_files)
        self._keys = Keys(keys, info) if needs_keys else None
        self._parts = self._as_parts(cells.pop("object", blanks(self._length)))
        x, y = cells.pop("x", None), cells.pop("y", None)
        if x is not None and y is not None:
            corners = compute.replace_substring_regex(joined([x, y], " "), _CORNER, r"@x\1y\2")
            self._parts = _either(self._parts, compute.utf8_trim_whitespace(corners))
        self._cells = {part: encode(cells.pop(part)) for part in list(cells)}
        self._label_parts = [part for part in self._cells if part.startswith("label")]

        self.from_metadata = tuple(
            n for n in columns.label_column if f"label:{n}" not in self._cells
        )
        self.goes_by_names = not self._keys or self._keys.are_in_names
        self.metadata = self._keys.columns if self._keys else ()
        by = self._keys or self._paths
        assert by, "a header has one or the other"
        self._names_something = is_filled(by.written)
        if not self._names_something.any():
            kind = " and ".join(by.columns)
            raise UsageError(
                f"no row names an image: the table has no rows with a value for {kind}"
            )

    def _as_parts(self, objects: Texts) -> Texts:
        """Write the objects' numbers as they end an id, such as `@7`."""
        if not is_filled(objects).any():
            return objects
        objects = compute.replace_substring_regex(objects, _THOUSANDS, r"\1\2")
        parts = compute.replace_substring_regex(objects, _OBJECT, r"@\1")
        is_heading = np.asarray(compute.equal(objects, self._heading("object")))
        if (
            wrong := is_filled(objects) & np.asarray(compute.equal(parts, objects)) & ~is_heading
        ).any():
            row = int(wrong.argmax())
            raise UsageError(
                f"row {self._table.row_number(row)} has the object {objects[row].as_py()!r}; give "
                "its number in the mask, or name another column with labels.object_column"
            )
        return parts

    @cached_property
    def selector(self) -> Selector:
        paths, keys, objects, is_blank = self._paths, self._keys, self._parts, self._is_blank
        parts = _either(paths.parts, objects) if paths else objects
        return RowSelector(
            Names.of(paths.names, parts, paths.whole, is_blank) if paths else None,
            Names.of(keys.loose, objects, keys.loose, is_blank) if keys else None,
            keys.columns if keys else (),
        )

    def match(self, items: Items, *, examples: Items, stack_length: int | None) -> Labels:
        with blaming_labels(self.location):
            join = self._join(items, examples, are_read=True)
            planes, parts = items.endings
            links = narrowed(narrowed(join.links, join.planes, planes), join.parts, parts)
            self._refuse_vague_parts(join, links, items)
            # A blank row's object or tile was not selected, so it matches if its file does.
            is_unsought = self._is_blank & is_filled(join.parts)
            matched = np.where(is_unsought, linked_rows(join.links), linked_rows(links))
            labels = Labels.of(self._assign(join, links, matched), items, self._columns)
        passed_over = self._paths and join.by is self._keys
        return replace(
            labels,
            unmatched=self._unmatched(join, ~matched),
            unused_columns=self._table.header.unused,
            blank=int((matched & ~self._has_label).sum()),
            units=self._units(join, links, items, labels),
            notes=(self._why_not_paths(),) if passed_over else (),
        )

    def check(self, files: Items, *, examples: Items, stack_length: int | None) -> None:
        if stack_length is not None and not (self._info.objects or self._info.tiles):
            self.match(files, examples=examples, stack_length=stack_length)  # Its items are known.
            return
        with blaming_labels(self.location):
            join, matched = self._join_unread(files, examples)
            # Planes and objects are not known yet, but two rows about the same one must agree.
            endings, _ = encode(joined([join.planes, join.parts], ""))
            is_whole = ~is_filled(join.planes) & ~is_filled(join.parts)
            links = [link.for_rows(is_whole) for link in join.links]
            nowhere = np.full(len(files), -1)
            for link in join.links if not is_whole.all() else ():
                twins = Link(link.of_row, link.of_row).within(Link(endings, endings))
                links.append(Link(twins.of_row, nowhere))
            given = self._assign(join, links, matched)
            Labels.of(given, files, self._columns)

    def classes(self, files: Items | None = None) -> dict[str, int]:
        rows = self._names_something
        if files is not None:
            with blaming_labels(self.location):
                rows = self._join_unread(files, Items.of_files([]))[1]
        codes, distinct = self._cells[self._label_parts[0]]
        return counted(codes[rows], distinct)

    def _join_unread(self, files: Items, examples: Items) -> tuple[_Join, Flags]:
        """Join to the files that seem to be images, and flag the rows that may be about one."""
        if self._keys and not self.goes_by_names:
            nothing = Link(np.full(self._length, -1), np.full(len(files), -1))
            join = _Join(self._keys, [nothing], blanks(self._length), self._parts)
            return join, is_filled(self._keys.loose) & ~self._is_heading(self._keys)
        is_image = seem_images(files.files)
        join = self._join(files, examples, are_read=False)
        links = [link.for_items(is_image) for link in join.links]
        return join._replace(links=links), linked_rows(links)

    def _join(self, items: Items, examples: Items, *, are_read: bool) -> _Join:
        """Join the rows to whole files, to folders, or to values of the metadata."""
        paths, keys, join = self._paths, self._keys, None
        if keys:
            join = _Join(keys, [keys.link(items)], blanks(self._length), self._parts)
        if paths:
            # Beside metadata that works, a column such as `id` may well hold no paths.
            with suppress(UsageError) if join else nullcontext():
                links, is_narrow = paths.link(items, are_read)
                if not join or _agree(links[0], join.links[0]):
                    planes, parts = (
                        compute.if_else(is_narrow, ending, "")
                        if is_narrow.any()
                        else blanks(self._length)
                        for ending in (paths.planes, paths.parts)
                    )
                    join = _Join(paths, links, planes, _either(parts, self._parts))
        assert join
        if len(examples) and not linked_rows(join.links).any():  # An empty source is no fault.
            self._refuse_as_unrelated(join.by, examples)
        return join

    def _refuse_as_unrelated(self, by: Paths | Keys, examples: Items) -> None:
        first = by.written.filter(is_filled(by.written))[0].as_py()
        theirs = f"are named like {examples.ids[0].as_py()!r}"
        if isinstance(by, Keys):
            theirs = f"have {by.example(examples)}; labels.match names the columns to join on"
        elif self._table.header.unused:
            theirs += (
                ". Name another column with labels.path_column, or join on a DICOM element or "
                "other metadata with labels.match"
            )
        raise UsageError(f"no row names an image: the table has {first!r}, and images {theirs}")

    def _units(self, join: _Join, links: list[Link], items: Items, labels: Labels) -> Texts | None:
        """Each item's well, study or folder, if single rows label several images. Otherwise None.

        Such images are not independent, unless the table merely has one row for each class.
        """
        if isinstance(join.by, Paths) and len(join.links) == 1:  # Each row is about one file.
            return None
        rows, _ = assign(links, self._has_label, np.zeros(self._length, np.int8))
        images = encode(joined([items.files, items.endings[0]], ""))[0]
        used = len(np.unique(rows[rows >= 0]))
        are_wells = WELL in join.by.columns or {ROW, COLUMN} <= {*join.by.columns}
        is_plain = labels.targets == {"": Kind.CLASSES} and not are_wells
        lists_classes = is_plain and used <= labels.table["label"].nunique()
        if lists_classes or len(np.unique(images[rows >= 0])) <= used:
            return None
        units = join.by.written.take(pa.array(rows, mask=rows < 0)).fill_null("")
        # The labelling page may label the images of a well or a study that has no row.
        return _either(units, join.by.of_items(items)) if isinstance(join.by, Keys) else units

    def _refuse_vague_parts(self, join: _Join, links: list[Link], items: Items) -> None:
        """Refuse an object's number that fits two images, since each image numbers its own."""
        for link in links if (has_part := is_filled(join.parts) & ~self._is_blank).any() else ():
            if (vague := has_part & (link.items_per_row() > 1)).any():
                row = int(vague.argmax())
                rivals = items.ids.filter(link.of_item == link.of_row[row])[:2].to_pylist()
                raise UsageError(
                    f"row {self._table.row_number(row)} fits both {rivals[0]!r} and "
                    f"{rivals[1]!r}; say which image it means, with such an id in a path column"
                )

    def _assign(self, join: _Join, links: list[Link], matched: Flags) -> dict[str, Cells]:
        """Each item's cell in each column. Rows that disagree about an item are refused."""
        columns = {}
        for part, (codes, distinct) in self._cells.items():
            filled = matched & is_filled(distinct)[codes]
            counts = np.bincount(codes[filled], minlength=len(distinct))
            if part == "split":
                names = compute.if_else(counts > 0, distinct, "").to_pylist()
                splits = split_names.as_splits(list(map(split_names.role_of_cell, names)))
                merged, distinct = encode(splits)
                codes = merged[codes]
            elif part == "group":
                values.refuse_two_spellings(part, distinct.filter(counts > 0))
            rows, clashes = assign(links, filled, codes)
            if len(clashes):
                first, second = (
                    f"row {self._table.row_number(row)} gives {self._name(join, row)!r} "
                    f"the {part.split(':', 1)[-1]} {distinct[codes[row]].as_py()!r}"
                    for row in clashes[0]
                )
                more = f" ({len(clashes):,} such conflicts)" if len(clashes) > 1 else ""
                raise UsageError(f"{first}, but {second}{more}; keep one{self._remedy(join)}")
            own = np.where(rows < 0, -1, codes[rows])
            columns[part] = Cells(own, distinct, counts, self._heading(part), is_typed=True)
        return columns

    def _remedy(self, join: _Join) -> str:
        """Advice on what else may tell two conflicting rows apart."""
        unused = self._table.header.unused
        if not self._info.objects and any(map(is_object_header, unused)):
            return ", or set images.objects = true if the rows are about objects"
        if self._info.objects and "object" not in self._table.header.positions:
            return ", or name the column of objects with labels.object_column"
        if isinstance(join.by, Keys) and unused:
            return (
                f". The rows are joined on {' and '.join(join.by.columns)}; if one of "
                f"{', '.join(map(repr, unused[:8]))} tells their images apart, "
                "make it metadata with images.pattern or images.tags"
            )
        return ""

    def _why_not_paths(self) -> str:
        assert self._keys
        return (
            f"The label rows are joined on {' and '.join(self._keys.columns)}. If the column "
            f"{self._heading('path')!r} names the files, set labels.path_column."
        )

    def _heading(self, part: str) -> str:
        return self._table.header.names[self._table.header.positions[part]]

    def _is_heading(self, by: Paths | Keys) -> Flags:
        """Flag the rows that repeat the header, as happens where tables were concatenated."""
        parts = [f"key:{name}" for name in by.columns] if isinstance(by, Keys) else ["path"]
        return np.array(compute.equal(by.written, " ".join(map(self._heading, parts))), bool)

    def _name(self, join: _Join, row: int) -> str:
        name, part = join.by.written[row].as_py(), self._parts[row].as_py()
        return str(name + part if name and not name.endswith(part) else name)

    @cached_property
    def _has_label(self) -> Flags:
        """Flag the rows with a label. If the labels come from metadata, every row counts."""
        return self._fills(self._label_parts) if self._label_parts else np.ones(self._length, bool)

    @cached_property
    def _is_blank(self) -> Flags:
        """The rows with no label, group or split, as most are in an export that was edited."""
        return ~(self._has_label | self._fills(self._cells))

    def _fills(self, parts: Iterable[str]) -> Flags:
        """Whether each row has something in any of these columns."""
        cells = (self._cells[part] for part in parts)
        return np.asarray(np.any([is_filled(texts)[codes] for codes, texts in cells], axis=0))

    def _unmatched(self, join: _Join, left: Flags) -> list[str]:
        """Name the rows that are ``left``, apart from empty ones and repeated headers."""
        left = left & (is_filled(join.by.written) | self._has_label) & ~self._is_heading(join.by)
        rows = np.flatnonzero(left)
        kind = " and ".join(join.by.columns)
        names, parts = (texts.take(rows).to_pylist() for texts in (join.by.written, self._parts))
        return [
            name.removesuffix(part) + part
            if name
            else f"(row {self._table.row_number(row)} has no {kind})"
            for row, name, part in zip(rows.tolist(), names, parts, strict=True)
        ]


def _either(first: Texts, second: Texts) -> Texts:
    return compute.if_else(is_filled(first), first, second) if is_filled(second).any() else first


def _agree(by_path: Link, by_keys: Link) -> bool:
    """Whether a column such as `id` holds paths: most rows' files must have that row's metadata."""
    agreeing = (by_path.within(by_keys).of_row >= 0).sum()
    return bool(2 * agreeing > (by_keys.of_row >= 0).sum())
