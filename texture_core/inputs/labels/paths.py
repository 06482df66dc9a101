"""Rows that name their items by a path: a file's, a folder's, or an exported id."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
from pyarrow import compute

from texture_core.errors import UsageError
from texture_core.inputs.labels.items import (
    Items,
    SourceInfo,
    may_be_images,
    named_as_images,
    split_ids,
)
from texture_core.inputs.labels.links import Link
from texture_core.inputs.labels.matching import as_paths, locate
from texture_core.texts import Flags, Positions, Texts, encode, flags, is_filled, joined, positions


class Paths:
    """A table's cells in its column of paths."""

    columns = ("path",)

    def __init__(self, written: Texts, info: SourceInfo) -> None:
        self.written, self._source = written, info.source
        self._volumes = info.volumes
        self.whole = as_paths(written)
        """The paths with any `#3` or `@7` still on them, since a file's own name may end so."""
        names, self.planes, self.parts = split_ids(self.whole)
        self.names = info.images_of(names)
        if self.names is not names:
            self.whole = joined([self.names, self.planes, self.parts], "")

    @property
    def seem_files(self) -> bool:
        return bool(2 * named_as_images(self.names).sum() > is_filled(self.names).sum())

    def link(self, items: Items, are_read: bool) -> tuple[list[Link], Flags]:
        """Link the rows to files or to folders, whichever more of them name.

        The first link is to files, and the others are to each level of folders. The flags mark the
        rows that name only a plane, an object or a tile of their file.
        """
        file_of_item, files = items.by_file
        seems = may_be_images(files, are_read)
        everything = np.ones(len(self.whole), bool)
        try:
            (found, is_narrow), fault = self._in_files(everything, files, seems), None
        except UsageError as error:
            found, is_narrow, fault = np.full(len(self.whole), -1), ~everything, error

        # The rows 1, 2 and 3 may mean folders that each hold a 1.dcm, or files in the folder 1.
        rows, hits = is_filled(self.whole).sum(), (found >= 0).sum()
        is_number = flags(compute.ascii_is_decimal(self.whole))
        # A series is named as its folder is, and that folder may hold further series.
        is_series = positions(self.whole, files) >= 0 if self._volumes else ~everything
        is_number &= not is_series.any()
        doubtful = is_filled(self.whole)
        if 2 * hits > rows:
            doubtful &= ((found < 0) | is_series) & ~is_number
            doubtful[doubtful] = ~named_as_images(self.names.filter(doubtful))
        levels = list(folders_above(files)) if doubtful.any() else []
        in_folders = self._in_folders(doubtful, levels, hits)
        is_folder = np.any([in_level >= 0 for in_level in in_folders], axis=0) & everything
        if is_folder.sum() > (rows / 2 if fault else hits):
            found, is_narrow = self._in_files(~is_folder | is_series, files, seems)
        elif fault:
            raise fault
        else:
            is_folder &= ((found < 0) | is_series) & ~is_number

        links = [
            Link(of_row, of_file[file_of_item]).for_rows(is_folder)
            for of_row, (of_file, _) in zip(in_folders, levels, strict=True)
            if (of_row >= 0).any()
        ]
        return [Link(found, file_of_item), *links], is_narrow

    def _in_files(self, wanted: Flags, files: Texts, seems: Flags) -> tuple[Positions, Flags]:
        """Each wanted row's file or -1, and whether it fits only without its `#3` or `@7`."""
        keys = self.whole if wanted.all() else compute.if_else(wanted, self.whole, "")
        found = locate(keys, files, self._source, seems)
        is_narrow = wanted & (found < 0) & (is_filled(self.planes) | is_filled(self.parts))
        if is_narrow.any():
            found[is_narrow] = locate(self.names.filter(is_narrow), files, self._source, seems)
        return found, is_narrow

    def _in_folders(
        self, wanted: Flags, levels: list[tuple[Positions, Texts]], hits: int
    ) -> list[Positions]:
        """For each level of folders, the one that each row names there, or -1."""
        codes, folders = encode(pa.concat_arrays([self.whole[:0], *(names for _, names in levels)]))
        found = np.full(len(wanted), -1, np.int64)
        try:
            keys, every = self.whole.filter(wanted), np.ones(len(folders), bool)
            found[wanted] = locate(keys, folders, self._source, every, kind="folder")
        except UsageError:
            if not hits:  # Beside rows about files, it is more likely a file that has gone.
                raise
        in_levels, start = [], 0
        for _, names in levels:
            place = np.full(len(folders) + 1, -1, np.int32)
            place[codes[start : start + len(names)]] = np.arange(len(names))
            in_levels.append(place[found])
            start += len(names)
        return in_levels


def folders_above(files: Texts) -> Iterator[tuple[Positions, Texts]]:
    """Yield each level of folders, going up, as each file's position among them and their names.

    At the source and above it, the name is blank.
    """
    of_file: Positions = np.arange(len(files))
    while compute.match_substring(files, "/").true_count:
        codes, files = encode(compute.replace_substring_regex(files, r"/?[^/]*$", ""))
        of_file = codes[of_file]
        yield of_file, files
