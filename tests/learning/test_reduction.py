import numpy as np
import pytest
from scipy.spatial.distance import pdist
from sklearn.decomposition import PCA
from sklearn.preprocessing import scale

from texture_core.learning.examples import Block
from texture_core.learning.preprocessing.reduction import Reduction, principal_axes


def reduced(features, *blocks):
    features = features.astype(np.float32)
    return Reduction.fit(features, np.arange(len(features)), blocks, seed=0)(features)


@pytest.mark.parametrize("rows", [12, 80])
def test_a_block_is_standardised_projected_and_weighed(rows):
    features = np.random.default_rng(0).normal(5, 1, (rows, 30)) * np.geomspace(1e-15, 1e15, 30)
    expected = PCA(6).fit_transform(scale(features / features.mean(axis=0)))
    expected *= 2 / np.sqrt(expected.var(axis=0).sum())
    actual = reduced(features, Block("a", 30, pca=6, weight=2))
    np.testing.assert_allclose(pdist(actual), pdist(expected), rtol=1e-3)


def test_a_block_can_keep_its_columns_proportions():
    features = np.random.default_rng(0).normal(size=(50, 3)) * [1, 10, 100]
    expected = features.var(axis=0) / features.var(axis=0).sum()
    actual = reduced(features, Block("a", 3, standardize=False))
    np.testing.assert_allclose(actual.var(axis=0), expected, rtol=1e-5)


def test_components_are_fewer_than_rows():
    features = np.random.default_rng(0).normal(size=(7, 30))
    assert reduced(features, Block("a", 30, pca=20)).shape == (7, 6)


def test_columns_that_vary_by_rounding_alone_are_dropped():
    features = np.ones((10, 4))
    features[::2] = np.nextafter(np.float32(1), np.float32(2))
    assert not reduced(features, Block("a", 3, pca=2), Block("b", 1)).any()


def test_randomised_axes_keep_nearly_as_much_variance_as_exact_ones():
    matrix = np.random.default_rng(0).normal(size=(900, 850)) / np.sqrt(np.arange(1, 851))
    axes = principal_axes(matrix.astype(np.float32), 40, seed=0)
    np.testing.assert_allclose(axes.T @ axes, np.eye(40), atol=1e-3)
    best = np.linalg.eigvalsh(matrix.T @ matrix)[-40:].sum()
    assert np.square(matrix @ axes).sum() > 0.98 * best
