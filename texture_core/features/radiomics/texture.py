"""IBSI's six texture matrices: the tags of their statistics, and the values."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal

from texture_core.features.radiomics import _plain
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
        It needs no margin. ``uint16`` is read without conversion.
    count
        The number of gray levels, at most 65,535.
    region
        The morphological mask, from whose edge the distances of zones are measured.
    approach
        Whether neighbours lie within a slice (``2d``), or in the next slices too (``3d``).
    matrices
        Some of ``MATRICES``.
    """
    shape = (-1, *levels.shape[-2:])
    return _plain.texture(levels.reshape(shape), count, region.reshape(shape), approach, matrices)
