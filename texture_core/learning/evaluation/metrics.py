"""From scored rows to an evaluation."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from texture_core.learning.arrays import Flags, Floats, Integers, Strings
from texture_core.learning.evaluation.errors import error_figures
from texture_core.learning.evaluation.outcomes import Outcomes, means
from texture_core.learning.evaluation.results import (
    AnyEvaluation,
    BinaryResult,
    ClassResult,
    EvaluatedBy,
    Evaluation,
    GroupResult,
    RegressionEvaluation,
    Significance,
)
from texture_core.learning.examples import Examples

Z = 1.959964  # two-sided 95%


def summarise(
    outcomes: Outcomes,
    examples: Examples,
    protocol: EvaluatedBy,
    description: str,
    positive: str | None,
    model_classes: Strings,
    significance: Significance,
) -> AnyEvaluation:
    """Work out an evaluation's figures. ``model_classes`` names the columns of probabilities."""

    def measure(outcomes: Outcomes, **known: Any) -> AnyEvaluation:
        known |= {
            "protocol": protocol,
            "description": description,
            "images": len(np.unique(outcomes.rows)),
            "independent_groups": len(np.unique(examples.links[outcomes.rows])),
            "assumed_independent": not (examples.groups != "").any(),
            "ungrouped": int((examples.groups == "").sum()),
        }
        if examples.continuous:
            return RegressionEvaluation(**known, **_of_numbers(outcomes, examples))
        figures = _of_classes(outcomes, examples, positive, model_classes)
        if significance.too_few_groups:
            # The intervals take the groups' results to be independent. With so few they are not.
            chance = 1 / len(np.unique(examples.labels[outcomes.rows]))
            for name in ("balanced_accuracy_interval", "accuracy_interval"):
                figures[name] = min(figures[name][0], chance), max(figures[name][1], chance)
        return Evaluation(**known, **figures)

    pooled = _pool_groups(outcomes, examples, model_classes)
    by_group = measure(pooled) if pooled else None
    if isinstance(by_group, Evaluation):
        by_group = by_group.model_copy(update={"per_group": []})
    return measure(outcomes, by_group=by_group, **dict(significance))


def _pool_groups(outcomes: Outcomes, examples: Examples, classes: Strings) -> Outcomes | None:
    """Pool each group's outcomes into one for each repeat, filed under the group's first row.

    Returns None unless every group has one label, and some have several rows.
    """
    outcomes = outcomes.take(np.flatnonzero(examples.groups[outcomes.rows] != ""))
    names = np.asarray(examples.groups[outcomes.rows], str)
    _, first, groups = np.unique(names, return_index=True, return_inverse=True)
    rows = outcomes.rows[first]
    labels = examples.values if examples.continuous else examples.labels
    if len(rows) < 2 or len(rows) == len(np.unique(outcomes.rows)):
        return None
    if (labels[outcomes.rows] != labels[rows][groups]).any():
        return None
    cases, leaders = outcomes.cases(groups)
    blank = Outcomes.blank(rows[groups[leaders]])
    pooled = replace(blank, estimates=means(outcomes.estimates, cases))
    if examples.continuous:
        return pooled
    probabilities = means(outcomes.probabilities, cases)
    return replace(
        pooled,
        prediction=classes[probabilities.argmax(axis=1)],
        confidence=probabilities.max(axis=1),
        margin=probabilities[:, -1] - probabilities[:, 0],
        probabilities=probabilities,
    )


def _of_numbers(outcomes: Outcomes, examples: Examples) -> dict[str, Any]:
    truth, links = examples.values[outcomes.rows], examples.links[outcomes.rows]
    predicted, low, high = outcomes.estimates.T
    covered = (low <= truth) & (truth <= high)
    return {
        **error_figures(truth, predicted, links),
        "coverage": covered.mean(),
        "coverage_interval": interval(covered, np.ones(len(links)), links),
        "interval_width": (high - low).mean(),
    }


