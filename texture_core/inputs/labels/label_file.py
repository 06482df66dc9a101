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
    """A table, an array or annotations that have been read, and not yet matched to images.

    ``examples`` are a few of the source's items, for messages. ``stack_length`` is the number of
    images where the source is a stack. Whatever is ambiguous or contradictory is a UsageError.
    """

    goes_by_names = True
    """Whether a file's name is enough to tell if the labels are about it."""

    def __init__(self, location: str, digest: str, columns: LabelColumns) -> None:
        self.location, self._columns = location, columns
        self.digest = digest
        """Changes with the content, and with the settings that it was read under."""
        self.from_metadata: tuple[str, ...] = ()
        """The label columns that it leaves to the metadata."""
        self.metadata: tuple[str, ...] = ()
        """The names that its selector needs."""

    @property
    @abstractmethod
    def selector(self) -> Selector:
        """It is picklable. The items that it leaves out have no bearing on `match`."""

    @abstractmethod
    def match(self, items: Items, *, examples: Items, stack_length: int | None) -> Labels:
        """Label the selected items."""

    @abstractmethod
    def check(self, files: Items, *, examples: Items, stack_length: int | None) -> None:
        """Refuse now what `match` will refuse, given the selected files, which are not yet read."""

    @abstractmethod
    def classes(self, files: Items | None = None) -> dict[str, int]:
        """How many rows give each label, or the empty one: all rows, or those about ``files``."""


def blaming_labels(location: str) -> AbstractContextManager[None]:
    """Name the label file in any ``UsageError`` that is raised within."""
    return prefixed(f"labels in {location}", UsageError)
