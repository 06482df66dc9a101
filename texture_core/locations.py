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


@contextmanager
def s3_faults() -> Iterator[None]:
    """Report network and permission faults as ``OSError``, as a disk would."""
    from obstore.exceptions import BaseError

    try:
        yield
    except FileNotFoundError:
        raise FileNotFoundError(errno.ENOENT, "No such object or bucket") from None
    except BaseError as error:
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
