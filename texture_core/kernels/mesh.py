"""The surface that marching cubes draw round a region.

In a plane the surface is the line of marching squares, so a volume is an area and an area a length.
"""

from __future__ import annotations

import math
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np

from texture_core.kernels.arrays import Array, Doubles
from texture_core.kernels.jit import DOUBLE, kernel, reads, writes

# The most triangles that one cube holds.
_TRIANGLES = 5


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
