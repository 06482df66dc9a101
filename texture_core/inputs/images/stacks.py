"""Which frames of a series form a volume, and where its voxels lie.

A reader gives ``Series.stacks``, and needs to know nothing of how a volume is turned or masked.
Positions are in millimetres, in DICOM's axes: towards the patient's left, back and head.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from texture_core.errors import ImageError
from texture_core.inputs.images.placement import Placement

Vectors = NDArray[np.float64]

_ROUNDING_MM = 0.11
"""How far a gap may be off because positions were written with one decimal."""
_MILLIMETRES = {
    **dict.fromkeys(("m", "meter", "metre"), 1e3),
    **dict.fromkeys(("cm", "centimeter", "centimetre"), 10.0),
    **dict.fromkeys(("mm", "millimeter", "millimetre"), 1.0),
    **dict.fromkeys(("um", "μm", "\\u00b5m", "micron", "micrometer", "micrometre"), 1e-3),
    **dict.fromkeys(("nm", "nanometer", "nanometre"), 1e-6),
    **dict.fromkeys(("å", "\\u00c5", "angstrom"), 1e-7),
    **dict.fromkeys(("pm", "picometer", "picometre"), 1e-9),
}


@dataclass(frozen=True, repr=False, eq=False)
class Stack:
    frames: Sequence[int]
    """The numbers of its frames in their series, from one end of the volume to the other."""
    steps: Vectors = field(default_factory=lambda: np.eye(3))
    """Three rows: the move to the next frame, to the next row, and to the next column."""
    origin: Vectors | None = None
    """The centre of the first voxel. Without one, only the lengths of ``steps`` mean anything."""


def millimetres(unit: object) -> float | None:
    """A unit's length in millimetres. Inches give None, as they only state a size in print.

    >>> millimetres("µm"), millimetres("Microns"), millimetres("pixel")
    (0.001, 0.001, None)
    """
    name = str(unit).strip().casefold()
    return _MILLIMETRES.get(name.removesuffix("s") if len(name) > 4 else name)


def stacked(
    placements: Sequence[Placement],
    frames: Sequence[int] | None = None,
    thickness: float = 1.0,
    names: Sequence[str] = (),
) -> Stack:
    """Stack DICOM ``frames``, by default all of them, in the order of their positions.

    ``ImageError`` says why they do not form an even stack. ``thickness`` is the step for a single
    frame, and ``names`` are the frames' files, for messages.
    """
    numbers = np.array(range(len(placements)) if frames is None else frames)
    slices = [placements[number] for number in numbers]
    if not all(one.is_complete for one in slices):
        raise ImageError(
            "its slices do not all give their position, orientation and pixel spacing, "
            "so they cannot be stacked; export them again, or read them without images.volumes"
        )
    axes = np.array([one.axes for one in slices]).reshape(-1, 2, 3)[:, ::-1]
    spacings = np.array([one.spacing for one in slices])
    if np.ptp(axes, axis=0).max() > 2e-3:
        raise ImageError("its slices are not parallel; read them without images.volumes")
    if np.ptp(spacings, axis=0).max() > 1e-3 * spacings.max():
        raise ImageError("its slices differ in pixel spacing; read them without images.volumes")
    normal = np.cross(axes[0, 1], axes[0, 0])
    if np.linalg.norm(normal) < 0.5:
        raise ImageError("the orientation of its slices is invalid; export them again")
    normal /= np.linalg.norm(normal)
    positions = np.array([one.position for one in slices])
    order = np.argsort(positions @ normal, kind="stable")
    positions = positions[order]
    files = [f" ({names[number]})" if names else "" for number in numbers[order]]
    across = _even_step(positions, normal, files) if len(order) > 1 else normal * thickness
    within = axes[0] * (spacings[0] / np.linalg.norm(axes[0], axis=1))[:, np.newaxis]
    return Stack(numbers[order].tolist(), np.vstack([across, within]), positions[0])


def _even_step(positions: Vectors, normal: Vectors, files: list[str]) -> Vectors:
    """The move from each slice to the next. Under a tilted gantry it goes sideways too."""
    gaps, count = np.diff(positions @ normal), len(positions)
    usual = np.sort(gaps)[(len(gaps) - 1) // 2]
    if (doubled := np.flatnonzero(gaps <= max(0.1 * usual, 1e-4))).size:
        k = doubled[0]
        raise ImageError(
            f"a slice is doubled: slices {k + 1}{files[k]} and {k + 2}{files[k + 1]} of {count} "
            "lie in the same place; remove the duplicate, or keep each acquisition apart"
        )
    slack = max(0.02 * usual, min(_ROUNDING_MM, 0.25 * usual))
    if (odd := np.flatnonzero(abs(gaps - usual) > slack)).size:
        ratio = gaps[odd[0]] / usual
        is_missing = ratio > 1.5 and abs(ratio - round(ratio)) < 0.25
        fault = "a slice is missing" if is_missing else "slices are unevenly spaced, or missing"
        raise ImageError(
            f"{fault}: the gap after slice {odd[0] + 1} of {count}{files[odd[0]]} is {ratio:.2g} "
            "times the usual one; copy or export the whole series again, with even spacing"
        )
    step: Vectors = (positions[-1] - positions[0]) / (count - 1)
    astray = positions - positions[0] - np.outer(np.arange(count), step)
    if np.linalg.norm(astray, axis=1).max() > max(_ROUNDING_MM, 0.25 * usual):
        raise ImageError(
            "its slices do not lie evenly along one line; read them without images.volumes"
        )
    return step
