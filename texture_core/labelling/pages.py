"""The views of the labelling page: which items each one holds, and what is said about them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np

from texture_core.errors import UsageError
from texture_core.labelling.views import Views
from texture_core.learning.arrays import Floats, Integers, squared_distances
from texture_core.settings import unknown

View = Literal[
    "all", "cluster", "predicted", "labelled", "unsure", "unfamiliar", "doubtful", "similar"
]


@dataclass(frozen=True)
class Item:
    id: str
    label: str
    """Blank for none, like ``prediction``."""
    confirmed: bool
    prediction: str
    """In the view of doubtful labels, the class that the image looks like."""
    confidence: float | None
    reason: str = ""
    """Why it is offered: ``random``, ``unsure`` or ``unfamiliar``."""


@dataclass(frozen=True)
class Page:
    items: list[Item]
    total: int
    """In the whole view. For offers, the unlabelled items that are left."""


@dataclass(frozen=True)
class Cluster:
    number: int
    size: int
    """Its unlabelled items."""
    items: list[Item]
    """The most typical of those."""


@dataclass(frozen=True)
class Point:
    item: Item
    x: float
    y: float
    """Both from 0 to 1."""


def items_of(views: Views, chosen: Integers, doubtful: bool = False) -> list[Item]:
    if not len(chosen):
        return []
    state, items = views.state, []
    columns = chosen.tolist(), views.collection.names(chosen), views.predicted(chosen).tolist()
    for row, name, (code, chance) in zip(*columns, strict=True):
        guess, confidence = (state.classes[int(code)], chance) if code >= 0 else ("", None)
        if doubtful:
            guess, confidence = views.doubts[row][0], None
        items.append(Item(name, state.label(row), bool(state.is_confirmed[row]), guess, confidence))
    return items


def ranks(views: Views, name: View, of: str) -> Floats:
    """Each item's place in a view. Lower comes first, and NaN is not in the view."""
    state, collection = views.state, views.collection
    codes, rank = state.codes, np.arange(len(collection), dtype=np.float64)
    match name:
        case "all":
            return rank
        case "labelled":
            rank[list(state.edited)] = -1 - np.arange(len(state.edited))
            return np.where(codes == state.code(of) if of else codes >= 0, rank, np.nan)
        case "doubtful":
            rank[:] = np.nan
            rank[list(views.doubts)] = [chance for _, chance in views.doubts.values()]
            return rank
        case "similar":
            query = collection.vectors(own := collection.rows([of]))
            distances = collection.apply(lambda v: squared_distances(v, query)[:, 0])
            distances[own] = -1
            return distances
        case "cluster":
            if not str(of).isdecimal():
                raise UsageError(f"{of!r} is not the number of a cluster")
            numbers, distances = collection.membership.T
            found = np.where(numbers == int(of), distances, np.nan)
        case "predicted":
            predicted, confidence = views.predicted().T
            found = np.where(predicted == state.code(of), -confidence, np.nan)
        case "unsure":
            found = views.least_sure()
        case "unfamiliar":
            found = -views.unfamiliarity()
        case _:
            raise UsageError(unknown("view", name, get_args(View)))
    return np.where(codes < 0, found, np.nan)
