"""Which row of a table is its header, and which column plays which part."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass

from texture_core.errors import UsageError
from texture_core.inputs.labels.text import plain
from texture_core.inputs.options import LabelColumns
from texture_core.settings import unknown

# For each part, ranks of usual headers. The best rank that occurs wins.
_USUAL = {
    "path": (
        r"paths?",
        r"(file|image|img|relative|rel|full|imagefile)paths?",
        r"(image|img)?(file|filename)s?|fname",
        r"(image|img|picture)(name|id|index)?s?",
        r"id",
        r"name|index",
    ),
    "label": (r"label", r"labels|(class|category|label)(name|label)?|target"),
    "group": (r"group", r"groups|groupid"),
    "split": (r"split",),
}


@dataclass(frozen=True)
class HeaderRow:
    row: int
    """From 0."""
    names: list[str]
    positions: dict[str, int]
    """The column of each part that the table has."""

    @property
    def unused(self) -> list[str]:
        used = self.positions.values()
        return [name for k, name in enumerate(self.names) if name and k not in used]


def find_header(rows: Sequence[Sequence[str]], columns: LabelColumns) -> HeaderRow | None:
    """The first row that names both a path and a label column."""
    for number, cells in enumerate(rows):
        names = [cell.strip() for cell in cells]
        found = _candidates(names, columns)
        if all(found[part] for part in _required(columns)):
            return HeaderRow(number, names, _settle(names, found, columns))
    return None


def no_header(rows: Sequence[Sequence[str]], columns: LabelColumns) -> UsageError:
    """Explains what the likeliest of ``rows`` lacks."""

    def likelihood(names: list[str]) -> tuple[int, int]:
        return sum(map(bool, _candidates(names, columns).values())), sum(map(bool, names))

    names = max(([cell.strip() for cell in row] for row in rows), key=likelihood, default=[])
    if not any(names):
        return UsageError("it is empty; it needs the columns path and label")
    found = _candidates(names, columns)
    return _missing(next(part for part in _required(columns) if not found[part]), names, columns)


def _required(columns: LabelColumns) -> list[str]:
    return ["path", *([f"label:{name}" for name in columns.label_column] or ["label"])]


def _candidates(names: list[str], columns: LabelColumns) -> dict[str, list[int]]:
    folded = [plain(name) for name in names]
    found: dict[str, list[int]] = {}
    for part in (*_required(columns), "group", "split"):
        if chosen := _chosen(part, columns):
            exact = [k for k, name in enumerate(names) if name == chosen]
            found[part] = exact or [k for k, name in enumerate(folded) if name == plain(chosen)]
    taken = {k for positions in found.values() for k in positions}
    free = [(k, name) for k, name in enumerate(folded) if k not in taken]
    for part, ranks in _USUAL.items():
        matches = ([k for k, name in free if re.fullmatch(rank, name)] for rank in ranks)
        if not (part == "label" and columns.label_column):
            found.setdefault(part, next(filter(None, matches), []))
    return found


def _settle(names: list[str], found: dict[str, list[int]], columns: LabelColumns) -> dict[str, int]:
    for part, positions in found.items():
        if len(positions) > 1:
            rivals = " and ".join(f"{names[k]!r} (column {k + 1})" for k in positions)
            raise UsageError(
                f"{rivals} could each be the {part}; rename one, or set {_setting(part)}"
            )
        if not positions and _chosen(part, columns):
            raise _missing(part, names, columns)
    return {part: positions[0] for part, positions in found.items() if positions}


def _missing(part: str, names: list[str], columns: LabelColumns) -> UsageError:
    shown = [name[:60] for name in names if name][:30]
    if chosen := _chosen(part, columns):
        return UsageError(f"{_setting(part)}: {unknown('column', chosen, shown)}")
    return UsageError(
        f"no {part} column among {', '.join(map(repr, shown))}; add a header row with "
        f"path and label, or name the column with {_setting(part)}"
    )


def _setting(part: str) -> str:
    return f"labels.{part.partition(':')[0]}_column"


def _chosen(part: str, columns: LabelColumns) -> str | None:
    kind, _, name = part.partition(":")
    return name if kind == "label" else getattr(columns, f"{part}_column")
