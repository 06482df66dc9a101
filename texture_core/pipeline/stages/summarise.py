"""Put the stages' results together as the summary that a run returns."""

from __future__ import annotations

from typing import Any

from texture_core.learning.evaluation.results import Evaluation
from texture_core.pipeline.events import Journal
from texture_core.pipeline.request import Request
from texture_core.pipeline.stages.predict import Predicted
from texture_core.pipeline.stages.settle import Changes
from texture_core.pipeline.stages.teach import Taught
from texture_core.pipeline.summary import Summary
from texture_core.pipeline.worker.failures import Failures
from texture_core.store.manifest import Snapshot


def summarise(
    store: str,
    request: Request,
    snapshot: Snapshot,
    changes: Changes,
    failures: Failures,
    taught: Taught | None,
    predicted: Predicted,
    journal: Journal,
) -> Summary:
    return Summary(
        run=journal.run.id,
        store=store,
        snapshot=snapshot.number,
        published=snapshot is not request.latest,
        added=changes.added,
        changed=changes.changed,
        removed=changes.removed,
        failed=failures.count,
        failures=dict(failures.first),
        extracted=journal.extracted,
        **snapshot.counts | {"predicted": predicted.images},
        flipped=predicted.flipped,
        classes=snapshot.model.class_sizes if snapshot.model else {},
        **_about_the_model(request, taught),
    )


def _about_the_model(request: Request, taught: Taught | None) -> dict[str, Any]:
    """A run that stops before training holds nothing back, or it would bar the one that trains."""
    if taught is None:
        return {"notes": list(request.method.notes)}
    old, model, held_back = request.base.model, taught.draft.model, taught.draft.held_back
    notes = [
        *request.method.notes,
        *taught.labelled.notes,
        *(model.notes if model else ()),
        *taught.notes,
    ]
    is_own = model is not None and not model.copied_from
    return {
        "unmatched_labels": len(taught.labelled.unmatched),
        "blank_labels": taught.labelled.blank,
        "trained": is_own and model is not None and not (old and old.path == model.path),
        "held_back": held_back is not None,
        "evaluation": model and model.evaluation and Evaluation.model_validate(model.evaluation),
        "notes": notes + ([held_back.message] if held_back else []),
    }
