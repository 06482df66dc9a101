"""PNG of every depth and colour type."""

from __future__ import annotations

import struct
from collections.abc import Iterator
from io import BytesIO

import imagecodecs
import numpy as np

from texture_core.errors import ImageError
from texture_core.inputs.images.formats import exif
from texture_core.inputs.images.frames import Frame, InputFile, Series, interleaved
from texture_core.inputs.images.guards import check_size, cut_short, damaged, decoding

_HEADER = struct.Struct(">12x4sIIxB")
_PALETTE = 3


def read(source: InputFile) -> list[Series]:
    head = source.file.read(_HEADER.size)
    if len(head) < _HEADER.size:
        raise cut_short("PNG")
    first_chunk, width, height, colour_type = _HEADER.unpack(head)
    if first_chunk != b"IHDR":
        raise damaged("PNG", "it has no header")
    check_size(height, width, source.max_pixels)
    source.file.seek(0)
    content = source.file.read(source.size())
    chunks = dict(_chunks(content))
    if int.from_bytes(chunks.get(b"acTL", b"")[:4]) > 1:
        raise ImageError("animated PNG cannot be read; save the frames as a multi-page TIFF")
    orientation = exif.orientation(bytes(chunks.get(b"eXIf", b"")))

    def decode(frame: int, channel: int) -> Frame:
        if colour_type == _PALETTE:
            return _indexed(content, orientation)
        with decoding("PNG"):
            samples = imagecodecs.png_decode(content)
        return interleaved(samples, orientation)

    return [Series((height, width), decode, orientation=orientation)]


def _chunks(content: bytes) -> Iterator[tuple[bytes, memoryview]]:
    view, start = memoryview(content), 8
    while start + 8 <= len(content):
        length, name = struct.unpack_from(">I4s", content, start)
        if name == b"IEND":
            return
        yield name, view[start + 8 : start + 8 + length]
        start += length + 12
    raise cut_short("PNG")


def _indexed(content: bytes, orientation: int) -> Frame:
    """Decode a palette image with Pillow, which keeps the indices that a mask needs."""
    from PIL.PngImagePlugin import PngImageFile

    with decoding("PNG"):
        PngImageFile(BytesIO(content)).verify()
        image = PngImageFile(BytesIO(content))
        indices, colours = np.array(image), image.getpalette()
    if not colours:
        raise damaged("PNG", "its palette is missing")
    return Frame(
        indices, palette=np.array(colours, np.uint8).reshape(-1, 3), orientation=orientation
    )
