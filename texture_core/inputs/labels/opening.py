"""Read the file that `labels.file` names."""

from __future__ import annotations

import json
import os
import uuid
from collections.abc import Iterator
from functools import partial

import xxhash

from texture_core.errors import UsageError
from texture_core.inputs.labels import arrays
from texture_core.inputs.labels.header import Headers
from texture_core.inputs.labels.items import SourceInfo
from texture_core.inputs.labels.label_file import LabelFile, blaming_labels
from texture_core.inputs.labels.reading import read_table
from texture_core.inputs.labels.table import LabelTable
from texture_core.inputs.options import LabelColumns
from texture_core.inputs.sources.trees import open_tree
from texture_core.locations import is_s3, open_binary

_GEOJSON, _JSON = (".geojson", ".geojson.gz"), (".json", ".json.gz")


def open_labels(location: str, columns: LabelColumns, info: SourceInfo) -> LabelFile:
    """Read a table, an array or annotations. Whatever is wrong in the file is a UsageError."""
    digest = partial(_digest, columns, info)
    with blaming_labels(location):
        content = _content(location)
        if content is None and (labels := arrays.from_zarr(location)) is not None:
            key = digest(str(labels.to_pylist()).encode())
            return arrays.LabelArray(location, key, columns, labels)
        if content is None or location.lower().endswith(_GEOJSON + _JSON):
            from texture_core.inputs.labels.annotations import Annotations

            name = os.path.basename(location)
            contents = _annotations(location) if content is None else {name: content}
            slides = info.first_files if len(contents) == 1 else ()
            key = digest(json.dumps([list(contents), slides]).encode(), *contents.values())
            return Annotations(location, key, columns, contents, info)
        key = digest(content)
        if content.startswith(b"\x93NUMPY"):
            return arrays.LabelArray(location, key, columns, arrays.from_npy(content))
        table = read_table(content, Headers(columns, info))
        del content
        return LabelTable(location, key, columns, table, info)


def _annotations(location: str) -> dict[str, bytes]:
    """The GeoJSON files under a folder. Other JSON files count only where there are none."""
    tree = open_tree(location, "labels.file", uuid.uuid4().hex)

    def beneath(folder: str) -> Iterator[str]:
        for name in tree.names(folder):
            if not name.startswith(".") and not name.lower().endswith(".zarr/"):
                yield from beneath(folder + name) if name.endswith("/") else [folder + name]

    names = list(beneath(""))
    for suffixes in (_GEOJSON, _JSON):
        if found := [name for name in names if name.lower().endswith(suffixes)]:
            return {name: _content(f"{location}/{name}") or b"" for name in found}
    raise _missing()


def _content(location: str) -> bytes | None:
    """The file's bytes, or None if the location may be a folder or a Zarr array."""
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
    return UsageError(
        "there is no such file, Zarr array or folder of GeoJSON files; correct labels.file"
    )


def _digest(columns: LabelColumns, info: SourceInfo, *contents: bytes) -> str:
    settings = [getattr(columns, name) for name in LabelColumns.model_fields]
    settings += [info.pattern, info.tags, info.objects]
    hasher = xxhash.xxh3_128(json.dumps(settings).encode())
    for content in contents:
        hasher.update(content)
    return hasher.hexdigest()
