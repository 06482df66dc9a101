"""How unlike its training images a model finds an image, judged from summaries of them."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from texture_core.learning.arrays import Floats, Integers, Stored, squared_distances, squared_norms
from texture_core.learning.evaluation.splits import Targets
from texture_core.learning.preprocessing.reduction import Reduction, spectrum
from texture_core.learning.rows import Matrix

AXES = 48
AXIS_ROWS = 512
MAX_LEVERAGE = 1 / 3
"""No image, and no linked set's mean, makes up more of any direction that a block's axes span."""
PROBES = 1024
FOLDS = 5
BLOCKS_WEIGHT = 0.6
"""The weight of the distance beside the doubt (see ``Novelty``).

A higher one finds more images from other collections, and fewer of a new class in this one.
"""
CLEAR_SHARE = 0.9
"""A clear case of a class leads the others further than this share of the right predictions do."""
FAMILIAR_SHARE = 0.99
LONGEST_TAIL = 10


@dataclass(frozen=True, eq=False)
class Novelty(Stored):
    """An image's unfamiliarity, which is ``(distance^4 + doubt)^(1/4)``.

    The squared distance is a weighted sum over the blocks, in each of which the directions that
    training images often take count for little. Blocks are taken before PCA, which drops the very
    directions in which strange images differ. The doubt is the square of how far the best class's
    lead falls short of a clear case's. It finds a new class that is much like the known ones.
    The weights are set so that 99% of the training images score 1 or less, when each is measured
    as if neither it nor the images linked to it had been trained on.
    """

    weights: Floats
    axes: Floats | None = None
    """A row for each feature. See ``_common_axes``."""
    lead: float | None = None
    """How far the best class leads in a clear case, or None if there is no doubt to measure."""
    doubt_weight: float | None = None
    references: Floats | None = None
    """Release 0.1.0 kept training images instead, and took the distance to the nearest."""

    def __call__(self, features: Floats, reduction: Reduction, scores: Floats) -> Floats:
        measure = _residuals if self.references is None else _to_nearest
        parts = [measure(p.scaled(features), self._summary[p.columns]) for p in reduction.maps]
        total: Floats = (self.weights @ np.stack(parts)) ** 2
        if self.lead is not None:
            total += _doubts(scores, self.lead) * (self.doubt_weight or 0)
        return total**0.25

    @cached_property
    def _summary(self) -> Floats:
        return np.asarray(self.axes if self.references is None else self.references.T, np.float64)

    @classmethod
    def fit(
        cls,
        features: Matrix,
        rows: Integers,
        targets: Targets,
        reduction: Reduction,
        held_out: Floats,
        seed: int,
    ) -> Novelty:
        """Fit on the training rows. ``held_out`` has their class scores, or NaN where there are
        none.
        """
        random, links = np.random.default_rng(seed), targets.links
        chosen, probes = targets.spread(AXIS_ROWS, seed), random.permutation(len(rows))[:PROBES]
        units = links if np.ptp(links[chosen]) else np.arange(len(rows))
        first = random.permutation(np.unique(units[chosen]))  # so that no fold has them all
        turns = np.arange(units.max() + 1)
        turns[first] = np.arange(len(first))
        folds = turns[units] % FOLDS

        known, probed = features[rows[chosen]], features[rows[probes]]
        axes, parts = [], np.empty((len(reduction.maps), len(probes)))
        for block, distances in zip(reduction.maps, parts, strict=True):
            scaled, others = block.scaled(known), block.scaled(probed)
            axes.append(_common_axes(scaled, links[chosen]))
            for fold in np.unique(folds[probes]):
                kept, tested = folds[chosen] != fold, folds[probes] == fold
                # The block's own centre has seen the probes, which matters when rows are few.
                shift = others[tested].sum(axis=0) / max(len(rows) - tested.sum(), 1)
                fold_axes = _common_axes(scaled[kept] + shift, links[chosen[kept]])
                distances[tested] = _residuals(others[tested] + shift, fold_axes)
        # A block in which most images coincide, as gray ones do in colour, must not drown the rest.
        medians, limits = np.quantile(parts, [0.5, FAMILIAR_SHARE], axis=1, method="higher")
        weights = 1 / np.maximum(medians, limits / LONGEST_TAIL).clip(1e-3)

        weights /= max(_limit(weights @ parts), 1.0)
        stored = np.vstack(axes).astype(np.float16)
        scored = ~np.isnan(held_out[probes, 0])
        scores = held_out[probes[scored]]
        is_right = scores.argmax(axis=1) == targets.codes[probes[scored]]
        if len(targets.counts) < 2 or not is_right.any():
            return cls(weights, stored)

        lead = float(np.quantile(_leads(scores[is_right]), CLEAR_SHARE))
        doubts = _doubts(scores, lead)
        # The floors are for scores that hardly vary: of classes that are far apart, or the same.
        doubt_weight = 1 / max(_limit(doubts), (lead / 10) ** 2, 1e-6)
        limit = _limit(BLOCKS_WEIGHT * (weights @ parts[:, scored]) ** 2 + doubt_weight * doubts)
        limit = max(limit, BLOCKS_WEIGHT)
        return cls(weights * (BLOCKS_WEIGHT / limit) ** 0.5, stored, lead, doubt_weight / limit)


def _limit(values: Floats) -> float:
    return float(np.quantile(values, FAMILIAR_SHARE, method="higher"))


def _common_axes(centred: Floats, links: Integers) -> Floats:
    """``AXES`` columns: principal axes that many rows share, and then zeros.

    Their lengths make ``_residuals`` the Mahalanobis distance of probabilistic PCA, up to a factor.
    """
    # At unit length, no odd image is far enough out to get an axis of its own.
    directions = centred / np.sqrt(squared_norms(centred) + 1e-12)[:, None]
    scatter, axes = spectrum(directions, min(AXES, (centred.shape[1] + 1) // 2))
    loadings = directions @ axes / np.sqrt(scatter + 1e-12)
    _, sets, sizes = np.unique(links, return_inverse=True, return_counts=True)
    by_set = np.zeros((len(sizes), len(scatter)))
    np.add.at(by_set, sets, loadings)
    squares = np.vstack([loadings**2, by_set**2 / sizes[:, None]])
    leverage, common = np.zeros(len(squares)), np.zeros(len(scatter), bool)
    for axis in range(min(len(scatter), centred.shape[1] - 1)):
        common[axis] = (leverage + squares[:, axis]).max() < MAX_LEVERAGE
        leverage += common[axis] * squares[:, axis]
    rest = (len(centred) - scatter[common].sum()) / (centred.shape[1] - common.sum())
    lengths = np.sqrt(1 - np.sqrt(np.clip(rest / (scatter + 1e-12), 1e-4, 1)))
    kept: Floats = (axes * lengths.astype(axes.dtype))[:, common]
    return np.pad(kept, ((0, 0), (0, AXES - common.sum())))


def _residuals(centred: Floats, axes: Floats) -> Floats:
    return squared_norms(centred - centred @ axes @ axes.T)


def _to_nearest(centred: Floats, references: Floats) -> Floats:
    nearest: Floats = squared_distances(centred, references.T).min(axis=1)
    return nearest


def _leads(scores: Floats) -> Floats:
    """The best score's lead over the next, plus its lead over the mean."""
    second, best = np.sort(scores, axis=1)[:, -2:].T
    leads: Floats = 2 * best - second - scores.mean(axis=1)
    return leads


def _doubts(scores: Floats, clear_lead: float) -> Floats:
    shortfalls: Floats = np.maximum(clear_lead - _leads(scores), 0)
    return shortfalls**2
