"""The x-ray paper's 25 overlapping tiles."""

from __future__ import annotations

import numpy as np

from texture_core.kernels.arrays import Array

# Each tile is 2 x 2 cells of an 8 x 8 grid: first the 4 x 4 tiles, then the 3 x 3 on their corners.
CELLS = 8
CORNERS = tuple(
    (row, column) for starts in ((0, 2, 4, 6), (1, 3, 5)) for row in starts for column in starts
)


def cut(plane: Array) -> Array:
    """The tiles of a square plane, of shape (25, size / 4, size / 4)."""
    cell = len(plane) // CELLS
    return np.array(
        [plane[y * cell : (y + 2) * cell, x * cell : (x + 2) * cell] for y, x in CORNERS]
    )
