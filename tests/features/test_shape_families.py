"""nstf and wavelet, from image to values."""

import numpy as np
import pywt
from numpy.testing import assert_allclose
from skimage import data

from tests.reference import shape as reference
from tests.reference.pictures import picture, ring, unit
from texture_core.features import NSTF, Image, Wavelet
from texture_core.features.stages import stages


def test_nstf_correlates_with_the_reference_chain():
    image = data.camera()
    shape = reference.shape_image(unit(image).reshape(128, 4, 128, 4).mean(axis=(1, 3)))
    expected = reference.gabor_statistics(shape).reshape(-1, 6)
    found = NSTF(size=128)(image).reshape(-1, 6)
    for statistic in range(6):
        assert np.corrcoef(found[:, statistic], expected[:, statistic])[0, 1] > 0.999


def test_wavelet_agrees_with_pywavelets():
    wavelet = Wavelet(size=104)
    tiles = reference.tiles(wavelet.stages(Image(picture())).shape.astype(float))
    expected = [np.square(pywt.dwt2(tile, "sym4")[1][:2]).mean(axis=(1, 2)) for tile in tiles]
    assert_allclose(wavelet(picture()), np.ravel(expected), rtol=1e-4)


def test_both_families_share_one_shape_image():
    image = Image(picture())
    assert NSTF(size=32).stages(image) is Wavelet(size=32).stages(image)


def test_a_mask_crops_to_its_box_and_fills_the_rest_with_the_mean():
    image = picture()
    mask = ring(image.shape)
    filled = np.where(mask, image, image[mask].mean())[np.ix_(mask.any(axis=1), mask.any(axis=0))]
    found, expected = (NSTF().stages(each).adjusted for each in (Image(image, mask), Image(filled)))
    assert_allclose(found, expected, atol=1e-5)


def test_stages_are_pictures_with_something_in_them():
    pictures = stages(data.coins(), ring(data.coins().shape))
    assert {"Shape image", "25 tiles", "Thinned edge points"} < set(pictures)
    for title, plane in pictures.items():
        assert plane.ndim == 2 and np.isfinite(plane).all() and np.ptp(plane) > 0, title
