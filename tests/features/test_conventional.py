"""hu, region, tamura and entropy."""

import cv2
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import ndimage
from skimage import data, filters, measure

from tests.reference import conventional as reference
from tests.reference.pictures import picture, ring, unit
from texture_core.features import Entropy, Hu, Region, Tamura


@pytest.fixture(params=["whole", "masked"])
def case(request):
    image = picture(height=70, width=75)
    return image, ring(image.shape) if request.param == "masked" else None


def test_hu_agrees_with_opencv(case):
    expected = cv2.HuMoments(cv2.moments(np.nan_to_num(unit(*case))))
    assert_allclose(Hu()(*case), expected.ravel(), rtol=1e-6)


def test_hu_ignores_position_and_rotation_but_sees_a_mirror():
    image = np.pad(picture(), 1)
    far_away = np.pad(np.rot90(image), ((900, 0), (0, 700)))
    assert_allclose(Hu()(far_away), Hu()(image), rtol=1e-5)
    assert_allclose(Hu()(image[::-1]), Hu()(image) * [1, 1, 1, 1, 1, 1, -1], rtol=1e-5)


def region_values(region):
    (found,) = measure.regionprops(region.astype(np.uint8))
    return [
        found.area,
        np.sum(region & ~ndimage.binary_erosion(region)),
        1 - found.eccentricity**2,
        found.euler_number,
        found.axis_major_length,
        found.axis_minor_length,
        found.orientation % np.pi - np.pi / 2,  # it measures from "down"
    ]


@pytest.mark.parametrize("density", [0.1, 0.5, 0.8, 0.97])
def test_region_of_a_mask_agrees_with_scikit_image(density):
    mask = np.random.default_rng(0).random((37, 90)) < density
    assert_allclose(Region()(np.zeros(mask.shape), mask), region_values(mask), rtol=1e-6)


def test_region_without_a_mask_is_the_largest_bright_component():
    image = data.camera()
    labels = measure.label(image > filters.threshold_otsu(image))
    largest = labels == np.bincount(labels.ravel())[1:].argmax() + 1
    assert_allclose(Region()(image), region_values(largest), rtol=1e-6)


def test_region_angles_run_counter_clockwise_from_the_right():
    shapes = (np.pad(np.ones((2, 9)), 1), np.eye(9)[::-1], np.pad(np.ones((9, 2)), 1), np.eye(9))
    assert_allclose([np.degrees(Region()(shape)[6]) for shape in shapes], [0, 45, 90, -45])


def test_region_of_a_flat_image_is_all_of_it():
    assert Region()(np.ones((5, 5)))[:4].tolist() == [25, 16, 1, 1]


def test_tamura_follows_the_definitions(case):
    plane = unit(*case) * 255
    expected = [
        f(plane) for f in (reference.coarseness, reference.contrast, reference.line_likeness)
    ]
    assert_allclose(Tamura()(*case)[[0, 1, 3]], expected, rtol=1e-5)


def test_tamura_directionality_is_the_spread_about_the_peak():
    y, x = np.indices((60, 60))
    image = np.sin((x + 2 * y) / 4) + np.random.default_rng(0).normal(0, 0.1, x.shape)
    bins = np.array(list(reference.edge_directions(unit(image) * 255).values()))
    gaps = (bins - np.bincount(bins).argmax() + 8) % 16 - 8
    even = np.mean(np.arange(-8, 8) ** 2)
    assert Tamura()(image)[2] == pytest.approx(1 - np.mean(gaps**2) / even)


def test_tamura_ranks_textures_as_the_eye_does():
    y, x = np.indices((128, 128))
    fine, coarse = (Tamura()((y // side + x // side) % 2) for side in (4, 16))
    stripes, noise = Tamura()(y // 4 % 2), Tamura()(np.random.default_rng(0).random(x.shape))
    assert coarse[0] > fine[0]
    assert stripes[1:].tolist() == [127.5, 1, 1]
    assert coarse[2] > 0.8  # two directions
    assert abs(noise[2:]).max() < 0.1


@pytest.mark.parametrize("tau", [100, 30])
def test_entropy_follows_the_definitions(case, tau):
    assert_allclose(Entropy(tau=tau)(*case), reference.entropies(unit(*case), tau), rtol=2e-6)


def test_entropy_of_a_flat_image():
    log = np.log(100**2)
    assert_allclose(Entropy()(np.zeros((2, 3))), [-6e4 * log, 6e4, -6 * log], rtol=1e-6)
