"""Failures that users can act on. Any other exception is a bug, and keeps its traceback."""

from collections.abc import Iterator
from contextlib import contextmanager


class TextureError(Exception):
    """An expected failure. The message gives the cause and, where there is one, the remedy.

    >>> try:
    ...     load_job("job.toml", ["model.classifier=svn"])
    ... except TextureError as error:
    ...     print(error)
    job.toml: ...'svn'...svm...
    """


class UsageError(TextureError, ValueError):
    """The job file, an argument or a label table is wrong, so running again cannot help."""


class ImageError(TextureError, ValueError):
    """One image cannot be read or measured. A job lists it and goes on."""


class DamagedStoreError(TextureError):
    """Something that a snapshot names is missing or fails its digest."""

    def __init__(self, store: str, path: str, problem: str) -> None:
        super().__init__(store, path, problem)
        self.store, self.path, self.problem = store, path, problem

    def __str__(self) -> str:
        return (
            f"{self.path} in {self.store} {self.problem}. Run `texture-core verify --repair` on "
            "the store, then `texture-core run` to rebuild it."
        )


class WorkerMismatch(TextureError):
    """A worker differs from the driver. The message is written to follow "worker ADDRESS"."""


class DiskFullError(TextureError):
    """The store cannot take another byte."""


@contextmanager
def prefixed(subject: str, kind: type[TextureError]) -> Iterator[None]:
    """Put ``subject``, unless it is blank, before the message of any error of this ``kind``."""
    try:
        yield
    except kind as error:
        raise kind(f"{subject}: {error}" if subject else str(error)) from None
