"""Results written as the job-file lines that would put them to use."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping
from typing import Any

from texture_core.features import Feature
from texture_core.learning.evaluation.results import AnyEvaluation, Comparison, Evaluation, in_units


def feature_lines(features: Iterable[Feature]) -> str:
    """Write ``[[features]]`` tables, without the parameters that are at their defaults."""
    tables = []
    for feature in features:
        whole = feature.to_table()
        own = feature.family.model_dump(mode="json", exclude_defaults=True)
        extras = {"pca": feature.pca, "weight": None if feature.weight == 1 else feature.weight}
        tables.append(_table("[[features]]", {"kind": whole["kind"], **own, **extras}))
    return "\n\n".join(tables)


def winner_lines(tables: Iterable[dict[str, Any]], classifier: str) -> str:
    features = feature_lines(map(Feature.from_table, tables))
    return f"{features}\n\n{_table('[model]', {'classifier': classifier})}"


def against_the_job(comparison: Comparison, own: AnyEvaluation | None) -> str:
    """Set the job's own result beside the winner's.

    The candidates need not include the job's own features, which may well be better.
    """
    if own is None:
        return ""
    fair = own.fair
    if isinstance(fair, Evaluation):
        figure = f"scores {fair.balanced_accuracy:.1%}"
    else:
        figure = f"has a mean error of {in_units(fair.mae)}"
    line = f"The job as it stands {figure}, by {fair.description}"
    is_better = fair.merit >= comparison.nested.merit
    return (
        f"{line}: no worse than the winner, so there is no reason to change it."
        if is_better
        else f"{line}."
    )


def _table(heading: str, values: Mapping[str, Any]) -> str:
    lines = (f"{key} = {json.dumps(value)}" for key, value in values.items() if value is not None)
    return "\n".join([heading, *lines])
