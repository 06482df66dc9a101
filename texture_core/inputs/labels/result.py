"""The labels of some items, wherever they came from."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

import pandas as pd
import pyarrow as pa
from pyarrow import compute

from texture_core.inputs.labels.items import Items
from texture_core.inputs.labels.targets import Cells, Kind, read_targets
from texture_core.inputs.options import LabelColumns
from texture_core.inputs.sources.name_pattern import RENAMED
from texture_core.texts import Positions, Texts, one_array


@dataclass(frozen=True)
class Labels:
    table: pd.DataFrame
    """A row for each item: ``label``, ``group`` and ``split`` (train or test), or missing.

    Several targets have a column each in place of ``label``, named ``label:TARGET``.
    """
    targets: dict[str, Kind]
    """The kind of each target, by name. A job's only target has a blank name."""
    unmatched: list[str] = field(default_factory=list)
    """The rows that name no item."""
    unused_columns: list[str] = field(default_factory=list)
    blank: int = 0
    """How many rows name an image and give no label."""
    notes: tuple[str, ...] = ()
    units: Texts | None = None
    """Each item's well, study or folder, where one row labels several images."""

    @classmethod
    def of(cls, given: Mapping[str, Cells], items: Items, settings: LabelColumns) -> Labels:
        """Build from the ``given`` columns. Others that the job names come from the metadata."""

        def cells(part: str, name: str, key: str) -> Cells:
            return given.get(part) or Cells.of(items.values(name, key), items.files, name)

        if "label" in given:
            columns = {"": given["label"]}
        else:
            columns = {n: cells(f"label:{n}", n, "label_column") for n in settings.label_column}
        targets = read_targets(columns, settings)
        texts = {
            f"label:{name}" if name else "label": _spread(one_array(target.labels), target.codes)
            for name, target in targets.items()
        }
        group, part = settings.group_column, f"{RENAMED}group"
        if group in (None, "group") and part in items.metadata.keys() - settings.label_column:
            group = part  # a pattern's {group} serves as a table's column of that name does
        if group:
            given = {**given, "group": cells("group", group, "group_column")}
        nothing = pa.nulls(len(items), pa.large_string())
        for part in ("group", "split"):
            own = given.get(part)
            texts[part] = _spread(own.distinct, own.codes) if own else nothing
        table = pd.DataFrame({part: pd.Series(text, dtype="str") for part, text in texts.items()})
        return cls(table, {name: target.kind for name, target in targets.items()})


def _spread(distinct: Texts, codes: Positions) -> Texts:
    """The text of each code, missing where it is empty."""
    filled = compute.if_else(compute.equal(distinct, ""), None, distinct)
    return filled.take(pa.array(codes, mask=codes < 0))
