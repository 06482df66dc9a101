"""Getting a process ready to extract."""

from __future__ import annotations

from collections.abc import Iterable
from functools import lru_cache

import numpy as np

from texture_core import kernels
from texture_core.features.families.network import Network
from texture_core.features.families.radiomics import Radiomics
from texture_core.features.family import Family, extract
from texture_core.features.registry import FAMILIES
from texture_core.kernels import cache


def warm_up(families: Iterable[Family]) -> None:
    """Compile or load every kernel that these families can need, and no others.

    A module loads for all pixel types at once, so one small image reaches them all. A user's own
    family might refuse that image, and is left out. So is a network, which is slow to load and has
    no kernels of its own.
    """
    _warm_up(tuple(f for f in families if type(f).__module__.startswith("texture_core.")))


@lru_cache(maxsize=16)
def _warm_up(families: tuple[Family, ...]) -> None:
    """It is remembered, since a worker asks before every batch."""
    _ = kernels.luminance, kernels.intensity, kernels.strays  # reading an image can need these
    tried = [family for family in families if not isinstance(family, Network)]
    # A job's range or spacing could leave nothing of this image, or make it huge.
    tried = [Radiomics(bins=8, spacing=1.5) if isinstance(f, Radiomics) else f for f in tried]
    colour = np.random.default_rng(0).integers(256, size=(3, 64, 64), dtype=np.uint8)
    channels = 2 if any(family.takes == "channels" for family in tried) else 1
    extract(tried, colour[:channels], colour=colour)
    cache.mark_ready_for(_purposes(family.kind for family in families))


def kernels_are_cached(kinds: Iterable[str]) -> bool:
    """False when ``warm_up`` is about to compile for these kinds of family, which takes a while."""
    return cache.is_ready_for(_purposes(kinds))


def _purposes(kinds: Iterable[str]) -> list[str]:
    return ["reading", *(kind for kind in kinds if kind in FAMILIES)]
