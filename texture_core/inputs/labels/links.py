"""Join the rows of a table to items, many to many.

Each row is about one unit: a file, a folder, a well, a study or an object. A row and an item are
linked if they have the same unit.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from texture_core.texts import Flags, Positions, Texts, encode, is_filled, positions


class Link(NamedTuple):
    """The number of each row's unit, and of each item's. -1 means none."""

    of_row: Positions
    of_item: Positions

    @classmethod
    def of_equal(cls, rows: Texts, items: Texts) -> Link:
        """Link the rows and items whose texts are equal and not blank."""
        codes, distinct = encode(items)
        return cls(np.where(is_filled(rows), positions(rows, distinct), -1), codes)

    @property
    def size(self) -> int:
        """The length of an array with a place for each unit, and a spare last one for -1."""
        return int(max(self.of_row.max(initial=0), self.of_item.max(initial=0))) + 2

    def for_rows(self, chosen: Flags) -> Link:
        return Link(np.where(chosen, self.of_row, -1), self.of_item)

    def for_items(self, chosen: Flags) -> Link:
        link = Link(self.of_row, np.where(chosen, self.of_item, -1))
        return link.for_rows(link.items_per_row() > 0)

    def items_per_row(self) -> NDArray[np.intp]:
        return np.bincount(self.of_item[self.of_item >= 0], minlength=self.size)[self.of_row]

    def within(self, other: Link) -> Link:
        """Link only the rows and items that both links do."""
        rows, items = (
            np.where((ours < 0) | (theirs < 0), -1, ours.astype(np.int64) * other.size + theirs)
            for ours, theirs in zip(self, other, strict=True)
        )
        units = np.unique(items[items >= 0])
        of_row, of_item = (
            np.where(np.isin(pairs, units), np.searchsorted(units, pairs), -1)
            for pairs in (rows, items)
        )
        return Link(of_row, of_item)


def linked_rows(links: Sequence[Link]) -> Flags:
    return np.asarray(np.any([link.of_row >= 0 for link in links], axis=0))


def narrowed(links: list[Link], rows: Texts, items: Texts) -> list[Link]:
    """Restrict each row that has a text, such as a plane's number, to the items with that text."""
    if not (given := is_filled(rows)).any():
        return links
    finer = Link.of_equal(rows, items)
    return [part for link in links for part in (link.for_rows(~given), link.within(finer))]


def assign(links: Sequence[Link], filled: Flags, codes: Positions) -> tuple[Positions, Positions]:
    """Return the row that gives each item its value, or -1, and the pairs of rows that disagree.

    ``filled`` marks the rows that have a value, and ``codes`` numbers their values.
    """
    row_of_item = np.full(len(links[0].of_item), -1, np.int32)
    clashes = [np.empty((0, 2), np.intp)]

    def compare(ours: Positions, theirs: Positions) -> None:
        differ = codes[ours] != codes[theirs]
        clashes.append(np.column_stack([ours[differ], theirs[differ]]))

    for link in links:
        rows = np.flatnonzero(filled & (link.of_row >= 0))
        row_of_unit = np.full(link.size, -1, np.int32)
        row_of_unit[link.of_row[rows]] = rows
        compare(rows, row_of_unit[link.of_row[rows]])
        own = row_of_unit[link.of_item]
        twice = (own >= 0) & (row_of_item >= 0)
        compare(own[twice], row_of_item[twice])
        row_of_item = np.where(own >= 0, own, row_of_item)
    return row_of_item, np.unique(np.sort(np.concatenate(clashes)), axis=0)
