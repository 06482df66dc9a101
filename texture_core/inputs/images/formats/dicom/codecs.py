"""One frame's stored words, from native or encapsulated pixel data."""

from __future__ import annotations

import struct
from collections.abc import Callable
from itertools import pairwise

import imagecodecs
import numpy as np
from pydicom import uid

from texture_core.errors import ImageError
from texture_core.inputs.images.colour import from_ycbcr
from texture_core.inputs.images.formats import jpeg
from texture_core.inputs.images.formats.dicom.header import DicomHeader, guarded
from texture_core.inputs.images.formats.dicom.layout import Layout
from texture_core.inputs.images.frames import Array
from texture_core.inputs.images.guards import cut_short, damaged, read_array

Words = tuple[Array, int]
"""(H, W) or RGB (H, W, 3) values, and how many of their low bits count."""
_Fragment = tuple[int, int]  # offset and length

_UNDEFINED_LENGTH = 0xFFFFFFFF
_ITEM, _END_OF_ITEMS = b"\xfe\xff\x00\xe0", b"\xfe\xff\xdd\xe0"
_JPEG, _JPEG_2000, _JP2_BOX = b"\xff\xd8", b"\xff\x4f\xff\x51", b"\0\0\0\x0cjP"
_LOSSY = (
    uid.JPEGBaseline8Bit,
    uid.JPEGExtended12Bit,
    uid.JPEGLSNearLossless,
    uid.JPEG2000,
    uid.HTJ2K,
)
_UNCOMPRESSED_FRAMES, _DEFLATED_FRAMES = "1.2.840.10008.1.2.1.98", "1.2.840.10008.1.2.8.1"
_BYTE = np.dtype(np.uint8)


def frame_reader(header: DicomHeader, layout: Layout) -> Callable[[int], Words]:
    """A function that reads a frame. A file that lacks any of its frames is refused here."""
    if header.pixel_length != _UNDEFINED_LENGTH:
        return _native_reader(header, layout)
    if header.syntax in uid.MPEGTransferSyntaxes:
        raise ImageError("DICOM video cannot be read; export its frames as images")
    frames = _frames(header, layout.frames)
    return lambda frame: _decode(
        b"".join(_content(header, f) for f in frames[frame]), header, layout
    )


