"""What evaluation and comparison report. Rates are fractions from 0 to 1."""

from __future__ import annotations

from collections.abc import Container, Mapping
from typing import Any, Literal, Self, TypeAlias

from pydantic import BaseModel, ConfigDict

from texture_core.learning.settings import ClassifierName, ProtocolName

FEW_IMAGES = 5
"""A class with fewer images than this says little about a model."""
SIGNIFICANT = 0.05

Interval: TypeAlias = tuple[float, float]
"""The ends of a 95% interval, with linked sets as the independent units."""
EvaluatedBy: TypeAlias = ProtocolName | Literal["external"]
"""A job's protocol, or the test of a model that was trained elsewhere."""


class Result(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)


class ClassResult(Result):
    label: str
    images: int
    recall: float | None
    """None when no image of the class could be scored."""
    precision: float | None
    """None when the class was never predicted."""


class GroupResult(Result):
    group: str
    images: int
    label: str
    """The commonest label among the group's images. A tie reads "a / b (tie)"."""
    prediction: str
    """The class with the highest mean probability, with a tie written in the same way."""
    accuracy: float


class BinaryResult(Result):
    positive: str
    sensitivity: float
    specificity: float
    auc: float


class Significance(Result):
    p_value: float | None = None
    """The chance of so strong a relation to unrelated labels. It needs ``permutations``."""
    smallest_p: float | None = None
    """The least p-value that the groups allow. Without a test, only small designs have it."""
    assignments: int = 0
    """How many assignments of labels to groups were tried, the true one among them."""
    exact: bool = False
    """Whether every possible assignment was tried."""

    @property
    def too_few_groups(self) -> bool:
        """Whether no result at all could be told from chance."""
        return self.exact and self.assignments > 1 and (self.smallest_p or 0) > SIGNIFICANT

    def test_line(self) -> str:
        if self.p_value is None:
            return ""
        tried = (
            f"exact over all {self.assignments:,} assignments of the labels"
            if self.exact
            else f"from {self.assignments - 1:,} random assignments of the labels"
        )
        return f"p = {self.p_value:.3g}, {tried}; the smallest possible is {self.smallest_p:.3g}"


class Evaluated(Significance):
    """What the evaluations of classes and of numbers share."""

    protocol: EvaluatedBy
    description: str
    """The protocol as it was run, such as "5-fold cross-validation"."""
    images: int
    independent_groups: int
    """The linked sets among the scored images, which the intervals are over."""
    assumed_independent: bool
    """No image had a group or a patient."""
    ungrouped: int
    """The labelled images with no group or patient."""
    held_out: Self | None = None
    """The fair figure that goes with a resubstitution."""
    by_group: Self | None = None
    """The same with each group as one image, which has the mean of its images' probabilities or
    numbers. It needs groups that have one label each."""

    @property
    def fair(self) -> Self:
        return self.held_out or self

    def figure(self) -> str:
        """The main figure, named, with its interval."""
        raise NotImplementedError

    def headline(self, noun: str = "image") -> str:
        line = f"{self.figure()} on {self.images:,} {noun}s, by {self.description}"
        return f"{line}; held out: {self.held_out.headline(noun)}" if self.held_out else line


class RegressionEvaluation(Evaluated):
    """Errors are in the labels' unit. A figure or interval that the images cannot give is None."""

    mae: float
    """The mean absolute error."""
    mae_interval: Interval | None
    baseline_mae: float
    """The mean absolute error of always guessing the median of the scored labels."""
    r2: float | None
    r2_interval: Interval | None
    rank_correlation: float | None
    """Spearman's correlation between the labels and the predictions."""
    rank_correlation_interval: Interval | None
    coverage: float
    """The share of labels that lie in their 90% prediction interval."""
    coverage_interval: Interval
    interval_width: float
    """The mean width of the prediction intervals."""

    @property
    def merit(self) -> float:
        return -self.mae

    def figure(self) -> str:
        ends = " to ".join(map(in_units, self.mae_interval or ()))
        return f"mean error {in_units(self.mae)}" + f" (95% interval {ends})" * bool(ends)


def in_units(value: float) -> str:
    """Three significant digits, or all of a whole number's."""
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


class Evaluation(Evaluated):
    classes: list[str]
    balanced_accuracy: float
    balanced_accuracy_interval: Interval
    accuracy: float
    accuracy_interval: Interval
    calibration_error: float
    """The expected gap between confidence and accuracy, over ten bins."""
    confusion: list[list[int]]
    """Rows are labels and columns predictions, summed over any repeats."""
    per_class: list[ClassResult]
    per_group: list[GroupResult]
    binary: BinaryResult | None

    def mean_recall(self, without: Container[str]) -> float | None:
        """The balanced accuracy of the other classes, if any of them was scored."""
        recalls = [
            c.recall for c in self.per_class if c.recall is not None and c.label not in without
        ]
        return sum(recalls) / len(recalls) if recalls else None

    @property
    def tiny_classes(self) -> list[str]:
        """The scored classes with so few images that their recalls are mostly luck."""
        return [each.label for each in self.per_class if 0 < each.images < FEW_IMAGES]

    @property
    def merit(self) -> float:
        return self.balanced_accuracy

    def figure(self) -> str:
        low, high = self.balanced_accuracy_interval
        return (
            f"balanced accuracy {self.balanced_accuracy:.1%} (95% interval {low:.1%} to {high:.1%})"
        )


AnyEvaluation: TypeAlias = Evaluation | RegressionEvaluation


def read_evaluation(stored: Mapping[str, Any] | None) -> AnyEvaluation | None:
    if not stored:
        return None
    return (RegressionEvaluation if "mae" in stored else Evaluation).model_validate(stored)


class Trial(Result):
    """One row of a comparison table. It has accuracies for classes, or errors for numbers."""

    features: list[str]
    balanced_accuracy: dict[ClassifierName, float] = {}
    mae: dict[ClassifierName, float] = {}

    def merit(self, classifier: ClassifierName) -> float:
        return -self.mae[classifier] if self.mae else self.balanced_accuracy[classifier]

    @property
    def best(self) -> ClassifierName:
        return max(self.mae or self.balanced_accuracy, key=self.merit)

    @property
    def best_accuracy(self) -> float | None:
        return self.balanced_accuracy.get(self.best)

    def shown(self, classifier: ClassifierName) -> str:
        if self.mae:
            return in_units(self.mae[classifier])
        return f"{self.balanced_accuracy[classifier]:.1%}"


class Comparison(Result):
    description: str
    """The protocol behind the tables."""
    classifiers: list[ClassifierName]
    tables: list[list[Trial]]
    """Single candidates, then pairs, triples and quadruples that extend the previous best."""
    features: list[str]
    """The winner's candidates."""
    classifier: ClassifierName
    balanced_accuracy: float | None
    """The winner's figure in the tables: optimistic, since it was chosen for being highest."""
    mae: float | None = None
    """The winner's mean error, for a continuous target. It is optimistic too."""
    nested: AnyEvaluation
    """The whole selection repeated within each training side, and scored outside it."""
    notes: list[str]

    @property
    def winning_figure(self) -> str:
        return f"{self.balanced_accuracy:.1%}" if self.mae is None else in_units(self.mae)

    def headline(self) -> str:
        return f"{' + '.join(self.features)} with {self.classifier}: {self.nested.headline()}"
