"""Find labelled items again after files were renamed or objects were numbered anew."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from difflib import SequenceMatcher
from itertools import compress
from posixpath import dirname
from typing import Any, NamedTuple

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from texture_core.texts import Texts, positions

NEAR = 3
"""An object that is outlined anew is the same one if its centre moves by at most so many pixels."""
_FEW_COPIES = 8
_TEXT = re.compile(r"([0-9a-f]{16})(?: x(\d+))?(?: at (\d+) (\d+) (\d+))?")

Rows = NDArray[np.integer[Any]]


class Fingerprint(NamedTuple):
    """What an item was when it got its label."""

    content: int
    """A hash of its pixels, of 64 bits without a sign."""
    copies: int = 1
    """How many items had these pixels."""
    centre: tuple[int, ...] = ()
    """An object's x, y and z."""

    def __str__(self) -> str:
        place = " at {} {} {}".format(*self.centre) if self.centre else ""
        return f"{self.content:016x}" + f" x{self.copies}" * (self.copies > 1) + place

    @classmethod
    def parse(cls, text: str) -> Fingerprint | None:
        """Undo ``str``. Any other text gives None.

        >>> Fingerprint.parse("00000000000000ff x2 at 10 20 0"), Fingerprint.parse("1.2E+15")
        (Fingerprint(content=255, copies=2, centre=(10, 20, 0)), None)
        """
        if match := _TEXT.fullmatch(text):
            content, copies, *centre = match.groups()
            return cls(int(content, 16), int(copies or 1), tuple(map(int, filter(None, centre))))
        return None


class Present(NamedTuple):
    """The items as they are now."""

    ids: Texts
    contents: NDArray[np.uint64]
    centres: Callable[[Rows], NDArray[np.float64]]
    """Gives x, y and z for some rows, and NaN for an item that is no object."""

    def fingerprints(self, chosen: Rows) -> list[Fingerprint]:
        contents, centres = self.contents[chosen].tolist(), self.centres(chosen).round()
        holders = self.holders(contents)
        return [
            Fingerprint(one, len(holders[one]), () if np.isnan(at[0]) else tuple(map(int, at)))
            for one, at in zip(contents, centres, strict=True)
        ]

    def holders(self, contents: Iterable[int]) -> dict[int, list[int]]:
        """The rows that have each of these contents."""
        found: dict[int, list[int]] = {content: [] for content in contents}
        for row in np.flatnonzero(np.isin(self.contents, np.array([*found], np.uint64))).tolist():
            found[int(self.contents[row])].append(row)
        return found

    def rows(self, ids: Sequence[str]) -> Rows:
        """The row of each id, or -1."""
        found = np.full(len(ids), -1)
        asked = positions(self.ids, ids)  # which hashes the few, not the many
        found[asked[asked >= 0]] = np.flatnonzero(asked >= 0)
        return found[positions(ids, ids)]

    def follow(self, ids: Sequence[str], prints: Sequence[Fingerprint | None]) -> Rows:
        """The row that each of these distinct items has now, or -1. No two get the same one.

        An item is where its pixels are. If they are nowhere, an object is the one in its place. Any
        other item keeps its id, unless most changes in its folder are names that were passed on.
        """
        named = self.rows(ids)
        found = named.copy()
        sought = {
            k: one
            for k, (one, row) in enumerate(zip(prints, named, strict=True))
            if one and (row < 0 or self.contents[row] != one.content)
        }
        if not sought:
            return found
        found[list(sought)] = -1
        is_free = np.ones(len(self.ids), bool)
        is_free[found[found >= 0]] = False

        def claim(k: int, rows: Sequence[int] | Rows) -> None:
            if (row := next((row for row in rows if is_free[row]), None)) is not None:
                found[k], is_free[row] = row, False
                del sought[k]

        holders = self.holders(one.content for one in sought.values())
        for k, one in [*sought.items()]:
            # With fewer copies than before, this one was deleted and the others are not it.
            if len(copies := holders[one.content]) >= one.copies:
                claim(k, self._by_likeness(ids[k], copies))

        moved = Counter(map(dirname, compress(ids, (found != named) & (found >= 0) & (named >= 0))))
        changed = [k for k, one in sought.items() if not one.centre and named[k] >= 0]
        stayed = Counter(dirname(ids[k]) for k in changed)
        for k in changed:
            if stayed[folder := dirname(ids[k])] > moved[folder]:
                claim(k, [named[k]])

        if objects := [k for k, one in sought.items() if one.centre]:
            planes = [ids[k].rpartition("@")[0] for k in objects]
            in_plane = positions(pc.replace_substring_regex(self.ids, "@[^@]*$", ""), planes)
            rows = np.flatnonzero(in_plane >= 0)
            centres, in_plane = self.centres(rows), in_plane[rows]
            for k, plane in zip(objects, positions(planes, planes), strict=True):
                own = np.flatnonzero(in_plane == plane)
                gaps = np.linalg.norm(centres[own] - sought[k].centre, axis=1)
                claim(k, rows[own[gaps.argsort()[: (gaps <= NEAR).sum()]]])
        return found

    def _by_likeness(self, name: str, rows: list[int]) -> list[int]:
        """Among a few copies, the one with the most similar id comes first."""
        if not 1 < len(rows) <= _FEW_COPIES:
            return rows
        return sorted(rows, key=lambda k: -SequenceMatcher(None, name, self.ids[k].as_py()).ratio())
