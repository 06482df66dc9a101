"""Canny makes the chain discontinuous, so each stage meets its reference on the same input."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests.reference import shape as reference
from tests.reference.pictures import picture
from texture_core.kernels import canny, congruency, fourier, gabor, order
from texture_core.kernels.order import quantile

# A power of 4; a factor of 2; of 3; of 5 with half a strip over; of 11.
SIZES = [64, 32, 96, 40, 88]


def plane(size):
    return picture(height=size, width=size).astype(np.float32) / 255


@pytest.mark.parametrize("size", [*SIZES, 8 * 37])
def test_the_spectrum_is_numpys(size):
    values = np.random.default_rng(size).random((size - 7, size - 7), np.float32)
    strips = fourier.spectrum_of(values, size)
    real, imaginary = (fourier.from_strips(part, size) for part in np.split(strips, 2, axis=2))
    expected = np.fft.fft2(values.astype(float), (size, size)).T / size**2
    assert_allclose(real + 1j * imaginary, expected, atol=2e-7)


@pytest.mark.parametrize("size", SIZES)
def test_phase_congruency_agrees_with_phasepack(size):
    for image in (plane(size), canny.edges(plane(size))):
        found = congruency.phase_congruency(image)
        assert found.max() > 0.2
        assert_allclose(found, reference.phase_congruency(image), atol=1e-4)


@pytest.mark.parametrize("size", SIZES)
def test_gabor_responses_and_their_statistics(size):
    image = plane(size)
    assert_allclose(gabor.magnitudes(image), reference.gabor_magnitudes(image), atol=1e-6)
    assert_allclose(gabor.statistics(image), reference.gabor_statistics(image), rtol=1e-4)


def test_a_blank_tile_has_no_deviation():
    assert gabor.statistics(np.zeros((64, 64), np.float32))[..., 5].max() < 1e-12


def test_stretch():
    speck = np.zeros((40, 40), np.float32)
    speck[3, 4:7] = 0.1, 0.2, 0.4
    for image in (plane(88), speck):
        assert_allclose(canny.stretch(image), reference.stretch(image), atol=1e-6)


@pytest.mark.parametrize("size", [40, 96])
def test_diffusion(size):
    assert_allclose(canny.diffuse(plane(size)), reference.diffuse(plane(size)), atol=1e-6)


def test_edges():
    found, expected = canny.edges(plane(128)), reference.edges(plane(128))
    assert np.sum(found != expected) < 0.01 * expected.sum()


@pytest.mark.parametrize("count", [16, 1008, 65536])
@pytest.mark.parametrize("distinct", [2, 50, 10**6])
def test_quantiles_are_numpys(count, distinct):
    values = np.random.default_rng(count).integers(distinct, size=count).astype(np.float32)
    for share in (0, 0.01, 0.5, 0.7, 0.99, 1):
        expected = np.quantile(values.astype(float), share)
        assert quantile(values, share) == pytest.approx(expected)


def test_a_quantile_is_exact_even_if_its_sample_misleads():
    places = np.arange(65536, dtype=np.float32)
    sampled = np.empty(1024, np.float32)
    order._draw(places, sampled)
    places[sampled.astype(int)] -= 65536
    assert quantile(places, 0.5) == np.median(places)
