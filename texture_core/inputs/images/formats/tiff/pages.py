"""The pixels of TIFF pages, and what their samples mean."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from math import prod

import numpy as np
from imagecodecs import tiff_decode
from tifffile import COMPRESSION, PHOTOMETRIC, TiffFile, TiffFrame, TiffPage, TiffPageSeries

from texture_core.errors import ImageError
from texture_core.inputs.images.colour import from_inverted_inks, from_ycbcr, inverted
from texture_core.inputs.images.formats.axes import Index, Pieces, Shape, gather, series_along
from texture_core.inputs.images.formats.regions import Blocks
from texture_core.inputs.images.formats.tiff.segments import read_part, segment_shape
from texture_core.inputs.images.frames import Array, Box, Frame, InputFile, Series
from texture_core.inputs.images.guards import (
    check_block,
    check_dtype,
    cut_short,
    damaged,
    decoding,
    read_array,
)
from texture_core.inputs.images.levels import is_scaled_copy

_GRAY = (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MINISWHITE, PHOTOMETRIC.PALETTE, PHOTOMETRIC.MASK)
_LAB = (PHOTOMETRIC.CIELAB, PHOTOMETRIC.ICCLAB, PHOTOMETRIC.ITULAB)
_COLOUR_SAMPLES: dict[int, int] = {
    **dict.fromkeys(_GRAY + _LAB, 1),
    PHOTOMETRIC.RGB: 3,
    PHOTOMETRIC.YCBCR: 3,
    PHOTOMETRIC.SEPARATED: 4,
}
_JPEG = (COMPRESSION.JPEG, COMPRESSION.OJPEG, COMPRESSION.ALT_JPEG, COMPRESSION.JPEG_LOSSY)
_PHOTOMETRIC_TAG, _ORIENTATION_TAG = 262, 274
_PARSED_PAGES = 64

AnyPage = TiffPage | TiffFrame


class Pages:
    """One file's pages. Only the last one decoded stays in memory."""

    def __init__(self, source: InputFile, tiff: TiffFile, offsets: Sequence[int]) -> None:
        self._source, self._tiff, self._offsets = source, tiff, offsets
        self.count = len(offsets)
        # Microscopy programs save the table that they display with, an inverting one included.
        first = tiff.pages.first
        self._for_display: tuple[int, ...] = ()
        if first.is_imagej:
            self._for_display = PHOTOMETRIC.PALETTE, PHOTOMETRIC.MINISWHITE
        elif first.is_ome or first.is_lsm:
            self._for_display = (PHOTOMETRIC.PALETTE,)
        self._last: tuple[AnyPage, Array] | None = None
        self._blocks = Blocks()

    def __getitem__(self, number: int) -> TiffPage:
        if not 0 <= number < self.count:
            raise cut_short("TIFF")
        return self._at(self._offsets[number], number)

    def _at(self, offset: int, index: int | tuple[int, ...]) -> TiffPage:
        with decoding("TIFF"):
            self._tiff.filehandle.seek(offset)
            page = TiffPage(self._tiff, index) if index else self._tiff.pages.first
        _check_tags(page)
        return page

    def single(self, page: TiffPage, reduced: Sequence[int] = ()) -> Series:
        """One page as a series. Its levels are its sub-pages, or else the pages in ``reduced``."""
        with decoding("TIFF"):
            offset = page.dataoffsets[0] if page.is_final else None

        def levels() -> list[Series]:
            below = [self._at(at, (page.index, k)) for k, at in enumerate(page.subifds or ())]
            pages = below or [self[number] for number in reduced]
            pages = [one for one in pages if _is_reduced_copy(one, page)]
            return [self.single(one) for one in sorted(pages, key=lambda one: -one.imagewidth)]

        series = self._along(page.axes, page.shape, page, offset, lambda number: page, ())
        return replace(series, levels=levels)

    def series(self, series: TiffPageSeries, names: Sequence[str]) -> Series:
        with decoding("TIFF"):
            key, offset = series.keyframe, series.dataoffset
        _check_tags(key)
        found = self._along(series.axes, series.shape, key, offset, series.__getitem__, names)
        return replace(found, levels=lambda: [self.series(one, names) for one in series.levels[1:]])

    def joined(
        self,
        sample: Series,
        count: int,
        channels: tuple[str, ...],
        locate: Callable[[int, int], tuple[int, int, int]],
        level: int = 0,
    ) -> Series:
        """Pages like ``sample`` as one series.

        For a frame and a channel, ``locate`` gives the page, and the frame and channel in that.
        """

        @lru_cache(_PARSED_PAGES)
        def parsed(number: int) -> Series:
            one = self.single(self[number])
            one = [one, *one.levels()][: level + 1][-1] if level else one
            if (one.shape, one.channels) != (sample.shape, sample.channels):
                raise damaged("TIFF", "the planes of one image differ in size")
            return one

        def read(frame: int, channel: int, box: Box | None = None) -> Frame:
            number, frame, channel = locate(frame, channel)
            one = parsed(number)
            if box is None:
                return one.read(frame, channel)
            if one.region is None:
                raise damaged("TIFF", "the planes of one image are stored in different ways")
            return one.region(frame, channel, box)

        def levels() -> list[Series]:
            reduced = enumerate(sample.levels(), 1)
            return [self.joined(one, count, channels, locate, k) for k, one in reduced]

        region = read if sample.region else None
        own = replace(sample, read=read, count=count, channels=channels, stacks=tuple)
        return replace(own, region=region, levels=levels)

    def _along(
        self,
        axes: str,
        shape: Shape,
        key: TiffPage,
        offset: int | None,
        page_at: Callable[[int], AnyPage | None],
        names: Sequence[str],
    ) -> Series:
        """``offset`` is where the values lie, if they are uncompressed and in one piece."""
        assert key.dtype is not None
        dtype = key.dtype.newbyteorder(self._tiff.byteorder)
        if not all(isinstance(size, int) and size > 0 for size in shape):
            raise damaged("TIFF", "its shape is not made of positive numbers")
        if offset is not None and offset + prod(shape) * dtype.itemsize > self._source.size():
            raise cut_short("TIFF")

        def values(first: int, count: int) -> Array:
            if offset is not None:
                start = offset + first * dtype.itemsize
                return read_array(self._source.file, start, count, dtype, "TIFF")
            parts = []
            for number in range(first // key.size, -(-(first + count) // key.size)):
                with decoding("TIFF"):
                    page = page_at(number)
                start = first - number * key.size
                parts.append(self._decode(page, key)[max(start, 0) : start + count])
            return parts[0] if len(parts) == 1 else np.concatenate(parts)

        @lru_cache(_PARSED_PAGES)
        def checked(number: int) -> AnyPage:
            if (page := page_at(number)) is None:
                raise cut_short("TIFF")
            check_block(prod(key.chunks), self._source.max_pixels)
            _check_segments(page, key, self._source.size())
            return page

        def part(index: Index) -> Array:
            outer = len(shape) - key.ndim
            number = np.arange(prod(shape[:outer])).reshape(shape[:outer])[index[:outer]]
            with decoding("TIFF"):
                page = checked(int(number))
                return read_part(self._source.file, page, key, index[outer:])

        with decoding("TIFF"):
            orientation = int(key.tags.valueof(_ORIENTATION_TAG, 1))
        take, pieces = partial(gather, values, shape), None
        if offset is not None:
            pieces = Pieces(take, (1, key.imagewidth), dtype.itemsize, self._blocks)
        elif shape[-key.ndim :] == key.shape and key.imagedepth == 1:
            pieces = Pieces(part, segment_shape(key), dtype.itemsize, self._blocks)

        axes = _name_samples(axes, shape, key)
        is_channel = "C" in axes and shape[axes.index("C")] > 1
        is_gray = key.photometric in self._for_display or _PHOTOMETRIC_TAG not in key.tags
        if is_gray or (is_channel and key.photometric == PHOTOMETRIC.PALETTE):
            to_frame = partial(_frame, key, PHOTOMETRIC.MINISBLACK)
        else:
            to_frame = partial(_frame, key, key.photometric)
        is_upright = orientation not in range(2, 9)
        series = series_along(axes, shape, take, names, to_frame, pieces if is_upright else None)
        return replace(series, orientation=orientation)

    def _decode(self, page: AnyPage | None, key: TiffPage) -> Array:
        if page is None:
            raise cut_short("TIFF")
        if self._last is None or self._last[0] is not page:
            self._last = None
            with decoding("TIFF"):
                check_block(max(key.size, prod(key.chunks)), self._source.max_pixels)
                _check_segments(page, key, self._source.size())
                self._last = page, self._samples(page, key).reshape(key.size)
        return self._last[1]

    def _samples(self, page: AnyPage, key: TiffPage) -> Array:
        if self.count == 1 and page.offset == self._tiff.pages.first.offset and _is_gray_lzw(key):
            # libtiff's LZW is faster, but it needs the whole file in memory.
            self._source.file.seek(0)
            return tiff_decode(self._source.file.read(), out=np.empty(key.shape, key.dtype))
        return page.asarray(maxworkers=1)


def _is_reduced_copy(page: TiffPage, full: TiffPage) -> bool:
    """Whether a page is a level, and not a mask, a photograph or a tiled image's thumbnail."""
    shapes = [(one.imagelength, one.imagewidth) for one in (page, full)]
    is_alike = page.samplesperpixel == full.samplesperpixel and not page.subfiletype & 0b100
    return is_alike and page.is_tiled >= full.is_tiled and is_scaled_copy(*shapes)


def _is_gray_lzw(page: TiffPage) -> bool:
    """Whether it is one gray LZW plane in strips, which libtiff and tifffile read alike."""
    is_gray = page.photometric == PHOTOMETRIC.MINISBLACK and page.bitspersample in (8, 16)
    return page.compression == COMPRESSION.LZW and is_gray and page.ndim == 2 and not page.is_tiled


def _check_tags(page: TiffPage) -> None:
    numbers = (*page.shaped, page.subfiletype, page.photometric, page.tilewidth, page.compression)
    if not page.shape or page.dtype is None or not all(isinstance(n, int) for n in numbers):
        raise damaged("TIFF", "a page's size or sample type is missing or invalid")
    check_dtype(page.dtype)


def _check_segments(page: AnyPage, key: TiffPage, file_size: int) -> None:
    """Refuse missing strips, which tifffile would fill with zeros. Tiles may be sparse."""
    segments = list(zip(page.dataoffsets, page.databytecounts, strict=False))
    present = [offset > 0 and length > 0 for offset, length in segments]
    if (
        len(segments) < prod(key.chunked)
        or not (any(present) if key.is_tiled else all(present))
        or any(offset + length > file_size for offset, length in segments)
    ):
        raise cut_short("TIFF")


def _name_samples(axes: str, shape: Shape, key: TiffPage) -> str:
    """Samples are colour only where the file says so; otherwise they are channels."""
    has_alpha = key.samplesperpixel == 2 and key.extrasamples in ((1,), (2,))
    if "S" in axes and (key.photometric not in _GRAY or has_alpha):
        return axes
    return axes.replace("S", "C")


def _frame(key: TiffPage, photometric: int, samples: Array) -> Frame:
    if photometric not in _COLOUR_SAMPLES:
        raise ImageError(
            f"TIFF photometric interpretation {int(photometric)} cannot be read; save gray or RGB"
        )
    with decoding("TIFF"):
        orientation = int(key.tags.valueof(_ORIENTATION_TAG, 1))
        colours = key.colormap if photometric == PHOTOMETRIC.PALETTE else None
    bits = key.bitspersample if isinstance(key.bitspersample, int) else 8
    frame = Frame(samples, orientation=orientation, lossy=key.compression in _JPEG)
    if samples.ndim == 3:
        has_alpha = key.extrasamples in ((1,), (2,))
        colour = _colour(samples, photometric, key, bits)
        frame = replace(frame, stored=colour, alpha=samples[..., -1] if has_alpha else None)
    if photometric == PHOTOMETRIC.MINISWHITE:
        return replace(frame, tone=partial(inverted, bits=bits))
    if colours is not None:
        if not isinstance(colours, np.ndarray) or colours.ndim != 2 or not colours.size:
            raise damaged("TIFF", "its palette is invalid")
        return replace(frame, palette=colours.T)
    return frame


def _colour(samples: Array, photometric: int, key: TiffPage, bits: int) -> Array:
    needed = _COLOUR_SAMPLES[photometric]
    if needed == 1 or samples.shape[2] == 1:
        return samples[..., 0]
    is_coded = photometric != PHOTOMETRIC.RGB
    if samples.shape[2] < needed or (is_coded and samples.dtype.kind != "u"):
        raise damaged("TIFF", "its samples do not fit its colour model")
    if photometric == PHOTOMETRIC.SEPARATED:
        return from_inverted_inks(~samples)
    if is_coded and not (key.compression in _JPEG and key.planarconfig == 1):  # JPEG gave RGB
        return from_ycbcr(samples, bits)
    return samples[..., :3]
