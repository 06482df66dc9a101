"""Labelled feature rows, and which of them must stay on one side of every split."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from texture_core.errors import UsageError
from texture_core.learning.arrays import Flags, Floats, Integers, Strings
from texture_core.learning.rows import Matrix

FEW_ROWS = 3
"""A summary of fewer images than this is much like one of them, and so could give it away."""


@dataclass(frozen=True)
class Block:
    """A run of consecutive columns that is scaled, reduced and weighed on its own."""

    name: str
    width: int
    pca: int | None = None
    weight: float = 1.0
    standardize: bool = True
    signature: int = 0
    """Leading search axes to give this block, in which near duplicates are sought.

    The widest block always has some. Of the others, only the first that asks gets them.
    """
    needs_evidence: bool = False
    """Whether the block gets no weight unless it predicts the labels on its own."""


@dataclass(frozen=True)
class Examples:
    features: Matrix
    blocks: tuple[Block, ...]
    labels: Strings
    links: Integers
    """Each row's linked set. Rows with equal values are never split."""
    groups: Strings
    """The user's groups or patients, for results by group; "" where there is none."""
    is_test: Flags
    """The rows that the label table sets aside."""
    continuous: bool = False
    """The labels are the text of numbers, which are to be predicted as numbers."""
    moves: Integers | None = None
    """What a quarter turn and inversion do to a row, if anything. See ``Columns.moves``."""
    picked: Flags | None = None
    """The rows that were chosen for what they show. They are trained on, but never scored."""

    def fair(self, rows: Integers) -> Integers:
        """Keep the rows that may be scored, which are those that were not ``picked``."""
        return rows if self.picked is None else rows[~self.picked[rows]]

    @property
    def values(self) -> Floats:
        """The labels as numbers."""
        try:
            return np.asarray_chkfinite(self.labels, np.float64)
        except ValueError as error:
            raise UsageError(f"a continuous target's labels must be numbers: {error}") from None


def link(*keys: Sequence[str] | NDArray[Any]) -> Integers:
    """Number the sets of rows that are joined, even indirectly, by an equal value of any key.

    Each key has one value a row. An empty or missing value joins nothing.
    """
    import pandas as pd
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    edges = []
    for key in keys:
        values = pd.Series(key)
        codes, _ = pd.factorize(values.where(values != ""))
        rows = np.flatnonzero(codes >= 0)
        holder = np.zeros(len(codes), np.intp)
        holder[codes[rows]] = rows
        edges.append((rows, holder[codes[rows]]))
    ends = np.concatenate(edges, axis=1)
    graph = coo_array((np.ones(ends.shape[1], bool), tuple(ends)), shape=(len(keys[0]),) * 2)
    return np.asarray(connected_components(graph, directed=False)[1], np.intp)


def training_rows(examples: Examples) -> Flags:
    """The rows that are neither set aside for testing nor linked to one that is."""
    return ~np.isin(examples.links, examples.links[examples.is_test])
