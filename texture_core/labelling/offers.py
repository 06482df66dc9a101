"""Which images to ask about next.

A Gaussian process over the search vectors says how much is still unknown about each image, given
which ones have labels. Each offer is the image whose label would most reduce that, summed over the
images that the model is unsure of. So with no labels the offers are the middles of clusters, later
they lie where classes meet, and one batch never asks the same thing twice.
"""

from __future__ import annotations

import numpy as np
from scipy.linalg import cholesky, solve_triangular

from texture_core.labelling.model import QuickModel
from texture_core.learning.arrays import Floats, Integers, squared_distances

POOL = 20_000
"""Offers come from a random sample of at most so many unlabelled items."""
_CANDIDATES = 1500
_KNOWN = 600
_NOISE = 0.05
_MARGIN = 0.35
"""A lead of this much over the next class makes an image count for 1/e of a tie."""
_EXPLORING = 40
"""For so many labels the offers lean to images with few neighbours, as a rare class's are."""
_LEAN = 4.0


def random_count(count: int, model: QuickModel | None) -> int:
    """Random images teach less, so their share grows only once each class has had a start."""
    if model is None:
        return 0
    return round(count * (0.2 if model.counts.mean() < 10 else 0.4))


def choose(
    pool: Floats, known: Floats, model: QuickModel | None, count: int
) -> list[tuple[int, str]]:
    """Positions in the pool, the most useful first, each with the reason for it.

    The pool is in a random order. ``known`` are the vectors that need not be asked about.
    """
    doubt = need = np.ones(len(pool), np.float32)
    if model:
        scores = model.scorer(pool)
        second, best = np.sort(scores, axis=1)[:, -2:].T
        doubt = np.exp((second - best) / _MARGIN)
        need = doubt / (1 + model.counts[scores.argmax(axis=1)]) ** 0.3
    is_exploring = model is None or len(known) < _EXPLORING
    first = _CANDIDATES if is_exploring else _CANDIDATES // 2
    rest = first + np.argsort(-doubt[first:], kind="stable")[: _CANDIDATES - first]
    rows = np.append(np.arange(len(pool))[:first], rest)

    vectors = np.vstack([pool[rows], known[-_KNOWN:]])
    distances = squared_distances(vectors, vectors)
    distances /= distances.mean() or 1.0
    isolation = _isolation(distances)[: len(rows)]
    worth = need[rows] * isolation ** (_LEAN * is_exploring)
    chosen = _most_telling(_covariance(distances, len(rows)), doubt[rows], worth, count)
    is_odd = is_exploring & (isolation > np.quantile(isolation, 0.8))
    usual = "unsure" if model else "typical"
    return [(int(rows[k]), "unfamiliar" if is_odd[k] else usual) for k in chosen]


def _isolation(distances: Floats) -> Floats:
    """How far each vector must reach to hold a fortieth of the others, beside a typical one.

    It is never below 1, or a large class whose images are all alike would be passed over.
    """
    reach = np.partition(distances, rank := len(distances) // 40, axis=1)[:, rank] + 1e-3
    return np.asarray(reach.clip(*np.quantile(reach, [0.5, 0.99])) / np.median(reach))


def _covariance(distances: Floats, count: int) -> Floats:
    """Among the first ``count`` vectors, once the others have labels."""
    kernel = np.exp(-np.minimum(distances, 30))  # smaller numbers are slow to multiply
    if count == len(kernel):
        return kernel
    among_known = kernel[count:, count:] + _NOISE * np.eye(len(kernel) - count, dtype=kernel.dtype)
    told = solve_triangular(cholesky(among_known, lower=True), kernel[count:, :count], lower=True)
    return np.asarray(kernel[:count, :count] - told.T @ told)


def _most_telling(covariance: Floats, weights: Floats, worth: Floats, count: int) -> Integers:
    """Greedily, the rows whose labels take most off the weighted sum of the variances."""
    chosen = np.empty(min(count, len(covariance)), np.intp)
    weights, variances = weights.astype(covariance.dtype), covariance.diagonal() + _NOISE
    gains = np.square(covariance) @ weights
    # What each choice takes off the covariance is an outer product, which is never formed.
    told = np.zeros((len(chosen), len(covariance)), covariance.dtype)
    for k in range(len(chosen)):
        merits = worth * gains / variances
        merits[chosen[:k]] = -np.inf
        chosen[k] = best = merits.argmax()
        news = (covariance[best] - told[:, best] @ told) / np.sqrt(variances[best])
        weighed = weights * news
        overlap = covariance @ weighed - (told @ weighed) @ told
        gains += news * (news * (news @ weighed) - 2 * overlap)
        variances, told[k] = variances - news**2, news
    return chosen
