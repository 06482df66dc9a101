"""The convex hull of the surface that ``mesh`` draws round a region."""

from __future__ import annotations

import math

import cv2
import numpy as np

from texture_core.kernels import outline
from texture_core.kernels.arrays import Array, Doubles
from texture_core.kernels.jit import kernel, reads, writes
from texture_core.kernels.mesh import Solid

# Rows within this distance are compared, which rules out most points that are no corners.
_NEAR = 4
_EMPTY_ROW = -(2**30)
# From a voxel to the mesh's vertices, in z and y. The first lies along x instead.
_STEPS = np.array([(0, 0), (-1, 0), (1, 0), (0, -1), (0, 1)])


def measure(framed: Array, spacing: tuple[float, ...]) -> tuple[Solid, float]:
    """The hull of a region as ``outline.padded`` gives it, and its largest diameter."""
    if framed.ndim == 2:
        halves = outline.corners(framed).astype(np.int32)
        corners = halves * (spacing[1] / 2, spacing[0] / 2)
        volume = cv2.contourArea(halves) * math.prod(spacing) / 4
        return Solid(volume, cv2.arcLength(corners.astype(np.float32), True)), _longest(corners)
    from scipy.spatial import ConvexHull

    hull = ConvexHull(_outermost(framed) * spacing)
    return Solid(hull.volume, hull.area), _longest(hull.points[hull.vertices])


def _outermost(framed: Array) -> Doubles:
    """The few of the mesh's vertices that can be corners of the hull."""
    reach = np.full((len(framed) + 2 * _NEAR, framed.shape[1] + 2 * _NEAR, 2), _EMPTY_ROW, np.int32)
    chosen = np.zeros((*reach.shape, len(_STEPS)), bool)
    _find_reach(framed, reach)
    _choose(reach, _STEPS, chosen)
    z, y, side, step = np.unravel_index(np.flatnonzero(chosen), chosen.shape)
    outward = 2 * side - 1
    centres = np.column_stack([z, y, outward * reach[z, y, side]])
    vertices: Doubles = centres + np.column_stack([_STEPS[step], outward * (step == 0)]) / 2
    return vertices


@kernel((reads("uint8", 3), writes("int32", 3)))
def _find_reach(framed: Array, reach: Array) -> None:
    """How far each row reaches to the left and to the right: minus its first x, and its last."""
    for z in range(len(framed)):
        for y in range(framed.shape[1]):
            row = framed[z, y]
            left = right = _EMPTY_ROW
            for x in range(len(row)):
                left = max(left, -x if row[x] else _EMPTY_ROW)
                right = max(right, x if row[x] else _EMPTY_ROW)
            reach[z + _NEAR, y + _NEAR, 0], reach[z + _NEAR, y + _NEAR, 1] = left, right


@kernel((reads("int32", 3), reads("int64"), writes("boolean", 4)))
def _choose(reach: Array, steps: Array, chosen: Array) -> None:
    """A row's end is no corner if the line between two other rows' ends reaches as far."""
    for z in range(_NEAR, len(reach) - _NEAR):
        for y in range(_NEAR, reach.shape[1] - _NEAR):
            for side in range(2):
                here = reach[z, y, side]
                hidden = here == _EMPTY_ROW
                for dz in range(_NEAR + 1):
                    for dy in range(-_NEAR if dz else 1, 0 if hidden else _NEAR + 1):
                        both = reach[z + dz, y + dy, side] + reach[z - dz, y - dy, side]
                        hidden |= both >= 2 * here
                for step in range(0 if hidden else len(steps)):
                    beside = reach[z + steps[step, 0], y + steps[step, 1], side]
                    chosen[z, y, side, step] = step == 0 or beside < here


@kernel((reads("float64"),))
def _longest(points: Array) -> float:
    longest = 0.0
    for first in range(len(points)):
        for second in range(first):
            squared = 0.0
            for axis in range(points.shape[1]):
                squared += (points[first, axis] - points[second, axis]) ** 2
            longest = max(longest, squared)
    return math.sqrt(longest)
