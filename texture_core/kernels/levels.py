"""Gray levels laid out for the texture matrices: in a frame, and sorted by level."""

from __future__ import annotations

import itertools
from typing import NamedTuple

import numpy as np

from texture_core.kernels import scratch
from texture_core.kernels.arrays import Array
from texture_core.kernels.jit import kernel, reads, writes

LEVELS, PLACES = reads("uint16", 1), reads("uint32", 1)
SHORTS, WORDS, COUNTS = writes("uint16", 1), writes("uint32", 1), writes("int64")
CHUNK = 2048
"""So many voxels are taken through all directions at a time, while they stay in the cache."""
_FORWARD = np.array([way for way in itertools.product((-1, 0, 1), repeat=3) if way > (0, 0, 0)])
DIRECTIONS = {False: _FORWARD[:4], True: _FORWARD}
"""One of each two opposite neighbours, without or with other slices. The last lies farthest."""


class Framed(NamedTuple):
    """A volume with a border of zeros, so that a neighbour is always a fixed step away."""

    levels: Array
    """Flat, and in borrowed space."""
    shape: tuple[int, int, int]
    across: bool
    """Whether neighbours lie in other slices too."""
    steps: Array
    """The flat step of each of the ``DIRECTIONS``."""
    voxels: int
    """How many levels are not 0."""
    highest: int
    """The number of gray levels, whether or not the highest occurs."""

    @classmethod
    def of(cls, volume: Array, count: int, across: bool) -> Framed:
        depth, height, width = volume.shape[0] + 2 * across, *(n + 2 for n in volume.shape[1:])
        levels = in_frame("framed levels", volume, (depth, height, width), across)
        # Kernels do not check their indices.
        if levels.max() > count:
            raise ValueError(f"A gray level lies above the stated number of levels, {count}.")
        steps = DIRECTIONS[across].dot((height * width, width, 1))
        voxels = int(np.count_nonzero(levels))
        return cls(levels, (depth, height, width), across, steps, voxels, count)


def in_frame(name: str, volume: Array, shape: tuple[int, ...], across: bool) -> Array:
    """The volume within a border of zeros, flat, in the borrowed space of this name."""
    framed = scratch.borrow(name, shape, np.uint16)
    framed.fill(0)
    (framed[1:-1] if across else framed)[:, 1:-1, 1:-1] = volume
    return framed.ravel()


def sort(levels: Array, count: int) -> tuple[Array, Array]:
    """The places of all levels but 0. Those of level i are ``places[ends[i - 1] : ends[i]]``."""
    places = scratch.borrow("places", (int(np.count_nonzero(levels)),), np.uint32)
    ends = np.zeros(count + 2, np.int64)
    _sort(levels, ends, places)
    return places, ends[:-1]


@kernel((LEVELS, writes("int64", 1), WORDS))
def _sort(levels: Array, ends: Array, places: Array) -> None:
    for place in range(len(levels)):
        if levels[place]:
            ends[levels[place] + 1] += 1
    for level in range(1, len(ends)):
        ends[level] += ends[level - 1]
    # Each entry now says where its level begins, and moves on to where it ends.
    for place in range(len(levels)):
        level = levels[place]
        if level:
            places[np.uintp(ends[level])] = place
            ends[level] += 1
