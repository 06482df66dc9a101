"""Write-once pieces, each named by the digest of its bytes, so that every read checks itself."""

from __future__ import annotations

import json
import secrets
from collections.abc import Iterable
from typing import Any

import xxhash

from texture_core.errors import DamagedStoreError
from texture_core.store.backend import Files

TABLES, MODELS = "tables", "models"


def digest_of(*contents: bytes) -> int:
    """Hash bytes to a positive int64, so that tables can hold it and zero can mean "none"."""
    return digest_of_parts(contents)


def digest_of_parts(contents: Iterable[bytes]) -> int:
    hasher = xxhash.xxh3_64()
    for content in contents:
        hasher.update(content)
    return hasher.intdigest() >> 1 or 1


def checksum(value: Any) -> str:
    """Hash anything that JSON can hold."""
    return xxhash.xxh3_64_hexdigest(json.dumps(value, sort_keys=True).encode())


def key_of(*parts: Any) -> str:
    """A short name for everything that a result depends on."""
    return checksum(parts)[:12]


def read_piece(files: Files, path: str, piece: str) -> bytes:
    """Read one of a piece's files, without checking it."""
    try:
        return files.read(path)
    except FileNotFoundError:
        raise DamagedStoreError(files.location, piece, "is missing") from None


def check_piece(files: Files, piece: str, digest: int, *contents: bytes) -> None:
    if digest_of(*contents) != digest:
        raise DamagedStoreError(files.location, piece, "does not match its digest")


def write_blob(files: Files, folder: str, content: bytes, suffix: str) -> str:
    """Write a piece under a new name. If names were reused, `gc` could delete one in use."""
    path = f"{folder}/{digest_of(content)}-{secrets.token_hex(6)}{suffix}"
    files.write(path, content)
    return path


def blob_digest(path: str) -> int:
    return int(path.rpartition("/")[2].partition("-")[0])


def read_blob(files: Files, path: str) -> bytes:
    content = read_piece(files, path, path)
    check_piece(files, path, blob_digest(path), content)
    return content
