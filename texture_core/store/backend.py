"""Whole files under one root, on a disk or on S3. A write is atomic and durable."""

from __future__ import annotations

import errno
import os
import secrets
import shutil
import sys
import time
from abc import ABC, abstractmethod
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import IO, NamedTuple, TypeVar

from texture_core import locations
from texture_core.errors import DiskFullError, UsageError
from texture_core.locations import s3

PARTIAL = ".partial"
_REQUESTS_AT_ONCE = 10
_NO_HARD_LINKS = {
    *(errno.EACCES, errno.EINVAL, errno.EMLINK, errno.ENOSYS),
    *(errno.ENOTSUP, errno.EOPNOTSUPP, errno.EPERM, errno.EXDEV),
}

Result = TypeVar("Result")
Content = bytes | IO[bytes]
"""What is too large to hold in memory comes as a file, positioned at its start."""


class Entry(NamedTuple):
    path: str
    size: int
    modified: float


@dataclass(frozen=True)
class Files(ABC):
    location: str
    shared: bool = False
    """Follow the umask instead of keeping new files to their owner."""

    @staticmethod
    def at(location: str, shared: bool = False) -> Files:
        if locations.is_s3(location):
            return S3Files(location, shared)
        return LocalFiles(os.path.abspath(location), shared)

    @abstractmethod
    def read(self, path: str) -> bytes:
        """Raises ``FileNotFoundError`` for a missing file."""

    @abstractmethod
    def read_ranges(self, path: str, ranges: Sequence[tuple[int, int]]) -> list[bytes]:
        """The bytes from each start to its stop, or fewer where the file ends.

        Nothing between the ranges is fetched. Raises ``FileNotFoundError`` for a missing file.
        """

    @abstractmethod
    def exists(self, path: str) -> bool: ...

    @abstractmethod
    def write(self, path: str, content: Content) -> None: ...

    @abstractmethod
    def create(self, path: str, content: bytes) -> bool:
        """Write only if absent. Of any number of racing writers, exactly one gets ``True``.

        Raises ``UsageError`` on a file system that cannot promise this.
        """

    @abstractmethod
    def delete(self, path: str) -> None:
        """A missing file is no error."""

    @abstractmethod
    def walk(self, folder: str = "") -> Iterator[Entry]:
        """Every file below the folder, as it is found."""

    @abstractmethod
    def free_bytes(self) -> float: ...


class LocalFiles(Files):
    def read(self, path: str) -> bytes:
        return _when_free(Path(self.location, path).read_bytes)

    def read_ranges(self, path: str, ranges: Sequence[tuple[int, int]]) -> list[bytes]:
        # A buffer of two bytes is the smallest that still repeats a read that comes back short.
        with open(os.path.join(self.location, path), "rb", buffering=2) as file:
            pieces = []
            for start, stop in ranges:
                file.seek(start)
                pieces.append(file.read(max(stop - start, 0)))
            return pieces

    def exists(self, path: str) -> bool:
        try:
            os.stat(os.path.join(self.location, path))
        except (FileNotFoundError, NotADirectoryError):
            return False
        return True

    def write(self, path: str, content: Content) -> None:
        with self._staged(path, content) as (staged, target):
            _when_free(lambda: staged.replace(target))

    def create(self, path: str, content: bytes) -> bool:
        with self._staged(path, content) as (staged, target):
            try:
                os.link(staged, target)
            except FileExistsError:
                return staged.samefile(target)  # NFS may report a link that it did make
            except OSError as error:
                if error.errno not in _NO_HARD_LINKS:
                    raise
                raise UsageError(
                    f"{self.location} is on a file system without hard links, such as exFAT or "
                    f"some network shares ({error.strerror}). They keep runs that overlap from "
                    "losing each other's work. Set `store` to another disk, or to S3."
                ) from None
        return True

    def delete(self, path: str) -> None:
        Path(self.location, path).unlink(missing_ok=True)
        # Folders near the root stay, since a running job may be about to write into them.
        for folder in Path(path).parents[:-2]:
            with suppress(OSError):
                Path(self.location, folder).rmdir()

    def walk(self, folder: str = "") -> Iterator[Entry]:
        with suppress(FileNotFoundError), os.scandir(Path(self.location, folder)) as entries:
            for entry in entries:
                path = f"{folder}/{entry.name}" if folder else entry.name
                if entry.is_dir(follow_symlinks=False):
                    yield from self.walk(path)
                else:
                    with suppress(FileNotFoundError):
                        status = entry.stat(follow_symlinks=False)
                        yield Entry(path, status.st_size, status.st_mtime)

    def free_bytes(self) -> float:
        root = Path(self.location)
        return shutil.disk_usage(next(p for p in (root, *root.parents) if p.exists())).free

    @contextmanager
    def _staged(self, path: str, content: Content) -> Iterator[tuple[Path, Path]]:
        target = Path(self.location, path)
        staged = target.with_name(f"{target.name}.{secrets.token_hex(6)}{PARTIAL}")
        mode = 0o666 if self.shared else 0o600
        try:
            self._make_folder(target.parent)
            with open(staged, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
                shutil.copyfileobj(s3.as_file(content), file)
                file.flush()
                _sync(file.fileno())
            yield staged, target
            _sync_folder(target.parent)
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT):
                raise
            raise DiskFullError(
                f"the disk that holds {self.location} is full. The last snapshot is intact. Free "
                "some space (`texture-core gc --grace 0`), or store less with "
                "images.keep_pixels = false or images.max_side."
            ) from error
        finally:
            with suppress(OSError):
                staged.unlink()

    def _make_folder(self, folder: Path) -> None:
        if not folder.is_dir():
            self._make_folder(folder.parent)
            folder.mkdir(0o777 if self.shared else 0o700, exist_ok=True)
            _sync_folder(folder.parent)


