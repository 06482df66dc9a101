"""The few elements that reading pixels needs, and where the pixels start."""

from __future__ import annotations

import io
import zlib
from collections.abc import MutableSequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cache, cached_property
from math import isfinite
from typing import Any, BinaryIO, cast

from pydicom import Dataset, uid
from pydicom.filereader import read_dataset
from pydicom.tag import BaseTag, Tag

from texture_core.errors import ImageError
from texture_core.inputs.images.frames import Content, InputFile
from texture_core.inputs.images.guards import cut_short, damaged, decoding

FLOAT_PIXELS, DOUBLE_PIXELS, INTEGER_PIXELS = 0x7FE00008, 0x7FE00009, 0x7FE00010
_WANTED = {
    Tag(keyword)
    for keyword in (
        *("SOPClassUID", "PatientID", "StudyInstanceUID"),
        *("Rows", "Columns", "NumberOfFrames", "SamplesPerPixel"),
        *("PhotometricInterpretation", "PlanarConfiguration", "PresentationLUTShape"),
        *("BitsAllocated", "BitsStored", "HighBit", "PixelRepresentation"),
        *("Modality", "IssuerOfPatientID", "IssuerOfPatientIDQualifiersSequence"),
        *("SOPInstanceUID", "FrameOfReferenceUID", "SourceImageSequence"),
        *("ImagePositionPatient", "ImageOrientationPatient", "PixelAspectRatio"),
        *("PixelSpacing", "ImagerPixelSpacing", "NominalScannedPixelSpacing"),
        *("SpacingBetweenSlices", "SliceThickness"),
        *("SegmentationType", "MaximumFractionalValue", "SegmentSequence"),
        *("ShutterShape", "ShutterLeftVerticalEdge", "ShutterRightVerticalEdge"),
        *("ShutterUpperHorizontalEdge", "ShutterLowerHorizontalEdge", "ShutterOverlayGroup"),
        *("CenterOfCircularShutter", "RadiusOfCircularShutter", "VerticesOfThePolygonalShutter"),
        *("RescaleSlope", "RescaleIntercept", "ModalityLUTSequence"),
        *("SharedFunctionalGroupsSequence", "PerFrameFunctionalGroupsSequence"),
        *(
            f"{kind}PixelPadding{end}"
            for kind in ("", "Float", "DoubleFloat")
            for end in ("Value", "RangeLimit")
        ),
        *(
            name.format(colour)
            for colour in ("Red", "Green", "Blue")
            for name in (
                "{}PaletteColorLookupTableDescriptor",
                "{}PaletteColorLookupTableData",
                "Segmented{}PaletteColorLookupTableData",
            )
        ),
    )
}
# A bitmap shutter is kept as an overlay: its rows, columns, depth and data.
_WANTED |= {
    Tag(group, element)
    for group in range(0x6000, 0x6020, 2)
    for element in (0x10, 0x11, 0x100, 0x3000)
}
_SEGMENTATIONS = (uid.SegmentationStorage, "1.2.840.10008.5.1.4.1.1.66.7")  # and label maps
_WITH_PIXELS = (*_SEGMENTATIONS, uid.ParametricMapStorage, uid.EnhancedUSVolumeStorage)
_MOST_INFLATION = 1032  # the best that deflate can do
_tag = cache(Tag)  # looking a keyword up costs more than finding its element


def guarded() -> AbstractContextManager[None]:
    return decoding("DICOM", quote=False)


@dataclass(frozen=True, repr=False)
class Tags:
    """Typed access to a dataset. Absent and empty elements are alike."""

    dataset: Dataset

    def values(self, keyword: str) -> list[Any]:
        if (tag := _tag(keyword)) not in self.dataset:
            return []
        with guarded():
            value = self.dataset[tag].value
            if isinstance(value, MutableSequence):
                return list(value)
            return [] if value is None or value == "" else [value]

    def text(self, keyword: str) -> str:
        values = self.values(keyword)
        with guarded():
            return "\\".join(map(str, values)).strip(" \0")

    def raw(self, keyword: str) -> bytes:
        """The stored bytes, which are enough to compare an element and far quicker to get."""
        value = getattr(self.dataset.get_item(_tag(keyword)), "value", None)
        return value.strip(b" \0") if isinstance(value, bytes) else b""

    def number(self, keyword: str) -> float | None:
        if not (values := self.values(keyword)):
            return None
        try:
            return float(values[0])
        except (TypeError, ValueError):
            raise damaged("DICOM", f"its {keyword} is not a number") from None

    def numbers(self, keyword: str) -> tuple[float, ...]:
        """The element's numbers, or none if any is invalid. It is for optional elements."""
        try:
            numbers = tuple(map(float, self.values(keyword)))
        except (ImageError, TypeError, ValueError):
            return ()
        return numbers if all(map(isfinite, numbers)) else ()

    def integer(self, keyword: str, default: int = 0) -> int:
        number = self.number(keyword)
        return int(number) if number is not None and isfinite(number) else default

    def items(self, keyword: str) -> list[Tags]:
        return [Tags(item) for item in self.values(keyword) if isinstance(item, Dataset)]


