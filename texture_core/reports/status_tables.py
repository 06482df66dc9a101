"""The small tables that `status` and the report share."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeAlias

from texture_core.learning.evaluation.results import in_units
from texture_core.store.manifest import Arrivals, Marked, ModelEvent

TextTable: TypeAlias = tuple[list[str], list[list[str]]]
"""A header, and the rows under it."""

_CLASSES_SHOWN = 12


def history_table(events: Sequence[ModelEvent]) -> TextTable:
    """List the models that were trained or held back, the newest first."""

    def row(event: ModelEvent) -> list[str]:
        score = "n/a" if event.mae is None else in_units(event.mae)
        if event.balanced_accuracy is not None:
            score = f"{event.balanced_accuracy:.1%}"
        outcome = "held back" if event.held_back else f"{event.flipped:,} flipped"
        return [f"{event.when:%Y-%m-%d %H:%M}", f"{event.labels:,}", score, outcome]

    is_continuous = any(event.mae is not None for event in events)
    header = ["When (UTC)", "Labels", "Mean error" if is_continuous else "Accuracy", "Outcome"]
    return header, [row(event) for event in reversed(events)]


def review_table(marked: Sequence[Marked]) -> TextTable:
    rows = [[one.id, one.prediction, review_reason(one)] for one in marked]
    return ["Image", "Prediction", "Why"], rows


def review_reason(marked: Marked) -> str:
    if marked.unfamiliar or marked.confidence is None:
        return f"unfamiliar ({marked.unfamiliarity:.2f})"
    return f"only {marked.confidence:.0%} sure"


def arrivals_table(arrivals: Arrivals) -> TextTable:
    """Set the last run's new images beside the usual ones.

    Where there are many classes, only those whose shares differ most are listed.
    """
    new, usual = arrivals.new, arrivals.usual
    names = sorted(new.classes, key=lambda name: -abs(new.classes[name] - usual.classes[name]))
    rows = [
        [name, f"{new.classes[name]:.1%}", f"{usual.classes[name]:.1%}"]
        for name in sorted(names[:_CLASSES_SHOWN])
    ]
    if new.mean is not None and usual.mean is not None:
        rows.append(["Mean prediction", in_units(new.mean), in_units(usual.mean)])
    rows.append(["Unfamiliar", f"{new.unfamiliar:.1%}", f"{usual.unfamiliar:.1%}"])
    return ["", f"New ({new.images:,})", f"Usual ({usual.images:,})"], rows
