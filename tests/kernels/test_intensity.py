import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from tests.reference import cooccurrence as reference
from tests.reference.pictures import ring
from texture_core.kernels import intensity, resample
from texture_core.kernels.arrays import PIXEL_TYPES


def noise(dtype, distinct):
    return np.random.default_rng(distinct).integers(distinct, size=(23, 37)).astype(dtype)


@pytest.mark.parametrize("dtype", PIXEL_TYPES)
@pytest.mark.parametrize("levels", [2, 6, 16, 256])
@pytest.mark.parametrize("distinct", [3, 49, 241])
def test_levels_follow_their_definitions(dtype, levels, distinct):
    image = noise(dtype, distinct)
    mask = ring(image.shape)
    linear = intensity.linear_levels(image, mask, levels, *intensity.value_range(image, mask))
    assert_array_equal(linear, reference.linear_levels(image, mask, levels) % (levels + 1))
    assert_array_equal(
        intensity.equal_probability_levels(image, mask, levels),
        reference.equal_probability_levels(image, mask, levels) % (levels + 1),
    )


def test_every_16_bit_value_gets_its_exact_level():
    values = np.arange(65536).reshape(256, 256)
    codes = intensity.linear_levels(values.astype(np.uint16), None, 256, 0, 65535)
    assert_array_equal(codes, np.minimum(values * 256 // 65535, 255))


def test_resampling_averages_down_and_interpolates_up():
    plane = np.array([[0, 2, 4, 6], [4, 6, 8, 10]], np.float32)
    assert_allclose(resample.resize(plane, (4, 2)), [[1, 5], [2, 6], [4, 8], [5, 9]])


def test_a_resampled_pixel_is_valid_where_all_its_sources_are():
    mask = np.array([[True, True, True, False, True, True]])
    assert resample.resize_mask(mask, (1, 3)).tolist() == [[True, False, True]]
    assert np.flatnonzero(~resample.resize_mask(mask, (1, 12))).tolist() == [5, 6, 7, 8]