def _of_classes(
    outcomes: Outcomes, examples: Examples, positive: str | None, model_classes: Strings
) -> dict[str, Any]:
    rows = outcomes.rows
    labels = np.asarray(examples.labels, str)
    classes = np.union1d(labels, model_classes)
    codes = np.searchsorted(classes, labels)
    truth, predicted = codes[rows], np.searchsorted(classes, outcomes.prediction)
    right, links = truth == predicted, examples.links[rows]
    confusion = _cross_table(truth, predicted, len(classes), len(classes))
    tested, called = confusion.sum(axis=1), confusion.sum(axis=0)
    images = np.bincount(codes[np.unique(rows)], minlength=len(classes))
    recalls = [_ratio(confusion[code, code], tested[code]) for code in range(len(classes))]
    binary = None
    if len(classes) == 2 and tested.all():
        code = int(positive != classes[0])
        binary = BinaryResult(
            positive=classes[code],
            sensitivity=confusion[code, code] / tested[code],
            specificity=confusion[1 - code, 1 - code] / tested[1 - code],
            auc=area_under_curve(outcomes.margin, truth == 1),
        )
    return {
        "classes": classes.tolist(),
        "balanced_accuracy": float(np.mean([recall for recall in recalls if recall is not None])),
        "balanced_accuracy_interval": interval(right, 1 / tested[truth], links),
        "accuracy": right.mean(),
        "accuracy_interval": interval(right, np.ones(len(rows)), links),
        "calibration_error": calibration_error(outcomes.confidence, right),
        "confusion": confusion.tolist(),
        "per_class": [
            ClassResult(
                label=label,
                images=int(images[code]),
                recall=recalls[code],
                precision=_ratio(confusion[code, code], called[code]),
            )
            for code, label in enumerate(classes.tolist())
        ],
        "per_group": _per_group(examples, outcomes, classes, model_classes),
        "binary": binary,
    }


def interval(right: Flags, weights: Floats, links: Integers) -> tuple[float, float]:
    """A 95% interval for a weighted accuracy, taking linked sets as the independent units.

    It is Agresti and Coull's interval with a cluster variance: about two imagined sets that are
    all right and two that are all wrong join the real ones, so it has a width even at 100%.
    """
    _, sets = np.unique(links, return_inverse=True)
    weights = weights / weights.sum()
    sizes, hits = np.bincount(sets, weights), np.bincount(sets, weights * right)
    typical, imagined = sizes @ sizes, Z**2 / 2
    total = 1 + 2 * imagined * typical
    centre = (hits.sum() + imagined * typical) / total
    scatter = np.square(hits - centre * sizes).sum()
    scatter += imagined * typical**2 * (centre**2 + (1 - centre) ** 2)
    reach = Z * np.sqrt(scatter) / total
    return max(float(centre - reach), 0.0), min(float(centre + reach), 1.0)


def calibration_error(confidence: Floats, right: Flags) -> float:
    bins = np.minimum(confidence * 10, 9).astype(np.intp)
    return float(np.abs(np.bincount(bins, confidence - right)).sum() / len(right))


def area_under_curve(scores: Floats, positive: Flags) -> float:
    """The chance that a positive outscores a negative; a tie counts half.

    Importing scikit-learn or ``scipy.stats`` for this would add 0.2 to 0.6 s to a small job.
    """
    negatives = np.sort(scores[~positive])
    below = np.searchsorted(negatives, scores[positive], "left")
    not_above = np.searchsorted(negatives, scores[positive], "right")
    return float((below + not_above).mean() / (2 * len(negatives)))


def _ratio(part: int, whole: int) -> float | None:
    return part / whole if whole else None


def _cross_table(down: Integers, across: Integers, height: int, width: int) -> Integers:
    return np.bincount(down * width + across, minlength=height * width).reshape(height, width)


def _commonest(counts: Integers | Floats, classes: Strings) -> list[str]:
    """The class with the highest count in each row, or all that share it."""
    leaders = (classes[row].tolist() for row in counts == counts.max(axis=1, keepdims=True))
    return [names[0] if len(names) == 1 else f"{' / '.join(names)} (tie)" for names in leaders]


def _per_group(
    examples: Examples, outcomes: Outcomes, classes: Strings, model_classes: Strings
) -> list[GroupResult]:
    rows, given = outcomes.rows, np.asarray(examples.labels[outcomes.rows], str)
    names, groups = np.unique(np.asarray(examples.groups[rows], str), return_inverse=True)
    counts = _cross_table(groups, np.searchsorted(classes, given), len(names), len(classes))
    labels = _commonest(counts, classes)
    cases, leaders = outcomes.cases(groups)
    chances = means(outcomes.probabilities, cases)
    votes = (chances == chances.max(axis=1, keepdims=True)).astype(float)
    calls = _commonest(means(votes, groups[leaders]), model_classes)
    images = np.bincount(groups[np.unique(rows, return_index=True)[1]]).tolist()
    accuracy = (np.bincount(groups, given == outcomes.prediction) / np.bincount(groups)).tolist()
    return [
        GroupResult(
            group=name, images=images[i], label=labels[i], prediction=calls[i], accuracy=accuracy[i]
        )
        for i, name in enumerate(names.tolist())
        if name
    ]
