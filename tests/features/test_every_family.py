"""What holds for every built-in family, whatever it measures."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from tests.reference.pictures import picture, radiograph_like, ring
from texture_core.errors import ImageError
from texture_core.features import (
    GCM,
    GLCM,
    LBP,
    NSTF,
    RECIPES,
    Entropy,
    Hu,
    Region,
    Tamura,
    Wavelet,
    extract,
)
from texture_core.kernels import scratch

FAMILIES = [
    GLCM(statistics="ibsi"),
    GLCM(size=200, distances=[9]),
    GLCM(size=64, quantize="equal-probability"),
    GCM(),
    GCM(size=64),
    LBP(),
    LBP(size=200, bands=3),
    LBP(size=64),
    Hu(),
    Region(),
    Tamura(),
    Tamura(size=64),
    Entropy(),
    Entropy(size=64),
    NSTF(size=72),
    Wavelet(size=72),
    *(feature.family for feature in RECIPES["default"].features),
]


def row(image, mask=None):
    return np.concatenate(extract(FAMILIES, image, mask))


def assert_same_beyond_rounding(image, other, mask=None):
    pairs = zip(
        FAMILIES, extract(FAMILIES, image, mask), extract(FAMILIES, other, mask), strict=True
    )
    for family, expected, found in pairs:
        # Columns that share one scale also share the rounding error of the largest.
        floor = 1e-5 if family.standardize else 1e-3 * np.abs(expected).max()
        assert_allclose(found, expected, rtol=1e-3, atol=floor, err_msg=repr(family))


@pytest.mark.parametrize("masked", [False, True])
@pytest.mark.parametrize(
    "convert",
    [
        lambda image: image.astype(np.uint16) * 257,
        lambda image: image.astype(np.int16) * 16 - 1024,
        lambda image: image.astype(np.float32) / 255,
        lambda image: image / 255,
    ],
    ids=["uint16", "int16", "float32", "float64"],
)
def test_bit_depth_does_not_matter(convert, masked):
    image = radiograph_like()
    assert_same_beyond_rounding(image, convert(image), ring(image.shape) if masked else None)


@pytest.mark.parametrize("seed", range(10))
def test_brightness_and_contrast_do_not_matter(seed):
    random = np.random.default_rng(seed)
    image = radiograph_like()[random.integers(20) :, random.integers(20) :]
    gain = 10 ** random.uniform(-30, 30)
    assert_same_beyond_rounding(image, (image + random.uniform(-2000, 2000)) * gain)


@pytest.mark.parametrize("dtype", ["i1", "u2", ">u2", ">i4", "u8", "f2", ">f4", "f8", "longdouble"])
def test_any_type_of_number_gives_the_same_values(dtype):
    image = picture() // 2
    assert_array_equal(row(image.astype(dtype)), row(image))


def test_any_kind_of_array_gives_the_same_values_and_is_left_alone():
    image = picture().astype(np.uint16)
    mask = ring(image.shape)
    expected = row(image, mask)
    misaligned = np.frombuffer(b"." + image.tobytes(), np.uint16, offset=1).reshape(image.shape)
    for pixels, valid in [
        (np.asfortranarray(image), np.asfortranarray(mask)),
        (image[::-1].copy()[::-1], mask.repeat(2, axis=1)[:, ::2]),
        (misaligned, mask.astype(np.uint8) * 255),
        (image.tolist(), (mask.astype(np.uint8) * 255).view(bool)),
        (np.ma.array(image, mask=~mask), None),
    ]:
        assert_array_equal(row(pixels, valid), expected)
    assert_array_equal(image, picture())
    assert image.flags.writeable
    assert_array_equal(row(image > 99), row((image > 99).astype(np.uint8)))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("outside", [np.nan, np.inf, -np.inf, 1e30])
def test_invalid_pixels_have_no_influence(outside, dtype):
    image = picture().astype(dtype)
    mask = ring(image.shape)
    spoilt = np.where(mask, image, dtype(outside))
    assert_array_equal(row(spoilt, mask if np.isfinite(outside) else None), row(image, mask))


@pytest.mark.parametrize("shape", [(1, 1), (1, 40), (40, 1), (2, 2), (5, 7), (7, 900), (65, 17)])
def test_flat_tiny_thin_and_barely_valid_images_have_values(shape):
    random = np.random.default_rng(0)
    noise, speck = random.random(shape), np.zeros(shape, bool)
    speck[-1, -1] = True
    sparse = speck | (random.random(shape) < 0.5)
    for image, mask in [(noise, None), (speck, None), (noise, speck), (noise, sparse)]:
        assert np.isfinite(row(image, mask)).all()
    assert_array_equal(row(np.zeros(shape)), row(np.full(shape, 200, np.uint8)))


def test_values_do_not_depend_on_company_or_on_what_came_before():
    image = picture()
    expected = extract(FAMILIES, image)
    for family, values in zip(FAMILIES, expected, strict=True):
        for space in vars(scratch._of_thread).values():
            space.fill(0x7F)
        assert_array_equal(family(image), values)


def test_threads_do_not_disturb_each_other():
    images = [picture(height=60 + extra) for extra in range(24)]
    with ThreadPoolExecutor(4) as pool:
        assert_array_equal(list(pool.map(row, images)), list(map(row, images)))


@pytest.mark.parametrize(
    ("image", "mask", "message"),
    [
        (np.ones((4, 4)), np.zeros((4, 4)), "no valid pixels"),
        (np.full((4, 4), np.nan), None, "no valid pixels"),
        (np.ones((4, 4)), np.ones((4, 5)), "mask has shape"),
        (np.ones((4, 4, 3)), None, "2-D"),
        (np.ones((0, 4)), None, "2-D"),
        (np.ones((4, 4), complex), None, "real numbers"),
        (np.array([[-1e308, 1e308]]), None, "cannot be scaled"),
    ],
)
def test_unusable_images_are_refused_with_a_cause(image, mask, message):
    for family in FAMILIES:
        with pytest.raises(ImageError, match=message):
            family(image, mask)
