"""From scored rows to an ``Evaluation``."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np

from texture_core.learning.arrays import Flags, Floats, Integers, Strings
from texture_core.learning.evaluation.results import (
    BinaryResult,
    ClassResult,
    EvaluatedBy,
    Evaluation,
    GroupResult,
)
from texture_core.learning.examples import Examples

Z = 1.959964  # two-sided 95%


@dataclass(frozen=True)
class Outcomes:
    """Predictions for some rows of the examples, once for each repeat that tests them."""

    rows: Integers
    prediction: Strings
    confidence: Floats
    label_probability: Floats
    margin: Floats
    """The evidence for the last class over the first, for the AUC of two classes."""
    probabilities: Floats
    """A column for each of the model's classes, which every training side has."""

    @classmethod
    def join(cls, parts: Sequence[Outcomes]) -> Outcomes:
        return cls(*(np.concatenate([getattr(p, f.name) for p in parts]) for f in fields(cls)))


def summarise(
    outcomes: Outcomes,
    examples: Examples,
    protocol: EvaluatedBy,
    description: str,
    positive: str | None,
    model_classes: Sequence[str] = (),
) -> Evaluation:
    """``model_classes`` are needed where the model can predict a class that no example has."""
    rows = outcomes.rows
    labels = np.asarray(examples.labels, str)
    classes = np.union1d(labels, np.asarray(model_classes, str))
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
    return Evaluation(
        protocol=protocol,
        description=description,
        classes=classes.tolist(),
        images=int(images.sum()),
        independent_groups=len(np.unique(links)),
        assumed_independent=not (examples.groups != "").any(),
        ungrouped=int((examples.groups == "").sum()),
        balanced_accuracy=float(np.mean([recall for recall in recalls if recall is not None])),
        balanced_accuracy_interval=interval(right, 1 / tested[truth], links),
        accuracy=right.mean(),
        accuracy_interval=interval(right, np.ones(len(rows)), links),
        calibration_error=calibration_error(outcomes.confidence, right),
        confusion=confusion.tolist(),
        per_class=[
            ClassResult(
                label=label,
                images=int(images[code]),
                recall=recalls[code],
                precision=_ratio(confusion[code, code], called[code]),
            )
            for code, label in enumerate(classes.tolist())
        ],
        per_group=_per_group(examples, rows, classes, truth, predicted),
        binary=binary,
    )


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


def _commonest(counts: Integers, classes: Strings) -> list[str]:
    """The class with the highest count in each row, or all that share it."""
    leaders = (classes[row].tolist() for row in counts == counts.max(axis=1, keepdims=True))
    return [names[0] if len(names) == 1 else f"{' / '.join(names)} (tie)" for names in leaders]


def _per_group(
    examples: Examples, rows: Integers, classes: Strings, truth: Integers, predicted: Integers
) -> list[GroupResult]:
    names, groups = np.unique(np.asarray(examples.groups[rows], str), return_inverse=True)
    labels, calls = (
        _commonest(_cross_table(groups, codes, len(names), len(classes)), classes)
        for codes in (truth, predicted)
    )
    images = np.bincount(groups[np.unique(rows, return_index=True)[1]]).tolist()
    accuracy = (np.bincount(groups, truth == predicted) / np.bincount(groups)).tolist()
    return [
        GroupResult(
            group=name, images=images[i], label=labels[i], prediction=calls[i], accuracy=accuracy[i]
        )
        for i, name in enumerate(names.tolist())
        if name
    ]
