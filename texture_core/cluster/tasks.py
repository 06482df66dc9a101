"""Named tasks that may need each other's results, and the simplest place to run them: here."""

from __future__ import annotations

import pickle
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, Protocol, TypeVar

from texture_core.cluster.child import Watch

Argument = TypeVar("Argument")
Result = TypeVar("Result")
Result_co = TypeVar("Result_co", covariant=True)

current_watch: ContextVar[Watch] = ContextVar("watch")
"""For a task in a sandbox that has units of work to report."""


class Pending(Protocol[Result_co]):
    def result(self) -> Result_co: ...


class Workers(ABC):
    @property
    @abstractmethod
    def threads(self) -> int: ...

    @abstractmethod
    def submit(
        self, name: str, task: Callable[..., Result], *needs: Pending[Any]
    ) -> Pending[Result]:
        """``task`` is called with the results of ``needs``, which do not pass through here."""

    @abstractmethod
    def completed(self, tasks: Iterable[Pending[Result]]) -> Iterator[tuple[int, Result]]:
        """Each task's position and result, as they finish. ``tasks`` is consumed as needed."""

    def share(self, name: str, value: Result) -> Pending[Result]:
        """Send a value once, for many tasks to need."""
        return self.submit(name, partial(_same, value))

    def map(
        self, name: str, function: Callable[[Argument], Result], arguments: Sequence[Argument]
    ) -> Iterator[Result]:
        """The results in order."""
        early: dict[int, Result] = {}
        tasks = (self.submit(name, partial(function, argument)) for argument in arguments)
        completed = self.completed(tasks)
        for position in range(len(arguments)):
            while position not in early:
                early.update([next(completed)])
            yield early.pop(position)


def _same(value: Result) -> Result:
    return value


@dataclass(frozen=True)
class _Deferred:
    result: Callable[[], Any]


class ThisProcess(Workers):
    """For work that is over before a cluster could start. It runs when its result is asked for."""

    @property
    def threads(self) -> int:
        return 1

    def submit(
        self, name: str, task: Callable[..., Result], *needs: Pending[Any]
    ) -> Pending[Result]:
        return _Deferred(cache(lambda: task(*(need.result() for need in needs))))

    def completed(self, tasks: Iterable[Pending[Result]]) -> Iterator[tuple[int, Result]]:
        return enumerate(task.result() for task in tasks)


def call(task: bytes, needs: Sequence[bytes], watch: Watch) -> Any:
    """In the sandbox. Tasks and results stay pickled outside it, so Dask imports none of them."""
    current_watch.set(watch)
    return pickle.loads(task)(*map(pickle.loads, needs))


def sandboxed(task: Callable[..., Any] | bytes, *needs: bytes) -> bytes:
    """What ``isolation.run_isolated`` takes."""
    return pickle.dumps(
        partial(call, task if isinstance(task, bytes) else pickle.dumps(task), needs)
    )
