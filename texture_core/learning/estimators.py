"""The classifiers as scikit-learn estimators, for use in users' own pipelines."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_consistent_length, check_is_fitted, validate_data

from texture_core.errors import UsageError
from texture_core.learning.arrays import Floats
from texture_core.learning.classifiers import CLASSIFIERS
from texture_core.learning.classifiers.base import Sample
from texture_core.learning.evaluation.splits import Targets
from texture_core.learning.examples import Block, link
from texture_core.learning.predictor import fit_calibrated
from texture_core.learning.preprocessing.reduction import Reduction
from texture_core.learning.scorers import winners
from texture_core.learning.settings import ClassifierName, ModelSettings

_DEFAULTS = ModelSettings()


def _checked(widths: Sequence[int], columns: int) -> tuple[int, ...]:
    if sum(widths) != columns:
        raise UsageError(f"the blocks' widths add up to {sum(widths)}, but X has {columns} columns")
    return tuple(widths)


class BlockScaler(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Scales, reduces and weighs each block as a job does. Without blocks, all columns are one."""

    def __init__(self, blocks: Sequence[Block] | None = None, seed: int = 0) -> None:
        self.blocks = blocks
        self.seed = seed

    def fit(self, X: ArrayLike, y: None = None) -> Self:
        features = validate_data(self, X, dtype=np.float32)
        blocks = self.blocks or [Block("all", features.shape[1])]
        _checked([block.width for block in blocks], features.shape[1])
        self.reduction_ = Reduction.fit(features, np.arange(len(features)), blocks, self.seed)
        return self

    def transform(self, X: ArrayLike) -> Floats:
        check_is_fitted(self)
        return self.reduction_(validate_data(self, X, dtype=np.float64, reset=False))


class _Estimator(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """After ``fit``, ``scorer_`` and ``calibration_`` hold the model as plain arrays."""

    _name: ClassVar[ClassifierName]

    def __init__(self, seed: int = 0) -> None:
        self.seed = seed

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Rows with equal ``groups`` stay together in the inner splits."""
        vectors, labels = validate_data(self, X, y, dtype=np.float64)
        check_classification_targets(labels)
        check_consistent_length(labels, groups)
        self.classes_, codes = np.unique(labels, return_inverse=True)
        if len(self.classes_) < 2:
            raise UsageError("training needs at least two classes, but y has one class")
        links = np.arange(len(codes)) if groups is None else link(np.asarray(groups))
        options = self.get_params()
        widths = _checked(options.pop("widths", None) or [vectors.shape[1]], vectors.shape[1])
        self.mean_ = vectors.mean(axis=0)  # kernels lose precision far from the origin
        sample = Sample(vectors - self.mean_, Targets.of(codes, links), widths)
        classifier = CLASSIFIERS[self._name](sample, ModelSettings(**options))
        self.scorer_, self.calibration_, _ = fit_calibrated(classifier, len(codes))
        return self

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        best = winners(self._scores(X))
        labels: NDArray[Any] = self.classes_[best]
        return labels

    def decision_function(self, X: ArrayLike) -> Floats:
        scores = self._scores(X)
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    def predict_proba(self, X: ArrayLike) -> Floats:
        """Calibrated probabilities under equal priors, so the largest is that of ``predict``."""
        scores = self._scores(X)
        return self.calibration_(scores)

    def _scores(self, X: ArrayLike) -> Floats:
        check_is_fitted(self)
        return self.scorer_(validate_data(self, X, dtype=np.float64, reset=False) - self.mean_)


class NearestMeanClassifier(_Estimator):
    """The least Euclidean distance to a class mean."""

    _name = "nearest-mean"


class MahalanobisClassifier(_Estimator):
    """The least Mahalanobis distance to a class mean, under the pooled covariance."""

    _name = "mahalanobis"


class PNNClassifier(_Estimator):
    """Gaussian Parzen windows averaged over each class, their width chosen on held-out groups."""

    _name = "pnn"


class SVMClassifier(_Estimator):
    """One-against-one support vector machines with a Gaussian kernel."""

    _name = "svm"

    def __init__(
        self, cost: float = _DEFAULTS.cost, gamma: float = _DEFAULTS.gamma, seed: int = 0
    ) -> None:
        self.cost = cost
        self.gamma = gamma
        self.seed = seed


class KernelRidgeClassifier(_Estimator):
    """Kernel ridge on one-hot labels. It learns a weight for each run of ``widths`` columns."""

    _name = "kernel-ridge"

    def __init__(
        self,
        widths: Sequence[int] | None = None,
        gamma: float = _DEFAULTS.gamma,
        ridge: float | None = None,
        seed: int = 0,
    ) -> None:
        self.widths = widths
        self.gamma = gamma
        self.ridge = ridge
        self.seed = seed


class LinearClassifier(_Estimator):
    """A linear model that learns a weight for each run of ``widths`` columns."""

    _name = "linear"

    def __init__(
        self, widths: Sequence[int] | None = None, ridge: float | None = None, seed: int = 0
    ) -> None:
        self.widths = widths
        self.ridge = ridge
        self.seed = seed
