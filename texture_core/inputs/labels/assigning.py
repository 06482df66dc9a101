"""Give each item its row of a label table, or its value of a label array."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray
from pyarrow import compute

from texture_core.errors import UsageError
from texture_core.inputs.labels import split_names, values
from texture_core.inputs.labels.items import Items
from texture_core.inputs.labels.matching import as_paths, locate
from texture_core.inputs.labels.reading import Table
from texture_core.inputs.labels.result import Labels
from texture_core.inputs.labels.selector import NumberSelector, PathSelector, Selector
from texture_core.inputs.labels.targets import Cells
from texture_core.inputs.labels.text import Positions, encode, flags, tidy
from texture_core.inputs.options import LabelColumns
from texture_core.texts import Texts, one_array, positions

_PLANE = r"^(?P<file>.*)(?P<plane>#\d+)$"
_IMAGE_NAME = r"(?i)\.(png|jpe?g|tiff?|bmp|dcm|dicom|ima|npy|zarr)$"
_ANY_SUFFIX = r"(?i)\.[a-z][a-z0-9]*$"


@contextmanager
def naming(location: str) -> Iterator[None]:
    """Say which file a refusal is about."""
    try:
        yield
    except UsageError as error:
        raise UsageError(f"labels in {location}: {error}") from None


class LabelFile(ABC):
    """A table or an array that has been read, and not yet matched to images.

    ``examples`` are a few of the source's ids, for messages. ``stack_length`` is the number of
    images where the source is a stack. Whatever is ambiguous or contradictory is a UsageError.
    """

    def __init__(self, location: str, digest: str, columns: LabelColumns) -> None:
        self.location, self._columns = location, columns
        self.digest = digest
        """Changes with the content, and with the settings that it was read under."""

    @property
    @abstractmethod
    def selector(self) -> Selector:
        """Small and picklable. The items that it leaves out have no bearing on `match`."""

    @abstractmethod
    def match(
        self, ids: pd.Series, files: pd.Series, *, examples: Sequence[str], stack_length: int | None
    ) -> Labels:
        """Label the selected items. A file's row covers all its planes."""

    @abstractmethod
    def check(self, files: pd.Series, *, examples: Sequence[str], stack_length: int | None) -> None:
        """Refuse now what `match` will refuse, given the selected names of files not yet read."""

    @abstractmethod
    def classes(self, files: pd.Series | None = None) -> dict[str, int]:
        """How many rows give each label, or the empty one: all rows, or those about ``files``."""


class LabelArray(LabelFile):
    def __init__(self, location: str, digest: str, columns: LabelColumns, labels: Texts) -> None:
        super().__init__(location, digest, columns)
        self._codes, self._distinct = encode(tidy(labels))
        self._labels(Items.of_files([]))

    def _labels(self, items: Items) -> Labels:
        codes = self._codes[np.asarray(items.ids.cast(pa.int64()))]
        cells = Cells(codes, self._distinct, np.bincount(self._codes), is_typed=True)
        return Labels.of({"label": cells}, items, self._columns)

    @cached_property
    def selector(self) -> Selector:
        return NumberSelector.of(self._filled)

    @cached_property
    def _filled(self) -> NDArray[np.bool_]:
        return flags(compute.not_equal(self._distinct, ""))[self._codes]

    def match(
        self, ids: pd.Series, files: pd.Series, *, examples: Sequence[str], stack_length: int | None
    ) -> Labels:
        self.check(files, examples=examples, stack_length=stack_length)
        return replace(self._labels(Items.of_files(ids)), blank=int((~self._filled).sum()))

    def check(self, files: pd.Series, *, examples: Sequence[str], stack_length: int | None) -> None:
        with naming(self.location):
            if stack_length is None:
                raise UsageError(
                    "an array can only label a Zarr stack; use a table of path and label"
                )
            if stack_length != len(self._codes):
                raise UsageError(
                    f"it has {len(self._codes):,} labels, "
                    f"but the stack needs {stack_length:,} labels, one an image"
                )

    def classes(self, files: pd.Series | None = None) -> dict[str, int]:
        return _counts(self._codes, self._distinct)


