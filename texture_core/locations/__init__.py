"""Files on a disk or on S3. A location is a local path or an ``s3://bucket/key`` address, as text.

The functions here take either kind. ``s3`` makes the requests through the client in ``s3_client``,
and ``s3_file`` and ``s3_zarr`` present objects as a file and as a Zarr store. A failure of S3 is
raised as an ``OSError`` with an error number, so callers treat it as they do a failure of a disk.
"""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, BinaryIO

from texture_core.locations.s3 import is_s3, list_s3, split_s3, stat_s3
from texture_core.locations.s3_file import open_s3

if TYPE_CHECKING:
    from zarr.abc.store import Store

__all__ = [
    "STORE_MARKER",
    "is_s3",
    "join",
    "list_s3",
    "open_binary",
    "split_s3",
    "stat_s3",
    "zarr_store",
]

STORE_MARKER = "texture-core.json"
"""The file that makes a folder a store, and keeps it from being taken for images."""


def join(location: str, relative: str) -> str:
    if is_s3(location):
        return f"{location.rstrip('/')}/{relative}"
    return os.path.join(location, relative)


def open_binary(location: str, block: int = 1 << 20) -> BinaryIO:
    """A seekable file. An object on S3 is fetched as it is read, ``block`` bytes at a time."""
    return open_s3(location, block) if is_s3(location) else open(location, "rb")


def zarr_store(location: str) -> Store:
    """A read-only view, so that a source is never written to."""
    from zarr.storage import LocalStore

    from texture_core.locations.s3_zarr import S3Store

    return S3Store(location) if is_s3(location) else LocalStore(location, read_only=True)
