"""JPEG: baseline, progressive, 12-bit and lossless; gray, colour and CMYK."""

from __future__ import annotations

import re
import struct
from dataclasses import dataclass

import imagecodecs

from texture_core.errors import ImageError
from texture_core.inputs.images.colour import from_inverted_inks
from texture_core.inputs.images.formats import exif
from texture_core.inputs.images.frames import Array, Frame, InputFile, Series, interleaved
from texture_core.inputs.images.guards import cut_short, damaged, decoding

_MARKER = re.compile(rb"\xff([\xc0-\xcf\xda-\xfe])(..)", re.DOTALL)
_JPEG_LS = 0xF7
_FRAME_MARKERS = {*range(0xC0, 0xD0), _JPEG_LS} - {0xC4, 0xC8, 0xCC}
_SCAN, _APP0, _APP1, _APP14 = 0xDA, 0xE0, 0xE1, 0xEE


@dataclass(frozen=True)
class StreamInfo:
    """What a JPEG stream says of itself before its first scan."""

    marker: int
    shape: tuple[int, int]
    components: int
    orientation: int
    bits: int
    implies_colour_space: bool
    """Whether a JFIF or Adobe segment, or subsampling, says how colour is coded."""

    @property
    def is_jpeg_ls(self) -> bool:
        return self.marker == _JPEG_LS

    @property
    def is_lossless(self) -> bool:
        return self.marker & 3 == 3


def read(source: InputFile) -> list[Series]:
    """Read only the first picture. Those after it in an MPO file are previews or second views."""
    content = source.file.read(source.size())
    stream = stream_info(content, "JPEG")
    if stream.components not in (1, 3, 4):
        raise ImageError(f"a JPEG of {stream.components} components cannot be read; save a TIFF")

    def decode(frame: int, channel: int) -> Frame:
        if stream.is_jpeg_ls:
            return interleaved(decode_jpeg_ls(content, stream, "JPEG"), stream.orientation)
        with decoding("JPEG"):
            inks = "CMYK" if stream.components == 4 else None
            samples = imagecodecs.jpeg8_decode(content, outcolorspace=inks)
        if stream.components == 4:
            samples = from_inverted_inks(samples)  # as Photoshop writes them, and all others since
        return Frame(samples, orientation=stream.orientation, lossy=not stream.is_lossless)

    return [Series(stream.shape, decode, orientation=stream.orientation)]


def decode_jpeg_ls(content: bytes, stream: StreamInfo, format: str) -> Array:
    with decoding(format):
        samples: Array = imagecodecs.jpegls_decode(content)
    return samples if samples.shape[:2] == stream.shape else samples.transpose(1, 2, 0)


def stream_info(content: bytes, format: str) -> StreamInfo:
    """Parse the headers. Refuse a stream with no end, whose lost rows the decoder would invent."""
    segments: dict[int, bytes] = {}
    position = 2
    while _SCAN not in segments:
        found = _MARKER.search(content, position)
        if found is None:
            raise cut_short(format)
        marker, position = found[1][0], found.start(2) + max(2, int.from_bytes(found[2]))
        if marker != _APP1 or content.startswith(b"Exif", found.end()):
            segments.setdefault(marker, content[found.end() : position])
    if content.rfind(b"\xff\xd9", position) < 0:
        raise cut_short(format)
    marker = next((marker for marker in segments if marker in _FRAME_MARKERS), 0)
    if len(segments.get(marker, b"")) < 6:
        raise damaged(format, "it has no frame header")
    bits, height, width, components = struct.unpack_from(">BHHB", segments[marker])
    orientation = exif.orientation(segments.get(_APP1, b""))
    subsampled = len(set(segments[marker][7::3])) > 1
    implied = subsampled or _APP0 in segments or _APP14 in segments
    return StreamInfo(marker, (height, width), components, orientation, bits, implied)
