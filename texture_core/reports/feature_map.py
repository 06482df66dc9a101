"""A 2-D map of the search vectors, by t-SNE."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from texture_core.archive.archive import Archive

_MAX_POINTS = 1500
_MIN_POINTS = 5


@dataclass(frozen=True)
class Point:
    id: str
    label: str
    """The given label, or else the prediction; "" without either."""
    is_given: bool
    x: float
    y: float
    """Both from 0 to 1."""


def feature_map(archive: Archive) -> list[Point]:
    from sklearn.manifold import TSNE

    images, halves = archive.sample(_MAX_POINTS)
    rows, vectors = images.to_pandas(), halves.astype(np.float32)
    if len(rows) < _MIN_POINTS or not np.ptp(vectors, axis=0).any():
        return []
    start = "pca" if vectors.shape[1] > 1 else "random"
    layout = TSNE(perplexity=min(30, len(rows) / 4), init=start, max_iter=500, random_state=0)
    places = layout.fit_transform(vectors)
    places = (places - places.min(axis=0)) / np.maximum(np.ptp(places, axis=0), 1e-9)
    return [
        Point(image_id, label or prediction, bool(label), float(x), float(y))
        for image_id, label, prediction, (x, y) in zip(
            rows["id"], rows["label"], rows["prediction"], places, strict=True
        )
    ]
