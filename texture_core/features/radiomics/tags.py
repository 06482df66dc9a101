"""IBSI's tags for the values of `radiomics`, and the names that choose some of them."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from functools import cache, lru_cache
from typing import Literal, NamedTuple

import numpy as np

from texture_core.features.radiomics import morphology, texture
from texture_core.kernels.arrays import Array

Approach = Literal["2d", "3d"]

# In the order of `kernels.statistics.first_order`.
STATISTICS = (
    *("mean", "var", "skew", "kurt", "median", "min", "p10", "p90", "max", "iqr", "range"),
    *("mad", "rmad", "medad", "cov", "qcod", "energy", "rms"),
)
HISTOGRAM = (
    *STATISTICS[:-2],
    *("mode", "entropy", "uniformity", "max_grad", "max_grad_g", "min_grad", "min_grad_g"),
)


class Selection(NamedTuple):
    """Some tags, in their usual order."""

    tags: tuple[str, ...]
    groups: Mapping[str, int]
    """The groups that must be computed, each with the number of its tags that are wanted."""
    places: Array
    """Where the tags are among all the values of those groups."""


@cache
def choices(approach: Approach) -> Mapping[str, list[str]]:
    """What each name in `features` stands for.

    >>> choices("3d")["cm_contrast"]
    ['cm_contrast_3D_avg', 'cm_contrast_3D_comb']
    """
    found = defaultdict(list)
    for tag in _all(approach):
        statistic, *aggregation = re.split(r"(?=_(?:2D|2_5D|3D))", tag)
        for name in {_group(tag), _group(tag) + "".join(aggregation), statistic, tag}:
            found[name].append(tag)
    return dict(sorted(found.items()))


@lru_cache(maxsize=256)
def select(approach: Approach, names: tuple[str, ...] | None) -> Selection:
    every = _all(approach)
    wanted = set(every) if names is None else {t for n in names for t in choices(approach)[n]}
    tags = tuple(tag for tag in every if tag in wanted)
    groups = Counter(map(_group, tags))
    computed = [tag in wanted for tag in every if _group(tag) in groups]
    return Selection(tags, groups, np.flatnonzero(computed))


def _all(approach: Approach) -> list[str]:
    plain = {"morph": morphology.NAMES, "stat": STATISTICS, "ih": HISTOGRAM}
    return [f"{group}_{name}" for group in plain for name in plain[group]] + texture.names(approach)


def _group(tag: str) -> str:
    return tag.partition("_")[0]
