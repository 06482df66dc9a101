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
"""A task in a sandbox reports its units of work through this."""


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
        """Schedule ``task``, which is called with the results of ``needs``.

        Those results go from worker to worker, without passing through the driver.
        """

    @abstractmethod
    def completed(self, tasks: Iterable[Pending[Result]]) -> Iterator[tuple[int, Result]]:
        """Yield each task's position and result as it finishes, taking tasks only as needed."""

    def share(self, name: str, value: Result) -> Pending[Result]:
        """Send a value once, for many tasks to need."""
        return self.submit(name, partial(_same, value))

    def map(
        self, name: str, function: Callable[[Argument], Result], arguments: Sequence[Argument]
    ) -> Iterator[Result]:
        """Call the function on each argument, and yield the results in order."""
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
    """Run each task in this process when its result is asked for, and start no cluster."""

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
    """Run a task in the sandbox. Outside it, tasks and results stay pickled, so that the Dask
    worker imports none of their libraries.
    """
    current_watch.set(watch)
    return pickle.loads(task)(*map(pickle.loads, needs))


def sandboxed(task: Callable[..., Any] | bytes, *needs: bytes) -> bytes:
    """Pickle a task with the results that it needs, for ``isolation.run_isolated``."""
    return pickle.dumps(
        partial(call, task if isinstance(task, bytes) else pickle.dumps(task), needs)
    )
