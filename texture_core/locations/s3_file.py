"""An object on S3 as a seekable file."""

from __future__ import annotations

import errno
import io
import os
from typing import Any, BinaryIO

from texture_core.locations import s3


def open_s3(location: str, block: int) -> BinaryIO:
    """Open an object, which is fetched a block at a time. A small one takes a single request."""
    head, size = s3.read_part(location, 0, block)
    if len(head) == size:
        return io.BytesIO(head)
    return io.BufferedReader(_Reader(location, head, size), block)


class _Reader(io.RawIOBase):
    def __init__(self, location: str, head: bytes, size: int) -> None:
        self._location, self._head, self._size = location, head, size
        self._position = 0
        self._fault: OSError | None = None

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        position = offset + (0, self._position, self._size)[whence]
        if position < 0:
            raise OSError(errno.EINVAL, os.strerror(errno.EINVAL))
        self._position = position
        return position

    def readall(self) -> bytes:
        return self._take(self._size)

    def readinto(self, buffer: Any) -> int:
        content = self._take(len(buffer))
        buffer[: len(content)] = content
        return len(content)

    def close(self) -> None:
        """Raise any read error again, since a decoder may have taken it for damage or the end."""
        super().close()
        fault, self._fault = self._fault, None
        if fault:
            raise fault

    def _take(self, length: int) -> bytes:
        if self._fault:
            raise self._fault
        start, stop = self._position, min(self._position + length, self._size)
        content = self._head[start:stop]
        if start + len(content) < stop:
            try:
                content += s3.read_part(self._location, start + len(content), stop)[0]
            except OSError as fault:
                self._fault = fault
                raise
        self._position += len(content)
        return content
