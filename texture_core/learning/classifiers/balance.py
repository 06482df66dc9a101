"""Making up for a classifier's lean towards the classes that it saw most of."""

from __future__ import annotations

import numpy as np

from texture_core.learning.arrays import Floats, log_sum_exp
from texture_core.learning.evaluation.splits import Targets

STRENGTHS = np.linspace(0, 0.8, 17) ** 2
INVERSE_TEMPERATURES = np.geomspace(1, 22, 10)
MAX_ROWS = 2000


def balanced_log_loss(scores: Floats, targets: Targets) -> float:
    """Return the log loss of a softmax at its best temperature. Rows of NaN are left out."""
    rows = np.flatnonzero(~np.isnan(scores[:, 0]))
    codes = targets.codes[rows]
    logits = INVERSE_TEMPERATURES[:, None, None] * scores[rows]
    losses = log_sum_exp(logits) - logits[:, np.arange(len(rows)), codes]
    return float(np.average(losses, axis=1, weights=1 / np.bincount(codes)[codes]).min())


def class_offsets(held_out: Floats, targets: Targets, seed: int) -> Floats:
    """What to add to each class's score: the multiple of -log(count) with the least loss."""
    rarity = np.log(targets.counts.max() / targets.counts)
    scored = np.flatnonzero(~np.isnan(held_out[:, 0]))
    if len(np.unique(targets.codes[scored])) < 2:
        return np.zeros(len(rarity))
    rows = scored[targets.take(scored).spread(MAX_ROWS, seed)]
    scores, sampled = held_out[rows], targets.take(rows)
    losses = [balanced_log_loss(scores + strength * rarity, sampled) for strength in STRENGTHS]
    offsets: Floats = STRENGTHS[np.argmin(losses)] * rarity
    return offsets
