"""NumPy's own format, plane by plane. Pickled content is never loaded."""

from __future__ import annotations

from math import prod

from numpy.lib import format as npy

from texture_core.inputs.images.formats.axes import (
    Index,
    Pieces,
    gather,
    guess_axes,
    in_slabs,
    series_along,
)
from texture_core.inputs.images.formats.regions import Blocks
from texture_core.inputs.images.frames import Array, InputFile, Series
from texture_core.inputs.images.guards import check_dtype, cut_short, damaged, decoding, read_array

_LONGEST_HEADER = 1 << 16


def read(source: InputFile) -> list[Series]:
    file = source.file
    start = file.read(12)
    is_first_version = start[6:7] == b"\1"
    if not is_first_version and int.from_bytes(start[8:], "little") > _LONGEST_HEADER:
        raise damaged(".npy", "its header is absurdly long")
    file.seek(8)
    with decoding(".npy"):
        read_header = npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0
        shape, fortran_order, dtype = read_header(file)
    if len(shape) < 2:
        return []  # such as a list of labels
    check_dtype(dtype)
    offset = file.tell()
    if offset + prod(shape) * dtype.itemsize > source.size():
        raise cut_short(".npy")

    def values(first: int, count: int) -> Array:
        return read_array(file, offset + first * dtype.itemsize, count, dtype, ".npy")

    def take(index: Index) -> Array:
        if fortran_order:
            return gather(values, shape[::-1], index[::-1]).T
        return gather(values, shape, index)

    axes = guess_axes(shape, take, source.max_pixels)
    chunk = (4096, 1) if fortran_order else (1, shape[axes.index("X")])
    pieces = Pieces(take, chunk, dtype.itemsize, Blocks())
    # In Fortran order, every plane is spread over the whole file.
    whole = in_slabs(take, axes, shape, shape, dtype.itemsize) if fortran_order else take
    return [series_along(axes, shape, whole, pieces=pieces)]
