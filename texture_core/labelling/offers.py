"""Which images to ask about next."""

from __future__ import annotations

import numpy as np

from texture_core.labelling.model import QuickModel
from texture_core.learning.arrays import Floats, squared_distances

POOL = 4000
"""Offers come from a random sample of at most so many unlabelled items."""
RANDOM_SHARE = 0.25


def cluster_centres(vectors: Floats, count: int) -> Floats:
    """By k-means, from the first rows, which are in a random order."""
    centres = vectors[:count].copy()
    for _ in range(10):
        members = np.eye(len(centres), dtype=np.float32)[
            squared_distances(vectors, centres).argmin(axis=1)
        ]
        sizes = members.sum(axis=0)
        centres[sizes > 0] = (members.T @ vectors)[sizes > 0] / sizes[sizes > 0, None]
    return centres


def choose(
    pool: Floats, known: Floats, model: QuickModel | None, count: int
) -> list[tuple[int, str]]:
    """Positions in the pool, each with the reason for it."""
    if model is None:
        typical = squared_distances(cluster_centres(pool, count), pool).argmin(axis=1)
        return [(k, "typical") for k in dict.fromkeys(typical.tolist())]
    return [(k, "unsure") for k in np.argsort(model.predict(pool)[:, 1])[:count].tolist()]
