"""Labels for items, from a table or from folder names."""

from __future__ import annotations

from dataclasses import dataclass

import pandas as pd

from texture_core.inputs.options import LabelColumns
from texture_core.locations import open_binary


@dataclass(frozen=True)
class Labels:
    table: pd.DataFrame
    unmatched: list[str]
    unused_columns: list[str]


def match_labels(
    location: str, ids: pd.Series, files: pd.Series, *, source: str, columns: LabelColumns
) -> Labels:
    with open_binary(location) as file:
        rows = pd.read_csv(file, dtype=str, keep_default_na=False, na_values=[""])
    rows = rows.set_index(columns.path_column or "path")
    names = ["label", "group", "split"]
    table = rows.reindex(index=files, columns=names).astype("str").set_axis(ids.index)
    unmatched = rows.index[~rows.index.isin(files)].tolist()
    return Labels(table, unmatched, [name for name in rows if name not in names])


def folder_labels(files: pd.Series) -> Labels:
    """Also gives the split of a ``train|test/class/image`` layout."""
    table = files.str.extract(r"^(?P<label>[^/]+)/").reindex(columns=["label", "group", "split"])
    return Labels(table.astype("str"), [], [])
