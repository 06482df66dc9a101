import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests.reference import cooccurrence as reference
from tests.reference.pictures import picture, ring
from texture_core.features import GCM, Image


@pytest.mark.parametrize("masked", [False, True])
@pytest.mark.parametrize(
    ("distance", "dissimilarity", "period"), [(8, "printed", 14), (5, "axial", 4)]
)
def test_follows_the_definition(masked, distance, dissimilarity, period):
    image = picture("coins", 41, 53)
    mask = ring(image.shape) | (not masked)
    points = reference.edge_points(reference.equal_probability_levels(image, mask, 16))
    matrix = reference.generalised_matrix(points, distance)
    i, j = np.indices((8, 8))
    expected = reference.statistics(matrix)
    expected["contrast"] = np.sum(matrix * abs(np.sin(np.pi * (i - j) / period))) / matrix.sum()
    gcm = GCM(distance=distance, dissimilarity=dissimilarity)
    assert_allclose(gcm(image, mask), [expected[name] for name in gcm.names()], rtol=1e-6)


@pytest.mark.parametrize("heading", range(8))
def test_the_bright_side_is_on_the_left(heading):
    y, x = np.mgrid[-10:11, -10:11]
    down, right = reference.STEPS[(heading + 2) % 8]
    edges = GCM().edges(Image.checked(np.sign(y * down + x * right)))
    assert edges.points[10, 10] == heading


def test_no_edge_points_have_documented_values():
    assert GCM()(np.zeros((20, 20))).tolist() == [1, 0, 0, 1]
