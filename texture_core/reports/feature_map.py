"""A 2-D map of the search vectors, by t-SNE."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from threadpoolctl import threadpool_limits

from texture_core.archive.archive import Archive
from texture_core.learning.arrays import Floats

_MAX_POINTS = 1500
_MIN_POINTS = 5


@dataclass(frozen=True)
class Point:
    """One image on the map. ``x`` and ``y`` run from 0 to 1."""

    id: str
    label: str
    """The given label, or else the prediction; "" without either."""
    is_given: bool
    x: float
    y: float


def layout(vectors: Floats) -> Floats:
    """Place each vector in the unit square. Vectors that are too few, or all equal, form a line."""
    from sklearn.manifold import TSNE

    if not _can_be_mapped(vectors):
        return np.linspace([0, 0.5], [1, 0.5], len(vectors))
    start = "pca" if vectors.shape[1] > 1 else "random"
    tsne = TSNE(perplexity=min(30, len(vectors) / 4), init=start, max_iter=500, random_state=0)
    # Threads would wait for each other at every step, which on a busy machine takes far longer.
    with threadpool_limits(1, "openmp"):
        places = tsne.fit_transform(vectors)
    return np.asarray((places - places.min(axis=0)) / np.maximum(np.ptp(places, axis=0), 1e-9))


def _can_be_mapped(vectors: Floats) -> bool:
    return len(vectors) >= _MIN_POINTS and bool(np.ptp(vectors, axis=0).any())


def feature_map(archive: Archive) -> list[Point]:
    images, halves = archive.sample(_MAX_POINTS)
    rows, vectors = images.to_pandas(), halves.astype(np.float32)
    if not _can_be_mapped(vectors):
        return []
    places = layout(vectors)
    return [
        Point(image_id, label or prediction, bool(label), float(x), float(y))
        for image_id, label, prediction, (x, y) in zip(
            rows["id"], rows["label"], rows["prediction"], places, strict=True
        )
    ]
