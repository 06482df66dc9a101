"""Gray levels laid out for the texture matrices: in a frame, and sorted by level.

Visiting the voxels level by level gives a matrix one row at a time. No matrix is ever held whole,
so time and memory do not grow with the square of the number of levels.
"""

from __future__ import annotations

import itertools
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from texture_core.kernels import scratch
from texture_core.kernels.arrays import Array
from texture_core.kernels.jit import kernel, reads, writes

LEVELS, PLACES, COUNTS = reads("uint16", 1), reads("uint32", 1), writes("int64")
CHUNK = 2048
"""So many voxels are taken through all directions at a time, while they stay in the cache."""


class Frame(NamedTuple):
    """A volume with a border of zeros, so that a neighbour is always a fixed step away."""

    shape: tuple[int, ...]
    inside: tuple[slice, ...]
    steps: Array
    """The flat step forward in each direction, in the order of ``directions``."""

    def holding(self, name: str, values: Array) -> Array:
        """The framed values, flat, in borrowed space."""
        framed = scratch.borrow(name, self.shape, np.uint16)
        framed.fill(0)
        framed[self.inside] = values
        return framed.ravel()


def directions(across: bool) -> Array:
    """One of each two opposite neighbours: 4 in a slice, or 13. The nearest come first."""
    steps = itertools.product((0, 1) if across else (0,), (-1, 0, 1), (-1, 0, 1))
    return np.array(sorted((step for step in steps if step > (0, 0, 0)), key=np.count_nonzero))


@lru_cache(maxsize=2)
def _directions(across: bool) -> Array:
    return directions(across)


def frame(shape: tuple[int, ...], across: bool) -> Frame:
    """The frame for a volume, whose neighbours lie ``across`` slices or only within them."""
    depth, height, width = shape[0] + 2 * across, shape[1] + 2, shape[2] + 2
    if depth * height * width >= 2**31:
        raise ValueError(f"A region of {shape} voxels is too large for the texture matrices.")
    inner = slice(1, -1)
    inside = (inner if across else slice(None), inner, inner)
    return Frame(
        (depth, height, width), inside, _directions(across).dot((height * width, width, 1))
    )


def histogram(levels: Array, count: int) -> Array:
    """Where each level's places end among the sorted ones. Level 0 has none."""
    ends = np.zeros(count + 1, np.int64)
    if not _count(levels, ends):
        raise ValueError(f"A gray level lies above the stated number of levels, {count}.")
    return ends


def sort(levels: Array, ends: Array) -> Array:
    """The places of all levels but 0: those of level i are ``places[ends[i - 1] : ends[i]]``."""
    places = scratch.borrow("places by level", (int(ends[-1]),), np.uint32)
    _place(levels, ends.copy(), places)
    return places


@kernel((LEVELS, writes("int64", 1)))
def _count(levels: Array, ends: Array) -> bool:
    for place in range(len(levels)):
        level = levels[place]
        if level:
            if level >= len(ends):
                return False
            ends[level] += 1
    for level in range(1, len(ends)):
        ends[level] += ends[level - 1]
    return True


@kernel((LEVELS, writes("int64", 1), writes("uint32", 1)))
def _place(levels: Array, ends: Array, places: Array) -> None:
    # The places of a level begin where those of the level below end.
    for place in range(len(levels)):
        level = levels[place]
        if level:
            below = np.uintp(level - 1)
            places[np.uintp(ends[below])] = place
            ends[below] += 1
