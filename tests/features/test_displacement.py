import numpy as np
import pytest
from scipy.stats import chi2_contingency

from tests.reference import cooccurrence as reference
from tests.reference.pictures import picture, ring
from texture_core.errors import UsageError
from texture_core.features.displacement import chi_square_curve, choose_distance


def test_the_curve_is_chi_square_over_the_number_of_pairs():
    image = picture()
    mask = ring(image.shape)
    codes = reference.equal_probability_levels(image, mask, 8)
    matrices = [reference.matrix(codes, 8, 3 * y, 3 * x) for y, x in reference.STEPS[:4]]
    expected = np.mean([chi2_contingency(m).statistic / m.sum() for m in matrices])
    assert chi_square_curve([(image, mask)], max_distance=3, levels=8)[2] == pytest.approx(expected)


@pytest.mark.parametrize("period", [5, 8, 13, 21])
def test_it_finds_the_primitive_of_a_noisy_periodic_texture(period):
    random = np.random.default_rng(period)
    tiled = (np.tile(random.random((period, period)), (30, 30))[:120, :120] for _ in range(3))
    planes = ((image + random.normal(0, 0.15, image.shape), None) for image in tiled)
    assert choose_distance(chi_square_curve(planes, max_distance=30)) == period


@pytest.mark.parametrize(
    ("curve", "distance"),
    [([8, 6, 4, 3, 3.5, 1], 3), ([8, 3, 5, 2, 7, 1], 3), ([8, 7, 6], 3), ([0, 0, 0], 1), ([2], 1)],
)
def test_choice(curve, distance):
    assert choose_distance(curve) == distance


def test_the_curve_ends_with_the_image():
    assert len(chi_square_curve([(picture()[:5, :7], None)], max_distance=30)) == 6
    with pytest.raises(UsageError, match="no image"):
        chi_square_curve([])