class LabelTable(LabelFile):
    def __init__(
        self, location: str, digest: str, columns: LabelColumns, table: Table, source: str
    ) -> None:
        super().__init__(location, digest, columns)
        self._table, self._source = table, source
        # Each column is let go as soon as its tidy form exists.
        self._paths = tidy(table.columns.pop("path"))
        self._cells = {part: encode(tidy(table.columns.pop(part))) for part in list(table.columns)}
        self._keys = as_paths(self._paths)
        if not compute.not_equal(self._keys, "").true_count:
            raise UsageError("no row names an image: the table has no rows with a path")

    @cached_property
    def selector(self) -> Selector:
        _, names, _ = _planes(self._keys, np.ones(len(self._keys), bool))
        return PathSelector.of(pa.concat_arrays([self._keys, names]))

    def match(
        self, ids: pd.Series, files: pd.Series, *, examples: Sequence[str], stack_length: int | None
    ) -> Labels:
        with naming(self.location):
            items = _Items(ids, files)
            file_of_row, item_of_row = items.locate(self._keys, self._source)
            matched = (file_of_row >= 0) | (item_of_row >= 0)
            if not matched.any():
                self._refuse_as_unrelated([*examples, *ids[:1]])
            columns = self._assign(items, file_of_row, item_of_row)
            labels = Labels.of(columns, Items(one_array(ids), one_array(files)), self._columns)
        return replace(
            labels,
            table=labels.table.set_axis(ids.index),
            unmatched=self._unmatched(~matched),
            unused_columns=self._table.header.unused,
            blank=int((matched & ~self._has_label).sum()),
        )

    def check(self, files: pd.Series, *, examples: Sequence[str], stack_length: int | None) -> None:
        if stack_length is not None:  # Its items are known already.
            self.match(files, files, examples=examples, stack_length=stack_length)
            return
        names = one_array(files)
        is_image = _seem_images(names)
        with naming(self.location):
            found, matched = self._locate_files(names, is_image)
            if not matched.any():
                self._refuse_as_unrelated([*examples, *files[:1]])
            # A row about a plane, or about another kind of file, may yet name nothing.
            found[~np.append(is_image, False)[found]] = -1
            columns = self._assign(_Items(files, files), found, np.full_like(found, -1))
            Labels.of(columns, Items.of_files(files), self._columns)

    def classes(self, files: pd.Series | None = None) -> dict[str, int]:
        codes, distinct = next(c for part, c in self._cells.items() if part.startswith("label"))
        if files is None:
            return _counts(codes[flags(compute.not_equal(self._keys, ""))], distinct)
        names = one_array(files)
        with naming(self.location):
            return _counts(codes[self._locate_files(names, _seem_images(names))[1]], distinct)

    def _locate_files(
        self, files: Texts, is_image: NDArray[np.bool_]
    ) -> tuple[Positions, NDArray[np.bool_]]:
        """The whole file that each row names, and whether it names a file or a plane of one."""
        found = locate(self._keys, files, self._source, is_image)
        matched = found >= 0
        rows, names, _ = _planes(self._keys, ~matched)
        matched[rows] = locate(names, files, self._source, is_image) >= 0
        return found, matched

    def _refuse_as_unrelated(self, examples: Sequence[str]) -> None:
        """An empty source is not the table's fault."""
        if examples:
            path = self._paths.filter(compute.not_equal(self._paths, ""))[0].as_py()
            raise UsageError(
                f"no row names an image: the table has {path!r}, "
                f"and images are named like {examples[0]!r}"
            )

    def _filled(self, part: str) -> NDArray[np.bool_]:
        codes, distinct = self._cells[part]
        return flags(compute.not_equal(distinct, ""))[codes]

    @property
    def _has_label(self) -> NDArray[np.bool_]:
        parts = [part for part in self._cells if part.startswith("label")]
        return flags(np.any([self._filled(part) for part in parts], axis=0))

    def _assign(
        self, items: _Items, file_of_row: Positions, item_of_row: Positions
    ) -> dict[str, Cells]:
        matched = (file_of_row >= 0) | (item_of_row >= 0)
        columns = {}
        for part, (codes, distinct) in self._cells.items():
            filled = matched & self._filled(part)
            in_use = np.zeros(len(distinct), bool)
            in_use[codes[filled]] = True
            if part == "split":
                names = compute.if_else(in_use, distinct, "").to_pylist()
                distinct = split_names.as_splits(list(map(split_names.role_of_cell, names)))
                merged, distinct = encode(distinct)
                codes = merged[codes]
            elif part == "group":
                values.refuse_twins(part, distinct.filter(in_use))
            rows, clashes = items.assign(file_of_row, item_of_row, filled, codes)
            if len(clashes):
                first, second = (
                    f"row {self._table.row_number(row)} gives {self._paths[row].as_py()!r} "
                    f"the {part.rpartition(':')[2]} {distinct[codes[row]].as_py()!r}"
                    for row in sorted(clashes[0])
                )
                more = f" ({len(clashes):,} such conflicts)" if len(clashes) > 1 else ""
                raise UsageError(f"{first}, but {second}{more}; keep one")
            counts = np.bincount(codes[filled], minlength=len(distinct))
            heading = self._table.header.names[self._table.header.positions[part]]
            own = np.where(rows < 0, -1, codes[rows])
            columns[part] = Cells(own, distinct, counts, heading, is_typed=True)
        return columns

    def _unmatched(self, left: NDArray[np.bool_]) -> list[str]:
        """Empty rows, and the header repeated where tables were joined, are not worth a mention."""
        rows = np.flatnonzero(left)
        header = self._table.header
        heading = header.names[header.positions["path"]]
        paths, has_label = self._paths.take(rows).to_pylist(), self._has_label[rows]
        return [
            path or f"(row {self._table.row_number(row)} has no path)"
            for row, path, labelled in zip(rows.tolist(), paths, has_label, strict=True)
            if (path or labelled) and path != heading
        ]


