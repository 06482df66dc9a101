"""Seeded examples with known structure."""

from dataclasses import replace

import numpy as np

from texture_core.learning.classifiers import CLASSIFIERS
from texture_core.learning.classifiers.base import Sample
from texture_core.learning.evaluation.splits import Targets
from texture_core.learning.examples import Block, Examples
from texture_core.learning.settings import EvaluationSettings, ModelSettings
from texture_core.learning.training import fit

NAMES = list(CLASSIFIERS)
BLOCKS = (Block("signal", 12, pca=8), Block("noise", 6))


def blobs(counts=(40, 40, 40), gap=3.0, group_size=1, group_spread=0.0, seed=0):
    """Gaussian classes that differ in the first block alone. A group lies within one class."""
    random = np.random.default_rng(seed)
    codes = np.repeat(np.arange(len(counts)), counts)
    links = np.arange(len(codes)) // group_size
    features = random.normal(size=(len(codes), 18))
    features += group_spread * random.normal(size=features.shape)[links]
    for code in range(len(counts)):
        features[codes == code, 3 * code : 3 * code + 3] += gap / 3**0.5
    return Examples(
        features=(features * np.geomspace(1e-3, 1e3, 18)).astype(np.float32),
        blocks=BLOCKS,
        labels=np.array(list("abcd"))[codes],
        links=links,
        groups=links.astype(str) if group_size > 1 else np.full(len(codes), ""),
        is_test=np.zeros(len(codes), bool),
    )


def telltale_groups(seed=0):
    """Labels that are random for each group, and features that give the group away."""
    examples = blobs((120, 120), gap=0, group_size=4, group_spread=10, seed=seed)
    order = np.random.default_rng(seed).permutation(60)
    return replace(examples, labels=np.array(["a", "b"])[order[examples.links] % 2])


def sample_of(examples):
    vectors = examples.features.astype(np.float64)
    vectors = (vectors - vectors.mean(axis=0)) / vectors.std(axis=0)
    codes = np.unique(examples.labels, return_inverse=True)[1]
    return Sample(vectors, Targets.of(codes, examples.links), (12, 6))


def trained(examples, classifier="svm", **evaluation):
    return fit(examples, ModelSettings(classifier=classifier), EvaluationSettings(**evaluation))
