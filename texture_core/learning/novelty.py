"""How far an image lies from everything that a model was trained on."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from texture_core.learning.arrays import Floats, Integers, Stored, squared_distances
from texture_core.learning.evaluation.splits import Targets
from texture_core.learning.preprocessing.reduction import Reduction

REFERENCES = 512
PROBES = 1024
FAMILIAR_SHARE = 0.99


@dataclass(frozen=True, eq=False)
class Novelty(Stored):
    """The root of a weighted sum of each block's squared distance to the nearest reference.

    Blocks are compared before PCA, which drops the very directions in which strange images differ.
    The weights put 99% of the training images, each kept from its own linked set, at or below 1.
    """

    references: Floats
    """Scaled features of a sample of the training images."""
    weights: Floats

    def __call__(self, features: Floats, reduction: Reduction) -> Floats:
        nearest = [
            squared_distances(part.scaled(features), self._exact[:, part.columns]).min(axis=1)
            for part in reduction.maps
        ]
        distance: Floats = np.sqrt(self.weights @ np.stack(nearest))
        return distance

    @cached_property
    def _exact(self) -> Floats:
        return self.references.astype(np.float64)

    @classmethod
    def fit(
        cls, features: Floats, rows: Integers, targets: Targets, reduction: Reduction, seed: int
    ) -> Novelty:
        chosen = targets.spread(REFERENCES, seed)
        probes = np.random.default_rng(seed).permutation(len(rows))[:PROBES]
        hidden = targets.links[probes, None] == targets.links[chosen]
        if hidden.all(axis=1).any():  # one linked set holds every reference
            hidden = probes[:, None] == chosen
        known, probed = features[rows[chosen]], features[rows[probes]]
        references = [part.scaled(known) for part in reduction.maps]
        nearest = np.stack(
            [
                squared_distances(part.scaled(probed), scaled).min(1, where=~hidden, initial=np.inf)
                for part, scaled in zip(reduction.maps, references, strict=True)
            ]
        ).astype(np.float64)
        # The floors are for images that coincide; a block's total variance is 1.
        weights = 1 / np.maximum(np.median(nearest, axis=1), 1e-3)
        limit = max(float(np.quantile(weights @ nearest, FAMILIAR_SHARE, method="higher")), 1.0)
        return cls(np.hstack(references).astype(np.float16), weights / limit)
