"""How far an image lies from everything that a model was trained on."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from texture_core.learning.arrays import Floats, Integers, Stored, squared_distances
from texture_core.learning.reduction import Reduction
from texture_core.learning.splits import Targets

REFERENCES = 512
PROBES = 1024
FAMILIAR_SHARE = 0.99


@dataclass(frozen=True, eq=False)
class Novelty(Stored):
    references: Floats
    typical: Floats
    limit: float

    def __call__(self, features: Floats, reduction: Reduction) -> Floats:
        distances = _distances(features, self.references, reduction)
        return distances.min(axis=2).mean(axis=0) / self.limit

    @classmethod
    def fit(
        cls, features: Floats, rows: Integers, targets: Targets, reduction: Reduction, seed: int
    ) -> Novelty:
        references = features[rows[targets.spread(REFERENCES, seed)]]
        return cls(references, np.ones(1), 1.0)


def _distances(features: Floats, references: Floats, reduction: Reduction) -> Floats:
    references = references.astype(features.dtype)
    return np.stack(
        [squared_distances(p.scaled(features), p.scaled(references)) for p in reduction.maps]
    )
