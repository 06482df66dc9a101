"""Where DICOM frames lie, and so which frames of a segmentation mark a frame of an image."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from texture_core.errors import ImageError

_SAME_PLACE_MM = 0.05
_PARALLEL = 0.9999


@dataclass(frozen=True, repr=False)
class Placement:
    frames: Mapping[str, tuple[int, ...]]
    """Frame numbers from 1, by SOP instance. An instance with no numbers is meant as a whole."""
    space: str = ""
    """The frame of reference, within which positions can be compared."""
    position: tuple[float, ...] | None = None
    """The position of the first pixel, in millimetres."""
    axes: tuple[float, ...] | None = None
    """The direction along a row, then the direction down a column."""
    spacing: tuple[float, ...] | None = None
    """The millimetres between rows, and then between columns."""
    segment: int = 1

    @property
    def is_complete(self) -> bool:
        """Whether it says where each of the frame's pixels lies."""
        return bool(self.position and self.axes and self.spacing)


def pair_frames(
    marks: Sequence[Placement], frames: Sequence[Placement], count: int, same_patient: bool
) -> list[list[int]]:
    """For each of an image's ``count`` planes, the numbers of the ``marks`` that belong to it.

    References decide, then positions, then order. ``frames`` is empty for an image that is not
    DICOM: it has lost its identity, so it is taken for the one instance that the marks name.
    """
    named = {instance for mark in marks for instance in mark.frames}
    (instance,) = frames[0].frames if frames else named if len(named) == 1 else [""]
    has_positions = bool(frames) and all(one.position for one in (*marks, *frames))
    is_vague = any(not m.frames or (count > 1 and m.frames.get(instance) == ()) for m in marks)
    pairs = _by_reference(marks, instance, count)
    if any(pairs) and not (is_vague and has_positions):
        return pairs
    if has_positions:
        spaces = marks[0].space, frames[0].space
        same_space = spaces[0] == spaces[1] != ""
        if instance in named or same_space or (same_patient and not all(spaces)):
            pairs = _by_position(marks, frames)
            # One slice of a series may lie where the segmentation marks nothing.
            if any(pairs) or (count == 1 and same_space):
                return pairs
    elif not frames or named <= {instance} or (same_patient and count == len(named) == 1):
        return _by_order(marks, count)
    raise ImageError(
        "no frame of this segmentation names the image or lies in its planes; "
        "give the segmentation that was drawn on this image"
    )


def _by_order(marks: Sequence[Placement], count: int) -> list[list[int]]:
    segments: dict[int, list[int]] = {}
    for number, mark in enumerate(marks):
        segments.setdefault(mark.segment, []).append(number)
    if any(len(numbers) != count for numbers in segments.values()):
        raise ImageError(
            f"nothing says which of the image's {count} planes each frame of this segmentation "
            "marks; export it with references to the image, or with its empty frames"
        )
    return [list(numbers) for numbers in zip(*segments.values(), strict=True)]


def _by_reference(marks: Sequence[Placement], instance: str, count: int) -> list[list[int]]:
    """For each of an instance's ``count`` frames, the numbers of the ``marks`` that name it."""
    found: list[list[int]] = [[] for _ in range(count)]
    for number, mark in enumerate(marks):
        if instance in mark.frames:
            for frame in mark.frames[instance] or ([1] if count == 1 else []):
                if 1 <= frame <= count:
                    found[frame - 1].append(number)
    return found


def _by_position(marks: Sequence[Placement], frames: Sequence[Placement]) -> list[list[int]]:
    """For each of ``frames``, the numbers of the ``marks`` that lie in its plane."""
    positions = np.array([mark.position or [np.nan] * 3 for mark in marks])
    normals = np.array([_normal(mark) for mark in marks])
    found = []
    for frame in frames:
        apart, normal = positions - (frame.position or np.nan), _normal(frame)
        same_corner = np.linalg.norm(apart, axis=1) <= _SAME_PLACE_MM
        tilt = abs(normals @ normal)  # NaN where either has no axes, and then corners decide
        same_plane = (abs(apart @ normal) <= _SAME_PLACE_MM) & (tilt >= _PARALLEL)
        found.append(np.flatnonzero(np.where(np.isnan(tilt), same_corner, same_plane)).tolist())
    return found


def on_grid(
    region: NDArray[Any], mark: Placement, frame: Placement, shape: tuple[int, int]
) -> NDArray[Any]:
    """Resample a segmentation's ``region``, which may be cropped or mirrored, onto ``frame``."""
    ours, theirs = _steps(frame), _steps(mark)
    if ours is None or theirs is None or not (frame.position and mark.position):
        return region
    to_mark = np.linalg.pinv(theirs)
    matrix, shift = to_mark @ ours, to_mark @ np.subtract(frame.position, mark.position)
    is_aligned = np.allclose(matrix, np.eye(2), atol=1e-3) and max(abs(shift)) < 0.5
    if is_aligned and region.shape == shape:
        return region
    from scipy.ndimage import affine_transform

    moved = affine_transform(region, matrix, shift, shape, order=0, mode="grid-constant")
    return np.asarray(moved, region.dtype)


def _normal(frame: Placement) -> NDArray[np.float64]:
    axes = np.array(frame.axes or [np.nan] * 6, np.float64)
    return np.asarray(np.cross(axes[:3], axes[3:]), np.float64)


def _steps(frame: Placement) -> NDArray[np.float64] | None:
    """Two columns: the move in the patient to the next row, and to the next column."""
    if not (frame.axes and frame.spacing):
        return None
    return np.asarray(np.transpose([frame.axes[3:], frame.axes[:3]]) * frame.spacing, np.float64)
