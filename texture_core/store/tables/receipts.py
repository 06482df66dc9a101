"""A receipt lists a batch's results. It is written last, so a later run can adopt the work."""

from __future__ import annotations

import json
from dataclasses import dataclass
from typing import NamedTuple

import pyarrow as pa

from texture_core.store.backend import Files
from texture_core.store.pieces import write_blob
from texture_core.store.tables.rows import encode, read_table

FOLDER = "receipts"
_SUFFIX = ".parquet"


class FileResult(NamedTuple):
    name: str
    signature: int
    state: str = ""
    """Blank where the batch only worked on some of the items that the file is known to have."""
    cause: str = ""
    deaths: int = 0


@dataclass(frozen=True)
class Receipt:
    files: list[FileResult]
    items: pa.Table
    """A stale row stands for "keep what is known of this item"."""
    terms: str
    """A key of the settings that decide the rows, and that no signature covers."""

    def write(self, files: Files, run: str) -> str:
        header = {"files": json.dumps(self.files), "terms": self.terms}
        content = encode(self.items.replace_schema_metadata(header))
        return write_blob(files, FOLDER, content, f".{run}{_SUFFIX}")

    @classmethod
    def read(cls, files: Files, path: str) -> Receipt:
        """Read a receipt. One of format 1 has no files and no terms, so it is never adopted."""
        items = read_table(files, path)
        header = items.schema.metadata or {}
        results = list(map(FileResult._make, json.loads(header.get(b"files", "[]"))))
        return cls(results, items.replace_schema_metadata(), header.get(b"terms", b"").decode())


def paths(files: Files) -> list[str]:
    """List the store's receipts, the oldest first."""
    entries = sorted(files.walk(FOLDER), key=lambda entry: entry.modified)
    return [entry.path for entry in entries if entry.path.endswith(_SUFFIX)]


def author(path: str) -> str:
    return path.split(".")[1]
