"""The table of files: what was listed, and what came of reading it."""

from __future__ import annotations

from collections.abc import Iterable
from enum import StrEnum
from typing import NamedTuple


class State(StrEnum):
    UNREAD = "unread"
    """New or changed. It keeps the items of its earlier reading until the next one."""
    READ = "read"
    PASSED_OVER = "passed over"
    DAMAGED = "damaged"
    """It has no items, and is tried again when it or the run's limits change."""
    UNREACHABLE = "unreachable"
    """A fault that may pass. It keeps its items, and is tried on every run."""


class FileRow(NamedTuple):
    """The fields up to ``note`` are the listing's, as in ``inputs.sources.source.File``."""

    name: str
    size: int = 0
    signature: int = 0
    items: int = 1
    chunks: int = 0
    layout: int = 0
    mask: str = ""
    problem: str = ""
    aside: str = ""
    members: str = ""
    note: str = ""
    state: str = State.UNREAD
    cause: str = ""
    was_image: bool = False
    """It once gave images, so content in no known format now means damage."""
    deaths: int = 0
    """The processes that it has killed. Doing so again says nothing new about the machine."""


def fingerprint(signatures: Iterable[int]) -> int:
    """Equal for a listing and a table if they have the same files with the same signatures."""
    return sum(signatures) % 2**63
