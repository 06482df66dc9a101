"""The boto3 client behind every request to S3, and what its failures mean.

boto3 knows all the usual settings: profiles, roles and their renewal, each bucket's region,
proxies and private authorities. Its timeouts are for silence, so a slow transfer is never cut off.
"""

from __future__ import annotations

import errno
import os
import random
import ssl
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from typing import Any
from urllib.parse import unquote_plus
from xml.etree import ElementTree

_ATTEMPTS = 11
"""A busy server is tried this often. The pauses add up to about half a minute."""
_ATTEMPTS_IN_OUTAGE = 4
_OUTAGE_SECONDS = 120
_BUSY = {409, 429, 500, 502, 503, 504}
"""409 means that two conditional writes met, and that neither may have won."""
_ADVICE = "Check the address, the network and the AWS settings"


def client() -> Any:
    """Return the client of this process and its AWS settings. A fork must not share sockets."""
    settings = tuple((name, os.environ[name]) for name in os.environ if name.startswith("AWS_"))
    return _client(os.getpid(), settings)


@lru_cache(maxsize=1)
def _client(process: int, settings: tuple[tuple[str, str], ...]) -> Any:
    from boto3 import Session
    from botocore import UNSIGNED, handlers
    from botocore.config import Config
    from botocore.session import get_session

    core = get_session()
    session = Session(botocore_session=core, region_name=os.environ.get("AWS_REGION") or None)
    config = Config(
        signature_version=None if session.get_credentials() else UNSIGNED,  # for a public bucket
        connect_timeout=30,
        max_pool_connections=32,
        # Many services other than Amazon's lack the newer checksums. Uploads are signed instead.
        request_checksum_calculation="when_required",
        response_checksum_validation="when_required",
    )
    authorities = (
        core.get_config_variable("ca_bundle")
        or os.environ.get("REQUESTS_CA_BUNDLE")
        or ssl.get_default_verify_paths().cafile
    )
    try:
        made = session.client("s3", config=config, verify=authorities)
    except ValueError as error:
        raise OSError(errno.EIO, f"{error}. {_ADVICE}") from None
    events = made.meta.events
    attempts = core.get_config_variable("max_attempts") or _ATTEMPTS
    events.register_first("needs-retry.s3", _Backoff(attempts).pause)
    events.register("before-parse.s3.ListObjectsV2", _take_objects)
    events.unregister("before-call.s3", handlers.add_expect_header)  # a round trip for each write
    return made


@dataclass
class _Backoff:
    """Decides how long to wait for a busy server. By itself, boto3 gives up within seconds."""

    attempts: int
    _gave_up: float = float("-inf")

    def pause(self, attempts: int, response: Any, operation: Any, **_: Any) -> float | None:
        """Seconds before the next attempt. None leaves other failures to boto3."""
        if not response or response[0].status_code not in _BUSY:
            return None
        from botocore.exceptions import ClientError

        if attempts >= self.attempts:
            self._gave_up = time.monotonic()
            raise ClientError(response[1], operation.name)
        # In an outage, a run must not wait this long for each of its images.
        is_outage = time.monotonic() - self._gave_up < _OUTAGE_SECONDS
        if is_outage and operation.name == "GetObject" and attempts >= _ATTEMPTS_IN_OUTAGE:
            raise ClientError(response[1], operation.name)
        return min(0.05 * 2.0**attempts, 10) * random.uniform(0.5, 1)


def _take_objects(
    response_dict: dict[str, Any], customized_response_dict: dict[str, Any], **_: Any
) -> None:
    """Parse a page's objects into ``Objects``, since boto3's general parser is far slower."""
    if response_dict["status_code"] != 200:
        return
    try:
        page = ElementTree.fromstring(response_dict["body"])
    except ElementTree.ParseError:
        page = ElementTree.Element("garbled")
    if not page.tag.endswith("ListBucketResult"):  # it must not pass for an empty prefix
        raise OSError(errno.EIO, f"the server's reply is not an S3 listing. {_ADVICE}")
    space = page.tag.removesuffix("ListBucketResult")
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
    """Report faults of the network and of permissions as a disk would."""
    from botocore.exceptions import BotoCoreError, ClientError

    try:
        yield
    except ClientError as error:
        status = error.response["ResponseMetadata"]["HTTPStatusCode"]
        if status == 404:
            raise FileNotFoundError(errno.ENOENT, "No such object or bucket") from None
        # The server's own message is left out: it can repeat the access key.
        code = error.response.get("Error", {}).get("Code")
        number = {401: errno.EACCES, 403: errno.EACCES, 416: errno.ERANGE}.get(status, errno.EIO)
        raise OSError(number, f"{error.operation_name} on S3 gave {code}. {_ADVICE}") from None
    except BotoCoreError as error:
        raise OSError(errno.EIO, f"{str(error).rstrip('.')}. {_ADVICE}") from None
