"""Put the stages' results together as the summary that a run returns."""

from __future__ import annotations

from typing import Any

from texture_core.pipeline.events import Journal
from texture_core.pipeline.request import Request
from texture_core.pipeline.stages.models import ChosenModels
from texture_core.pipeline.stages.predict import Predicted
from texture_core.pipeline.stages.settle import Changes
from texture_core.pipeline.summary import Summary
from texture_core.pipeline.worker.failures import Failures
from texture_core.store.manifest import Snapshot
from texture_core.wording import about, about_each


def summarise(
    store: str,
    request: Request,
    snapshot: Snapshot,
    changes: Changes,
    failures: Failures,
    chosen: ChosenModels | None,
    predicted: Predicted,
    journal: Journal,
) -> Summary:
    recorded = snapshot.changes if snapshot is not request.latest else None
    return Summary(
        run=journal.run.id,
        store=store,
        snapshot=snapshot.number,
        published=snapshot is not request.latest,
        kind=request.method.options.kind,
        added=changes.added,
        changed=changes.changed,
        removed=changes.removed,
        failed=failures.count,
        failures=dict(failures.first),
        extracted=journal.extracted,
        **snapshot.counts | {"predicted": predicted.images},
        flipped=recorded.counts["flipped"] if recorded else 0,
        drift=snapshot.drift if recorded else [],
        **_about_each_target(snapshot, chosen is not None),
        **_about_training(request, chosen),
    )


def _about_each_target(snapshot: Snapshot, is_evaluated: bool) -> dict[str, Any]:
    targets: dict[str, dict[str, Any]] = {
        target: {
            "classes": model.class_sizes,
            "evaluation": model.evaluation if is_evaluated else None,
        }
        for target, model in snapshot.models.items()
    }
    return targets.get("", {"targets": targets})


def _about_training(request: Request, chosen: ChosenModels | None) -> dict[str, Any]:
    """Return the summary's fields about training.

    A run that stops before training reports no held-back model, or its exit status would stop a
    script from starting the run that trains.
    """
    if chosen is None:
        return {"notes": list(request.method.notes)}
    old, models = {model.path for model in request.base.models.values()}, chosen.draft.models
    notes = [
        *request.method.notes,
        *chosen.labelled.notes,
        *about_each({name: [*model.notes, *chosen.notes[name]] for name, model in models.items()}),
        *(about(name, m.held_back.message) for name, m in models.items() if m.held_back),
    ]
    return {
        "unmatched_labels": len(chosen.labelled.unmatched),
        "blank_labels": chosen.labelled.blank,
        "trained": any(not m.copied_from and m.path not in old for m in models.values()),
        "held_back": chosen.draft.is_held_back,
        "notes": notes,
    }
