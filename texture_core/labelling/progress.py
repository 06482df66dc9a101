"""How accuracy has grown with the number of labels, scored on images that were not picked."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from texture_core.labelling.model import classify
from texture_core.learning.arrays import Flags, Floats, Integers
from texture_core.learning.evaluation.metrics import interval

FEWEST_SCORED = 8
FEWEST_OF_A_CLASS = 5
LITTLE = 0.03
"""More labels add little if the last doubling of them gained less accuracy than this."""
_SHARES = (0.125, 0.25, 0.5, 0.75, 1.0)
_ENOUGH_SCORED = 60
_FOLDS = 10


@dataclass(frozen=True)
class Step:
    labels: int
    accuracy: float
    """Balanced over the classes that were scored."""
    low: float
    high: float
    """The ends of its 95% interval."""


@dataclass(frozen=True)
class Progress:
    items: int
    labelled: int
    scored: int
    """How many images the accuracy rests on."""
    curve: list[Step]
    """The last step is for all the labels. It is empty until an accuracy can be given."""
    levelled: bool
    """More labels would add little."""
    message: str
    """A sentence or two for the user on all this."""


class Known(NamedTuple):
    """Labelled items, in the order in which they were labelled."""

    vectors: Floats
    codes: Integers
    links: Integers
    """The linked sets, numbered from 0 in a random order that new labels do not upset."""
    is_fair: Flags


def progress(known: Known, others: Floats, counts: dict[str, int], items: int) -> Progress:
    """Score the labels so far. ``others`` are the vectors of a random sample of all items."""
    labelled = sum(counts.values())
    if len(np.unique(known.codes)) < 2:
        return Progress(items, labelled, 0, [], False, "Label images of two classes to begin.")
    sizes = sorted({max(round(share * len(known.codes)), 1) for share in _SHARES})
    scored, right = _held_out(known, sizes)
    codes, links = known.codes[scored], known.links[scored]
    if len(scored) < FEWEST_SCORED or len(np.unique(codes)) < 2:
        message = "There is no accuracy yet. It is scored on the random images among the offers"
        if known.is_fair.sum() >= 2 * FEWEST_SCORED:
            message += ", and needs each class in two files, patients or groups"
        return Progress(items, labelled, len(scored), [], False, f"{message}.")

    weights = 1 / np.bincount(codes)[codes] / len(np.unique(codes))
    curve = [
        Step(size, float(weights @ hits), *interval(hits, weights, links))
        for size, hits in zip(sizes, right, strict=True)
    ]
    half = int(np.abs(np.subtract(sizes, len(known.codes) / 2)).argmin())
    gains = weights * (right[-1].astype(int) - right[half])
    is_flat = len(scored) >= _ENOUGH_SCORED and _at_most(gains, links) < LITTLE
    # A model whose predictions hardly change cannot have gained much, however few are scored.
    then, now = (
        classify(known.vectors[:size], known.codes[:size], others)
        for size in (sizes[half], sizes[-1])
    )
    few = [name for name, count in counts.items() if 0 < count < FEWEST_OF_A_CLASS]
    levelled = not few and bool(is_flat or (then != now).mean() < LITTLE)

    advice = "More labels would add little." if levelled else "More labels may still help."
    if few:
        advice = f"These classes need more labels: {', '.join(few[:5])}{', ...' * (len(few) > 5)}."
    if labelled == items:
        advice = "Every image has a label."
    said = [f"It is scored on {len(scored):,} images that were not picked for being hard."]
    if lacking := len(np.unique(known.codes)) - len(np.unique(codes)):
        said.append(f"They leave out {lacking:,} of the classes.")
    if len(np.unique(known.links)) > 0.9 * len(known.links):
        said.append("It takes them to be independent, since few share a group.")
    if len(known.codes) < labelled:
        said.append(f"The page learns from {len(known.codes):,} of the labels.")
    return Progress(items, labelled, len(scored), curve, levelled, " ".join([*said, advice]))


def _held_out(known: Known, sizes: list[int]) -> tuple[Integers, Flags]:
    """The rows that can be scored, and whether each is right after so many of the first labels.

    A fold is a run of linked sets. Folds that were dealt out by class would all change with one
    correction, and the accuracy would jump.
    """
    folds = known.links * _FOLDS // (known.links.max() + 1)
    scored: list[Integers] = [np.empty(0, np.intp)]
    right = [np.empty((len(sizes), 0), bool)]
    for fold in range(_FOLDS):
        train = np.flatnonzero(folds != fold)
        can_be_scored = known.is_fair & np.isin(known.codes, known.codes[train])
        if len(test := np.flatnonzero(can_be_scored & (folds == fold))):
            sides = (train[train < size] for size in sizes)
            calls = [classify(known.vectors[s], known.codes[s], known.vectors[test]) for s in sides]
            scored.append(test)
            right.append(np.array(calls) == known.codes[test])
    return np.concatenate(scored), np.hstack(right)


def _at_most(parts: Floats, links: Integers) -> float:
    """The sum of the parts plus its standard error, with linked sets as independent units."""
    by_set = np.bincount(np.unique(links, return_inverse=True)[1], parts)
    return float(by_set.sum() + by_set.std() * len(by_set) ** 0.5)
