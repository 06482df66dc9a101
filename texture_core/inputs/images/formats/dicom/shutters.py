"""Display shutters, which cover the parts of a frame that were outside the beam or the field."""

from __future__ import annotations

import numpy as np

from texture_core.inputs.images.formats.dicom.header import Tags, guarded
from texture_core.inputs.images.frames import Mask

_SIDES = ("LeftVertical", "RightVertical", "UpperHorizontal", "LowerHorizontal")
_FARTHEST = 1 << 16


def uncovered(tags: Tags, shape: tuple[int, int], aspect: float) -> Mask | None:
    """What all the shutters leave open; None where that is everything.

    A shutter that is incomplete or covers everything is a writer's placeholder, and is ignored.
    """
    regions = [
        region
        for kind in tags.text("ShutterShape").upper().split("\\")
        if (region := _region(kind.strip(), tags, shape, aspect)) is not None and region.any()
    ]
    if not regions:
        return None
    common: Mask = np.logical_and.reduce(regions)
    return None if common.all() else common


def _region(kind: str, tags: Tags, shape: tuple[int, int], aspect: float) -> Mask | None:
    """DICOM counts rows and columns from 1, and a shutter's edge is open."""
    if not kind:
        return None
    rows, columns = np.ogrid[1 : shape[0] + 1, 1 : shape[1] + 1]
    if kind == "RECTANGULAR":
        left, right, upper, lower = (
            tags.integer(f"Shutter{side}Edge", default)
            for side, default in zip(_SIDES, (1, shape[1], 1, shape[0]), strict=True)
        )
        return (left <= columns) & (columns <= right) & (upper <= rows) & (rows <= lower)
    if kind == "CIRCULAR":
        centre, radius = (
            tags.numbers("CenterOfCircularShutter"),
            tags.numbers("RadiusOfCircularShutter"),
        )
        if len(centre) == 2 and radius and radius[0] > 0:  # the radius is counted along a row
            return np.asarray(
                np.hypot((rows - centre[0]) * aspect, columns - centre[1]) <= radius[0]
            )
    if kind == "POLYGONAL":
        return _polygon(tags.numbers("VerticesOfThePolygonalShutter"), shape)
    return _bitmap(tags, shape) if kind == "BITMAP" else None


def _polygon(vertices: tuple[float, ...], shape: tuple[int, int]) -> Mask | None:
    import cv2

    if len(vertices) < 6 or len(vertices) % 2:
        return None
    corners = np.reshape(vertices, (-1, 2))[:, ::-1].clip(-_FARTHEST, _FARTHEST) - 1
    return np.asarray(cv2.fillPoly(np.zeros(shape, np.uint8), [corners.astype(np.int32)], 1) > 0)


def _bitmap(tags: Tags, shape: tuple[int, int]) -> Mask | None:
    """An overlay of the frame's size, which is set where the frame is covered."""
    group = tags.integer("ShutterOverlayGroup")
    if (group, 0x3000) not in tags.dataset:
        return None
    with guarded():
        covered = tags.dataset.overlay_array(group)
    return np.asarray(covered == 0) if covered.shape == shape else None
