"""The surface that marching cubes draw round a region, and its convex hull.

In a plane the surface is the line of marching squares, so a volume is an area and an area a length.
"""

from __future__ import annotations

import math
from functools import cache, lru_cache
from typing import NamedTuple

import cv2
import numpy as np

from texture_core.kernels import outline
from texture_core.kernels.arrays import Array, Doubles
from texture_core.kernels.jit import DOUBLE, kernel, reads, writes

# The most triangles that one cube holds.
_TRIANGLES = 5
# Rows within this distance are compared, to spare Qhull most of the points that are no corners.
_NEAR = 4
_EMPTY_ROW = -(2**30)
# From a voxel to the mesh's vertices, in z and y. The first lies along x instead.
_STEPS = np.array([(0, 0), (-1, 0), (1, 0), (0, -1), (0, 1)])


class Solid(NamedTuple):
    volume: float
    area: float


def surface(framed: Array, spacing: tuple[float, ...]) -> Solid:
    """What the mesh encloses, and its size, for a region as ``outline.padded`` gives it."""
    if framed.ndim == 2:
        volume, area = _march_squares(framed, *spacing)
    else:
        codes = np.empty(framed.shape[2] - 1, np.uint8)
        volume, area = _march_cubes(framed, _cube_table(spacing), codes)
    return Solid(volume * math.prod(spacing), area)


def hull(framed: Array, spacing: tuple[float, ...]) -> tuple[Solid, float]:
    """The convex hull of the mesh, and the largest distance between two of its corners."""
    if framed.ndim == 2:
        halves = outline.corners(framed).astype(np.int32)
        corners = halves * (spacing[1] / 2, spacing[0] / 2)
        volume = cv2.contourArea(halves) * math.prod(spacing) / 4
        return Solid(volume, cv2.arcLength(corners.astype(np.float32), True)), _longest(corners)

    from scipy.spatial import ConvexHull

    found = ConvexHull(_outermost(framed) * spacing)
    return Solid(found.volume, found.area), _longest(found.points[found.vertices])


@cache
def _triangles() -> Doubles:
    """The triangles in each of the 256 cubes, whose corner (z, y, x) is bit 4z + 2y + x.

    The standard leaves the variant open. Lorensen's gives mirror images the same volume and area.
    """
    from skimage.measure import marching_cubes

    triangles = np.zeros((256, _TRIANGLES, 3, 3))
    for code in range(1, 255):
        cube = (code >> np.arange(8) & 1).reshape(2, 2, 2)
        vertices, faces, *_ = marching_cubes(cube, 0.5, method="lorensen")
        triangles[code, : len(faces)] = vertices[faces]
    return triangles


@lru_cache(maxsize=16)
def _cube_table(spacing: tuple[float, ...]) -> Doubles:
    """Each cube's area, and the volume below its triangles: at z = 0, and for each step in z."""
    first, second, third = np.moveaxis(_triangles(), 2, 0)
    normals = np.cross(second - first, third - first) / 2
    areas = np.linalg.norm(normals * math.prod(spacing) / spacing, axis=2)
    shadows, heights = normals[..., 0], (first + second + third)[..., 0] / 3
    return np.stack([areas, shadows * heights, shadows], axis=1).sum(axis=2)  # type: ignore[no-any-return]


def _outermost(framed: Array) -> Doubles:
    """Some of the mesh's vertices, among which are all the corners of its hull."""
    reach = np.full((len(framed) + 2 * _NEAR, framed.shape[1] + 2 * _NEAR, 2), _EMPTY_ROW, np.int32)
    chosen = np.zeros((*reach.shape, len(_STEPS)), bool)
    _find_reach(framed, reach)
    _choose(reach, _STEPS, chosen)
    z, y, side, step = np.unravel_index(np.flatnonzero(chosen), chosen.shape)
    x = (reach[z, y, side] + (step == 0) / 2) * (2 * side - 1)
    return np.column_stack([z + _STEPS[step, 0] / 2, y + _STEPS[step, 1] / 2, x])


@kernel((reads("uint8"), DOUBLE, DOUBLE))
def _march_squares(framed: Array, height: float, width: float) -> tuple[float, float]:
    """Pixels that touch only at a corner are kept apart."""
    eighths = slanted = level = upright = 0
    for y in range(len(framed) - 1):
        row, below = framed[y], framed[y + 1]
        for x in range(len(row) - 1):
            a, b, c, d = row[x], row[x + 1], below[x], below[x + 1]
            count = int(np.int64(a + b + c + d))
            crossed = (count == 2) & (a == d)
            eighths += 2 if crossed else 2 * count - (count == 1) + (count == 3)
            slanted += 2 if crossed else count & 1
            level += (count == 2) & (a == b)
            upright += (count == 2) & (a == c)
    return eighths / 8, slanted * math.hypot(height, width) / 2 + level * width + upright * height


@kernel((reads("uint8", 3), reads("float64"), writes("uint8", 1)))
def _march_cubes(framed: Array, table: Doubles, codes: Array) -> tuple[float, float]:
    volume = area = 0.0
    for z in range(len(framed) - 1):
        for y in range(framed.shape[1] - 1):
            a, b, c, d = framed[z, y], framed[z, y + 1], framed[z + 1, y], framed[z + 1, y + 1]
            for x in range(len(codes)):
                left = a[x] | b[x] << 2 | c[x] << 4 | d[x] << 6
                codes[x] = left | a[x + 1] << 1 | b[x + 1] << 3 | c[x + 1] << 5 | d[x + 1] << 7
            for x in range(len(codes)):
                if 0 < codes[x] < 255:
                    area += table[codes[x], 0]
                    volume += table[codes[x], 1] + z * table[codes[x], 2]
    return abs(volume), area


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
