"""Making up for a classifier's lean towards the classes that it saw most of."""

from __future__ import annotations

import numpy as np

from texture_core.learning.arrays import Floats, Integers
from texture_core.learning.evaluation.splits import Targets

STRENGTHS = np.linspace(0, 0.8, 17) ** 2
INVERSE_TEMPERATURES = np.geomspace(1, 22, 10)
MAX_ROWS = 2000


def class_offsets(held_out: Floats, targets: Targets, seed: int) -> Floats:
    """What to add to each class's score: the multiple of -log(count) with the least loss."""
    rarity = np.log(targets.counts.max() / targets.counts)
    scored = np.flatnonzero(~np.isnan(held_out[:, 0]))
    if len(np.unique(targets.codes[scored])) < 2:
        return np.zeros(len(rarity))
    rows = scored[targets.take(scored).spread(MAX_ROWS, seed)]
    candidates = np.outer(rarity, STRENGTHS)
    losses = _balanced_log_losses(held_out[rows], candidates, targets.codes[rows])
    offsets: Floats = candidates[:, losses.argmin()]
    return offsets


def _balanced_log_losses(scores: Floats, offsets: Floats, codes: Integers) -> Floats:
    """The log loss of a softmax at its best temperature, for each column of offsets."""
    sharpness = INVERSE_TEMPERATURES[:, None, None]
    logits, shifts = sharpness * (scores - scores.max(axis=1, keepdims=True)), sharpness * offsets
    # The exponential of a sum is a product, so one matrix product tries every column.
    losses = np.log(np.exp(logits) @ np.exp(shifts)) - shifts[:, codes]
    losses -= logits[:, np.arange(len(codes)), codes, None]
    least: Floats = np.average(losses, axis=1, weights=1 / np.bincount(codes)[codes]).min(axis=0)
    return least
