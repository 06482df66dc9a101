"""What stored DICOM words mean: sign, padding, modality transform, polarity and palette."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from math import isfinite

import numpy as np
from pydicom import uid
from pydicom.pixels.processing import apply_color_lut

from texture_core.inputs.images.colour import inverted, look_up, rescaled
from texture_core.inputs.images.formats.dicom.header import DicomHeader, Tags, guarded
from texture_core.inputs.images.formats.dicom.layout import Layout
from texture_core.inputs.images.frames import Array, Frame, Mask
from texture_core.inputs.images.guards import damaged

_Transform = Callable[[Array], Array]
_DCT = (uid.JPEGBaseline8Bit, uid.JPEGExtended12Bit)


class ValueRules:
    """Turns a file's stored words into frames.

    Display windows (VOI) are not applied, because they are a viewer's choice and they clip.
    """

    def __init__(self, header: DicomHeader, layout: Layout) -> None:
        tags = header.tags
        self._header, self._layout = header, layout
        self._palette = _palette(header, layout) if layout.photometric == "PALETTE COLOR" else None
        self._padding = _padding(tags, layout)
        # A MONOCHROME1 image states INVERSE too; that is one inversion, not two.
        self._is_negative = (
            layout.photometric == "MONOCHROME1" or tags.text("PresentationLUTShape") == "INVERSE"
        )
        is_fractional = tags.text("SegmentationType") == "FRACTIONAL"
        self._certain = tags.integer("MaximumFractionalValue", 255) if is_fractional else 0

    def frame(self, number: int, words: Array, bits: int) -> Frame:
        lossy = self._header.syntax in _DCT
        if words.ndim == 3:
            return Frame(words, lossy=lossy)
        stored, valid = self._stored(words, bits)
        if self._palette is not None:
            return Frame(stored, palette=self._palette, valid=valid)
        if self._certain:  # a segmentation's probabilities count from one half
            return Frame(stored >= self._certain / 2)
        group = self._header.group("PixelValueTransformationSequence", number)
        transform = _modality(group, self._header, self._layout)

        def tone(values: Array) -> Array:
            if transform:
                values = transform(values)
            return inverted(values, None if transform else bits) if self._is_negative else values

        return Frame(stored, tone, valid=valid, lossy=lossy)

    def _stored(self, words: Array, bits: int) -> tuple[Array, Mask | None]:
        """Return the values and the valid pixels. Unused high bits may hold overlays or no sign."""
        if words.dtype.kind == "f":
            return words, self._not_padding(words)
        words = words.view(f"{self._layout.dtype.kind}{words.itemsize}")
        spare = 8 * words.itemsize - bits
        if spare <= 0:
            return words, self._not_padding(words)
        low, high = (0, 1 << bits) if words.dtype.kind == "u" else (-1 << bits - 1, 1 << bits - 1)
        padding_fits = self._padding is None or low <= self._padding[0] <= self._padding[1] < high
        valid = None if padding_fits else self._not_padding(words)
        if words.dtype.kind == "u":
            words &= high - 1
        else:
            words <<= spare
            words >>= spare
        return words, self._not_padding(words) if padding_fits else valid

    def _not_padding(self, words: Array) -> Mask | None:
        if self._padding is None:
            return None
        low, high = self._padding
        valid: Mask = words != low if low == high else (words < low) | (words > high)
        return None if valid.all() else valid


def _padding(tags: Tags, layout: Layout) -> tuple[float, float] | None:
    kind = {"f4": "Float", "f8": "DoubleFloat"}.get(layout.dtype.str[1:], "")
    value = tags.number(f"{kind}PixelPaddingValue")
    if value is None or not isfinite(value):
        return None
    limit = tags.number(f"{kind}PixelPaddingRangeLimit")
    ends = [value, limit if limit is not None and isfinite(limit) else value]
    if not kind:
        ends = [_as_pixel(int(end), layout) for end in ends]
    return min(ends), max(ends)


def _as_pixel(word: int, layout: Layout) -> int:
    """Read a word with the pixels' sign, since writers often confuse the types US and SS."""
    word %= 1 << 16
    return word - (1 << 16) if layout.dtype.kind == "i" and word >> 15 else word


def _modality(tags: Tags, header: DicomHeader, layout: Layout) -> _Transform | None:
    if (tables := tags.items("ModalityLUTSequence")) and layout.dtype.kind != "f":
        return _modality_table(tables[0], header, layout)
    slope, intercept = tags.number("RescaleSlope") or 1.0, tags.number("RescaleIntercept") or 0.0
    if not (isfinite(slope) and isfinite(intercept)):
        raise damaged("DICOM", "its rescale is not finite")
    return None if (slope, intercept) == (1, 0) else partial(rescaled, slope, intercept)


def _modality_table(item: Tags, header: DicomHeader, layout: Layout) -> _Transform:
    descriptor, content = item.values("LUTDescriptor"), item.values("LUTData")
    with guarded():
        entries, first = descriptor[0] % (1 << 16) or 1 << 16, int(descriptor[1])
        if isinstance(content[0], bytes):
            word = "<u2" if header.little_endian else ">u2"
            content = list(
                np.frombuffer(content[0], word if len(content[0]) >= 2 * entries else "u1")
            )
        table = np.array(content[:entries]).astype(np.uint16)
    if len(table) < entries:
        raise damaged("DICOM", "its modality table is too short")
    first = _as_pixel(first, layout)
    return lambda stored: look_up(table, stored.astype(np.int32) - first)


def _palette(header: DicomHeader, layout: Layout) -> Array:
    indices = np.arange(1 << min(layout.bits_allocated, 16))
    with guarded():
        colours: Array = apply_color_lut(indices, header.tags.dataset)[:, :3]
    is_segmented = not header.tags.values("RedPaletteColorLookupTableData")
    return colours if header.little_endian or is_segmented else colours.byteswap()
