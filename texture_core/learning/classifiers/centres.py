"""Classes by where their held-out scores lie, in place of the largest score.

Least squares hides a class that lies between two others, such as a middle dose: one neighbour's
score is nearly always larger. Its images still have a typical mix of scores, which a linear
discriminant on the scores can tell. The model stays linear.
"""

from __future__ import annotations

import numpy as np

from texture_core.learning.arrays import Floats
from texture_core.learning.classifiers.ridge import ROWS_OF_A_GROUP
from texture_core.learning.evaluation.splits import Targets, k_fold

PRIOR_ROWS = 10
"""With this many rows, a class's centre lies halfway from its own axis to their mean."""
LEAST_SCALE = 0.2
"""A floor on the centres' scale, since scores that tell nothing can lean away from their class."""
FOLDS = 10


def discriminant(held_out: Floats, targets: Targets) -> tuple[Floats, Floats]:
    """``mix`` and ``bias``, for new scores of ``scores @ mix + bias`` on the same scale."""
    count, codes = len(targets.counts), targets.codes
    axes, scored = np.eye(count) - 1 / count, ~np.isnan(held_out[:, 0])
    members = np.eye(count)[codes[scored]]
    sizes = members.sum(axis=0)
    means = members.T @ held_out[scored] / sizes.clip(1)[:, None]
    rows = np.minimum(sizes, ROWS_OF_A_GROUP * targets.links_per_class)
    trust = rows / (rows + PRIOR_ROWS)
    scale = max(np.trace(means) / (count - 1), LEAST_SCALE)
    centres = scale * axes + trust[:, None] * (means - scale * axes)

    residuals = held_out[scored] - members @ means
    spread = (residuals.T * targets.balance[scored]) @ residuals
    share = 0.9 * trust.mean()
    spread *= share * (count - 1) / (np.trace(spread) or 1)
    mix = np.linalg.solve(spread + (1 - share) * np.eye(count), centres.T) / scale
    bias = -(centres * mix.T).sum(axis=1) / 2
    return mix @ axes, bias @ axes


def cross_fitted(held_out: Floats, targets: Targets, seed: int) -> Floats:
    """The new held-out scores, each by a discriminant that did not see its row."""
    scores = held_out.copy()
    for train, test in k_fold(targets, FOLDS, seed):
        mix, bias = discriminant(held_out[train], targets.take(train))
        scores[test] = held_out[test] @ mix + bias
    return scores
