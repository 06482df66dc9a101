"""What a row of features holds, for some families and an image's channels."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from texture_core.features.family import Family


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
