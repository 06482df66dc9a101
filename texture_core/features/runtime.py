"""Getting a process ready to extract."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from texture_core.features.families.network import Network
from texture_core.features.families.radiomics import Radiomics
from texture_core.features.family import Family, extract
from texture_core.kernels import cache


def warm_up(families: Iterable[Family]) -> None:
    """Compile or load every kernel that these families can need.

    The first call on a machine fills the cache with all kernels. A module loads for all pixel types
    at once, so one small image reaches the rest. A user's own family might refuse that image,
    and is left out. So is a network, which is slow to load and has no kernels of its own.
    """
    cache.fill()
    colour = np.random.default_rng(0).integers(256, size=(3, 64, 64), dtype=np.uint8)
    ours = [family for family in families if type(family).__module__.startswith("texture_core.")]
    ours = [family for family in ours if not isinstance(family, Network)]
    # A job's range or spacing could leave nothing of this image, or make it huge.
    ours = [Radiomics(bins=8) if isinstance(family, Radiomics) else family for family in ours]
    extract(ours, colour[0], colour=colour)


def kernels_are_cached() -> bool:
    """False when ``warm_up`` is about to compile for the first time, which takes a while."""
    return cache.is_filled()
