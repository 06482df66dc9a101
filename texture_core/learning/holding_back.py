"""Whether a new model is so much poorer than the standing one that it should not replace it."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Mapping
from typing import TypeVar

from texture_core.learning.evaluation.results import (
    FEW_IMAGES,
    AnyEvaluation,
    Evaluation,
    RegressionEvaluation,
)

RENAMED_SHARE = 0.75
"""Of the remaining images of a renamed class, at least this share have its new name."""
MAX_DROP = 0.10
"""The most that the balanced accuracy may fall."""
MAX_RISE = 0.20
"""The most that the mean error may rise, as a share of the error of guessing the median."""

Key = TypeVar("Key", bound=Hashable)


def lost_classes(before: Mapping[Key, str], after: Mapping[Key, str]) -> list[str]:
    """The classes of five or more labels that the new model lacks, in sorted order.

    The arguments are the training labels of the standing and the new model, by each image's
    content. A class was only renamed if most of its images remain, nearly all of those have one
    label, and no other class went to that label too.
    """
    sizes, remaining = Counter(before.values()), set(after.values())
    moves: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for key, label in before.items():
        if key in after:
            moves[label][after[key]] += 1
    # A class with no image left keeps its claim to its name, so taking that name is a merge.
    new_names = {old: max(moves[old], key=moves[old].__getitem__, default=old) for old in sizes}
    claims = Counter(new_names.values())

    def was_renamed(old: str) -> bool:
        new, kept = new_names[old], moves[old].total()
        return (
            2 * kept > sizes[old] and moves[old][new] >= RENAMED_SHARE * kept and claims[new] == 1
        )

    return sorted(
        old
        for old, size in sizes.items()
        if size >= FEW_IMAGES and old not in remaining and not was_renamed(old)
    )


def kept_together(moves: Iterable[tuple[str, str]]) -> int:
    """How many of these pairs of an old and a new label go where most of their class goes.

    >>> kept_together([("a", "x"), ("a", "x"), ("a", "b"), ("b", "b"), ("c", "")])
    3
    """
    largest = {old: count for (old, new), count in reversed(Counter(moves).most_common()) if new}
    return sum(largest.values())


def is_much_worse(standing: AnyEvaluation | None, new: AnyEvaluation | None) -> bool:
    """Whether held-out balanced accuracy fell by over 10 points, and out of the old interval.

    The first few labels of a further class do not count against the new model. A new model without
    a figure has too few labels or groups to be tested. It is taken to be at chance, so it does not
    replace one that is known to be good.
    """
    if standing is None:
        return False
    old, now = standing.fair, new.fair if new else None
    if isinstance(old, RegressionEvaluation):
        return _errs_much_more(old, now if isinstance(now, RegressionEvaluation) else None)
    figure = _comparable(now, old) if isinstance(now, Evaluation) else 1 / len(old.classes)
    drop = round(old.balanced_accuracy - figure, 9)
    return drop > MAX_DROP and figure <= old.balanced_accuracy_interval[0]


def _errs_much_more(old: RegressionEvaluation, new: RegressionEvaluation | None) -> bool:
    """Compare the errors as shares of their own baselines, so that the unit does not matter."""
    share = new.mae / new.baseline_mae if new and new.baseline_mae else 1.0
    highest = old.mae_interval[1] if old.mae_interval else old.mae
    limit = max(old.mae + MAX_RISE * old.baseline_mae, highest)
    return share * old.baseline_mae > limit


def _comparable(new: Evaluation, old: Evaluation) -> float:
    """Return the new accuracy, without any new and tiny classes if they lower it."""
    scored_before = {each.label for each in old.per_class if each.images}
    begun = set(new.tiny_classes) - scored_before
    others = new.mean_recall(without=begun) if begun else None
    return max(new.balanced_accuracy, others or 0.0)
