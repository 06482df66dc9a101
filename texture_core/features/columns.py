"""What a row of features holds, for some families and an image's channels."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import numpy as np

from texture_core.errors import UsageError
from texture_core.features.family import Family
from texture_core.kernels.arrays import Array


class Columns:
    """The names and the grouping of the values that ``extract`` gives, joined in one row.

    ``channels`` names the planes of a (C, H, W) image, and is None for an (H, W) one.

    >>> from texture_core.features import Hu
    >>> columns = Columns([Hu()], ["dna", "actin"])
    >>> columns.width, columns.blocks, columns.names[6:8]
    (14, [(7, 7)], ['hu_m7@dna', 'hu_m1@actin'])
    """

    def __init__(
        self, families: Iterable[Family], channels: Sequence[str | int] | None = None
    ) -> None:
        names = [""] if channels is None else [str(channel) for channel in channels]
        self._parts = [(family, family.parts(names)) for family in families]

    @property
    def blocks(self) -> list[tuple[int, ...]]:
        """For each family, the widths of the runs of columns that a model scales separately."""
        return [family.blocks * len(parts) for family, parts in self._parts]

    @property
    def width(self) -> int:
        return sum(map(sum, self.blocks))

    @property
    def moves(self) -> Array | None:
        """What a quarter turn and inversion do to a row, or None if no family says.

        Each is a row of the columns that the new values come from. They count from 1, and are
        negative where the sign changes.
        """
        moves, start, can_turn = [], 1, True
        for family, parts in self._parts:
            for _ in parts:
                own = np.arange(start, start + len(family.columns))
                if (turned := family.turned(own)) is None:
                    turned, can_turn = own, False
                moves.append(np.array([turned, family.inverted(own)], np.int32))
                if (np.sort(np.abs(moves[-1])) != own).any():
                    raise UsageError(
                        f"{family.kind}: a pose may only reorder values and negate them"
                    )
                start += len(own)
        joined = np.hstack(moves)
        if not can_turn:
            joined[0] = np.arange(1, start)
        return joined if (joined != np.arange(1, start)).any() else None

    @property
    def names(self) -> list[str]:
        """All columns in order. A kind's second family is prefixed ``kind2``, and so on."""
        names: list[str] = []
        prefixes: set[str] = set()
        for family, parts in self._parts:
            prefix, count = family.kind, 1
            while prefix in prefixes:
                count += 1
                prefix = f"{family.kind}{count}"
            prefixes.add(prefix)
            own = [prefix + name.removeprefix(family.kind) for name in family.columns]
            names += [f"{name}@{part}" if part else name for part in parts for name in own]
        return names


def column_names(families: Iterable[Family]) -> list[str]:
    """The columns of one gray plane."""
    return Columns(families).names
