"""Read, write and list objects on S3, by their addresses."""

from __future__ import annotations

import errno
import io
import secrets
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from typing import IO, Any

from texture_core.locations.s3_client import client, s3_faults

_SCHEME = "s3://"
_DOWNLOADS = 5
"""A download that breaks off is tried this often. boto3 repeats only unanswered requests."""
_LARGEST_PART = 1 << 28
_in_flight: set[object] = set()


def is_s3(location: str) -> bool:
    return location.startswith(_SCHEME)


def split_s3(location: str) -> tuple[str, str]:
    """The bucket and the key."""
    bucket, _, key = location.removeprefix(_SCHEME).partition("/")
    return bucket, key.strip("/")


def stat_s3(location: str) -> tuple[int, str]:
    """The object's size and ETag, as ``list_s3`` gives them."""
    reply = _request("head_object", location)
    return reply["ContentLength"], reply["ETag"]


def read(location: str) -> bytes:
    return _download(location)[0]


def read_part(location: str, start: int, stop: int | None = None) -> tuple[bytes, int]:
    """The bytes of a slice that is not empty, and the size of the whole object.

    A negative ``start`` without a ``stop`` counts from the end. A slice that starts past the end
    gives no bytes and a size of 0.
    """
    span = str(start) if start < 0 else f"{start}-{'' if stop is None else stop - 1}"
    try:
        content, reply = _download(location, Range=f"bytes={span}")
    except OSError as error:
        if error.errno != errno.ERANGE:
            raise
        return b"", 0
    if "ContentRange" not in reply:  # HTTP lets a server send everything instead
        return content[start:stop], len(content)
    return content, int(reply["ContentRange"].rpartition("/")[2])


def write(location: str, content: bytes | IO[bytes]) -> None:
    file = as_file(content)
    size = file.seek(0, io.SEEK_END)
    file.seek(0)
    if size <= _LARGEST_PART:
        _request("put_object", location, Body=file)
    else:
        with s3_faults():
            client().upload_fileobj(file, *split_s3(location))


def as_file(content: bytes | IO[bytes]) -> IO[bytes]:
    return io.BytesIO(content) if isinstance(content, bytes) else content


def create(location: str, content: bytes) -> bool:
    """Write the object only if it does not exist, and return whether this call wrote it."""
    writer = secrets.token_hex(16)
    try:
        _request("put_object", location, Body=content, IfNoneMatch="*", Metadata={"writer": writer})
    except OSError:
        # Servers refuse the second writer in various ways, and the first one's reply can be lost.
        with suppress(FileNotFoundError):
            return writer in _request("head_object", location)["Metadata"].values()
        raise
    return True


def delete(location: str) -> None:
    with suppress(FileNotFoundError):
        _request("delete_object", location)


def list_s3(location: str, start_after: str = "") -> Iterator[tuple[str, int, str]]:
    """The key under the prefix, the size and the ETag of each object, in key order.

    Keys come exactly as they are stored: with doubled slashes or control characters, and with the
    final slash of the empty objects that consoles make to stand for folders.
    """
    return (fields[:3] for fields in list_with_times(location, start_after))


def list_with_times(location: str, start_after: str = "") -> Iterator[tuple[str, int, str, str]]:
    """As ``list_s3``, with the time of each object's last change in ISO 8601."""
    prefix = _prefix(location)
    start = {"StartAfter": prefix + start_after} if start_after else {}
    for page in _pages(location, **start):
        for key, size, tag, modified in page["Objects"]:
            if key != prefix:
                yield key[len(prefix) :], size, tag, modified


def list_names(location: str) -> list[str]:
    """The objects and folders that are directly under the prefix."""
    prefix = _prefix(location)
    keys = []
    for page in _pages(location, Delimiter="/"):
        keys += [folder["Prefix"] for folder in page.get("CommonPrefixes", ())]
        keys += [key for key, *_ in page["Objects"]]
    return sorted({key.removeprefix(prefix).rstrip("/") for key in keys} - {""})


def is_waiting() -> bool:
    """Whether this process is waiting for an object just now."""
    return bool(_in_flight)


@contextmanager
def _waiting() -> Iterator[None]:
    _in_flight.add(request := object())
    try:
        yield
    finally:
        _in_flight.remove(request)


def _prefix(location: str) -> str:
    _, key = split_s3(location)
    return f"{key}/" if key else ""


def _pages(location: str, **options: str) -> Iterator[dict[str, Any]]:
    bucket, _ = split_s3(location)
    with s3_faults():
        pages = client().get_paginator("list_objects_v2")
        yield from pages.paginate(Bucket=bucket, Prefix=_prefix(location), **options)


def _request(operation: str, location: str, **options: Any) -> dict[str, Any]:
    bucket, key = split_s3(location)
    if not key:
        raise FileNotFoundError(errno.ENOENT, "A bucket is not an object")
    with _waiting(), s3_faults():
        reply: dict[str, Any] = getattr(client(), operation)(Bucket=bucket, Key=key, **options)
    return reply


def _download(location: str, **options: str) -> tuple[bytes, dict[str, Any]]:
    from botocore.exceptions import BotoCoreError
    from urllib3.exceptions import HTTPError

    for _ in range(_DOWNLOADS):
        reply = _request("get_object", location, **options)
        with _waiting(), suppress(BotoCoreError, HTTPError), closing(reply["Body"]) as body:
            return body.read(), reply
    raise OSError(errno.EIO, "the download from S3 keeps breaking off. Check the network")
