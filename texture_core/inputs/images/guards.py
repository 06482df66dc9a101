"""The checks that readers share, and how they tell a damaged file from a failing disk."""

from __future__ import annotations

import errno
import io
import logging
import os
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, BinaryIO, cast

import numpy as np

from texture_core.errors import ImageError, TextureError
from texture_core.inputs.images.frames import Array

_warnings_lock = threading.RLock()
# While a decoder is at work, this holds the faults that its file has met.
_read_faults: ContextVar[list[OSError] | None] = ContextVar("read_faults", default=None)
# These libraries log their complaints, header text included. Other callers keep their logs.
for _library in ("imagecodecs", "pydicom", "tifffile"):
    logging.getLogger(_library).addFilter(lambda record: _read_faults.get() is None)


def check_size(height: int, width: int, max_pixels: int, remedy: str = "") -> None:
    if height < 1 or width < 1:
        raise ImageError(f"the image is empty ({width} x {height} pixels)")
    if height * width > max_pixels:
        raise ImageError(
            f"{width} x {height} pixels is over the limit of {max_pixels:,}; "
            f"{remedy}raise images.max_pixels if the size is real"
        )


def check_block(values: int, max_pixels: int) -> None:
    """Refuse a tile, page or chunk that must be decoded whole and is far over ``max_pixels``."""
    if values > max(4 * max_pixels, 1 << 26):
        raise ImageError(
            f"the file stores {values:,} values in one block, too many to decode at once; "
            "save it in smaller blocks or raise images.max_pixels"
        )


def check_dtype(dtype: np.dtype[Any]) -> None:
    if dtype.kind not in "buif":
        raise ImageError(f"values of type {dtype.name} are not intensities; save real numbers")


def damaged(format: str, cause: str) -> ImageError:
    return ImageError(f"damaged {format} file ({cause}); copy or export it again")


def cut_short(format: str) -> ImageError:
    return damaged(format, "truncated: it ends before its pixels do")


@contextmanager
def decoding(format: str, *, quote: bool = True) -> Iterator[None]:
    """Report what a decoder raises as a damaged file.

    Wrap only library calls, so that our own bugs keep their tracebacks. ``quote=False`` withholds
    the library's message, which may repeat a confidential header. A failure of the disk, the
    network or memory may be temporary, so it is raised as itself, even if the decoder swallowed or
    wrapped it.
    """
    outer = _read_faults.get()
    faults = [] if outer is None else outer
    token = _read_faults.set(faults)
    try:
        yield
    except Exception as error:
        if fault := faults[0] if faults else _passing_cause(error):
            raise fault from None
        if isinstance(error, TextureError | ImportError):
            raise
        words = str(error).partition("\n")[0][:200] if quote else ""
        raise damaged(format, words or f"the decoder raised {type(error).__name__}") from None
    finally:
        _read_faults.reset(token)
    if faults:
        raise faults[0]


def watched(file: BinaryIO) -> BinaryIO:
    """Wrap a file so that ``decoding`` learns of its read errors, even if a decoder hides them."""
    return cast(BinaryIO, _WatchedFile(file))


class _WatchedFile(io.BufferedIOBase):
    def __init__(self, file: BinaryIO) -> None:
        self._file = file

    def read(self, size: int | None = -1) -> bytes:
        return cast(bytes, self._noting(self._file.read, size))

    def readinto(self, buffer: Any) -> int:
        return cast(int, self._noting(self._file.readinto, buffer))  # type: ignore[attr-defined]

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        return cast(int, self._noting(self._file.seek, offset, whence))

    def tell(self) -> int:
        return self._file.tell()

    @staticmethod
    def _noting(call: Callable[..., Any], *arguments: Any) -> Any:
        try:
            return call(*arguments)
        except OSError as error:
            faults = _read_faults.get()
            if faults is not None and error.errno != errno.EINVAL:
                faults.append(error)
            raise


@contextmanager
def quietly() -> Iterator[None]:
    """Silence warnings, which may quote a header. Their filters are global, hence the lock."""
    with _warnings_lock, warnings.catch_warnings(action="ignore"):
        yield


def _passing_cause(error: BaseException | None) -> BaseException | None:
    """The failure of the disk, the network or memory behind this error, if there is one.

    Decoders raise OSError for damage too: without a number, or by seeking to an absurd offset.
    """
    if error is None or isinstance(error, MemoryError):
        return error
    if isinstance(error, OSError) and error.errno not in (None, errno.EINVAL):
        return error
    return _passing_cause(error.__cause__)


def read_array(file: BinaryIO, offset: int, count: int, dtype: np.dtype[Any], format: str) -> Array:
    """``count`` uncompressed values, read straight into their array."""
    values = np.empty(count, dtype)
    file.seek(offset)
    if file.readinto(values.view(np.uint8)) != values.nbytes:  # type: ignore[attr-defined]
        raise cut_short(format)
    return values


def mask_mismatch(mask: tuple[int, ...], image: tuple[int, ...]) -> ImageError:
    return ImageError(
        f"the mask's shape {mask} differs from the image's {image} "
        "(rows, columns); save the mask at the image's size"
    )