@dataclass(frozen=True, repr=False)
class DicomHeader:
    tags: Tags
    syntax: str
    little_endian: bool
    file: BinaryIO
    """The open file, already inflated if the transfer syntax is deflated."""
    size: int
    """An upper bound on the length of ``file``."""
    pixel_tag: int
    pixel_vr: str | None
    pixel_offset: int
    pixel_length: int

    @cached_property
    def content(self) -> Content:
        kind, modality = self.tags.text("SOPClassUID"), self.tags.text("Modality")
        if kind in _SEGMENTATIONS or modality == "SEG":
            return "label map" if self.tags.text("SegmentationType") == "LABELMAP" else "segments"
        return "dose" if kind == uid.RTDoseStorage or modality == "RTDOSE" else "picture"

    @property
    def is_segmentation(self) -> bool:
        return self.content in ("segments", "label map")

    def group(self, keyword: str, frame: int) -> Tags:
        """A frame's own functional group, or else the shared one, or else the top level."""
        per_frame, shared = self._groups
        for groups in (*per_frame[frame : frame + 1], *shared):
            if found := groups.items(keyword):
                return found[0]
        return self.tags

    @cached_property
    def _groups(self) -> tuple[list[Tags], list[Tags]]:
        return (
            self.tags.items("PerFrameFunctionalGroupsSequence"),
            self.tags.items("SharedFunctionalGroupsSequence")[:1],
        )


def read_header(source: InputFile) -> DicomHeader | None:
    """Parse up to the pixels. Return None for an object with none, such as a report or a plan."""
    file, size = source.file, source.size()
    head = file.read(132)
    start = 132 if head[128:] == b"DICM" else 4 if head.startswith(b"DICM") else 0
    file.seek(start)
    with guarded():
        meta = Tags(read_dataset(_bounded(file, size), False, True, stop_when=_past_file_meta))
    syntax = meta.text("TransferSyntaxUID")
    position = file.tell()
    first = file.read(6)
    file.seek(position)
    if len(first) < 6:
        raise cut_short("DICOM")
    little_endian = syntax != uid.ExplicitVRBigEndian if syntax else first[0] >= first[1]
    if syntax == uid.DeflatedExplicitVRLittleEndian:
        file, size = io.BufferedReader(_Inflating(file), 1 << 16), size * _MOST_INFLATION

    found: list[tuple[int, str | None, int]] = []

    def at_pixels(tag: BaseTag, vr: str | None, length: int) -> bool:
        if FLOAT_PIXELS <= int(tag) <= INTEGER_PIXELS:
            found.append((int(tag), vr, length))
        return bool(found)

    wanted = _WANTED.union(map(_tag, source.tags))
    with guarded():  # pydicom corrects a wrong claim of implicit or explicit VR by itself
        dataset = read_dataset(
            _bounded(file, size),
            syntax == uid.ImplicitVRLittleEndian,
            little_endian,
            stop_when=at_pixels,
            specific_tags=list(wanted),
        )
    tags = Tags(dataset)
    if found:
        tag, vr, length = found[-1]
        offset = file.tell() + (12 if vr else 8)
        return DicomHeader(tags, syntax, little_endian, file, size, tag, vr, offset, length)
    kind = meta.text("MediaStorageSOPClassUID") or tags.text("SOPClassUID")
    claims_dicom = bool(start) or source.location.lower().endswith(".dcm")
    if _has_pixels(kind, tags) if kind else claims_dicom:
        raise cut_short("DICOM")
    return None


def _has_pixels(kind: str, tags: Tags) -> bool:
    """Whether this class of object should have pixels. A cut file parses like one without."""
    with guarded():
        is_image = "Image Storage" in uid.UID(kind).name or kind in _WITH_PIXELS
    return is_image or bool(tags.values("BitsAllocated"))


def _past_file_meta(tag: BaseTag, vr: str | None, length: int) -> bool:
    return tag.group != 2


def _bounded(file: BinaryIO, size: int) -> BinaryIO:
    return cast(BinaryIO, _Bounded(file, size))


class _Bounded:
    """Keeps a damaged length from allocating gigabytes."""

    def __init__(self, file: BinaryIO, size: int) -> None:
        self._read, self._size = file.read, size
        self.seek, self.tell = file.seek, file.tell

    def read(self, count: int) -> bytes:
        return self._read(count if count < self._size else self._size)


class _Inflating(io.RawIOBase):
    """The inflated rest of a file. Seeking backwards starts again."""

    def __init__(self, file: BinaryIO) -> None:
        self._file, self._start = file, file.tell()
        self._rewind()

    def _rewind(self) -> None:
        self._file.seek(self._start)
        self._inflater, self._position = zlib.decompressobj(-zlib.MAX_WBITS), 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        target = offset + self._position * (whence == io.SEEK_CUR)
        if target < self._position:
            self._rewind()
        while self._position < target and self._inflate(min(target - self._position, 1 << 20)):
            pass
        return self._position

    def readinto(self, buffer: Any) -> int:
        content = self._inflate(len(buffer))
        buffer[: len(content)] = content
        return len(content)

    def _inflate(self, most: int) -> bytes:
        while not self._inflater.eof:
            packed = self._inflater.unconsumed_tail or self._file.read(1 << 18)
            with guarded():
                content = self._inflater.decompress(packed, most)
            if content or not packed:
                self._position += len(content)
                return content
        return b""
