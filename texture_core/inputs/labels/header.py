"""Which row of a table is its header, and which column plays which part."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass

from texture_core.errors import UsageError
from texture_core.inputs.labels.items import SourceInfo
from texture_core.inputs.labels.keys import shared_columns
from texture_core.inputs.options import LabelColumns
from texture_core.settings import unknown
from texture_core.texts import plain

# The usual headers for each part, from the likeliest. The first pattern that fits a column wins.
_USUAL = {
    "path": (
        r"paths?",
        r"(file|image|img|relative|rel|full|imagefile)paths?",
        r"(image|img)?(file|filename)s?|fname",
        r"(image|img|picture)(name|id|index)?s?",
        r"id",
        r"name|index",
        r"(study)?(folder|directory|dir)(name|path)?",
        r"slide(name)?",
        r"study",
        r"(case|series|scan|volume)(id|name)?",
    ),
    "label": (r"label", r"labels|(class|category|label)(name|label)?|target"),
    "group": (r"group", r"groups|groupid"),
    "split": (r"split",),
    "x": (r"(tile)?x",),
    "y": (r"(tile)?y",),
    "object": (r"object", r"(object|cell|nucleus|instance)(id|number|no|nr|index|label)"),
}
_SURELY_PATHS = re.compile("|".join(_USUAL["path"][:3]))
"""Headers that can only mean paths. Beside metadata, `id` or `name` may mean something else."""


@dataclass(frozen=True)
class HeaderRow:
    row: int
    """The header's row, counted from 0."""
    names: list[str]
    positions: dict[str, int]
    """The column of each part that the table has: `path`, `label`, `group` and so on.

    A target that the job names is `label:NAME`, and metadata to join on is `key:NAME`.
    """

    @property
    def unused(self) -> list[str]:
        used = self.positions.values()
        return [name for k, name in enumerate(self.names) if name and k not in used]


@dataclass(frozen=True)
class Headers:
    """Finds a table's header under a job's settings."""

    columns: LabelColumns
    info: SourceInfo

    def find(self, rows: Sequence[Sequence[str]]) -> HeaderRow | None:
        """The first row that has a column of labels and a way to name the images, if any has."""
        for number, cells in enumerate(rows):
            names = [cell.strip() for cell in cells]
            found = self._candidates(names)
            if not self._lacking(found):
                return HeaderRow(number, names, self._settle(names, found))
        return None

    def explain(self, rows: Sequence[Sequence[str]]) -> UsageError:
        """The error for a table with no header. It says what the likeliest of ``rows`` lacks."""

        def likelihood(names: list[str]) -> tuple[int, int]:
            return sum(map(bool, self._candidates(names).values())), sum(map(bool, names))

        names = max(([cell.strip() for cell in row] for row in rows), key=likelihood, default=[])
        if not any(names):
            return UsageError("it is empty; it needs the columns path and label")
        return self._missing(self._lacking(self._candidates(names))[0], names)

    def _lacking(self, found: dict[str, list[int]]) -> list[str]:
        keys = [part for part in found if part.startswith("key:")]
        labels = [part for part in found if part.startswith("label")]
        return [part for part in (*(keys or ["path"]), *labels) if not found[part]]

    def _candidates(self, names: list[str]) -> dict[str, list[int]]:
        """The columns that could play each part: those that the job names, or the usual ones."""
        columns, info = self.columns, self.info
        folded = {k: plain(name) for k, name in enumerate(names) if name}
        parts = ["path", *([f"label:{n}" for n in columns.label_column] or ["label"])]
        parts += ["group", "split", *["object"] * info.objects, *["x", "y"] * info.tiles]
        found: dict[str, list[int]] = {}
        for part in parts:
            if chosen := self._chosen(part):
                exact = [k for k, name in enumerate(names) if name == chosen]
                found[part] = exact or [k for k, name in folded.items() if name == plain(chosen)]
        taken = {k for positions in found.values() for k in positions}
        free = [(k, name) for k, name in folded.items() if k not in taken]
        for part in parts:
            if part not in found:
                fits = (
                    [k for k, name in free if re.fullmatch(rank, name)] for rank in _USUAL[part]
                )
                found[part] = next(filter(None, fits), [])
            elif not found[part] and part != "path" and self._is_metadata(part):
                del found[part]

        is_export = [names[k] for k in found["path"]] == ["file"] and "id" in names
        if is_export and not columns.path_column and names.index("id") not in taken:
            found["id"] = [names.index("id")]
        is_sure = any(_SURELY_PATHS.fullmatch(folded[k]) for k in found["path"])
        if columns.match or not (columns.path_column or is_sure):
            labels = {k for part, own in found.items() if part.startswith("label") for k in own}
            others = {k: names[k] for k in folded if k not in labels}
            keys = shared_columns(others, info, columns.match)
            found |= {f"key:{name}": positions for name, positions in keys.items()}
            if keys:  # A column such as `id` is kept, in case it proves to hold paths.
                found["path"] = [] if columns.match else found["path"][:1]
        return found

    def _is_metadata(self, part: str) -> bool:
        """Whether the label or group column that the job names is metadata of the images."""
        name, known = plain(self._chosen(part) or ""), self.info.metadata
        is_in_plate = name in ("well", "field") and self.info.may_be_plate
        return part.startswith(("label", "group")) and (name in map(plain, known) or is_in_plate)

    def _settle(self, names: list[str], found: dict[str, list[int]]) -> dict[str, int]:
        """Give each part its one column. Refuse rivals, and a named column that is missing."""
        for part, positions in found.items():
            if len(positions) > 1:
                rivals = " and ".join(f"{names[k]!r} (column {k + 1})" for k in positions)
                raise UsageError(
                    f"{rivals} could each be the {part.split(':', 1)[-1]}; rename one, or set "
                    f"{_setting(part)}"
                )
            if not positions and self._chosen(part):
                raise self._missing(part, names)
        return {part: positions[0] for part, positions in found.items() if positions}

    def _missing(self, part: str, names: list[str]) -> UsageError:
        shown = [name[:60] for name in names if name][:30]
        if chosen := self._chosen(part):
            return UsageError(f"{_setting(part)}: {unknown('column', chosen, shown)}")
        among = ", ".join(map(repr, shown))
        message = f"no {part} column among {among}; name the column with {_setting(part)}"
        if part == "path":
            known = ", ".join(self.info.metadata)
            message += (
                ", or add a header row with path and label. To join on the images' metadata"
                f"{f' ({known})' if known else ''} instead, name a column after a part of "
                'images.pattern, or name a DICOM element as in labels.match = "AccessionNumber"'
            )
        return UsageError(message)

    def _chosen(self, part: str) -> str | None:
        """The header that the job names for this part, if it names one."""
        kind, _, name = part.partition(":")
        if kind == "key":
            return self.columns.match.get(name, name)
        return name if kind == "label" else getattr(self.columns, f"{part}_column", None)


def is_object_header(name: str) -> bool:
    return any(re.fullmatch(rank, plain(name)) for rank in _USUAL["object"])


def _setting(part: str) -> str:
    kind = part.partition(":")[0]
    return "labels.match" if kind == "key" else f"labels.{kind}_column"
