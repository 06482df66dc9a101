"""What every format's reader hands back, and the guards that they share."""

from __future__ import annotations

import errno
import io
import logging
import os
import threading
import warnings
from bisect import bisect_right
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from itertools import accumulate
from typing import Any, BinaryIO, Literal, cast

import numpy as np
from numpy.typing import NDArray

from texture_core.errors import ImageError, TextureError
from texture_core.inputs.images.placement import Placement
from texture_core.inputs.images.stacks import Stack

Array = NDArray[Any]
Mask = NDArray[np.bool_]
Box = tuple[slice, slice]
"""Rows and columns."""
Content = Literal["picture", "segments", "label map", "dose", "layers"]
"""Only a picture is measured. Layers are Slicer's segments, and the rest are DICOM objects."""

_NEARLY_SQUARE = 0.01  # so small a difference is not worth the blur of resampling
_warnings_lock = threading.RLock()
# While a decoder is at work, this holds the faults that its file has met.
_read_faults: ContextVar[list[OSError] | None] = ContextVar("read_faults", default=None)
# These libraries log their complaints, header text included. Other callers keep their logs.
for _library in ("imagecodecs", "pydicom", "tifffile"):
    logging.getLogger(_library).addFilter(lambda record: _read_faults.get() is None)


@dataclass(frozen=True)
class OpenFile:
    """An open file, and what a reader must know before it decodes anything."""

    location: str
    file: BinaryIO
    max_pixels: int
    tags: tuple[str, ...] = ()
    """The DICOM elements whose values are wanted."""
    opened: ExitStack = field(default_factory=ExitStack)
    """It closes any other file that the reader opens."""

    def size(self) -> int:
        position = self.file.tell()
        size = self.file.seek(0, os.SEEK_END)
        self.file.seek(position)
        return size


@dataclass(frozen=True)
class Frame:
    """One decoded picture as it is stored, with the rules for showing it."""

    stored: Array
    """(H, W), or (H, W, 3) for red, green and blue."""
    tone: Callable[[Array], Array] | None = None
    """Turns stored values into gray or RGB in which bright is high."""
    palette: Array | None = None
    """(N, 3) colours, when the stored values are indices."""
    alpha: Array | None = None
    valid: Mask | None = None
    orientation: int = 1
    """As TIFF and EXIF number it."""
    aspect: float = 1.0
    """A pixel's height over its width."""
    lossy: bool = False
    """Whether the codec is one that changes values."""
    spacing: tuple[float, float] | None = None
    """As in a ``Series``, where each frame has its own."""


@dataclass(frozen=True)
class Series:
    """Frames of one size and one set of channels, decoded only when asked for."""

    shape: tuple[int, int]
    read: Callable[[int, int], Frame]
    """Takes a frame's number and a channel's."""
    count: int = 1
    channels: tuple[str, ...] = ("",)
    """Names, blank where the file gives none. Red, green and blue samples are one channel."""
    holds: Callable[[int, int], bool] | None = None
    """For a series spread over several files: whether this one has that frame and channel."""
    content: Content = "picture"
    placements: Callable[[], list[Placement]] = list
    """Where each frame lies, for DICOM."""
    stacks: Callable[[], Sequence[Stack]] = tuple
    """The volumes that its frames form, such as one for each time point. Asked for on demand."""
    spacing: tuple[float, float] | None = None
    """The millimetres between rows and between columns, where the file gives a true size."""
    is_scan: bool = False
    """Whether its frames only store a volume, whose upright slices are its planes."""
    patient_id: str | None = field(default=None, repr=False)
    issuer: str | None = field(default=None, repr=False)
    study: str | None = field(default=None, repr=False)
    metadata: Mapping[str, str] = field(default_factory=dict, repr=False)
    """The values of the wanted DICOM elements, or a plate's well and field."""
    image: str = ""
    """Which image it is, in a file of independent ones."""
    fault: str = ""
    """Why that image cannot be read."""
    orientation: int = 1
    """As its frames have it."""
    region: Callable[[int, int, Box], Frame] | None = None
    """As ``read``, for one box, where the format allows that without decoding the rest."""
    levels: Callable[[], Sequence[Series]] = tuple
    """The reduced copies in a pyramid, the largest first."""

    def all_stacks(self) -> Sequence[Stack]:
        """Frames that say nothing of themselves are one stack, in their order."""
        return self.stacks() or [Stack(range(self.count))]

    @property
    def is_segmentation(self) -> bool:
        """Whether it is a DICOM segmentation, in which each frame says what it marks."""
        return self.content in ("segments", "label map")

    @property
    def upright_shape(self) -> tuple[int, int]:
        return self.shape[::-1] if self.orientation in (5, 6, 7, 8) else self.shape


