"""The ``[model]`` and ``[evaluation]`` tables of a job file."""

from __future__ import annotations

from typing import Any, Literal, Self, get_args

from pydantic import Field, field_validator, model_validator

from texture_core.settings import Settings, unknown

MODEL_VERSION = 2
"""Raised whenever the same examples and settings would give another model."""
EVALUATION_VERSION = 3
"""Raised whenever the same model would get other figures, held-out predictions or notes."""

ClassifierName = Literal["nearest-mean", "mahalanobis", "pnn", "svm", "kernel-ridge", "linear"]
ProtocolName = Literal["k-fold", "per-class", "split", "leave-one-out", "resubstitution", "none"]
REGRESSORS: tuple[ClassifierName, ...] = ("linear", "kernel-ridge")
"""The classifiers that also predict numbers."""


def _one_of(names: Any, what: str, value: Any) -> Any:
    if value not in get_args(names):
        raise ValueError(unknown(what, value, get_args(names)))
    return value


class ModelSettings(Settings):
    classifier: ClassifierName = "svm"
    seed: int = Field(default=0, ge=0)
    """Seeds every random choice: samples, landmarks and splits."""
    cost: float = Field(default=100.0, gt=0)
    """``svm``: the penalty C on margin violations."""
    gamma: float = Field(default=0.25, gt=0)
    """``svm`` and ``kernel-ridge``: the kernel is exp(-gamma * distance^2 / total variance)."""
    ridge: float | None = Field(default=None, ge=1e-5)
    """``linear`` and ``kernel-ridge``: the regularisation. Learned from the labels when not set."""
    learn_weights: bool = True
    """``linear`` and ``kernel-ridge``: whether to adjust each block's weight to the labels."""
    review_below: float | None = Field(default=None, ge=0, le=1)
    """Predictions whose confidence is below this are marked for review."""

    @field_validator("classifier", mode="before")
    @classmethod
    def _known_classifier(cls, value: Any) -> Any:
        return _one_of(ClassifierName, "classifier", value)

    def for_numbers(self) -> Self:
        """One ``[model]`` table serves all targets, so its classifier may not suit this one."""
        if self.classifier in REGRESSORS:
            return self
        return self.model_copy(update={"classifier": REGRESSORS[0]})


class EvaluationSettings(Settings):
    protocol: ProtocolName = "k-fold"
    folds: int = Field(default=5, ge=2)
    """``k-fold``: the number of folds."""
    per_class: int = Field(default=15, ge=1)
    """``per-class``: training images for each class."""
    repeats: int = Field(default=10, ge=1)
    """``per-class``: how many times the training images are drawn."""
    positive: str | None = Field(default=None, coerce_numbers_to_str=True)
    """Of two classes, the one that sensitivity is about. By default the last in sorted order."""
    permutations: int = Field(default=0, ge=0, le=99_999, strict=True)
    """How many times labels are moved between groups, for a p-value. With 0 there is none."""

    @field_validator("protocol", mode="before")
    @classmethod
    def _known_protocol(cls, value: Any) -> Any:
        return _one_of(ProtocolName, "protocol", value)

    @model_validator(mode="after")
    def _something_to_test(self) -> Self:
        if self.permutations and self.protocol == "none":
            raise ValueError('permutations need an evaluation: remove them or protocol = "none"')
        return self
