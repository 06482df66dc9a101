"""The convex hull of the surface that ``mesh`` draws round a region."""

from __future__ import annotations

import math

import cv2
import numpy as np

from texture_core.kernels import outline
from texture_core.kernels.arrays import Array, Doubles
from texture_core.kernels.jit import helper, kernel, reads, writes
from texture_core.kernels.mesh import Solid

# Rows within this distance are compared, which rules out most points that are no corners.
_NEAR = 4
_GOLDEN = (math.sqrt(5) - 1) / 2
_EMPTY_ROW = -(2**30)
# From a voxel to the mesh's vertices, in z and y. The first lies along x instead.
_STEPS = np.array([(0, 0), (-1, 0), (1, 0), (0, -1), (0, 1)])
# Four vertices of one voxel's mesh, and the faces between them, from which a hull grows.
_SEED = np.array([(0, 0, -1), (0, 0, 1), (0, 1, 0), (1, 0, 0)])
_SEED_FACES = np.array([(0, 1, 2), (0, 3, 1), (0, 2, 3), (1, 3, 2)])


def measure(framed: Array, spacing: tuple[float, ...]) -> tuple[Solid, float]:
    """The hull of a region as ``outline.padded`` gives it, and its largest diameter."""
    if framed.ndim == 2:
        halves = outline.corners(framed).astype(np.int32)
        corners = halves * (spacing[1] / 2, spacing[0] / 2)
        volume = cv2.contourArea(halves) * math.prod(spacing) / 4
        return Solid(volume, cv2.arcLength(corners.astype(np.float32), True)), _longest(corners)
    points, half = _outermost(framed), np.divide(spacing, 2)
    # A hull has fewer than twice as many faces as points, and any point may see all of them.
    faces, planes = np.empty((2 * len(points), 3), np.int64), np.empty((4, 2 * len(points)))
    faces[:4] = _SEED_FACES
    count = _wrap(points, faces, planes, np.empty_like(faces))
    areas = np.linalg.norm(planes[:3, :count].T * (half.prod() / half), axis=1) / 2
    solid = Solid(planes[3, :count].sum() * half.prod() / 6, areas.sum())
    return solid, _longest(points[np.bincount(faces[:count].ravel()).nonzero()] * half)


def _outermost(framed: Array) -> Array:
    """The seed, and then vertices that include all the hull's corners, counted in half voxels."""
    reach = np.full((len(framed) + 2 * _NEAR, framed.shape[1] + 2 * _NEAR, 2), _EMPTY_ROW, np.int32)
    chosen = np.zeros((*reach.shape, len(_STEPS)), bool)
    _find_reach(framed, reach)
    _choose(reach, _STEPS, chosen)
    # In their own order, the points of a flat side would all become corners, and slow the search.
    places = np.flatnonzero(chosen)
    places = places[np.argsort(np.arange(len(places)) * _GOLDEN % 1)]
    z, y, side, step = np.unravel_index(places, chosen.shape)
    outward = 2 * side - 1
    centres = 2 * np.column_stack([z, y, outward * reach[z, y, side]])
    vertices = centres + np.column_stack([_STEPS[step], outward * (step == 0)])
    return np.vstack([centres[0] + _SEED, vertices])


@helper
def _set_plane(points: Array, faces: Array, planes: Doubles, face: int) -> None:
    """A face's outward normal, and its product with the face's points."""
    a, b, c = points[faces[face, 0]], points[faces[face, 1]], points[faces[face, 2]]
    planes[3, face] = 0
    for axis in range(3):
        i, j = (axis + 1) % 3, (axis + 2) % 3
        planes[axis, face] = (b[i] - a[i]) * (c[j] - a[j]) - (b[j] - a[j]) * (c[i] - a[i])
        planes[3, face] += planes[axis, face] * a[axis]


@helper
def _is_seen(planes: Doubles, face: int, z: int, y: int, x: int) -> bool:
    return bool(planes[0, face] * z + planes[1, face] * y + planes[2, face] * x > planes[3, face])


@kernel((reads("int64"), writes("int64"), writes("float64"), writes("int64")))
def _wrap(points: Array, faces: Array, planes: Doubles, seen: Array) -> int:
    """Add one point at a time, in place of the faces that it sees. Returns the number of faces.

    All numbers are whole and far below 2 ** 53, so every test is exact.
    """
    count = len(_SEED_FACES)
    for face in range(count):
        _set_plane(points, faces, planes, face)
    for point in range(len(_SEED), len(points)):
        z, y, x = points[point, 0], points[point, 1], points[point, 2]
        gone, first, last = 0, count, -1
        for face in range(count):  # This loop is vectorised, and spares the next most of its work.
            if _is_seen(planes, face, z, y, x):
                first, last = min(first, face), max(last, face)
        for face in range(last, first - 1, -1):
            if _is_seen(planes, face, z, y, x):
                count -= 1
                for corner in range(3):
                    seen[gone, corner], faces[face, corner] = (
                        faces[face, corner],
                        faces[count, corner],
                    )
                for part in range(4):
                    planes[part, face] = planes[part, count]
                gone += 1
        # An edge that only one of those faces has lies on the rim of the hole.
        for face in range(gone):
            for corner in range(3):
                start, end, shared = seen[face, corner - 1], seen[face, corner], False
                for other in range(gone):
                    for k in range(3):
                        shared |= (seen[other, k - 1] == end) & (seen[other, k] == start)
                if not shared:
                    faces[count, 0], faces[count, 1], faces[count, 2] = start, end, point
                    _set_plane(points, faces, planes, count)
                    count += 1
    return count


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
