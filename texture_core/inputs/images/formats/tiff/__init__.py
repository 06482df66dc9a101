"""TIFF and BigTIFF: plain pages, ImageJ hyperstacks, OME-TIFF and microscope makers' dialects."""

from __future__ import annotations

import re
import struct
from typing import Any

from tifffile import TiffFile, TiffPage

from texture_core.inputs.images.formats.tiff.pages import Pages
from texture_core.inputs.images.frames import OpenFile, Series, cut_short, damaged, decoding

_SLIDE_EXTRAS = re.compile(r"(thumbnail|label|macro|overview|map)( image)?", re.IGNORECASE)
_UNDESCRIBED = ("generic", "uniform")


def read(source: OpenFile) -> list[Series]:
    with decoding("TIFF"):
        # tifffile would follow these dialects into other files, which are items of their own.
        tiff = TiffFile(source.file, name="image", is_ome=False, is_mmstack=False, is_ndtiff=False)
        count = _count_pages(tiff)
        first = tiff.pages.first
        is_ome = first.is_ome
    pages = Pages(source, tiff, count)
    if is_ome:
        from texture_core.inputs.images.formats.tiff import ome

        if (images := ome.read(source, pages, first.description)) is not None:
            return _without_extras(images)
    with decoding("TIFF"):
        is_plain = count == 1 and not first.description and not first.is_stk
        described = [] if is_plain else [s for s in tiff.series if s.kind not in _UNDESCRIBED]
        names = _channel_names(tiff) if described else []
        is_cut = not described and tiff.is_imagej and _is_cut_hyperstack(tiff, count)
        full = [series for series in described if not series.keyframe.is_reduced] or described[:1]
    if is_cut:
        raise cut_short("TIFF")
    if full:
        return _without_extras([(series.name, pages.series(series, names)) for series in full])
    return [pages.single(page) for page in _full_pages([pages[k] for k in range(count)])]


def _count_pages(tiff: TiffFile) -> int:
    """Follow the chain of directories. At a break tifffile would quietly drop the rest."""
    file, layout = tiff.filehandle, tiff.tiff
    offset, seen = tiff.pages.first.offset if tiff.pages else file.size, set()
    while offset:
        if offset in seen:
            raise damaged("TIFF", "its pages form a loop")
        seen.add(offset)
        try:
            file.seek(min(offset, file.size))
            (tags,) = struct.unpack(layout.tagnoformat, file.read(layout.tagnosize))
            file.seek(min(offset + layout.tagnosize + tags * layout.tagsize, file.size))
            (offset,) = struct.unpack(layout.offsetformat, file.read(layout.offsetsize))
        except struct.error:
            raise cut_short("TIFF") from None
    return len(seen)


def _is_cut_hyperstack(tiff: TiffFile, count: int) -> bool:
    """Past 4 GB ImageJ writes one directory for all planes, so a cut breaks no chain."""
    promised = (tiff.imagej_metadata or {}).get("images", 1)
    first = tiff.pages.first
    end = first.dataoffsets[-1] + first.databytecounts[-1]
    # A slice that another program took out of a stack may keep the stack's description.
    return bool(promised > count == 1 and first.offset < end < tiff.filehandle.size - 16)


def _channel_names(tiff: TiffFile) -> list[str]:
    labels: Any = ()
    if tiff.is_lsm:
        labels = (tiff.lsm_metadata or {}).get("ChannelColors", {}).get("ColorNames", ())
    elif tiff.is_imagej and (imagej := tiff.imagej_metadata):
        labels = imagej.get("Labels", ())[: imagej.get("channels", 0)]
    return [] if isinstance(labels, str) else [str(label).partition("\n")[0] for label in labels]


def _without_extras(named: list[tuple[str, Series]]) -> list[Series]:
    """A slide scanner adds photographs of the slide and of its label."""
    wanted = [series for name, series in named if not _SLIDE_EXTRAS.fullmatch(str(name))]
    return wanted or [series for _, series in named]


def _full_pages(pages: list[TiffPage]) -> list[TiffPage]:
    """Without thumbnails, transparency masks and the lower levels of pyramids."""
    kept: list[TiffPage] = []
    for page in [page for page in pages if not page.subfiletype & 0b101] or pages[:1]:
        if not (kept and _is_level(page, kept[-1])):
            kept.append(page)
    return kept


def _is_level(page: TiffPage, base: TiffPage) -> bool:
    """Some writers do not flag levels: they are tiled, smaller and of the same proportions."""
    scale = page.imagewidth / max(base.imagewidth, 1)
    proportional = abs(page.imagelength - base.imagelength * scale) <= 2
    return base.is_tiled and page.is_tiled and scale < 0.6 and proportional
