"""Rows that may be too many to hold, and so are read batch by batch where they are needed."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from texture_core.learning.arrays import Floats, Integers, chunks

HELD_VALUES = 64 << 20
"""A matrix of at most this many values is kept in memory."""
BATCH_VALUES = 8 << 20

Result = TypeVar("Result")
Map: TypeAlias = Callable[[Callable[[Any], Any], Sequence[Any]], Iterator[Any]]


@dataclass(frozen=True)
class LazyRows:
    """A matrix whose rows are read when it is indexed."""

    places: NDArray[Any]
    """An entry for each row."""
    read: Callable[[NDArray[Any]], Floats]
    """Turns entries of ``places`` into their rows."""
    width: int
    run: Map = map
    """Does the batches, here or on workers, and gives their results in order."""
    steps: tuple[Callable[[Floats], Floats], ...] = ()
    """Applied in turn to the rows that were read."""
    batch_rows: int = 0

    @classmethod
    def of(cls, matrix: Matrix) -> LazyRows:
        if isinstance(matrix, LazyRows):
            return matrix
        return cls(np.arange(len(matrix)), matrix.__getitem__, matrix.shape[1])

    def __post_init__(self) -> None:
        # The batches are the same wherever the rows are, so that sums are too.
        object.__setattr__(self, "batch_rows", self.batch_rows or 1 + BATCH_VALUES // self.width)

    def __len__(self) -> int:
        return len(self.places)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self), self.width

    def __getitem__(self, rows: slice | Integers) -> Floats:
        values = self.read(self.places[rows])
        for step in self.steps:
            values = step(values)
        return values

    def select(self, rows: slice | Integers) -> LazyRows:
        return replace(self, places=self.places[rows])

    def then(self, step: Callable[[Floats], Floats], width: int) -> LazyRows:
        return replace(self, steps=(*self.steps, step), width=width)

    def batches(self, function: Callable[..., Result], *beside: NDArray[Any]) -> Iterator[Result]:
        """Call ``function`` on each batch, and on that batch's rows of the arrays ``beside``."""
        here = replace(self, run=map)
        parts = [
            (here.select(chunk), *(array[chunk] for array in beside))
            for chunk in chunks(len(self), self.batch_rows)
        ]
        return self.run(partial(_on_batch, function), parts)

    def load(self) -> Floats:
        parts = self.batches(np.asarray)
        first = next(parts)
        whole = np.empty(self.shape, first.dtype)
        whole[: len(first)] = first
        for start, part in zip(range(len(first), len(self), len(first)), parts, strict=True):
            whole[start : start + len(part)] = part
        return whole

    @property
    def is_small(self) -> bool:
        return len(self) * self.width <= HELD_VALUES


Matrix: TypeAlias = Floats | LazyRows


def _on_batch(function: Callable[..., Result], part: tuple[Any, ...]) -> Result:
    return function(part[0][:], *part[1:])
