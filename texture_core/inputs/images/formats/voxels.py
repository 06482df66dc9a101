"""The bare voxels after a NIfTI or NRRD header, inflated only as far as they are wanted."""

from __future__ import annotations

import bz2
import gzip
import os
import re
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from math import prod
from typing import Any, BinaryIO, Literal, NamedTuple, cast

import numpy as np

from texture_core.errors import ImageError
from texture_core.inputs.images.formats.axes import Shape, Take, gather, series_along
from texture_core.inputs.images.frames import Array, Frame, InputFile, Series
from texture_core.inputs.images.guards import (
    check_dtype,
    cut_short,
    damaged,
    decoding,
    read_array,
    watched,
)
from texture_core.inputs.images.stacks import Vectors
from texture_core.locations import open_binary

Packing = Literal["raw", "gzip", "bzip2"]

RAS_TO_LPS = np.array([-1.0, -1.0, 1.0])
_MOST_INFLATION = {"raw": 1, "gzip": 1032, "bzip2": 1 << 26}
_LONGEST_SKIP = _KEPT_BYTES = 1 << 27
_MOST_VOLUMES = 1 << 16


class Body(NamedTuple):
    """Where voxels are: unpack the file from ``start`` on, and then ``skip`` that many bytes."""

    file: BinaryIO
    packing: Packing
    start: int
    skip: int


def inflated(file: BinaryIO, packing: Packing, start: int = 0) -> BinaryIO:
    """The unpacked rest of a file. Seeking backwards in it starts the unpacking again."""
    rest = cast(BinaryIO, _Rest(file, start))
    if packing == "raw":
        return rest
    return cast(BinaryIO, gzip.open(rest) if packing == "gzip" else bz2.open(rest))


class _Rest:
    def __init__(self, file: BinaryIO, start: int) -> None:
        self._file, self._start = file, start
        self.read, self.readinto = file.read, file.readinto  # type: ignore[attr-defined]
        self.seek(0)

    def seek(self, offset: int) -> int:
        return self._file.seek(self._start + offset) - self._start

    def seekable(self) -> bool:
        return True


def open_data_file(source: InputFile, name: str) -> BinaryIO:
    """Open the file with a header's voxels, which must not be outside the header's folder."""
    parts = re.split(r"[/\\]", name)
    if not parts[0] or ".." in parts or re.search(r"[:\0]", name):
        raise ImageError(
            "its data file is outside its folder; move it there, and correct the name in the header"
        )
    folder = source.location.removesuffix(os.path.basename(source.location))
    try:
        file = open_binary(folder + "/".join(part for part in parts if part != "."))
    except (FileNotFoundError, NotADirectoryError, IsADirectoryError):
        raise ImageError("its data file is missing; put that beside its header") from None
    except OSError as error:
        raise OSError(error.errno, error.strerror) from None  # without the header's words
    return watched(source.opened.enter_context(file))


def array_reader(body: Body, axes: str, shape: Shape, dtype: np.dtype[Any], format: str) -> Take:
    """A function that reads parts of an array in C order. It refuses a file that is too short."""
    check_dtype(dtype)
    total, stored = prod(shape), body.file.seek(0, os.SEEK_END) - body.start
    if min(shape) < 1 or not 0 <= body.skip <= (stored if body.packing == "raw" else _LONGEST_SKIP):
        raise damaged(format, "its size or the offset of its voxels is invalid")
    is_cut = body.skip + total * dtype.itemsize > stored * _MOST_INFLATION[body.packing]
    stream = inflated(body.file, body.packing, body.start)

    def values(first: int, count: int) -> Array:
        with decoding(format, quote=False):
            try:
                found = read_array(stream, body.skip + first * dtype.itemsize, count, dtype, format)
                if first + count == total:
                    stream.read(1)  # which checks the checksum
            except EOFError:
                raise cut_short(format) from None
        return found

    def cut(*_: object) -> Array:
        raise cut_short(format)

    if is_cut:  # It fails only when read, so that an absurd size is reported first.
        return cut
    if axes[-1] not in "XS" and total * dtype.itemsize <= _KEPT_BYTES:  # frames are interleaved
        whole = cache(lambda: values(0, total).reshape(shape))
        return lambda index: whole()[index]
    return partial(gather, values, shape)


def scan(
    axes: str,
    shape: Shape,
    take: Take,
    steps: Vectors,
    origin: Vectors | None,
    to_frame: Callable[[Array], Frame],
) -> Series:
    """The frames of a NIfTI or NRRD file. ``steps`` and ``origin`` are as in a ``Stack``."""
    if prod(size for size, axis in zip(shape, axes, strict=True) if axis == "T") > _MOST_VOLUMES:
        raise ImageError(f"it has over {_MOST_VOLUMES:,} volumes, the limit for one file")
    series = series_along(axes, shape, take, to_frame=to_frame)
    rows, columns = np.linalg.norm(steps[1:], axis=1).tolist()
    return replace(
        series,
        stacks=lambda: [replace(one, steps=steps, origin=origin) for one in series.stacks()],
        spacing=(rows, columns),
        is_scan=True,
    )
