"""Windows bitmaps."""

from __future__ import annotations

import struct
from io import BytesIO

import numpy as np

from texture_core.inputs.images.frames import Frame, InputFile, Series, interleaved
from texture_core.inputs.images.guards import cut_short, damaged, decoding, read_array

_HEADER = struct.Struct("<10xIIiixxHI12xI")
_OS2_HEADER = struct.Struct("<18xHH")
_BYTE = np.dtype(np.uint8)


def read(source: InputFile) -> list[Series]:
    head = source.file.read(_HEADER.size)
    if len(head) < _HEADER.size:
        raise cut_short("BMP")
    offset, header_size, width, height, bits, compression, colours = _HEADER.unpack(head)
    if header_size == 12:
        width, height = _OS2_HEADER.unpack_from(head)
    shape = abs(height), width

    def decode(frame: int, channel: int) -> Frame:
        if header_size == 12 or compression or bits not in (8, 24):
            return _through_pillow(source, shape)
        # What cameras and microscopes write needs no decoding. Pillow is two to four times
        # slower on it, and garbles 8-bit files whose palette is only black and white.
        stride = -(-width * bits // 32) * 4
        rows = read_array(source.file, offset, shape[0] * stride, _BYTE, "BMP").reshape(-1, stride)
        rows = rows[:: -1 if height > 0 else 1, : width * bits // 8]
        if bits == 24:
            return Frame(rows.reshape(*shape, 3)[..., ::-1])
        entries = min(colours, 256) or 256
        palette = read_array(source.file, 14 + header_size, 4 * entries, _BYTE, "BMP")
        return Frame(rows, palette=palette.reshape(-1, 4)[:, 2::-1])

    return [Series(shape, decode)]


def _through_pillow(source: InputFile, shape: tuple[int, int]) -> Frame:
    from PIL.BmpImagePlugin import BmpImageFile

    source.file.seek(0)
    content = BytesIO(source.file.read(source.size()))
    with decoding("BMP"):
        image = BmpImageFile(content)
        if image.size != shape[::-1]:
            raise damaged("BMP", "its header is inconsistent")
        samples, colours = np.array(image), image.getpalette() if image.mode == "P" else None
    if colours:
        return Frame(samples, palette=np.array(colours, np.uint8).reshape(-1, 3))
    return interleaved(samples != 0 if image.mode == "1" else samples)
