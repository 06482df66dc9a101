"""Find labelled items again after files were renamed or objects were numbered anew."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import compress
from posixpath import dirname
from typing import Any, NamedTuple

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from texture_core.texts import Texts, positions

NEAR = 3
"""An object that is outlined anew is the same one if its centre moves by at most so many pixels."""
_TEXT = re.compile(r"([0-9a-f]{16})(?: at (\d+) (\d+) (\d+))?")

Rows = NDArray[np.integer[Any]]


class Fingerprint(NamedTuple):
    """What an item was when it got its label."""

    content: int
    """A hash of its pixels, of 64 bits without a sign."""
    centre: tuple[int, ...] = ()
    """An object's x, y and z."""

    def __str__(self) -> str:
        return " ".join(
            [f"{self.content:016x}", *["at"] * bool(self.centre), *map(str, self.centre)]
        )

    @classmethod
    def parse(cls, text: str) -> Fingerprint | None:
        """Undo ``str``. Any other text gives None.

        >>> Fingerprint.parse(str(Fingerprint(255, (10, 20, 0)))), Fingerprint.parse("1.2E+15")
        (Fingerprint(content=255, centre=(10, 20, 0)), None)
        """
        if match := _TEXT.fullmatch(text):
            content, *centre = filter(None, match.groups())
            return cls(int(content, 16), tuple(map(int, centre)))
        return None


class Present(NamedTuple):
    """The items as they are now."""

    ids: Texts
    contents: NDArray[np.uint64]
    centres: Callable[[Rows], NDArray[np.float64]]
    """Gives x, y and z for some rows, and NaN for an item that is no object."""

    def fingerprints(self, chosen: Rows) -> list[Fingerprint]:
        pairs = zip(self.contents[chosen].tolist(), self.centres(chosen).round(), strict=True)
        return [
            Fingerprint(content, () if np.isnan(at[0]) else tuple(map(int, at)))
            for content, at in pairs
        ]

    def rows(self, ids: Sequence[str]) -> Rows:
        """The row of each id, or -1."""
        found = np.full(len(ids), -1)
        asked = positions(self.ids, ids)  # which hashes the few, not the many
        found[asked[asked >= 0]] = np.flatnonzero(asked >= 0)
        return found[positions(ids, ids)]

    def follow(self, ids: Sequence[str], prints: Sequence[Fingerprint | None]) -> Rows:
        """The row that each of these distinct items has now, or -1. No two get the same one.

        An item is where its pixels are. If they are nowhere, an object is the one in its place. Any
        other item keeps its id, unless names have been passed on among the files of its folder.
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

        holding = defaultdict(list)
        contents = np.array([one.content for one in sought.values()], np.uint64)
        for row in np.flatnonzero(np.isin(self.contents, contents)).tolist():
            holding[int(self.contents[row])].append(row)
        for k, one in [*sought.items()]:
            claim(k, holding[one.content])

        is_shifted = (found != named) & (found >= 0) & (named >= 0)
        shifted = {dirname(name) for name in compress(ids, is_shifted)}
        for k, one in [*sought.items()]:
            if not one.centre and named[k] >= 0 and dirname(ids[k]) not in shifted:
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
