"""Labels for items: from a table, from an array, or from folder names."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray
from pyarrow import compute

from texture_core.errors import UsageError
from texture_core.inputs.labels import arrays, values
from texture_core.inputs.labels.matching import as_paths, locate
from texture_core.inputs.labels.reading import Table, read_table
from texture_core.inputs.labels.text import Positions, Texts, encode, flags, one_array, places, tidy
from texture_core.inputs.options import LabelColumns
from texture_core.locations import is_s3, open_binary

_PARTS = ("label", "group", "split")
_PLANE = r"^(?P<file>.*)(?P<plane>#\d+)$"


@dataclass(frozen=True)
class Labels:
    table: pd.DataFrame
    """A row for each item: ``label``, ``group`` and ``split`` (train or test), or missing."""
    unmatched: list[str]
    """The paths in the table that name no item."""
    unused_columns: list[str]


def match_labels(
    location: str, ids: pd.Series, files: pd.Series, *, source: str, columns: LabelColumns
) -> Labels:
    """Give each item its row of the table, or its value of the array, at ``location``.

    ``files`` are the ``ids`` without ``#k``; a file's row covers all its planes. Whatever is
    ambiguous or contradictory raises ``UsageError``.
    """
    try:
        found = _read(location, len(ids), columns)
        if isinstance(found, Table):
            return _from_table(found, ids, files, source)
        numbers = one_array(ids)
        if compute.ascii_is_decimal(numbers).false_count:
            raise UsageError("an array can only label a Zarr stack; use a table of path and label")
        codes, distinct = encode(tidy(found))
        values.refuse_twins("label", distinct)
        labels = _spread(distinct, codes[np.asarray(numbers.cast(pa.int64()))])
        return Labels(_frame({"label": labels}, ids), [], [])
    except UsageError as error:
        raise UsageError(f"labels in {location}: {error}") from None


def folder_labels(files: pd.Series) -> Labels:
    """The first folder that tells images apart is the class; folders under it do not matter.

    ``train/CLASS/...`` with ``test/CLASS/...``, or ``CLASS/train/...``, also gives the split.
    """
    paths = one_array(files)
    codes, distinct = encode(compute.replace_substring_regex(paths, r"/?[^/]*$", ""))
    folders: list[list[str]] = [
        folder.split("/") if folder else [] for folder in distinct.to_pylist()
    ]
    while _is_wrapped(folders):
        folders = [parts[1:] for parts in folders]
    levels = [[parts[k] if len(parts) > k else "" for parts in folders] for k in (0, 1)]
    if _are_splits(levels[0]) and any(levels[1]):
        levels.reverse()
        levels[0] = [
            name if split.lower() in values.SPLITS else ""
            for name, split in zip(*levels, strict=True)
        ]
    columns = {"label": tidy(one_array(levels[0]))}
    values.refuse_twins("folder", columns["label"].unique())
    if _are_splits(levels[1]):
        splits = [name if name.lower() in values.SPLITS else "" for name in levels[1]]
        columns["split"] = values.as_splits(splits)
    return Labels(
        _frame({part: _spread(texts, codes) for part, texts in columns.items()}, files), [], []
    )


def _is_wrapped(folders: list[list[str]]) -> bool:
    """Whether one folder holds everything, as after unpacking an archive."""
    tops = {parts[0] for parts in folders if parts}
    below = [parts[1] for parts in folders if len(parts) > 1]
    return len(tops) == 1 and bool(below) and not _are_splits(list(tops))


def _are_splits(names: list[str]) -> bool:
    """A lone class that is called train, among cars and boats, is not a split."""
    found = {name.lower() for name in names if name}
    return bool(found & values.TRAIN) and (found <= values.SPLITS or len(found & values.SPLITS) > 1)


def _read(location: str, count: int, columns: LabelColumns) -> Table | Texts:
    try:
        with open_binary(location) as file:
            content = file.read()
    except OSError as error:
        is_absent = isinstance(error, FileNotFoundError)
        if os.path.isdir(location) or (is_absent and is_s3(location)):
            if (labels := arrays.from_zarr(location, count)) is not None:
                return labels
        elif not is_absent:
            raise
        raise UsageError("there is no such file or Zarr array; correct labels.file") from None
    if content.startswith(b"\x93NUMPY"):
        return arrays.from_npy(content, count)
    return read_table(content, columns)


def _from_table(table: Table, ids: pd.Series, files: pd.Series, source: str) -> Labels:
    paths = tidy(table.columns.pop("path"))
    cells = {part: encode(tidy(table.columns.pop(part))) for part in list(table.columns)}
    items = _Items(ids, files)
    file_of_row, item_of_row = items.locate(as_paths(paths), source)
    matched = (file_of_row >= 0) | (item_of_row >= 0)
    unmatched = _unmatched(table, paths, ~matched, cells["label"])
    if len(ids) and not matched.any():
        example = f"the table has {unmatched[0]!r}" if unmatched else "the table has no rows"
        raise UsageError(
            f"no row names an image: {example}, and images are named like {ids.iloc[0]!r}"
        )
    columns = {}
    for part, (codes, distinct) in cells.items():
        filled = matched & flags(compute.not_equal(distinct, ""))[codes]
        in_use = np.zeros(len(distinct), bool)
        in_use[codes[filled]] = True
        if part == "split":
            distinct = values.as_splits(compute.if_else(in_use, distinct, "").to_pylist())
            merged, distinct = encode(distinct)
            codes = merged[codes]
        else:
            values.refuse_twins(part, distinct.filter(in_use))
        rows, clashes = items.assign(file_of_row, item_of_row, filled, codes)
        if len(clashes):
            first, second = (
                f"row {table.row_number(row)} gives {paths[row].as_py()!r} "
                f"the {part} {distinct[codes[row]].as_py()!r}"
                for row in sorted(clashes[0])
            )
            more = f" ({len(clashes):,} such conflicts)" if len(clashes) > 1 else ""
            raise UsageError(f"{first}, but {second}{more}; keep one")
        columns[part] = _spread(distinct, pa.array(codes[rows], mask=rows < 0))
    return Labels(_frame(columns, ids), unmatched, table.header.unused)


def _unmatched(
    table: Table, paths: Texts, left: NDArray[np.bool_], labels: tuple[Positions, Texts]
) -> list[str]:
    """Empty rows, and the header repeated where tables were joined, are not worth a mention."""
    rows = np.flatnonzero(left)
    codes, distinct = labels
    has_label = flags(compute.not_equal(distinct, ""))[codes[rows]]
    heading = table.header.names[table.header.positions["path"]]
    return [
        path or f"(row {table.row_number(row)} has no path)"
        for row, path, labelled in zip(
            rows.tolist(), paths.take(rows).to_pylist(), has_label, strict=True
        )
        if (path or labelled) and path != heading
    ]


class _Items:
    def __init__(self, ids: pd.Series, files: pd.Series) -> None:
        self._ids, self._files = one_array(ids), one_array(files)
        self._file_of_item = np.arange(len(ids), dtype=np.int32)
        if not self._ids.equals(self._files):
            self._file_of_item, self._files = encode(self._files)

    def locate(self, keys: Texts, source: str) -> tuple[Positions, Positions]:
        """The whole file that each row names, or else the one plane; -1 for neither."""
        file_of_row = locate(keys, self._files, source)
        item_of_row = np.full(len(keys), -1, np.int32)
        rows = np.flatnonzero(file_of_row < 0)
        rows = rows[flags(compute.match_substring_regex(keys.take(rows), _PLANE))]
        if len(rows):
            names, planes = compute.extract_regex(keys.take(rows), _PLANE).flatten()
            found = locate(names, self._files, source)
            files = self._files.take(pa.array(found, mask=found < 0))
            ids = compute.binary_join_element_wise(files, planes, pa.scalar("", files.type))
            item_of_row[rows] = places(ids, self._ids)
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


def _spread(distinct: Texts, codes: Positions) -> Texts:
    return compute.if_else(compute.equal(distinct, ""), None, distinct).take(codes)


def _frame(columns: Mapping[str, Texts], like: pd.Series) -> pd.DataFrame:
    def column(part: str) -> pd.Series:
        texts = columns.get(part, pa.nulls(len(like), pa.large_string()))
        return pd.Series(texts, index=like.index, dtype="str")

    return pd.DataFrame({part: column(part) for part in _PARTS})
