"""A location is a local path or an ``s3://bucket/key`` address, held as text."""

from __future__ import annotations

import errno
import io
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Any, BinaryIO
from urllib.parse import unquote_plus
from xml.etree import ElementTree

if TYPE_CHECKING:
    from obstore.store import S3Store
    from zarr.abc.store import Store

_S3 = "s3://"

STORE_MARKER = "texture-core.json"
"""The file that makes a folder a store, and keeps it from being taken for images."""


def is_s3(location: str) -> bool:
    return location.startswith(_S3)


def join(location: str, relative: str) -> str:
    if is_s3(location):
        return f"{location.rstrip('/')}/{relative}"
    return os.path.join(location, relative)


def split_s3(location: str) -> tuple[str, str]:
    """The bucket and the key."""
    bucket, _, key = location.removeprefix(_S3).partition("/")
    return bucket, key.strip("/")


@lru_cache(maxsize=16)
def s3_store(bucket: str, prefix: str = "") -> S3Store:
    from obstore.store import S3Store

    return S3Store(bucket, prefix=prefix or None, **_aws_settings())


@cache
def _aws_settings() -> dict[str, Any]:
    """boto3 knows all the usual places: the environment, profiles, SSO and a machine's role."""
    import boto3
    from botocore.exceptions import BotoCoreError
    from obstore.auth.boto3 import Boto3CredentialProvider

    try:
        session = boto3.Session()
        client = session.client("s3").meta
        credentials = session.get_credentials()
    except (BotoCoreError, ValueError) as error:
        raise OSError(f"cannot use the AWS settings: {error}") from error
    settings: dict[str, Any] = {"region": session.region_name or "us-east-1"}
    if not client.endpoint_url.endswith(".amazonaws.com"):
        settings["endpoint"] = client.endpoint_url
        settings["client_options"] = {"allow_http": client.endpoint_url.startswith("http://")}
    if credentials is None:
        return {**settings, "skip_signature": True}  # enough for a public bucket
    return {**settings, "credential_provider": Boto3CredentialProvider(session)}


def list_s3(location: str, start_after: str = "") -> Iterator[tuple[str, int, str]]:
    """The key under the prefix, the size and the ETag of each object, in key order.

    Keys come exactly as they are stored: with doubled slashes or control characters, and with the
    final slash of the empty objects that consoles make to stand for folders.
    """
    return (fields[:3] for fields in list_s3_with_times(location, start_after))


def list_s3_with_times(location: str, start_after: str = "") -> Iterator[tuple[str, int, str, str]]:
    """As ``list_s3``, with the time of each object's last change in ISO 8601."""
    bucket, prefix = split_s3(location)
    prefix += "/" if prefix else ""
    start = {"StartAfter": prefix + start_after} if start_after else {}
    # obstore's own listing fails as a whole on one odd key, and drops a final slash.
    with s3_faults():
        pages = _boto_client().get_paginator("list_objects_v2")
        for page in pages.paginate(Bucket=bucket, Prefix=prefix, **start):
            for key, size, tag, modified in page["Objects"]:
                if key != prefix:
                    yield key[len(prefix) :], size, tag, modified


@cache
def _boto_client() -> Any:
    import boto3

    client = boto3.Session().client("s3")
    client.meta.events.register("before-parse.s3.ListObjectsV2", _take_objects)
    return client


def _take_objects(
    response_dict: dict[str, Any], customized_response_dict: dict[str, Any], **_: Any
) -> None:
    """Parse a page's objects here, since botocore's general parser is ten times slower."""
    if response_dict["status_code"] != 200:
        return
    page = ElementTree.fromstring(response_dict["body"])
    space = page.tag[: page.tag.find("}") + 1]
    contents, key, size, tag, modified = (
        space + name for name in ("Contents", "Key", "Size", "ETag", "LastModified")
    )
    decode = unquote_plus if page.findtext(f"{space}EncodingType") == "url" else str
    customized_response_dict["Objects"] = [
        (
            decode(item.findtext(key, "")),
            int(item.findtext(size, "")),
            item.findtext(tag, ""),
            item.findtext(modified, ""),
        )
        for item in page.findall(contents)
    ]
    page[:] = [child for child in page if child.tag != contents]
    response_dict["body"] = ElementTree.tostring(page)


@contextmanager
def s3_faults() -> Iterator[None]:
    """Report network and permission faults as ``OSError``, as a disk would."""
    from botocore.exceptions import BotoCoreError, ClientError
    from obstore.exceptions import BaseError

    try:
        yield
    except FileNotFoundError:
        raise FileNotFoundError(errno.ENOENT, "No such object or bucket") from None
    except (BaseError, BotoCoreError, ClientError) as error:
        # The server's own reply is left out: it can repeat the access key.
        summary = re.split(r"<\?xml|<Error>|\n", str(error))[0].rstrip(": ")
        raise OSError(f"{summary}. Check the address, the network and the AWS settings.") from None


@contextmanager
def s3(location: str) -> Iterator[S3Store]:
    """The objects under a prefix, with faults reported as ``OSError``."""
    with s3_faults():
        yield s3_store(*split_s3(location))


def open_binary(location: str) -> BinaryIO:
    """A seekable file. An object on S3 is fetched as it is read, not all at once."""
    if is_s3(location):
        return io.BufferedReader(_S3Reader(location), buffer_size=1 << 20)
    return open(location, "rb")


def zarr_store(location: str) -> Store:
    """A read-only view, so that a source is never written to."""
    from zarr.storage import LocalStore, ObjectStore

    if is_s3(location):
        return ObjectStore(s3_store(*split_s3(location)), read_only=True)
    return LocalStore(location, read_only=True)


class _S3Reader(io.RawIOBase):
    def __init__(self, location: str) -> None:
        bucket, self._key = split_s3(location)
        self._store = s3_store(bucket)
        self._position = 0
        with s3_faults():
            self._size = self._store.head(self._key)["size"]

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def readall(self) -> bytes:
        return self.read(max(self._size - self._position, 0)) or b""

    def readinto(self, buffer: Any) -> int:
        length = min(len(buffer), self._size - self._position)
        if length <= 0:
            return 0
        with s3_faults():
            buffer[:length] = self._store.get_range(self._key, start=self._position, length=length)
        self._position += length
        return length
