"""What a model said of some examples, beside what their labels say."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np

from texture_core.learning.arrays import Floats, Integers, Strings


@dataclass(frozen=True)
class Outcomes:
    """Predictions for some rows of the examples, once for each repeat that tests them.

    The figures that belong to classes are NaN for numbers, and the other way round.
    """

    rows: Integers
    prediction: Strings
    confidence: Floats
    label_probability: Floats
    margin: Floats
    """The evidence for the last class over the first, for the AUC of two classes."""
    probabilities: Floats
    """A column for each of the model's classes, which every training side has."""
    estimates: Floats
    """Three columns: a predicted number, and the two ends of its interval."""

    @classmethod
    def blank(cls, rows: Integers, classes: int = 0) -> Outcomes:
        none, text = np.full(len(rows), np.nan), np.full(len(rows), "")
        tables = (np.full((len(rows), width), np.nan) for width in (classes, 3))
        return cls(rows, text, none, none, none, *tables)

    @classmethod
    def join(cls, parts: Sequence[Outcomes]) -> Outcomes:
        return cls(*(np.concatenate([getattr(p, f.name) for p in parts]) for f in fields(cls)))

    def take(self, positions: Integers) -> Outcomes:
        return Outcomes(*(getattr(self, field.name)[positions] for field in fields(self)))

    def cases(self, groups: Integers) -> tuple[Integers, Integers]:
        """Number each group's outcomes as one case for each repeat, and find each case's first.

        A mean over the repeats would be the verdict of many models, which beats that of any one.
        """
        order = np.argsort(self.rows, kind="stable")
        repeats, rows = np.empty_like(order), self.rows[order]
        repeats[order] = np.arange(len(rows)) - rows.searchsorted(rows)
        keys = groups * len(rows) + repeats
        _, first, cases = np.unique(keys, return_index=True, return_inverse=True)
        return cases, first


def means(table: Floats, groups: Integers) -> Floats:
    """The mean row of each group, in double precision. Groups are numbered from 0 without gaps."""
    counts = np.bincount(groups)
    sums = [np.bincount(groups, column) for column in table.T]
    averages: Floats = np.reshape(sums, (-1, len(counts))).T / counts[:, None]
    return np.ascontiguousarray(averages)


def ranks(values: Floats | Integers) -> Floats:
    """Rank from 1, with ties at their mean rank. ``scipy.stats`` is too slow to import for this."""
    _, inverse, counts = np.unique(values, return_inverse=True, return_counts=True)
    shared: Floats = (np.cumsum(counts) - (counts - 1) / 2)[inverse]
    return shared
