"""What a file's header says of its place in a series. No pixels are read."""

from __future__ import annotations

import io
import os
import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import BinaryIO, Literal

from pydicom import uid

from texture_core.errors import ImageError
from texture_core.inputs.images.formats import is_dicom
from texture_core.inputs.images.formats.dicom.geometry import placement
from texture_core.inputs.images.formats.dicom.header import DicomHeader, read_header
from texture_core.inputs.images.frames import InputFile
from texture_core.inputs.images.guards import quietly, watched
from texture_core.inputs.images.placement import Placement
from texture_core.inputs.options import MAX_PIXELS
from texture_core.inputs.sources.naming import DICOM_SUFFIXES
from texture_core.locations import is_s3, open_binary

Kind = Literal["slice", "frames", "film", "screenshot", "segmentation", "aside", "damaged", "other"]
"""What a file is.

A "film" is a screenshot with several frames. An "aside" is a localizer, a report or a dose. A file
that is "other" may be an image by itself.
"""

DIMENSIONS = (
    *("EchoNumbers", "EchoTime", "ImageType", "DiffusionBValue", "InversionTime", "FlipAngle"),
    *("TemporalPositionIdentifier", "NominalPercentageOfCardiacPhase", "AcquisitionNumber"),
    *("FrameReferenceTime", "TriggerTime", "SequenceName", "AcquisitionTime"),
)
"""What may tell apart the volumes of one series, from the most telling."""
_TAGS = (
    *DIMENSIONS,
    *("SeriesInstanceUID", "SeriesNumber", "SeriesDescription", "ReferencedSeriesSequence"),
    "InstanceNumber",
)
_SCOUT = re.compile(rb"locali[sz]er|scout|survey|3.?pl|\bloc\b", re.IGNORECASE)
_HEADER_BYTES = 1 << 15
REQUESTS_AT_ONCE = 8


@dataclass(frozen=True, repr=False, slots=True)
class Survey:
    """What one file is. It holds header text, so none of it may be kept or shown."""

    kind: Kind
    series: str = ""
    """The series that it is in or, for a segmentation, the one that it was drawn on."""
    shape: tuple[int, int] = (0, 0)
    place: Placement | None = None
    dimensions: tuple[bytes, ...] = ()
    is_called_scout: bool = False
    cause: str = ""
    """Why it is damaged."""
    fault: OSError | None = None
    """The error of the disk or the network that kept it from being read."""
    header: DicomHeader | None = None
    """The header without its file. It is kept only ``for_pixels``, and not if it is deflated."""


def survey(locations: Sequence[str], *, for_pixels: bool = False) -> list[Survey]:
    """What each file is. On S3, only its first bytes are fetched."""
    of_file = partial(_survey, for_pixels)
    if not any(map(is_s3, locations[:1])):
        return list(map(of_file, locations))
    with ThreadPoolExecutor(REQUESTS_AT_ONCE) as threads:
        return list(threads.map(of_file, locations))


def _survey(for_pixels: bool, location: str) -> Survey:
    try:
        with open_binary(location, _HEADER_BYTES) as file:
            head = file.read(_HEADER_BYTES)
            if not is_dicom(head):
                return _of_other(os.path.basename(location).lower(), head)
            with quietly():
                header = _header(location, head, file)
                found = _of_header(header) if header else Survey("aside")
    except ImageError as error:
        return Survey("damaged", cause=str(error))
    except OSError as fault:
        return Survey("damaged", fault=fault)
    if for_pixels and header and header.syntax != uid.DeflatedExplicitVRLittleEndian:
        return replace(found, header=replace(header, file=io.BytesIO()))
    return found


def _header(location: str, head: bytes, file: BinaryIO) -> DicomHeader | None:
    """Nearly every header lies within ``head``, and is parsed faster there than in the file."""
    with suppress(ImageError):
        if header := read_header(InputFile(location, io.BytesIO(head), MAX_PIXELS, _TAGS)):
            return header
    file.seek(0)
    return read_header(InputFile(location, watched(file), MAX_PIXELS, _TAGS))


def _of_other(name: str, head: bytes) -> Survey:
    """Classify a file that is not DICOM.

    A blank file with a digit in its name may be a slice that is still being copied. One without,
    such as LOCKFILE, is only a marker.
    """
    is_begun = not head.strip(b"\0") and any(map(str.isdigit, name))
    if is_begun or name.endswith(DICOM_SUFFIXES):
        raise ImageError("the file is empty or is not DICOM; copy or export it again")
    return Survey("other")


def _of_header(header: DicomHeader) -> Survey:
    tags = header.tags
    if header.is_segmentation:
        with suppress(ImageError):
            for drawn_on in tags.items("ReferencedSeriesSequence")[:1]:
                return Survey("segmentation", drawn_on.text("SeriesInstanceUID"))
        return Survey("segmentation")
    if header.content != "picture" or b"LOCALIZER" in tags.raw("ImageType"):
        return Survey("aside")
    is_capture = tags.text("SOPClassUID").startswith(uid.SecondaryCaptureImageStorage)
    if tags.integer("NumberOfFrames") > 1:
        return Survey("film" if is_capture else "frames", tags.text("SeriesInstanceUID"))
    place = placement(header, 0)
    kind: Kind = "slice"
    if not (place.position and place.axes):
        if is_capture:
            kind = "screenshot"
        elif tags.text("Modality") not in ("CT", "MR", "PT"):
            return Survey("other")  # such as the views of a radiograph, which share a series
    return Survey(
        kind,
        tags.text("SeriesInstanceUID") or f"{place.space} {tags.raw('SeriesNumber')!r}",
        (tags.integer("Rows"), tags.integer("Columns")),
        place,
        tuple(map(tags.raw, DIMENSIONS)),
        bool(_SCOUT.search(tags.raw("SeriesDescription"))),
    )
