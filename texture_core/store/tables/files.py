"""The table of files: what was listed, and what came of reading it."""

from __future__ import annotations

from collections.abc import Iterable
from enum import StrEnum
from typing import NamedTuple


class State(StrEnum):
    UNREAD = "unread"
    """The file is new or changed. It keeps its old items until it is read."""
    READ = "read"
    PASSED_OVER = "passed over"
    DAMAGED = "damaged"
    """The file has no items, and is tried again when it or the run's limits change."""
    UNREACHABLE = "unreachable"
    """Reading failed for a reason that may pass. The file keeps its items, and is tried again."""


class FileRow(NamedTuple):
    """The fields before ``state`` are the listing's, as in ``inputs.sources.source.File``."""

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
    own_signature: int = 0
    state: str = State.UNREAD
    cause: str = ""
    was_image: bool = False
    """Whether it once held images. If so, content in no known format now means damage."""
    deaths: int = 0
    """How many processes it has killed. Only its first counts towards stopping a run."""


def fingerprint(signatures: Iterable[int]) -> int:
    """Sum the signatures, so that a listing can be compared with a table that is not read."""
    return sum(signatures) % 2**63
