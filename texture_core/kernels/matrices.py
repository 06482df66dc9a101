"""The statistics of IBSI's six texture matrices, for one volume or one slice."""

from __future__ import annotations

from collections.abc import Collection

import numpy as np

from texture_core.kernels import cooccurrence, directional, neighbourhoods, zones
from texture_core.kernels.arrays import Array, Doubles, Mask
from texture_core.kernels.levels import Framed


def statistics(
    volume: Array, count: int, region: Mask, across: bool, wanted: Collection[str]
) -> dict[str, tuple[Doubles, ...]]:
    """For each wanted matrix, by IBSI's tag, a table of statistics with a row for each matrix.

    Co-occurrence and run length have two tables: the directions, and then all of them merged. A
    matrix that counts nothing has no row. If not ``across``, the slices' matrices are merged.
    """
    framed = Framed.of(volume, count, across)
    found: dict[str, tuple[Doubles, ...]] = {}
    found |= directional.statistics(framed, "cm" in wanted, "rlm" in wanted)
    if "szm" in wanted or "dzm" in wanted:
        # Without distances, any array of the right size will do for the depths.
        depth = zones.depths(framed, region) if "dzm" in wanted else framed.levels
        by_size, by_distance = zones.statistics(framed, depth)
        found["szm"], found["dzm"] = (by_size,), (by_distance,)
    if "ngt" in wanted or "ngl" in wanted:
        tones, dependence = neighbourhoods.statistics(framed)
        found["ngt"], found["ngl"] = (tones,), (dependence,)
    return found


def without_neighbours(matrix: str) -> Doubles:
    """What stands for ``cm`` or ``ngt`` where no two voxels touch: a flat region of level 1."""
    if matrix == "cm":
        flat: Doubles = cooccurrence.statistics(np.zeros((1, 1, 1), np.int64))[0]
        return flat
    return np.array([neighbourhoods.COARSEST, 0, 0, 0, 0])
