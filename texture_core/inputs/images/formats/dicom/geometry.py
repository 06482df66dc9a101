"""The shape of a frame's pixels, where it lies in the patient, and what it was drawn on."""

from __future__ import annotations

from texture_core.inputs.images.formats.dicom.header import DicomHeader
from texture_core.inputs.images.frames import pixel_aspect
from texture_core.inputs.images.placement import Placement

_SPACINGS = ("PixelSpacing", "ImagerPixelSpacing", "NominalScannedPixelSpacing", "PixelAspectRatio")


def pixel_shape(header: DicomHeader, frame: int) -> tuple[float, tuple[float, float] | None]:
    """A pixel's height over its width, and its sides in millimetres if they are given."""
    for tags in (header.group("PixelMeasuresSequence", frame), header.tags):
        for keyword in _SPACINGS:
            sides = tags.numbers(keyword)
            if len(sides) == 2 and min(sides) > 0:
                return pixel_aspect(*sides), None if keyword == "PixelAspectRatio" else sides
    return 1.0, None


def slice_distance(header: DicomHeader) -> float:
    """How far apart the header says that slices are, or 0. Their positions are more reliable."""
    measures = header.group("PixelMeasuresSequence", 0)
    lengths = [*measures.numbers("SpacingBetweenSlices"), *measures.numbers("SliceThickness")]
    return next((abs(length) for length in lengths if length), 0.0)


def placement(header: DicomHeader, frame: int) -> Placement:
    """Where a frame lies. A segmentation's frame refers to those it marks, any other to itself."""
    tags = header.tags
    position = header.group("PlanePositionSequence", frame).numbers("ImagePositionPatient")
    axes = header.group("PlaneOrientationSequence", frame).numbers("ImageOrientationPatient")
    spacing = header.group("PixelMeasuresSequence", frame).numbers("PixelSpacing")
    segment = header.group("SegmentIdentificationSequence", frame)
    itself = {tags.text("SOPInstanceUID"): (frame + 1,)}
    return Placement(
        frames=_sources(header, frame) if header.is_segmentation else itself,
        space=tags.text("FrameOfReferenceUID"),
        position=position if len(position) == 3 else None,
        axes=axes if len(axes) == 6 else None,
        spacing=spacing if len(spacing) == 2 and min(spacing) > 0 else None,
        segment=segment.integer("ReferencedSegmentNumber", 1),
    )


def _sources(header: DicomHeader, frame: int) -> dict[str, tuple[int, ...]]:
    found: dict[str, tuple[int, ...]] = {}
    derivation = header.group("DerivationImageSequence", frame)
    for source in derivation.items("SourceImageSequence"):
        instance = source.text("ReferencedSOPInstanceUID")
        numbers = map(int, source.numbers("ReferencedFrameNumber"))
        found[instance] = (*found.get(instance, ()), *numbers)
    # A list for the whole object says nothing of one frame, unless it has a single entry.
    is_general = derivation is header.tags and sum(len(n) or 1 for n in found.values()) > 1
    return {} if is_general else found