def _counts(codes: Positions, distinct: Texts) -> dict[str, int]:
    counts = np.bincount(codes, minlength=len(distinct)).tolist()
    return {name: count for name, count in zip(distinct.to_pylist(), counts, strict=True) if count}


def _seem_images(files: Texts) -> NDArray[np.bool_]:
    """The files that are named as images or, if none is, those without a suffix, as in DICOM."""
    named = flags(compute.match_substring_regex(files, _IMAGE_NAME))
    return named if named.any() else ~flags(compute.match_substring_regex(files, _ANY_SUFFIX))


def _planes(keys: Texts, wanted: NDArray[np.bool_]) -> tuple[Positions, Texts, Texts]:
    """The wanted rows that end in ``#k``, what precedes that, and the endings."""
    rows = np.flatnonzero(wanted & flags(compute.match_substring(keys, "#")))
    rows = rows[flags(compute.match_substring_regex(keys.take(rows), _PLANE))]
    names, planes = compute.extract_regex(keys.take(rows), _PLANE).flatten()
    return rows, names, planes


class _Items:
    def __init__(self, ids: pd.Series, files: pd.Series) -> None:
        self._ids, self._files = one_array(ids), one_array(files)
        self._file_of_item: Positions = np.arange(len(ids), dtype=np.int32)
        if not self._ids.equals(self._files):
            self._file_of_item, self._files = encode(self._files)

    def locate(self, keys: Texts, source: str) -> tuple[Positions, Positions]:
        """The whole file that each row names, or else the one plane; -1 for neither."""
        is_image = np.ones(len(self._files), bool)
        file_of_row = locate(keys, self._files, source, is_image)
        item_of_row = np.full(len(keys), -1, np.int32)
        rows, names, planes = _planes(keys, file_of_row < 0)
        if len(rows):
            found = locate(names, self._files, source, is_image)
            files = self._files.take(pa.array(found, mask=found < 0))
            ids = compute.binary_join_element_wise(files, planes, pa.scalar("", files.type))
            item_of_row[rows] = positions(ids, self._ids)
        return file_of_row, item_of_row

    def assign(
        self,
        file_of_row: Positions,
        item_of_row: Positions,
        filled: NDArray[np.bool_],
        codes: Positions,
    ) -> tuple[Positions, Positions]:
        """The row that gives each item its value (or -1), and pairs of rows that disagree."""
        whole = np.flatnonzero(filled & (file_of_row >= 0))
        row_of_file = np.full(len(self._files), -1, np.int32)
        row_of_file[file_of_row[whole]] = whole
        row_of_item = row_of_file[self._file_of_item]
        single = np.flatnonzero(filled & (item_of_row >= 0))
        free = single[row_of_item[item_of_row[single]] < 0]
        row_of_item[item_of_row[free]] = free
        rows = np.concatenate([whole, single])
        winners = np.concatenate(
            [row_of_file[file_of_row[whole]], row_of_item[item_of_row[single]]]
        )
        differ = codes[rows] != codes[winners]
        return row_of_item, np.column_stack([rows[differ], winners[differ]])
