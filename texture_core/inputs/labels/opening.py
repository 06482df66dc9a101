"""Read the file that `labels.file` names."""

from __future__ import annotations

import json
import os

import xxhash

from texture_core.errors import UsageError
from texture_core.inputs.labels import arrays
from texture_core.inputs.labels.assigning import LabelArray, LabelFile, LabelTable, naming
from texture_core.inputs.labels.reading import read_table
from texture_core.inputs.options import LabelColumns
from texture_core.locations import is_s3, open_binary


def open_labels(location: str, columns: LabelColumns, *, source: str) -> LabelFile:
    """Read a table or an array. Whatever is wrong in the file itself is a UsageError.

    ``source`` is where the images are, since rows may name that folder.
    """
    with naming(location):
        content = _content(location)
        if content is None:
            labels = arrays.from_zarr(location)
            if labels is None:
                raise _missing()
            digest = _digest(str(labels.to_pylist()).encode(), columns)
            return LabelArray(location, digest, columns, labels)
        digest = _digest(content, columns)
        if content.startswith(b"\x93NUMPY"):
            return LabelArray(location, digest, columns, arrays.from_npy(content))
        table = read_table(content, columns)
        del content
        return LabelTable(location, digest, columns, table, source)


def _content(location: str) -> bytes | None:
    """None where there may be a Zarr array instead of a file."""
    try:
        with open_binary(location) as file:
            return file.read()
    except OSError as error:
        is_absent = isinstance(error, FileNotFoundError)
        if os.path.isdir(location) or (is_absent and is_s3(location)):
            return None
        if is_absent:
            raise _missing() from None
        raise


def _missing() -> UsageError:
    return UsageError("there is no such file or Zarr array; correct labels.file")


def _digest(content: bytes, columns: LabelColumns) -> str:
    settings = [getattr(columns, name) for name in LabelColumns.model_fields]
    hasher = xxhash.xxh3_128(json.dumps(settings).encode())
    hasher.update(content)
    return hasher.hexdigest()