def _when_free(action: Callable[[], Result]) -> Result:
    """Windows refuses to replace a file while it is read, and to read it while it is replaced."""
    for _ in range(100 if sys.platform == "win32" else 0):
        with suppress(PermissionError):
            return action()
        time.sleep(0.05)
    return action()


def _sync(descriptor: int) -> None:
    if sys.platform == "darwin":  # where fsync stops at the drive's own cache
        import fcntl

        with suppress(OSError):  # network shares cannot
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
            return
    os.fsync(descriptor)


def _sync_folder(folder: Path) -> None:
    with suppress(OSError):  # Windows and some network file systems cannot
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            _sync(descriptor)
        finally:
            os.close(descriptor)


class S3Files(Files):
    def read(self, path: str) -> bytes:
        return s3.read(self._address(path))

    def read_ranges(self, path: str, ranges: Sequence[tuple[int, int]]) -> list[bytes]:
        address, spans = self._address(path), _join_touching(ranges)
        if not spans:
            s3.stat_s3(address)  # raises for a missing file
        with ThreadPoolExecutor(_REQUESTS_AT_ONCE) as pool:
            fetched = list(pool.map(lambda span: s3.read_part(address, *span)[0], spans))
        starts = [start for start, _ in spans]

        def cut(start: int, stop: int) -> bytes:
            span = bisect_right(starts, start) - 1
            return fetched[span][start - starts[span] : stop - starts[span]]

        return [cut(start, stop) if start < stop else b"" for start, stop in ranges]

    def exists(self, path: str) -> bool:
        try:
            s3.stat_s3(self._address(path))
        except FileNotFoundError:
            return False
        return True

    def write(self, path: str, content: Content) -> None:
        s3.write(self._address(path), content)

    def create(self, path: str, content: bytes) -> bool:
        return s3.create(self._address(path), content)

    def delete(self, path: str) -> None:
        s3.delete(self._address(path))

    def walk(self, folder: str = "") -> Iterator[Entry]:
        prefix = f"{folder}/" if folder else ""
        for key, size, _, modified in s3.list_with_times(self._address(folder)):
            if not key.endswith("/"):  # a console's stand-in for a folder
                yield Entry(prefix + key, size, datetime.fromisoformat(modified).timestamp())

    def free_bytes(self) -> float:
        return float("inf")

    def _address(self, path: str) -> str:
        return locations.join(self.location, path)


def _join_touching(ranges: Sequence[tuple[int, int]]) -> list[tuple[int, int]]:
    """The fewest ranges that cover the same bytes, in order."""
    spans: list[tuple[int, int]] = []
    for start, stop in sorted(ranges):
        if spans and start <= spans[-1][1]:
            spans[-1] = spans[-1][0], max(spans[-1][1], stop)
        elif start < stop:
            spans.append((start, stop))
    return spans
