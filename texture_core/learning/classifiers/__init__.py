"""How each classifier is trained. What training gives is a scorer: see ``learning.scorers``."""

from __future__ import annotations

from texture_core.learning.classifiers.base import Classifier
from texture_core.learning.classifiers.kernel_ridge import KernelRidge
from texture_core.learning.classifiers.linear import Linear
from texture_core.learning.classifiers.means import Mahalanobis, NearestMean
from texture_core.learning.classifiers.pnn import PNN
from texture_core.learning.classifiers.svm import SVM
from texture_core.learning.settings import ClassifierName

CLASSIFIERS: dict[ClassifierName, type[Classifier]] = {
    "nearest-mean": NearestMean,
    "mahalanobis": Mahalanobis,
    "pnn": PNN,
    "svm": SVM,
    "kernel-ridge": KernelRidge,
    "linear": Linear,
}
