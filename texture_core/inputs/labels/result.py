"""The labels of some items, wherever they came from."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

import pandas as pd
import pyarrow as pa
from pyarrow import compute

from texture_core.inputs.labels.text import Positions
from texture_core.texts import Texts

_PARTS = ("label", "group", "split")


@dataclass(frozen=True)
class Labels:
    table: pd.DataFrame
    """A row for each item: ``label``, ``group`` and ``split`` (train or test), or missing.

    Several targets have a column each in place of ``label``, named ``label:TARGET``.
    """
    unmatched: list[str] = field(default_factory=list)
    """The paths in the table that name no item."""
    unused_columns: list[str] = field(default_factory=list)
    blank: int = 0
    """How many rows name an image and give no label."""
    continuous: frozenset[str] = frozenset()
    """The targets whose labels are numbers. The only target's name is blank."""


def spread(distinct: Texts, codes: Positions) -> Texts:
    """The text of each code, missing where it is empty."""
    return compute.if_else(compute.equal(distinct, ""), None, distinct).take(codes)


def as_frame(columns: Mapping[str, Texts], like: pd.Series) -> pd.DataFrame:
    def column(part: str) -> pd.Series:
        texts = columns.get(part, pa.nulls(len(like), pa.large_string()))
        return pd.Series(texts, index=like.index, dtype="str")

    return pd.DataFrame({part: column(part) for part in _PARTS})
