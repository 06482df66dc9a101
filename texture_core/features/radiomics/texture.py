"""IBSI's six texture matrices: the tags of their statistics, and the values."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal

import numpy as np

from texture_core import kernels
from texture_core.errors import ImageError
from texture_core.kernels.arrays import Array, Doubles, Mask

# In the standard's order, which is also the kernels'.
_STATISTICS = {
    "cm": "joint_max joint_avg joint_var joint_entr diff_avg diff_var diff_entr sum_avg sum_var "
    "sum_entr energy contrast dissimilarity inv_diff inv_diff_norm inv_diff_mom inv_diff_mom_norm "
    "inv_var corr auto_corr clust_tend clust_shade clust_prom info_corr1 info_corr2",
    "rlm": "sre lre lgre hgre srlge srhge lrlge lrhge glnu glnu_norm rlnu rlnu_norm r_perc "
    "gl_var rl_var rl_entr",
    "szm": "sze lze lgze hgze szlge szhge lzlge lzhge glnu glnu_norm zsnu zsnu_norm z_perc "
    "gl_var zs_var zs_entr",
    "dzm": "sde lde lgze hgze sdlge sdhge ldlge ldhge glnu glnu_norm zdnu zdnu_norm z_perc "
    "gl_var zd_var zd_entr",
    "ngt": "coarseness contrast busyness complexity strength",
    "ngl": "lde hde lgce hgce ldlge ldhge hdlge hdhge glnu glnu_norm dcnu dcnu_norm dc_perc "
    "gl_var dc_var dc_entr dc_energy",
}
MATRICES = tuple(_STATISTICS)
"""Co-occurrence, run length, size zone, distance zone, tone difference and dependence."""
_LONGEST_SIDE = 60_000  # kernels keep lengths in 16 bits
_SCOPES = {"2d": ("2D", "2_5D"), "3d": ("3D",)}


def names(approach: Literal["2d", "3d"], matrices: Sequence[str] = MATRICES) -> list[str]:
    """IBSI's tags, by matrix, then aggregation, then statistic.

    >>> names("3d", ["rlm"])[0]
    'rlm_sre_3D_avg'
    """
    return [
        f"{matrix}_{statistic}_{scope}{directions}"
        for matrix in matrices
        for scope in _SCOPES[approach]
        for directions in (("_avg", "_comb") if matrix in ("cm", "rlm") else ("",))
        for statistic in _STATISTICS[matrix].split()
    ]


def values(
    levels: Array,
    count: int,
    region: Mask,
    approach: Literal["2d", "3d"],
    matrices: Sequence[str] = MATRICES,
) -> Doubles:
    """The values that ``names`` lists, all finite.

    Parameters
    ----------
    levels
        A plane or a volume of integers from 1 to ``count``, with 0 outside the intensity mask.
        Some voxel must be inside, and fewer than 300 million, since kernels count in 32 bits.
    count
        The number of gray levels, at most 65,535.
    region
        The morphological mask, from whose edge the distances of zones are measured.
    approach
        Whether neighbours lie within a slice (``2d``), or in the next slices too (``3d``). A plane
        has only its own four directions, under either.
    matrices
        Some of ``MATRICES``.

    Examples
    --------
    >>> row = np.array([[1, 1, 1, 2]])
    >>> found = dict(zip(names("2d", ["szm"]), values(row, 2, row > 0, "2d", ["szm"])))
    >>> float(found["szm_lze_2D"])  # (3 ** 2 + 1 ** 2) / 2
    5.0
    """
    if max(levels.shape) > _LONGEST_SIDE:
        raise ImageError(
            f"the region's box has {' x '.join(f'{side:,}' for side in levels.shape)} voxels, and "
            f"texture matrices take at most {_LONGEST_SIDE:,} a side; set a coarser `spacing`"
        )
    across = approach == "3d" and levels.ndim == 3
    shape = (-1, *levels.shape[-2:])
    levels, region = levels.reshape(shape), region.reshape(shape)
    measure = kernels.matrices.statistics
    whole = _means([measure(levels, count, region, across, matrices)], matrices)
    scopes = [whole] * len(_SCOPES[approach])
    if approach == "2d" and len(levels) > 1:
        filled = np.flatnonzero(levels.any(axis=(1, 2))).tolist()
        slices = [measure(levels[z, None], count, region[z, None], False, matrices) for z in filled]
        scopes[0] = _means(slices, matrices)
    return np.concatenate([row for name in matrices for scope in scopes for row in scope[name]])


def _means(
    parts: list[dict[str, tuple[Doubles, ...]]], matrices: Sequence[str]
) -> dict[str, list[Doubles]]:
    """For each matrix, the mean row of each of its tables, over the parts of a volume."""
    means: dict[str, list[Doubles]] = {name: [] for name in matrices}
    for name in matrices:
        for tables in zip(*(part[name] for part in parts), strict=True):
            rows = tables[0] if len(tables) == 1 else np.concatenate(tables)
            if not len(rows):
                means[name].append(kernels.matrices.without_neighbours(name))
            else:
                means[name].append(rows[0] if len(rows) == 1 else rows.sum(axis=0) / len(rows))
    return means
