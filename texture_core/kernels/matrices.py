"""The statistics of IBSI's six texture matrices, for one volume or one slice."""

from __future__ import annotations

from collections.abc import Collection

import numpy as np

from texture_core.kernels import cooccurrence, directional, neighbourhoods, zones
from texture_core.kernels.arrays import Array, Doubles, Mask
from texture_core.kernels.levels import frame, histogram, sort


def statistics(
    volume: Array, count: int, region: Mask, across: bool, wanted: Collection[str]
) -> dict[str, tuple[Doubles, ...]]:
    """For each wanted matrix, by IBSI's tag, a table of statistics with a row for each matrix.

    Co-occurrence and run length have two tables: the directions, and then all of them merged. A
    matrix that counts nothing has no row. If not ``across``, the slices' matrices are merged.
    """
    layout = frame(volume.shape, across)
    levels, steps = layout.holding("framed levels", volume), layout.steps
    ends = histogram(levels, count)
    found: dict[str, tuple[Doubles, ...]] = {}
    if "cm" in wanted or "rlm" in wanted:
        places = sort(levels, ends)
        if "cm" in wanted:
            found["cm"] = directional.pairs(levels, steps, places, ends)
        if "rlm" in wanted:
            found["rlm"] = directional.runs(levels, steps, places, ends, max(volume.shape))
        del places  # The zones need the room.
    if "szm" in wanted or "dzm" in wanted:
        depth = zones.depths(layout, levels, region) if "dzm" in wanted else levels
        by_size, by_distance = zones.statistics(levels, steps, ends, depth)
        found["szm"], found["dzm"] = (by_size,), (by_distance,)
    if "ngt" in wanted or "ngl" in wanted:
        tones, dependence = neighbourhoods.statistics(levels, steps, ends)
        found["ngt"], found["ngl"] = (tones,), (dependence,)
    return found


def without_neighbours(matrix: str) -> Doubles:
    """What stands for ``cm`` or ``ngt`` where no two voxels touch: a flat region of level 1."""
    if matrix == "cm":
        flat: Doubles = cooccurrence.statistics(np.zeros((1, 1, 1), np.int64))[0]
        return flat
    return np.array([neighbourhoods.COARSEST, 0, 0, 0, 0])
