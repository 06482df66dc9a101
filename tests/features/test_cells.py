"""The families of the `cells` recipe, against independent references."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage, stats
from scipy.spatial import ConvexHull
from skimage import data, measure

from tests.reference.pictures import picture, ring
from texture_core import TextureFeatures, kernels
from texture_core.errors import ImageError
from texture_core.features import (
    GLCM,
    LBP,
    RECIPES,
    Colour,
    Columns,
    Correlation,
    Feature,
    Image,
    Intensity,
    Region,
    Shape,
    Spots,
    bounding_box,
    extract,
    for_objects,
    surroundings,
)
from texture_core.features.families.jets import RESPONSES, SIGMAS
from texture_core.kernels import jets

CELLS = [feature.family for feature in RECIPES["cells"].features]


def named(family, *arrays):
    return dict(zip(family.names(), extract([family], *arrays)[0].tolist(), strict=True))


def assert_has(found, **expected):
    assert {name: found[name] for name in expected} == pytest.approx(expected, rel=1e-5, abs=1e-6)


def blobs(seed, shape=(40, 50)):
    """A mask that may have holes and several parts, and touch the border."""
    noise = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=shape), 1 + seed % 5)
    return noise > np.quantile(noise, (0.5, 0.9, 0.99)[seed % 3])


def stained():
    return np.moveaxis(data.immunohistochemistry()[:150, :170], 2, 0)


@pytest.mark.parametrize("dtype", ["u1", "u2", "i2", "f4", "f8"])
@pytest.mark.parametrize("masked", [False, True])
def test_intensity_statistics_are_those_of_numpy(dtype, masked):
    image = np.random.default_rng(0).gamma(2, 15, (40, 50)).astype(dtype)
    mask = blobs(1) if masked else np.ones(image.shape, bool)
    values, inner = image[mask].astype(float), ndimage.binary_erosion(mask)
    p10, p25, median, p75, p90 = np.percentile(values, [10, 25, 50, 75, 90])
    central = values[(p10 <= values) & (values <= p90)]
    centres = [ndimage.center_of_mass(w) for w in (mask, mask * (image - values.min()))]
    assert_has(
        named(Intensity(), image, mask),
        mean=values.mean(),
        variance=values.var(),
        skewness=stats.skew(values),
        kurtosis=stats.kurtosis(values),
        median=median,
        minimum=values.min(),
        percentile_10=p10,
        percentile_90=p90,
        maximum=values.max(),
        interquartile_range=p75 - p25,
        range=np.ptp(values),
        mean_absolute_deviation=abs(values - values.mean()).mean(),
        robust_mean_absolute_deviation=abs(central - central.mean()).mean(),
        median_absolute_deviation=abs(values - median).mean(),
        coefficient_of_variation=stats.variation(values),
        quartile_coefficient_of_dispersion=(p75 - p25) / (p75 + p25),
        energy=values @ values,
        root_mean_square=np.sqrt(np.mean(values**2)),
        standard_deviation=values.std(),
        integrated=values.sum(),
        edge_mean=image[mask & ~inner].mean(dtype=float),
        interior_mean=image[inner].mean(dtype=float),
        centre_shift=np.hypot(*np.subtract(*centres)),
    )


def test_rings_run_from_the_centre_outwards():
    steps = np.maximum(*abs(np.mgrid[-7.5:8, -7.5:8])) // 2  # a square with four rings
    found = named(Intensity(), steps)
    assert_has(found, **{f"ring{k + 1}": (k - steps.mean()) / steps.std() for k in range(4)})


def test_values_too_large_to_store_are_the_images_fault():
    with pytest.raises(ImageError, match="too large"):
        Intensity()(np.eye(3) * 1e30)


@pytest.mark.parametrize("seed", range(15))
def test_shape_is_that_of_regionprops(seed):
    mask = blobs(seed)
    (region,) = measure.regionprops(mask.astype(np.uint8))
    sides = [(0, 0.5), (0, -0.5), (0.5, 0), (-0.5, 0)]
    hull = ConvexHull((region.coords[:, None] + sides).reshape(-1, 2))
    corners, found = hull.points[hull.vertices], named(Shape(), picture()[:40, :50], mask)
    assert_has(
        found,
        area=region.area,
        convex_area=region.area_convex,
        perimeter=region.perimeter_crofton,
        equivalent_diameter=region.equivalent_diameter_area,
        major_axis=region.axis_major_length,
        minor_axis=region.axis_minor_length,
        max_feret=np.linalg.norm(corners[:, None] - corners, axis=2).max(),
        min_feret=np.ptp(corners @ hull.equations[:, :2].T, axis=0).min(),
        eccentricity=region.eccentricity,
        form_factor=4 * np.pi * region.area / region.perimeter_crofton**2,
        solidity=region.solidity,
        convexity=hull.area / region.perimeter_crofton,
        extent=region.extent,
        euler_number=region.euler_number,
    )
    # scikit-image draws the hull in pixels before it measures it.
    assert abs(found["max_feret"] - region.feret_diameter_max) < 1


def test_correlation_of_each_pair_is_that_of_scikit_image():
    channels, mask = stained(), ring((150, 170))
    names = Columns([Correlation()], "rgb").names
    found = dict(zip(names, extract([Correlation()], channels, mask)[0], strict=True))
    a, b = (channels[k].astype(float) - channels[k][mask].min() for k in (0, 2))
    a, b = a * mask, b * mask
    expected = {
        "pearson": measure.pearson_corr_coeff(a, b, mask)[0],
        "overlap": measure.manders_overlap_coeff(a, b, mask),
        "first_in_second": measure.manders_coloc_coeff(a, b > b[mask].mean(), mask),
        "second_in_first": measure.manders_coloc_coeff(b, a > a[mask].mean(), mask),
    }
    assert len(found) == 12
    assert_has(found, **{f"correlation_{name}@r+b": value for name, value in expected.items()})


def test_spots_are_the_moments_of_jets_that_ignore_rotation():
    moments = jets.second_moments(Image.checked(picture()).unit, SIGMAS, len(RESPONSES))
    kept = np.flatnonzero([True, *(k < 4 for _ in SIGMAS for k in range(len(RESPONSES)))])
    assert_allclose(Spots()(picture()), jets.logarithm(moments[np.ix_(kept, kept)]), atol=1e-4)
    assert_allclose(Spots()(np.rot90(picture())), Spots()(picture()), atol=1e-3)


def colour_of(colour, mask=None):
    return extract([Colour()], colour[1], mask, colour)[0]


def test_colour_fades_to_the_zeros_of_a_gray_picture():
    gray = picture()
    assert not Colour()(gray).any()
    tinted = np.stack([gray * 1.0001, gray, gray])
    assert abs(colour_of(tinted)).max() < 0.05 < 1 < abs(colour_of(stained())).max()


def test_colour_sees_hue_but_not_depth_or_pose_or_what_is_masked():
    colour, mask = stained()[:, :100, :120], ring((100, 120))
    expected = colour_of(colour, mask)
    for same in (colour * np.uint16(257), colour / 255, np.where(mask, colour, 9)):
        assert_allclose(colour_of(same, mask), expected, atol=1e-3)
    assert_allclose(colour_of(colour.swapaxes(1, 2), mask.T), expected, atol=1e-3)
    assert abs(colour_of(colour[::-1], mask) - expected).max() > 0.5


def test_the_histogram_of_one_colour_lies_in_its_bin():
    red = np.zeros((3, 9, 9)) + np.reshape([1, 0, 0.5], (3, 1, 1))
    found = named(Colour(), red[0], None, red)
    assert_has(found, light1_red2_yellow0=1, light1_red1_yellow0=0)


@pytest.mark.parametrize("shape", [(1, 1), (1, 40), (40, 1), (2, 2), (3, 700)])
def test_flat_tiny_and_thin_images_have_values(shape):
    random = np.random.default_rng(0)
    speck = np.zeros(shape, bool)
    speck[-1, -1] = True
    for layers in (random.normal(size=(3, *shape)), np.zeros((3, *shape), np.uint8)):
        for mask in (None, speck, speck | (random.random(shape) < 0.5)):
            for arrays in [(layers, mask), (layers[0], mask, layers)]:
                assert np.isfinite(np.concatenate(extract([*CELLS, Colour()], *arrays))).all()


@pytest.mark.parametrize(("recipe", "objects"), [("cells", False), ("glcm-gcm", True)])
@pytest.mark.parametrize("axis", [None, -1], ids=["colour", "channels"])
def test_an_object_has_the_same_values_in_any_generous_crop(recipe, objects, axis):
    image = np.moveaxis(stained(), 0, 2)
    labels, count = ndimage.label(blobs(4, image.shape[:2]))
    transformer = TextureFeatures(recipe, objects=objects, channel_axis=axis)
    for number in range(1, count + 1, 4):
        mask = labels == number
        box = surroundings(bounding_box(mask), mask.shape)
        whole, crop = transformer.transform([image, image[box]], [mask, mask[box]])
        assert_array_equal(whole, crop)


def test_only_texture_families_see_what_lies_around_an_object():
    image, mask = picture(), np.zeros(picture().shape, bool)
    mask[30:40, 35:50] = True
    for family in (Intensity(), Region(), Shape(), GLCM()):
        assert_array_equal(for_objects(family)(image * mask, mask), family(image, mask))
    box = surroundings(np.s_[30:40, 35:50], image.shape)
    assert_array_equal(for_objects(LBP())(image, mask), LBP()(image[box]))
    assert_array_equal(for_objects(LBP(context=False))(image, mask), LBP()(image, mask))


def test_context_is_in_keys_and_tables_only_where_it_is_used():
    assert LBP(context=False).key == LBP().key != LBP(context=True).key
    assert "context" not in Feature(LBP()).to_table()
    assert Feature.from_table(Feature(for_objects(LBP())).to_table()).family.context


def test_cutting_to_the_mask_and_screening_for_strays_change_nothing(monkeypatch):
    random, cases = np.random.default_rng(0), []
    for seed in range(150):
        image = ndimage.gaussian_filter(random.normal(size=(40, 50)), seed % 4).astype(np.float32)
        mask = blobs(seed)
        for y, x in random.permutation(np.argwhere(mask))[: seed % 3]:
            image[y, x : x + 1 + seed % 2] += image.std() * random.normal(0, 10)
        cases.append((image, mask, GLCM()(image, mask)))
    monkeypatch.setattr(kernels.strays, "_SMALL", 0)
    mended = 0
    for image, mask, found in cases:
        whole = Image.checked(image, mask)
        mended += whole.without_strays() is not whole
        assert_array_equal(found, GLCM().compute(whole.without_strays()).astype(np.float32))
    assert mended > 20


def test_columns_follow_what_each_family_takes():
    for channels, pixels in [(None, picture()), ("abc", stained())]:
        columns = Columns(CELLS, channels)
        assert list(map(sum, columns.blocks)) == list(map(len, extract(CELLS, pixels)))
        assert len(set(columns.names)) == columns.width
    assert {"intensity_mean@c", "shape_area", "correlation_pearson@a+c"} <= set(columns.names)
