import numpy as np
import pytest
from numpy.testing import assert_allclose
from skimage.feature import local_binary_pattern

from tests.reference.conventional import lbp_codes
from tests.reference.pictures import picture, ring, unit
from texture_core.features import LBP


def histogram(codes, points):
    counts = np.bincount(codes[codes >= 0].astype(int), minlength=points + 2)
    return counts / max(counts.sum(), 1)


@pytest.mark.parametrize(("points", "radius"), [(24, 3), (8, 1), (16, 2)])
def test_agrees_with_scikit_image_away_from_ties(points, radius):
    noise = np.random.default_rng(0).integers(256, size=(40, 75))
    image = (picture("brick", 40, 75).astype(int) * 256 + noise).astype(np.uint16)
    mask = np.pad(lbp_codes(unit(image), points, radius)[1] > 2e-6, radius, constant_values=True)
    counted = lbp_codes(unit(image, mask), points, radius)[0] >= 0
    assert counted.mean() > 0.75
    codes = local_binary_pattern(image, points, radius, "uniform")[radius:-radius, radius:-radius]
    found = LBP(points=points, radius=radius)(image, mask)
    assert_allclose(found, histogram(codes[counted], points), atol=1e-7)


@pytest.mark.parametrize("masked", [False, True])
@pytest.mark.parametrize(
    ("points", "radius", "bands"), [(24, 3, 3), (4, 1, 1), (11, 2.5, 70), (2, 0.5, 1), (256, 9, 2)]
)
def test_follows_the_definition_with_ties_masks_and_bands(masked, points, radius, bands):
    image = picture() // 8
    mask = ring(image.shape) if masked else None
    codes, _ = lbp_codes(unit(image, mask), points, radius)
    starts = len(codes) * np.arange(1, bands) // bands
    expected = [histogram(band, points) for band in np.split(codes, starts)]
    found = LBP(points=points, radius=radius, bands=bands)(image, mask)
    assert_allclose(found, np.ravel(expected), atol=1e-7)


def test_a_flat_image_is_all_ones_and_a_tiny_one_has_no_codes():
    assert LBP(points=4)(np.ones((9, 9))).tolist() == [0, 0, 0, 0, 1, 0]
    assert not LBP()(picture()[:6]).any()


def test_a_texture_that_resampling_averages_away_is_flat():
    stripes = np.tile([0, 1, 0.3], (63, 21))
    assert LBP(size=21)(stripes)[24] == 1
