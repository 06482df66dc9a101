"""Where a volume's voxels lie, which way up it is shown, and how another volume fits on it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import floor, log10

import numpy as np

from texture_core.errors import ImageError
from texture_core.inputs.images.frames import Array
from texture_core.inputs.images.stacks import Vectors

Block = tuple[slice, ...]
"""Slices, rows and columns."""

_CLEARLY_THICKER = 1.1507
"""No round number, or voxels of 1 x 1 x 1.15 mm would be a tie that each format breaks its way."""
_VOXELS_OFF = 0.25
"""How far apart two files may put one voxel, since each rounds its numbers."""
# The patient's left, back and head, a little askew so that a scan at 45 degrees is no tie.
_LEFT, _BACK, _HEAD = np.array([[1, 0.0031, 0.0053], [0.0071, 1, 0.0023], [0.0043, 0.0089, 1]])
_VIEWS = np.array([[_HEAD, _BACK, _LEFT], [_BACK, -_HEAD, _LEFT], [-_LEFT, -_HEAD, _BACK]])
"""Axial, coronal and sagittal: the way across the slices, down a slice, and to its right."""


@dataclass(frozen=True, repr=False, eq=False)
class Lattice:
    """``steps`` and ``origin`` are as in a ``Stack``."""

    shape: tuple[int, ...]
    steps: Vectors
    origin: Vectors

    @cached_property
    def spacing(self) -> tuple[float, ...]:
        """Slices are as far apart as their planes are, however much the gantry was tilted."""
        normal = np.cross(*self.steps[1:])
        across = abs(self.steps[0] @ normal) / np.linalg.norm(normal)
        return tuple(map(rounded, (across, *np.linalg.norm(self.steps[1:], axis=1))))

    def upright(self) -> Lattice:
        """The same voxels, with their axes as a viewer shows them. A file's order plays no part."""
        lengths = np.linalg.norm(self.steps, axis=1)
        ways = self.steps / lengths[:, np.newaxis]
        second, thickest = np.argsort(lengths)[1:]
        if self.shape.count(1) == 1:
            across = self.shape.index(1)
        elif lengths[thickest] > _CLEARLY_THICKER * lengths[second]:
            across = int(thickest)
        else:
            across = int(abs(ways @ _HEAD).argmax())
        view = _VIEWS[abs(_VIEWS[:, 0] @ ways[across]).argmax()]
        others = sorted({0, 1, 2} - {across}, key=lambda axis: -abs(ways[axis] @ view[1]))
        order = [across, *others]
        shape, steps = np.array(self.shape)[order], self.steps[order]
        is_reversed = (steps * view).sum(axis=1) < 0
        origin = self.origin + (is_reversed * (shape - 1)) @ steps
        return Lattice(tuple(shape.tolist()), np.where(is_reversed[:, None], -steps, steps), origin)

    def fit(self, other: Lattice) -> Fit:
        """How the voxels of a mask fall on these. ``ImageError`` says why they do not."""
        own, normal = self, np.cross(*self.steps[1:])
        if self.shape[0] == 1:  # a lone slice has no step across, so it takes the other's
            across = other.steps[abs(other.steps @ normal).argmax()]
            own = replace(self, steps=np.vstack([across, self.steps[1:]]))
        to_voxels = np.linalg.inv(own.steps)
        moves, start = other.steps @ to_voxels, (other.origin - self.origin) @ to_voxels
        axes = abs(moves * np.linalg.norm(own.steps, axis=1)).argmax(axis=1)
        if other.shape[0] == 1:
            axes[0] = min({0, 1, 2} - set(axes[1:].tolist()))
            moves[0] = np.eye(3)[axes[0]]
        signs = np.sign(moves[range(3), axes])
        drift = moves - np.eye(3)[axes] * signs[:, np.newaxis]
        reach = np.maximum(np.array(other.shape) - 1, 25)
        if len(set(axes.tolist())) < 3 or (reach @ abs(drift)).max() > _VOXELS_OFF:
            raise _misfit(own._difference(other, axes))
        if (off := abs(start - start.round()).max()) > _VOXELS_OFF:
            raise _misfit(f"its voxels are shifted from the image's by {off:.2g} of a voxel")
        first = start.round().clip(-(1 << 40), 1 << 40).astype(int)
        return Fit(axes.tolist(), signs.astype(int).tolist(), first.tolist())

    def _difference(self, other: Lattice, axes: Array) -> str:
        ours, theirs = self.steps[axes], other.steps
        if other.shape[0] == 1:
            ours, theirs = ours[1:], theirs[1:]
        expected, found = np.linalg.norm(ours, axis=1), np.linalg.norm(theirs, axis=1)
        cosine = min(abs((ours * theirs).sum(axis=1) / expected / found).min(), 1)
        if (angle := np.arccos(cosine)) > abs(found / expected - 1).max():
            return f"it is turned by {np.degrees(angle):.2g} degrees from the image"
        return f"its voxel spacing is {sides(found)} mm, and the image's is {sides(expected)} mm"


@dataclass(frozen=True)
class Fit:
    """How the axes of an array run in a lattice."""

    axes: Sequence[int]
    """For each of its axes, the lattice's."""
    signs: Sequence[int]
    """For each of its axes, -1 if it runs against the lattice's."""
    start: Sequence[int]
    """Where its first voxel lies."""

    def block(self, own: Block) -> Block:
        """Where a block of the array lies, which may be outside the lattice."""
        found = {}
        for side, axis, sign in zip(own, self.axes, self.signs, strict=True):
            first = self.start[axis] + (side.start if sign > 0 else 1 - side.stop)
            found[axis] = slice(first, first + side.stop - side.start)
        return found[0], found[1], found[2]

    def frame(self, k: int, shape: tuple[int, ...]) -> Block:
        """Where the array's frame ``k``, which has this shape, lies."""
        return self.block((slice(k, k + 1), slice(0, shape[0]), slice(0, shape[1])))

    def turned(self, values: Array) -> Array:
        """A view of a block's values, as they lie there."""
        flipped = values[:: self.signs[0], :: self.signs[1], :: self.signs[2]]
        return flipped.transpose([self.axes.index(axis) for axis in range(3)])


def rounded(length: float) -> float:
    """The same number, whether a file held it as text or as float32.

    >>> rounded(np.float32(0.977)), rounded(2.99999), rounded(0.683594), rounded(0.57291669)
    (0.977, 3.0, 0.68359375, 0.572916)
    """
    length = float(length)
    # A whole field of view over 512 pixels must stay whole, or resampling would add a point to it.
    if abs((field := round(512 * length)) - 512 * length) <= 2e-6 * field:
        return field / 512
    for digits, slack in ((3, 2e-5), (4, 1e-5)):
        if abs((short := float(f"{length:.{digits}g}")) - length) <= slack * length:
            return short
    # Halving a field of view gives lengths that end in 5, so the turning point lies above that.
    digits = 5 - floor(log10(length / 2))
    return round(length - 0.25 * 10.0**-digits, digits)


def sides(lengths: Sequence[float] | Array) -> str:
    """From the columns to the slices, as viewers list them."""
    return " x ".join(f"{length:.6g}" for length in lengths[::-1])


def _misfit(difference: str) -> ImageError:
    return ImageError(f"it does not fit: {difference}; resample it onto the image's voxels")
