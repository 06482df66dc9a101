"""How a layer hands work to the workers without knowing about Dask."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Protocol, TypeVar

Argument = TypeVar("Argument")
Result = TypeVar("Result")


class Map(Protocol):
    def __call__(
        self, name: str, function: Callable[[Argument], Result], arguments: Sequence[Argument], /
    ) -> Iterator[Result]:
        """Run one named task for each argument, and give the results in order."""


def map_here(
    name: str, function: Callable[[Argument], Result], arguments: Sequence[Argument], /
) -> Iterator[Result]:
    return map(function, arguments)


def batched(values: Sequence[Argument], size: int) -> list[Sequence[Argument]]:
    """Cut the values into batches of ``size``, so that each task has enough to do."""
    return [values[start : start + size] for start in range(0, len(values), size)]
