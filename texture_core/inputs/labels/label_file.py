"""What every file of labels can do: pick out the items that it is about, and label them."""

from __future__ import annotations

from abc import ABC, abstractmethod
from contextlib import AbstractContextManager

from texture_core.errors import UsageError, prefixed
from texture_core.inputs.labels.items import Items
from texture_core.inputs.labels.result import Labels
from texture_core.inputs.labels.selector import Selector
from texture_core.inputs.options import LabelColumns


class LabelFile(ABC):
    """A table, an array or annotations that have been read, but not yet matched to images.

    In the methods, ``examples`` are a few of the source's items to show in messages, and
    ``stack_length`` is the number of images if the source is a Zarr stack. Anything ambiguous or
    contradictory raises ``UsageError``.
    """

    goes_by_names = True
    """Whether a file's name is enough to tell if the labels are about it."""

    def __init__(self, location: str, digest: str, columns: LabelColumns) -> None:
        self.location, self._columns = location, columns
        self.digest = digest
        """A hash of the content, and of the settings that it was read with."""
        self.from_metadata: tuple[str, ...] = ()
        """The job's label columns that the file lacks, and that come from the metadata instead."""
        self.metadata: tuple[str, ...] = ()
        """The names of the metadata that its selector needs."""

    @property
    @abstractmethod
    def selector(self) -> Selector:
        """A picklable filter for the workers. The items that it drops cannot affect `match`."""

    @abstractmethod
    def match(self, items: Items, *, examples: Items, stack_length: int | None) -> Labels:
        """Label the selected items."""

    @abstractmethod
    def check(self, files: Items, *, examples: Items, stack_length: int | None) -> None:
        """Raise the errors that `match` would, as far as the names of the unread ``files`` tell."""

    @abstractmethod
    def classes(self, files: Items | None = None) -> dict[str, int]:
        """Count the rows with each label, blank included: all rows, or those about ``files``."""


def blaming_labels(location: str) -> AbstractContextManager[None]:
    """Name the label file in any ``UsageError`` that is raised within."""
    return prefixed(f"labels in {location}", UsageError)
