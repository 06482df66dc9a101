"""Whether new images differ from the usual ones by more than chance explains.

Forty slices of one study say little more than one. So each side counts as fewer independent images,
by how often two of them share a study, a plate or a folder, and how alike such images usually are.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from math import log, log1p

import numpy as np

from texture_core.learning.arrays import Floats, Integers

FEWEST_IMAGES = 5
FALSE_ALARMS = 0.02
"""A loose bound on the chance that one test reports drift where there is none."""
CLASS_SHIFT = 0.1
UNFAMILIAR_RISE = 0.05
MEAN_SHIFT = 0.25
"""These are the least changes that matter: two of shares, and one in standard deviations."""
UNFAMILIAR_FLOOR = 0.03
"""The usual unfamiliar share is taken to be at least this.

A model aims at 1%, but a few training images set that limit only roughly.
"""


@dataclass(frozen=True)
class Units:
    """One way in which images arrive together, as a number for each image of two samples."""

    new: Integers
    usual: Integers
    likeness: float
    """The correlation within a unit that is assumed until the usual images show it."""


@dataclass(frozen=True)
class Side:
    """The new images, or the usual ones."""

    images: int
    means: Floats
    """Each class's share, or the one mean of a continuous target; last, the unfamiliar share."""
    sample: Floats
    """Some of the rows that ``means`` is over."""


@dataclass(frozen=True)
class Drift:
    column: int | None = None
    """The class whose share changed most surely, or 0 for a mean that moved."""
    unfamiliar: bool = False


def find_drift(new: Side, usual: Side, units: Sequence[Units], continuous: bool) -> Drift:
    if min(new.images, usual.images, len(usual.sample)) < FEWEST_IMAGES:
        return Drift()
    values, marks = usual.sample[:, :-1], usual.sample[:, -1:]
    alike = [_likeness(values, unit.usual, unit.likeness) for unit in units]
    # Unfamiliar images are rare, so the classes often show better how alike a unit's images are.
    marked_alike = [
        max(known, _likeness(marks, unit.usual, 0))
        for unit, known in zip(units, alike, strict=True)
    ]

    def sizes(likeness: list[float]) -> tuple[float, float]:
        return (
            _independent(new.images, [unit.new for unit in units], likeness),
            _independent(usual.images, [unit.usual for unit in units], likeness),
        )

    now, then = new.means[-1], max(usual.means[-1], UNFAMILIAR_FLOOR)
    is_unfamiliar = now - then >= UNFAMILIAR_RISE and (
        _share_evidence(now, then, *sizes(marked_alike)) > -log(FALSE_ALARMS)
    )
    if continuous:
        shift = abs(new.means[0] - usual.means[0]) / (values.std() or np.inf)
        evidence = [_mean_evidence(shift, *sizes(alike)) if shift >= MEAN_SHIFT else 0]
    else:
        counts = sizes(alike)
        evidence = [
            _share_evidence(now, then, *counts) if abs(now - then) >= CLASS_SHIFT else 0
            for now, then in zip(new.means[:-1], usual.means[:-1], strict=True)
        ]
    has_moved = max(evidence) > log(len(evidence) / FALSE_ALARMS)
    return Drift(int(np.argmax(evidence)) if has_moved else None, bool(is_unfamiliar))


def _likeness(values: Floats, units: Integers, assumed: float) -> float:
    """The intraclass correlation, by analysis of variance, pooled over the columns.

    The oddest tenth of the units is left out, or one night of drift would excuse all later ones.
    The factor at the end makes up for that, and for the doubt of an estimate from few units.
    """
    order = np.argsort(units, kind="stable")
    _, starts, sizes = np.unique(units[order], return_index=True, return_counts=True)
    centred = values[order] - values.mean(axis=0)
    sums = np.add.reduceat(centred, starts)
    between = (sums**2).sum(axis=1) / sizes
    within = np.add.reduceat((centred**2).sum(axis=1), starts) - between
    kept = np.argsort(between)[: len(sizes) - (len(sizes) + 6) // 10]
    images, freedom = sizes[kept].sum(), len(kept) - 1
    if freedom < 2 or images - len(kept) < FEWEST_IMAGES:
        return assumed
    spread = (between[kept].sum() - (sums[kept].sum(axis=0) ** 2).sum() / images) / freedom
    noise = within[kept].sum() / (images - len(kept))
    if noise <= 1e-9 * (centred**2).mean():  # no unit is mixed, perhaps since all images agree
        return 1.0 if (values.shape[1] > 1 and centred.any()) or spread > 1e-9 else assumed
    typical = (images - (sizes[kept] ** 2).sum() / images) / freedom
    found = max(0.0, (spread - noise) / (spread + (typical - 1) * noise))
    return float(min(1, (freedom * found * (1.5 + 4 / freedom) + assumed) / (freedom + 1)))


def _independent(images: int, samples: Sequence[Integers], likeness: Sequence[float]) -> float:
    """The number of independent images that would say as much (Kish's design effect)."""
    effects = [1.0]
    for units, alike in zip(samples, likeness, strict=True):
        sizes = np.unique(units, return_counts=True)[1]
        shared = (sizes * (sizes - 1)).sum() / max(1, len(units) * (len(units) - 1))
        effects.append(1 + (images - 1) * shared * alike)
    return images / max(effects)


def _share_evidence(new: float, usual: float, news: float, usuals: float) -> float:
    """The log of the likelihood ratio of two shares against one."""

    def entropy(share: float) -> float:
        return -sum(part * log(part) for part in (share, 1 - share) if part > 0)

    both = (new * news + usual * usuals) / (news + usuals)
    return (news + usuals) * entropy(both) - news * entropy(new) - usuals * entropy(usual)


def _mean_evidence(shift: float, news: float, usuals: float) -> float:
    """The log of the likelihood ratio of two means, ``shift`` standard deviations apart, to one."""
    return (usuals - 1) / 2 * log1p(shift**2 * news / (news + usuals))
