"""TIFF."""

from __future__ import annotations

import tifffile

from texture_core.inputs.frames import Series, Source, decoding, interleaved


def read(source: Source) -> list[Series]:
    with decoding("TIFF"):
        pages = list(tifffile.TiffFile(source.file).pages)

    def decode(frame, channel):  # type: ignore[no-untyped-def]
        with decoding("TIFF"):
            return interleaved(pages[frame].asarray(maxworkers=1))

    return [Series(pages[0].shape[:2], decode, len(pages))]
