"""A quick walk along a TIFF file's pages, which finds and compares them without parsing them."""

from __future__ import annotations

import struct
from typing import BinaryIO, NamedTuple

from tifffile import TIFF, TiffFile

from texture_core.inputs.images.guards import cut_short, damaged

_LAYOUT_TAGS = {
    TIFF.TAGS[name]
    for name in (
        *("NewSubfileType", "SubfileType", "ImageWidth", "ImageLength", "ImageDepth", "TileWidth"),
        *("PhotometricInterpretation", "SamplesPerPixel", "PlanarConfiguration", "ExtraSamples"),
    )
}
_DESCRIPTION_TAG = TIFF.TAGS["ImageDescription"]
_DESCRIPTION_BYTES = 128
_MOST_TAGS = 4096


class Link(NamedTuple):
    offset: int
    layout: bytes
    """These bytes are equal for pages that have the same size, samples and role."""
    description: bytes
    """How the description starts, in a file whose shapes tifffile has described."""


def follow_chain(tiff: TiffFile, file: BinaryIO) -> list[Link]:
    """Find every page, and refuse a broken chain, at which tifffile would quietly stop."""
    form, size = tiff.tiff, tiff.filehandle.size
    entry = struct.Struct(f"{form.byteorder}H{form.tagsize - 2}s")
    pointer = struct.Struct(form.byteorder + ("2xQQ" if tiff.is_bigtiff else "2xII"))
    if not tiff.pages:
        raise cut_short("TIFF")
    offset, is_shaped = tiff.pages.first.offset, tiff.is_shaped
    links: dict[int, Link] = {}
    while offset:
        if offset in links:
            raise damaged("TIFF", "its pages form a loop")
        try:
            file.seek(min(offset, size))
            (count,) = struct.unpack(form.tagnoformat, file.read(form.tagnosize))
            if count > _MOST_TAGS:
                raise damaged("TIFF", "a page has an absurd number of tags")
            tags = dict(entry.iter_unpack(file.read(count * form.tagsize)))
            (following,) = struct.unpack(form.offsetformat, file.read(form.offsetsize))
        except struct.error:
            raise cut_short("TIFF") from None
        description = b""
        if is_shaped and _DESCRIPTION_TAG in tags:
            length, start = pointer.unpack(tags[_DESCRIPTION_TAG])
            file.seek(min(start, size))
            description = file.read(min(length, _DESCRIPTION_BYTES))
        layout = b"|".join([tags.get(code, b"") for code in _LAYOUT_TAGS])
        links[offset] = Link(offset, layout, description)
        offset = following
    return list(links.values())
