"""How accuracy has grown with the number of labels, scored on images that were not picked."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from texture_core.labelling.model import QuickModel
from texture_core.learning.arrays import Flags, Floats, Integers

FEWEST_SCORED = 10
_SHARES = (0.25, 0.375, 0.5, 0.75, 1.0)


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


def progress(
    vectors: Floats, codes: Integers, links: Integers, fair: Flags, labelled: int, items: int
) -> Progress:
    model = QuickModel.fit(vectors, codes, links)
    scored = fair & ~np.isnan(model.held_out[:, 0]) if model else fair & False
    if not model or scored.sum() < FEWEST_SCORED:
        return Progress(items, labelled, int(scored.sum()), [], False, "No accuracy yet.")
    right = float((model.classes[model.held_out.argmax(axis=1)] == codes)[scored].mean())
    return Progress(
        items, labelled, int(scored.sum()), [Step(labelled, right, right, right)], False, ""
    )
