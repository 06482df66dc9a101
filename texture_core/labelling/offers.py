"""Which images to ask about next.

A Gaussian process says how much is still unknown about each image, given which ones have labels,
so no batch asks one thing twice. Under a kernel of short walks between neighbours, the least known
images lie in small groups that keep apart, as a rare class does. Under a smooth kernel, the others
are those that tell most about the images that the model is unsure of.
"""

from __future__ import annotations

import numpy as np
from scipy.linalg import cholesky, solve_triangular
from scipy.sparse import csr_array

from texture_core.labelling.model import QuickModel
from texture_core.learning.arrays import Flags, Floats, Integers, squared_distances, squared_norms
from texture_core.learning.preprocessing.reduction import spectrum

POOL = 20_000
"""Offers come from a random sample of at most so many unlabelled items."""
_CANDIDATES = 1500
_KNOWN = 600
_NOISE = 0.05
_MARGIN = 0.35
"""A lead of this much over the next class makes an image count for 1/e of a tie."""
_EXPLORING = 36
"""For so many labels all offers look for classes not yet seen, and from then on a tenth do."""
_NEIGHBOURS = 10


def random_count(count: int, model: QuickModel | None) -> int:
    """How many of a batch to draw at random. They teach less, so early batches have few."""
    if model is None or model.counts.sum() < _EXPLORING:
        return 0
    return round(count * (0.2 if model.counts.mean() < 10 else 0.4))


def choose(
    pool: Floats, known: Floats, model: QuickModel | None, count: int
) -> list[tuple[int, str]]:
    """Positions in the pool, each with the reason for it.

    The pool is in a random order. ``known`` are the vectors that need not be asked about.
    """
    doubt = need = novelty = np.ones(len(pool), np.float32)
    if model:
        scores = model.scorer(pool)
        second, best = np.sort(scores, axis=1)[:, -2:].T
        scarcity = (1 + model.counts[scores.argmax(axis=1)]) ** -0.5
        doubt = np.exp((second - best) / _MARGIN)
        need, novelty = scarcity * doubt, scarcity * np.exp(-2 * best.clip(-1, 1))
    is_exploring = model is None or len(known) < _EXPLORING
    first = _CANDIDATES if is_exploring else _CANDIDATES // 2
    rest = first + np.argsort(-doubt[first:], kind="stable")[: _CANDIDATES - first]
    rows = np.append(np.arange(len(pool))[:first], rest)

    vectors = np.vstack([pool[rows], known[-_KNOWN:]])
    is_open, cosines = np.arange(len(vectors)) < len(rows), _cosines(vectors)

    rarity = _isolation(vectors)[: len(rows)] ** 3 * novelty[rows]
    number = count if is_exploring else round(count / 10)
    odd = _least_known(_covariance(_walks(cosines), is_open), rarity, number)
    is_open[odd] = False
    left = np.delete(rows, odd)
    covariance = _covariance(np.exp(cosines - 1), is_open)
    usual = left[_most_telling(covariance, doubt[left], need[left], count - len(odd))]
    return [(int(k), "unfamiliar") for k in rows[odd]] + [(int(k), "unsure") for k in usual]


def _cosines(vectors: Floats) -> Floats:
    """The cosines of all pairs, partly whitened so that the widest axes do not dominate."""
    centred = vectors - vectors.mean(axis=0)
    variances, axes = spectrum(centred)
    evened = centred @ axes / (variances + 0.3 * variances.mean() + 1e-12) ** 0.2
    evened /= np.sqrt(squared_norms(evened) + 1e-12)[:, None]
    return np.asarray(evened @ evened.T)


def _walks(cosines: Floats) -> Floats:
    """The chance that walks of three steps from two vectors meet, which is high in a small group.

    Steps are mostly between vectors that each count the other among their nearest.
    """
    count = min(_NEIGHBOURS, size := len(cosines))
    nearest = np.argpartition(cosines, -count, axis=1)[:, -count:].ravel()
    pairs = np.arange(size).repeat(count), nearest
    near = csr_array((np.ones(len(nearest), np.float32), pairs), shape=(size, size))
    edges = near * near.T + 0.1 * (near + near.T)
    step = (edges / edges.sum(axis=1)[:, None]).tocsr()
    ends = (step @ step @ step).T.toarray(order="C")
    meetings: Floats = step @ (step @ (step @ ends))
    meetings /= meetings.diagonal().mean()
    return meetings


def _isolation(vectors: Floats) -> Floats:
    """How far each vector must reach to hold a fortieth of the others, beside a typical one.

    It is never below 1, or a large class whose images are all alike would be passed over.
    The furthest twentieth count alike, or a few broken images would take every offer.
    """
    distances = squared_distances(vectors, vectors)
    reach = np.partition(distances, rank := len(distances) // 40, axis=1)[:, rank]
    reach += 1e-3 * distances.mean() or 1.0
    return np.asarray(reach.clip(*np.quantile(reach, [0.5, 0.95])) / np.median(reach))


def _covariance(kernel: Floats, is_open: Flags) -> Floats:
    """The covariance that is left among the open vectors once the others have labels."""
    known = kernel[~is_open]
    among_known = known[:, ~is_open] + _NOISE * np.eye(len(known), dtype=kernel.dtype)
    told = solve_triangular(cholesky(among_known, lower=True), known[:, is_open], lower=True)
    return np.asarray(kernel[is_open].compress(is_open, axis=1) - told.T @ told)


def _least_known(covariance: Floats, worth: Floats, count: int) -> Integers:
    """Choose, one by one, the row with the most variance left by the earlier choices."""
    chosen = np.empty(min(count, len(covariance)), np.intp)
    variances = covariance.diagonal().copy()
    told = np.zeros((len(chosen), len(covariance)), covariance.dtype)
    for k in range(len(chosen)):
        merits = worth * variances
        merits[chosen[:k]] = -np.inf
        chosen[k] = best = merits.argmax()
        told[k] = (covariance[best] - told[:, best] @ told) / np.sqrt(variances[best] + _NOISE)
        variances -= told[k] ** 2
    return chosen


def _most_telling(covariance: Floats, weights: Floats, worth: Floats, count: int) -> Integers:
    """Choose, one by one, the row whose label most reduces the weighted sum of variances."""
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
