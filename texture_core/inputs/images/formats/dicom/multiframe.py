"""The volumes that the frames of one DICOM file form."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from texture_core.errors import ImageError
from texture_core.inputs.images.formats.dicom.geometry import pixel_shape, slice_distance
from texture_core.inputs.images.formats.dicom.grouping import by_orientation, split_volumes
from texture_core.inputs.images.formats.dicom.header import DicomHeader
from texture_core.inputs.images.placement import Placement
from texture_core.inputs.images.stacks import Stack, stacked

_DIMENSIONS = (
    ("FrameContentSequence", "StackID"),
    ("FrameContentSequence", "TemporalPositionIndex"),
    ("MREchoSequence", "EffectiveEchoTime"),
    ("MRDiffusionSequence", "DiffusionBValue"),
    ("MRImageFrameTypeSequence", "FrameType"),
    ("CardiacSynchronizationSequence", "NominalCardiacTriggerDelayTime"),
)
_MOST_DIMENSIONS = 6


def stacks_of(header: DicomHeader, places: Sequence[Placement]) -> list[Stack]:
    """A stack for each time point, echo or orientation.

    Frames without positions are taken in their order, if the file says how far apart they are.
    """
    first, count, thickness = places[0], len(places), slice_distance(header)
    has_groups = bool(header.tags.items("PerFrameFunctionalGroupsSequence"))
    if not (first.is_complete and (count == 1 or has_groups)) and (count == 1 or thickness):
        sides = pixel_shape(header, 0)[1] or (1.0, 1.0)
        return [Stack(range(count), np.diag([thickness or min(sides), *sides]))]
    if not has_groups and count > 1:
        raise ImageError(
            "its header does not say how far apart its frames lie, so it may be a video; "
            "read it without images.volumes, or leave it out with images.exclude"
        )
    if count == 1 or not all(place.axes for place in places):
        return [stacked(places, thickness=thickness or 1.0)]
    groups = by_orientation(dict(enumerate(places)))
    stacks = []
    for frames in [one for one in groups if len(one) > 1] or groups:  # less a lone localizer
        dimensions = [_dimensions(header, frame) for frame in frames]
        volumes = split_volumes([places[frame] for frame in frames], dimensions)
        for volume in sorted(volumes, key=lambda own: min(dimensions[k] for k in own)):
            stacks.append(stacked(places, [frames[k] for k in volume], thickness or 1.0))
    return stacks


def _dimensions(header: DicomHeader, frame: int) -> tuple[tuple[object, ...], ...]:
    """What may tell a frame from others in its place. The file's own indices come last."""
    named = ((header.group(group, frame), keyword) for group, keyword in _DIMENSIONS)
    indices = header.group("FrameContentSequence", frame).numbers("DimensionIndexValues")
    return (
        *((tags.numbers(keyword), tags.text(keyword)) for tags, keyword in named),
        *(indices[k : k + 1] for k in range(_MOST_DIMENSIONS)),
    )
