"""The tables of what a run changed."""

from __future__ import annotations

from math import nan
from typing import NamedTuple

KINDS = ("added", "changed", "removed", "flipped")


class ChangeRow(NamedTuple):
    id: str = ""
    metadata: str = ""
    object: int = 0
    x: float = 0
    y: float = 0
    z: float = 0
    change: str = ""


class ChangedPredictionRow(NamedTuple):
    """What follows a ``ChangeRow`` for each target."""

    old_prediction: str = ""
    prediction: str = ""
    confidence: float = nan
    prediction_low: float = nan
    prediction_high: float = nan
    review: bool = False
    unfamiliar: bool = False