class FrameIndex:
    """Numbers the chosen frames of several series from 0, as the planes of one file."""

    def __init__(self, frames: Sequence[Sequence[int]]) -> None:
        self._frames = frames
        self._starts = [0, *accumulate(map(len, frames))]
        self.count = self._starts[-1]

    def find(self, position: int) -> tuple[int, int]:
        """The number of the series that has this plane, and of the frame in that series."""
        if not 0 <= position < self.count:
            raise IndexError(f"no plane {position} among {self.count}")
        series = bisect_right(self._starts, position) - 1
        return series, self._frames[series][position - self._starts[series]]


def both(first: Mask | None, second: Mask | None) -> Mask | None:
    if first is None or second is None:
        return second if first is None else first
    return first & second


def oblongness(height: float, width: float) -> float:
    """A frame's ``aspect``, for pixels with these sides."""
    return 1.0 if abs(height / width - 1) <= _NEARLY_SQUARE else height / width


def check_size(height: int, width: int, max_pixels: int, remedy: str = "") -> None:
    if height < 1 or width < 1:
        raise ImageError(f"the image is empty ({width} x {height} pixels)")
    if height * width > max_pixels:
        raise ImageError(
            f"{width} x {height} pixels is over the limit of {max_pixels:,}; "
            f"{remedy}raise images.max_pixels if the size is real"
        )


def check_block(values: int, max_pixels: int) -> None:
    """Refuse a tile, page or chunk that can only be decoded whole and is far over a plane."""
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
    """Blame the file for what a decoder raises. Wrap library calls only, so our bugs stay bugs.

    ``quote=False`` withholds the library's words, which may repeat a confidential header.
    A fault that may pass is raised as itself, even if the decoder swallows or rewraps it.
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
    """The same file, whose faults ``decoding`` hears of whatever a decoder does with them."""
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
    """Without warnings, which may quote a header. Their filters are global, hence the lock."""
    with _warnings_lock, warnings.catch_warnings(action="ignore"):
        yield


def _passing_cause(error: BaseException | None) -> BaseException | None:
    """Decoders raise OSError too: without a number, or by seeking to an absurd offset."""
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


def interleaved(samples: Array, orientation: int = 1) -> Frame:
    """A frame from gray, gray and alpha, RGB or RGBA samples on the last axis."""
    if samples.ndim == 2:
        return Frame(samples, orientation=orientation)
    count = samples.shape[2]
    return Frame(
        samples[..., :3] if count >= 3 else samples[..., 0],
        alpha=samples[..., -1] if count in (2, 4) else None,
        orientation=orientation,
    )


def measured(series: Series, sides: Sequence[float | None], unit: float | None) -> Series:
    """With the depth, height and width that a microscope gives its voxels, as far as it does.

    ``unit`` is in millimetres. Without one, the sides only give a volume its proportions.
    """
    depth, height, width = (side if side and 0 < side < np.inf else None for side in sides)
    if not (height and width):
        return series
    steps = np.diag([depth or min(height, width), height, width]) * (unit or 1)

    def stacks() -> list[Stack]:
        return [Stack(one.frames, steps) for one in series.all_stacks()]

    return replace(series, stacks=stacks, spacing=(height * unit, width * unit) if unit else None)
