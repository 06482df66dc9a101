"""What evaluation and comparison report. Rates are fractions from 0 to 1."""

from __future__ import annotations

from collections.abc import Container
from typing import Literal, TypeAlias

from pydantic import BaseModel, ConfigDict

from texture_core.learning.settings import ClassifierName, ProtocolName

FEW_IMAGES = 5
"""A class with fewer images than this says little about a model."""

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
    """The commonest prediction, with a tie written in the same way."""
    accuracy: float


class BinaryResult(Result):
    positive: str
    sensitivity: float
    specificity: float
    auc: float


class Evaluation(Result):
    protocol: EvaluatedBy
    description: str
    """The protocol as it was run, such as "5-fold cross-validation"."""
    classes: list[str]
    images: int
    independent_groups: int
    """The linked sets among the scored images, which the intervals are over."""
    assumed_independent: bool
    """No image had a group or a patient."""
    ungrouped: int
    """The labelled images with no group or patient."""
    balanced_accuracy: float
    balanced_accuracy_interval: tuple[float, float]
    """95%."""
    accuracy: float
    accuracy_interval: tuple[float, float]
    calibration_error: float
    """The expected gap between confidence and accuracy, over ten bins."""
    confusion: list[list[int]]
    """Rows are labels and columns predictions, summed over any repeats."""
    per_class: list[ClassResult]
    per_group: list[GroupResult]
    binary: BinaryResult | None
    held_out: Evaluation | None = None
    """The fair figure that goes with a resubstitution."""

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

    def headline(self) -> str:
        low, high = self.balanced_accuracy_interval
        line = (
            f"balanced accuracy {self.balanced_accuracy:.1%} (95% interval {low:.1%} to {high:.1%})"
            f" on {self.images:,} images, by {self.description}"
        )
        return f"{line}; held out: {self.held_out.headline()}" if self.held_out else line


class Trial(Result):
    """One row of a comparison table."""

    features: list[str]
    balanced_accuracy: dict[ClassifierName, float]

    @property
    def best(self) -> ClassifierName:
        return max(self.balanced_accuracy, key=self.balanced_accuracy.__getitem__)

    @property
    def best_accuracy(self) -> float:
        return self.balanced_accuracy[self.best]


class Comparison(Result):
    description: str
    """The protocol behind the tables."""
    classifiers: list[ClassifierName]
    tables: list[list[Trial]]
    """Single candidates, then pairs, triples and quadruples that extend the previous best."""
    features: list[str]
    """The winner's candidates."""
    classifier: ClassifierName
    balanced_accuracy: float
    """The winner's figure in the tables: optimistic, since it was chosen for being highest."""
    nested: Evaluation
    """The whole selection repeated within each training side, and scored outside it."""
    notes: list[str]

    def headline(self) -> str:
        return f"{' + '.join(self.features)} with {self.classifier}: {self.nested.headline()}"
