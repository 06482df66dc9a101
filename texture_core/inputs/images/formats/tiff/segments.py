"""A part of a compressed TIFF page, from those of its tiles or strips that it touches."""

from __future__ import annotations

from itertools import product
from typing import BinaryIO

import numpy as np
from tifffile import TiffFrame, TiffPage

from texture_core.inputs.images.formats.axes import Index
from texture_core.inputs.images.frames import Array


def segment_shape(key: TiffPage) -> tuple[int, int]:
    if key.is_tiled:
        return key.tilelength, key.tilewidth
    return min(key.rowsperstrip, key.imagelength) or key.imagelength, key.imagewidth


def read_part(file: BinaryIO, page: TiffPage | TiffFrame, key: TiffPage, index: Index) -> Array:
    """``page.asarray()[index]``, where ``index`` has a slice for Y and for X."""
    wanted = dict(zip(key.axes, index, strict=True))
    rows, columns, sample = wanted["Y"], wanted["X"], wanted.get("S", slice(None))
    assert isinstance(rows, slice) and isinstance(columns, slice)
    separate, _, length, width, together = key.shaped
    planes = [sample] if separate > 1 and isinstance(sample, int) else range(separate)
    height, side = segment_shape(key)
    down, across = -(-length // height), -(-width // side)
    shape = len(planes), rows.stop - rows.start, columns.stop - columns.start, together
    values = np.zeros(shape, key.dtype)
    for (k, plane), row, column in product(
        enumerate(planes),
        range(rows.start // height, -(-rows.stop // height)),
        range(columns.start // side, -(-columns.stop // side)),
    ):
        number = (plane * down + row) * across + column
        if page.dataoffsets[number] and page.databytecounts[number]:  # else it was not scanned
            file.seek(page.dataoffsets[number])
            content = file.read(page.databytecounts[number])
            segment = key.decode(
                content, number, jpegtables=page.jpegtables, jpegheader=key.jpegheader
            )[0]
            assert segment is not None
            top, left = row * height - rows.start, column * side - columns.start
            room = values[k, max(top, 0) : top + height, max(left, 0) : left + side]
            room[:] = segment[0, max(-top, 0) :, max(-left, 0) :][: len(room), : room.shape[1]]
    if separate > 1:
        return values[0, ..., 0] if isinstance(sample, int) else values[..., 0]
    return values[0, ..., sample if "S" in wanted else 0]