def _native_reader(header: DicomHeader, layout: Layout) -> Callable[[int], Words]:
    count = layout.pixels * layout.samples
    whole = header.pixel_length * 8 >= layout.frames * count * layout.bits_allocated
    halved_chroma = layout.is_ycbcr and layout.photometric.endswith("422") and not whole
    if halved_chroma and layout.shape[1] % 2 == 0:
        count = layout.pixels * 2
    frame_bits = count * layout.bits_allocated
    length = -(-layout.frames * frame_bits // 8)
    if length > min(header.pixel_length, header.size - header.pixel_offset):
        raise cut_short("DICOM")
    dtype = layout.dtype.newbyteorder("<" if header.little_endian else ">")
    swapped_pairs = not header.little_endian and header.pixel_vr == "OW" and dtype.itemsize == 1
    unit = 16 if swapped_pairs else 8

    def read(frame: int) -> Words:
        first, skip = divmod(frame * frame_bits, unit)
        size = -(-(skip + frame_bits) // unit) * unit // 8
        raw = read_array(header.file, header.pixel_offset + first * unit // 8, size, _BYTE, "DICOM")
        if swapped_pairs:
            raw.view(np.uint16).byteswap(inplace=True)
        if layout.bits_allocated == 1:
            words = np.unpackbits(raw, bitorder="little")[skip : skip + count]
        else:
            words = raw[skip // 8 :].view(dtype)[:count].astype(layout.dtype, copy=False)
        if halved_chroma:  # Y Y Cb Cr for each pair of pixels
            words = words.reshape(-1, 4)[:, [0, 2, 3, 1, 2, 3]]
        return _arrange(words.ravel(), layout, layout.planar and not halved_chroma)

    return read


def _arrange(words: Array, layout: Layout, planar: bool) -> Words:
    if words.size < layout.pixels * layout.samples:
        raise cut_short("DICOM")
    words = words[: layout.pixels * layout.samples]
    if layout.samples == 1:
        shift = layout.high_bit + 1 - layout.bits_stored
        # Some writers misstate the high bit; then nothing is set above the stored bits.
        if shift > 0 and words.dtype.kind != "f" and (words >> layout.bits_stored).any():
            words = words >> shift
        return words.reshape(layout.shape), layout.bits_stored
    if planar:
        return _rgb(np.moveaxis(words.reshape(3, *layout.shape), 0, -1), layout), layout.bits_stored
    return _rgb(words.reshape(*layout.shape, 3), layout), layout.bits_stored


def _rgb(samples: Array, layout: Layout) -> Array:
    return from_ycbcr(samples, layout.bits_stored) if layout.is_ycbcr else samples


def _content(header: DicomHeader, fragment: _Fragment) -> bytes:
    header.file.seek(fragment[0])
    return header.file.read(fragment[1])


def _frames(header: DicomHeader, count: int) -> list[list[_Fragment]]:
    items: list[_Fragment] = []
    position = header.pixel_offset
    while (item := _content(header, (position, 8)))[:4] != _END_OF_ITEMS:
        length = int.from_bytes(item[4:], "little")
        if item[:4] != _ITEM or position + 8 + length > header.size:
            raise cut_short("DICOM")
        items.append((position + 8, length))
        position += 8 + length
    fragments = items[1:]
    if len(fragments) < count:
        raise cut_short("DICOM")
    if count == 1 or len(fragments) == count:
        return [fragments] if count == 1 else [[fragment] for fragment in fragments]
    table = _content(header, items[0])
    listed = set(struct.unpack_from(f"<{len(table) // 4}I", table))
    starts = [k for k, (offset, _) in enumerate(fragments) if offset - fragments[0][0] in listed]
    if len(starts) != count:  # the offset table is optional, and sometimes wrong
        heads = (_content(header, (offset, 6)) for offset, _ in fragments)
        starts = [
            k for k, head in enumerate(heads) if head.startswith((_JPEG, _JPEG_2000, _JP2_BOX))
        ]
    if len(starts) != count:
        raise damaged("DICOM", "its fragments do not add up to its number of frames")
    return [fragments[start:stop] for start, stop in pairwise([*starts, len(fragments)])]


def _decode(content: bytes, header: DicomHeader, layout: Layout) -> Words:
    if header.syntax == uid.RLELossless:
        return _arrange(_run_lengths(content, layout), layout, planar=True)
    if header.syntax in (_UNCOMPRESSED_FRAMES, _DEFLATED_FRAMES):
        return _arrange(_plain(content, header, layout), layout, layout.planar)
    # The stream itself says which JPEG it is; archives mislabel them.
    if content.startswith(_JPEG):
        samples, bits = _jpeg(content, layout)
    elif content.startswith((_JPEG_2000, _JP2_BOX)):
        samples, bits = _jpeg_2000(content, layout)
    else:
        raise ImageError(
            "this DICOM file's compression is damaged or not supported; "
            "export it uncompressed or as JPEG, JPEG-LS, JPEG 2000 or RLE"
        )
    # A lossy codec overshoots the stored bits, and masking would wrap those values round.
    return samples, bits if header.syntax in _LOSSY else min(bits, layout.bits_stored)


def _plain(content: bytes, header: DicomHeader, layout: Layout) -> Array:
    size = layout.pixels * layout.samples * layout.dtype.itemsize
    with guarded():
        if header.syntax == _DEFLATED_FRAMES:
            content = bytes(imagecodecs.deflate_decode(content, raw=True, out=size + 1))
        if layout.bits_allocated == 1:
            return np.unpackbits(np.frombuffer(content, _BYTE), bitorder="little")
        return np.frombuffer(content[:size], layout.dtype).copy()


def _run_lengths(content: bytes, layout: Layout) -> Array:
    """Decode RLE, which has a segment for each byte of each sample, most significant first.

    imagecodecs' own DICOM decoder refuses the padded segments that some encoders write.
    """
    width = layout.dtype.itemsize
    if len(content) < 64 or int.from_bytes(content[:4], "little") != layout.samples * width:
        raise damaged("DICOM", "its run-length header is invalid")
    starts = struct.unpack_from(f"<{layout.samples * width}I", content, 4)
    words = np.empty((layout.samples, layout.pixels, width), _BYTE)
    room = np.empty(layout.pixels + 256, _BYTE)  # encoders pad
    for number, (start, stop) in enumerate(pairwise([*starts, len(content)])):
        with guarded():
            segment = imagecodecs.packbits_decode(content[start:stop], out=room.data)
        if len(segment) < layout.pixels:
            raise cut_short("DICOM")
        words[number // width, :, -1 - number % width] = room[: layout.pixels]
    return words.reshape(-1).view(layout.dtype.newbyteorder("<"))


def _jpeg(content: bytes, layout: Layout) -> Words:
    stream = jpeg.stream_info(content, "DICOM")
    _check_stream(stream.shape, stream.components, layout)
    if stream.is_jpeg_ls:
        return _rgb(jpeg.decode_jpeg_ls(content, stream, "DICOM"), layout), stream.bits
    as_stored = stream.is_lossless or not (layout.is_ycbcr or stream.implies_colour_space)
    space = "RGB" if layout.samples == 3 and as_stored else None
    with guarded():
        samples = imagecodecs.jpeg8_decode(content, colorspace=space, outcolorspace=space)
    return _rgb(samples, layout) if stream.is_lossless else samples, stream.bits


def _jpeg_2000(content: bytes, layout: Layout) -> Words:
    start = content.find(_JPEG_2000)
    if start < 0 or len(content) < start + 43:
        raise cut_short("DICOM")
    right, bottom, left, top, samples, depth = struct.unpack_from(">4I16xHB", content, start + 8)
    _check_stream((bottom - top, right - left), samples, layout)
    with guarded():
        values = imagecodecs.jpeg2k_decode(content[start:], planar=False, numthreads=1)
    if values.shape[:2] != layout.shape:
        raise damaged("DICOM", "its compressed frame is subsampled")
    coding = content.find(b"\xff\x52", start + 42)
    is_rgb_already = content[coding + 8 : coding + 9] == b"\1"
    return values if is_rgb_already else _rgb(values, layout), (depth & 0x7F) + 1


def _check_stream(shape: tuple[int, int], samples: int, layout: Layout) -> None:
    if (shape, samples) != (layout.shape, layout.samples):
        raise damaged("DICOM", "its compressed frame and its header disagree on the size")
