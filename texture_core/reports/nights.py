"""The small tables that `status` and the report share. Each is a header, and rows of text."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeAlias

from texture_core.learning.evaluation.results import in_units
from texture_core.store.manifest import Arrivals, Marked, ModelEvent

Cells: TypeAlias = tuple[list[str], list[list[str]]]

_CLASSES_SHOWN = 12


def history_table(events: Sequence[ModelEvent]) -> Cells:
    """List the models that were trained or held back, the newest first."""

    def cells(event: ModelEvent) -> list[str]:
        figure = "n/a" if event.mae is None else in_units(event.mae)
        if event.balanced_accuracy is not None:
            figure = f"{event.balanced_accuracy:.1%}"
        outcome = "held back" if event.held_back else f"{event.flipped:,} flipped"
        return [f"{event.when:%Y-%m-%d %H:%M}", f"{event.labels:,}", figure, outcome]

    is_continuous = any(event.mae is not None for event in events)
    header = ["When (UTC)", "Labels", "Mean error" if is_continuous else "Accuracy", "Outcome"]
    return header, [cells(event) for event in reversed(events)]


def review_table(marked: Sequence[Marked]) -> Cells:
    return ["Image", "Prediction", "Why"], [[one.id, one.prediction, why(one)] for one in marked]


def why(marked: Marked) -> str:
    if marked.unfamiliar or marked.confidence is None:
        return f"unfamiliar ({marked.unfamiliarity:.2f})"
    return f"only {marked.confidence:.0%} sure"


def arrivals_table(arrivals: Arrivals) -> Cells:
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
