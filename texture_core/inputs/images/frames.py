"""What a format's reader is given, and what it hands back."""

from __future__ import annotations

import os
from bisect import bisect_right
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from itertools import accumulate
from typing import Any, BinaryIO, Literal

import numpy as np
from numpy.typing import NDArray

from texture_core.inputs.images.placement import Placement
from texture_core.inputs.images.stacks import Stack

Array = NDArray[Any]
Mask = NDArray[np.bool_]
Box = tuple[slice, slice]
"""Rows and columns."""
Content = Literal["picture", "segments", "label map", "dose", "layers"]
"""What a series shows. Only a picture is measured. Layers are 3D Slicer's segments."""

_NEARLY_SQUARE = 0.01  # so small a difference is not worth the blur of resampling


@dataclass(frozen=True)
class InputFile:
    """An open file, and what a reader must know before it decodes anything."""

    location: str
    file: BinaryIO
    max_pixels: int
    tags: tuple[str, ...] = ()
    """The DICOM elements whose values are wanted."""
    opened: ExitStack = field(default_factory=ExitStack)
    """A reader adds any other file that it opens to this, so that it is closed too."""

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
    """The orientation, as TIFF and EXIF number it."""
    aspect: float = 1.0
    """A pixel's height over its width."""
    lossy: bool = False
    """Whether the codec is one that changes values."""
    spacing: tuple[float, float] | None = None
    """As ``Series.spacing``, for a format in which each frame has its own."""


@dataclass(frozen=True)
class Series:
    """Frames of one size and one set of channels, decoded only when asked for."""

    shape: tuple[int, int]
    read: Callable[[int, int], Frame]
    """Decodes a frame, given its number and a channel's."""
    count: int = 1
    channels: tuple[str, ...] = ("",)
    """The channels' names, which may be blank. Red, green and blue together are one channel."""
    holds: Callable[[int, int], bool] | None = None
    """For a series spread over several files: whether this one has that frame and channel."""
    content: Content = "picture"
    segments: Callable[[], dict[int, str]] = dict
    """The names of a segmentation's segments, by number. They are shown, but never stored."""
    placements: Callable[[], list[Placement]] = list
    """Where each frame lies, for DICOM."""
    stacks: Callable[[], Sequence[Stack]] = tuple
    """Finds the volumes that its frames form, such as one for each time point."""
    spacing: tuple[float, float] | None = None
    """The millimetres between rows and between columns, where the file gives a true size."""
    is_scan: bool = False
    """Whether it is a NIfTI or NRRD volume, which is turned upright before it is sliced."""
    patient_id: str | None = field(default=None, repr=False)
    issuer: str | None = field(default=None, repr=False)
    study: str | None = field(default=None, repr=False)
    metadata: Mapping[str, str] = field(default_factory=dict, repr=False)
    """The values of the wanted DICOM elements, or a plate's well and field."""
    image: str = ""
    """Its name in a file of independent images, such as a field of a plate."""
    fault: str = ""
    """Why that image cannot be read."""
    orientation: int = 1
    """The orientation that its frames will have."""
    region: Callable[[int, int, Box], Frame] | None = None
    """As ``read``, for one box, where the format allows that without decoding the rest."""
    levels: Callable[[], Sequence[Series]] = tuple
    """The reduced copies in a pyramid, the largest first."""

    def all_stacks(self) -> Sequence[Stack]:
        """Its stacks or, if the file describes none, one stack of all the frames in order."""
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
    """The intersection of two masks, where None stands for every pixel."""
    if first is None or second is None:
        return second if first is None else first
    return first & second


def pixel_aspect(height: float, width: float) -> float:
    """A frame's ``aspect``, for pixels with these sides."""
    return 1.0 if abs(height / width - 1) <= _NEARLY_SQUARE else height / width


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


def with_voxel_size(series: Series, sides: Sequence[float | None], unit: float | None) -> Series:
    """Give a series the depth, height and width of its voxels, as far as ``sides`` has them.

    ``unit`` is in millimetres. Without one, the sides only give a volume its proportions.
    """
    depth, height, width = (side if side and 0 < side < np.inf else None for side in sides)
    if not (height and width):
        return series
    steps = np.diag([depth or min(height, width), height, width]) * (unit or 1)

    def stacks() -> list[Stack]:
        return [Stack(one.frames, steps) for one in series.all_stacks()]

    return replace(series, stacks=stacks, spacing=(height * unit, width * unit) if unit else None)
