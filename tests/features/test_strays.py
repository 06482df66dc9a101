"""A few hot or dead pixels change nothing, and everything else in an image still counts."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.ndimage import gaussian_filter
from skimage import data

from tests.reference import strays as reference
from tests.reference.pictures import picture, radiograph_like, ring
from texture_core import TextureFeatures, read_images
from texture_core.features import FAMILIES, GLCM, RECIPES, Family, Image, extract


def field(side=64, seed=0):
    """A dim 16-bit field: a noisy slope with one bright, rough cell."""
    random = np.random.default_rng(seed)
    y, x = np.indices((side, side)) / side
    cell = (np.hypot(y - 0.4, x - 0.6) < 0.2) * random.uniform(300, 900, y.shape)
    return (200 + 30 * x + cell + random.normal(0, 2, y.shape)).astype(np.uint16)


def spoil(image, values, count=20, seed=0):
    random, spoilt = np.random.default_rng(seed), image.copy()
    spoilt.flat[random.choice(image.size, count, replace=False)] = random.choice(values, count)
    return spoilt


def mend(image, mask=None):
    return Image.checked(image, mask).without_strays().pixels


def assert_mended(spoilt, clean, mask=None):
    """Exactly the strays change, and they take values that the clean image has."""
    valid = np.ones(clean.shape, bool) if mask is None else mask
    mended = mend(spoilt, mask)[valid]
    assert_array_equal(mended != spoilt[valid], (spoilt != clean)[valid])
    assert np.isin(mended, clean[valid]).all()


@pytest.mark.parametrize("masked", [False, True])
@pytest.mark.parametrize("count", [1, 20])
@pytest.mark.parametrize("values", [[0], [16383], [65535], [0, 16383, 65535]], ids=str)
def test_strays_are_mended_wherever_they_fall(values, count, masked):
    for seed in range(10):
        clean = field(seed=seed)
        assert_mended(spoil(clean, values, count, seed), clean, ring((64, 64)) if masked else None)


@pytest.mark.parametrize("value", [0, 65535])
@pytest.mark.parametrize(
    "places",
    [
        [(0, 0), (0, 63), (63, 0), (63, 63)],
        [(0, 9), (9, 0), (63, 9), (9, 63)],
        [(50, 9), (50, 10), (25, 38), (26, 38), (0, 0), (1, 1)],
        [(50, 9), (51, 8), (51, 10), (9, 9), (9, 10), (9, 11)],
    ],
    ids=["corners", "borders", "pairs", "threes"],
)
def test_strays_on_the_border_or_side_by_side_are_mended(places, value):
    spoilt = field()
    spoilt[tuple(zip(*places, strict=True))] = value
    assert_mended(spoilt, field())


def test_more_strays_than_a_batch_of_candidates_are_mended():
    clean = field(512)
    spoilt = clean.copy()
    spoilt[5::25, 5::25] = 65535
    assert_mended(spoilt, clean)


def test_unlike_strays_side_by_side_are_mended():
    spoilt = field()
    spoilt[50, 9:12] = 16383, 65535, 0
    assert_mended(spoilt, field())


def test_strays_within_the_range_of_an_8_bit_image_are_mended():
    clean = (field() // 2).clip(0, 255).astype(np.uint8)
    clean[:4] = 0
    spoilt = clean.copy()
    spoilt[50, 9], spoilt[55, 30] = 255, 0
    assert_mended(spoilt, clean)


def test_a_stray_on_an_edge_is_known_by_the_value_of_the_others():
    clean = np.add.outer(np.arange(64), 150 * (np.arange(64) > 31)).astype(np.uint8)
    spoilt = clean.copy()
    spoilt[9, 9] = spoilt[9, 32] = 255
    assert_mended(spoilt, clean)


@pytest.mark.parametrize("side", [8, 32])
def test_strays_in_small_images_are_mended(side):
    clean = picture("brick", side, side).astype(np.uint16)
    assert_mended(spoil(clean, [4095], side // 4), clean)


@pytest.mark.parametrize(
    "convert",
    [
        lambda image: (image.astype(int) - 32768).astype(np.int16),
        lambda image: image.astype(np.int32) * 1000 - 7,
        lambda image: image.astype(np.float32) / 65535,
        lambda image: image * 1e-200 - 3e-197,
        lambda image: -image.astype(np.float32),
        np.rot90,
    ],
    ids=["int16", "int32", "float32", "float64", "negative", "turned"],
)
def test_units_and_pose_do_not_decide_what_is_stray(convert):
    spoilt = spoil(field(), [0, 16383, 65535])
    assert_array_equal(mend(convert(spoilt)), convert(mend(spoilt)))


def test_the_largest_floats_are_mended_beside_nan():
    clean = np.where(ring((64, 64)), field(), np.nan).astype(np.float32)
    spoilt = clean.copy()
    spoilt[45, 30], spoilt[45, 40] = np.finfo(np.float32).min, np.finfo(np.float32).max
    assert_array_equal(
        Image.checked(spoilt).without_strays().value_range, (np.nanmin(clean), np.nanmax(clean))
    )


@pytest.mark.parametrize("dtype", ["uint8", "uint16", "int16", "float32", "float64"])
def test_the_kernel_agrees_with_the_definition(dtype):
    for seed in range(8):
        clean = (field(33, seed) // 8 + 40).astype(dtype)
        spoilt = spoil(clean, [0, 120, 255] if seed % 4 else [0, 255], 2 * seed + 1, seed)
        mask = ring(clean.shape) if seed % 2 else np.ones(clean.shape, bool)
        assert_array_equal(mend(spoilt, mask)[mask], reference.mended(spoilt, mask)[mask])


def with_spot(sigma, offset):
    y, x = np.indices((64, 64))
    return field() + 50_000 * np.exp(-((y - 50) ** 2 + (x - 12 - offset) ** 2) / (2 * sigma**2))


def with_block(height, width):
    image = field()
    image[50 : 50 + height, 9 : 9 + width] = 65535
    return image


CONTENT = {
    "photograph": data.camera(),
    "few levels": picture() // 16,
    "flat regions": radiograph_like(),
    "noise": np.random.default_rng(0).random((64, 64)),
    "photon counts": np.random.default_rng(0).poisson(0.02, (64, 64)),
    "one dot": spoil(np.zeros((64, 64)), [1], 1),
    "unlike dots": spoil(np.zeros((64, 64)), range(1, 256)),
    "binary": spoil(ring((64, 64)), [False, True]),
    "many dots": spoil(field(), [5000], 100),
    "like spots": gaussian_filter(np.kron(np.ones((4, 4)), np.pad([[1e4]], 8)), 1),
    "square": with_block(2, 2),
    "line": with_block(1, 4),
    **{f"spot {s} {o}": with_spot(s, o) for s in (0.7, 1, 2) for o in (0, 0.3, 0.5)},
}


@pytest.mark.parametrize("name", CONTENT)
def test_real_content_is_left_alone(name):
    image = Image.checked(CONTENT[name])
    assert image.without_strays() is image


@pytest.mark.parametrize("name", ["binary", "unlike dots", "many dots", "spot 1 0"])
def test_a_hot_pixel_goes_and_real_content_stays(name):
    clean = CONTENT[name].astype(float)
    spoilt = clean.copy()
    spoilt[5, 5] = 1e6
    assert_mended(spoilt, clean)


# IBSI measures what is there, and leaves outliers to `sigmas`.
@pytest.mark.parametrize("kind", [kind for kind in FAMILIES if kind != "radiomics"])
def test_no_family_sees_a_stray(kind):
    clean = field()
    clean[49:52, 8:14] = 205
    spoilt = clean.copy()
    spoilt[50, 9], spoilt[50, 12] = 65535, 0
    family = FAMILIES[kind](**{"mend_strays": True} if kind == "intensity" else {})
    assert_array_equal(family(spoilt), family(clean))


class Highest(Family):
    def names(self):
        return ["value"]

    def compute(self, image):
        return [image.value_range[1]]


class HighestReal(Highest):
    ignores_strays = True


def test_calibrated_values_and_a_users_family_keep_their_strays_unless_it_opts_in():
    spoilt = spoil(field(), [65535], 1)
    calibrated = GLCM(intensity_range=(0, 65535), statistics=["contrast"])
    real, highest, contrast = extract([HighestReal(), Highest(), calibrated], spoilt)
    assert (real[0], highest[0]) == (field().max(), 65535)
    assert contrast.all()
    assert not calibrated(field()).any()


def test_only_the_keys_of_families_that_ignore_strays_follow_the_definition(monkeypatch):
    families = [Highest(), GLCM(intensity_range=(0, 1)), HighestReal(), GLCM()]
    before = [family.key for family in families]
    monkeypatch.setattr("texture_core.features.family.STRAYS_VERSION", 0)
    assert [family.key in before for family in families] == [True, True, False, False]


def test_max_side_does_not_spread_a_stray(project):
    files = project.put("a.tif", field()), project.put("b.tif", spoil(field(), [0, 65535]))
    clean, spoilt = (next(iter(read_images(file, max_side=16))).pixels for file in files)
    assert clean.shape == (16, 16)
    assert_allclose(spoilt, clean, rtol=0.1)


@pytest.mark.parametrize("recipe", [name for name in RECIPES if name != "radiomics"])
def test_strays_move_an_image_far_less_than_another_exposure_of_it_does(recipe):
    clean, spoilt, other = TextureFeatures(recipe).transform(
        [field(128), spoil(field(128), [0, 16383, 65535], 5), field(128, seed=1)]
    )
    assert np.median(abs(spoilt - clean)) < np.median(abs(other - clean)) / 4
