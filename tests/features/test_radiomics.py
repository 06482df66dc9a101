"""The `radiomics` family beside SciPy, scikit-image and values that can be worked out by hand."""

import math
import time
from itertools import permutations

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage, spatial, special
from skimage import measure

from texture_core import kernels
from texture_core.errors import ImageError, UsageError
from texture_core.features import (
    Feature,
    Grid,
    Image,
    Intensity,
    Radiomics,
    Shape,
    bounding_box,
    extract,
    surroundings,
    warm_up,
)
from texture_core.features.radiomics import resampling

SPACING = (2.5, 0.8, 1.1)


def lesion(seed=0, shape=(14, 30, 26)):
    """Smooth noise in Hounsfield numbers, and a ragged mask with holes and islands."""
    random = np.random.default_rng(seed)
    field, edge = ndimage.gaussian_filter(random.normal(size=(2, *shape)), (0, *[1] * len(shape)))
    radius = sum(axis**2 for axis in np.ix_(*(np.linspace(-1, 1, side) for side in shape)))
    return (field * 2000).astype(np.int16), radius + 3 * edge < 0.6


def measured(pixels, mask=None, spacing=None, /, **parameters):
    family = Radiomics(**parameters)
    return dict(zip(family.names(), family(pixels, mask, spacing=spacing).tolist(), strict=True))


def assert_has(found, expected, prefix="", rtol=1e-5):
    chosen = {name: found[prefix + name] for name in expected}
    assert chosen == pytest.approx(expected, rel=rtol, abs=1e-6)


def on_the_standards_grid(pixels, old, new, order):
    axes = []
    for length, step in zip(pixels.shape, np.divide(new, old), strict=True):
        points = math.ceil(round(length / step, 9))
        axes.append((length - 1 - step * (points - 1)) / 2 + step * np.arange(points))
    grid = np.meshgrid(*axes, indexing="ij")
    return ndimage.map_coordinates(pixels.astype(float), grid, order=order, mode="nearest")


@pytest.mark.parametrize("order", [1, 3])
@pytest.mark.parametrize("new", [(2, 2, 2), (0.7, 0.7, 0.7), (2.5, 1.6, 1.6), (1.5, 1.5)])
@pytest.mark.parametrize("masked", [False, True])
def test_resampling_is_scipys_of_the_whole_image(new, order, masked):
    pixels, mask = lesion(shape=(14, 30, 26)[-len(new) :])
    pixels, old = pixels / 7, SPACING[-len(new) :]
    region = on_the_standards_grid(mask | (not masked), old, new, 1).round(6) >= 0.5
    box = bounding_box(region)
    image = Image(pixels, mask if masked else None).on(Grid(old))
    found = resampling.resample(image, new, order == 3)
    assert_array_equal(found.region, region[box])
    assert_allclose(found.values, on_the_standards_grid(pixels, old, new, order)[box], atol=1e-4)


@pytest.mark.parametrize("dtype", [np.int16, np.int32, np.float32, np.float64])
def test_whole_numbers_are_rounded_in_any_type(dtype):
    pixels, _ = lesion()
    found = resampling.resample(
        Image.checked(pixels.astype(dtype), None, 3).on(Grid(SPACING)), (2, 2, 2), False
    )
    expected = on_the_standards_grid(pixels, SPACING, (2, 2, 2), 1).round(7).round()
    assert_array_equal(found.values, expected)


@pytest.mark.parametrize("interpolation", ["linear", "cubic"])
@pytest.mark.parametrize("approach", ["2d", "3d"])
def test_a_box_gives_what_the_whole_volume_gives(approach, interpolation):
    pixels, mask = lesion(shape=(70, 81, 64))[0], np.zeros((70, 81, 64), bool)
    mask[30:38, 41:53, :10] = lesion(shape=(8, 12, 10))[1]
    family = Radiomics(approach=approach, spacing=1.3, interpolation=interpolation, bins=8)
    box, grid = surroundings(bounding_box(mask), mask.shape), Grid(SPACING)
    assert_array_equal(
        extract([family], pixels[box], mask[box], grid=grid.cut(box, mask.shape)),
        extract([family], pixels, mask, grid=grid),
    )


@pytest.mark.parametrize(
    ("parameters", "expected"),
    [
        ({"spacing": [2, 2, 2]}, (2, 2, 2)),
        ({"spacing": [1, 1.5, 3]}, (3, 1.5, 1)),
        ({"spacing": [1, 1, 0]}, (2.5, 1, 1)),
        ({"spacing": [2, 0]}, (2.5, 0.8, 2)),
        ({"spacing": 2, "approach": "2d"}, (2.5, 2, 2)),
        ({"spacing": [2, 2, 2], "approach": "2d"}, (2, 2, 2)),
    ],
)
def test_a_list_of_spacings_runs_from_x_to_z(parameters, expected):
    feature = Feature.from_table({"kind": "radiomics", "features": "stat_var", **parameters})
    assert Feature.from_table(feature.to_table()) == feature
    for pixels in (lesion()[0] / 7, lesion()[0][0] / 7):
        old, new = SPACING[-pixels.ndim :], expected[-pixels.ndim :]
        variance = on_the_standards_grid(pixels, old, new, 1).var()
        assert_allclose(feature.family(pixels, spacing=old), variance, rtol=1e-6)


def test_a_fill_value_beside_the_region_is_that_images_error():
    pixels, mask = lesion()
    filled = np.where(mask, pixels, np.finfo(np.float32).min)
    with pytest.raises(ImageError, match="too large"):
        measured(filled, mask, SPACING, spacing=2, bins=8)
    assert measured(filled, None, SPACING, value_range=[-1e4, 1e4], features="stat") == measured(
        pixels, mask, SPACING, features="stat"
    )


def test_the_noise_in_a_header_changes_no_voxel():
    pixels, mask = lesion()
    exact, noisy = (
        measured(pixels, mask, old, spacing=1.2, features="morph_vol_approx")
        for old in ((1.8, 0.6, 1.2), np.float32([1.8, 0.6, 1.2]))
    )
    assert exact == noisy


def test_resampling_leaves_a_flat_image_flat():
    found = measured(np.full((9, 9), 0.1), spacing=0.7, interpolation="cubic", bins=8)
    assert found["stat_var"] == found["ih_entropy"] == 0


def test_a_worker_starts_whatever_images_the_parameters_suit():
    warm_up([Radiomics(), Radiomics(value_range=(1000, 2000)), Radiomics(spacing=1e-4)])


@pytest.mark.parametrize("spacing", [None, 1.5])
def test_nan_beside_the_region_stays_out_of_it(spacing):
    pixels, mask = lesion()
    spoilt = np.where(mask, pixels, np.nan)
    found = measured(spoilt, None, SPACING, spacing=spacing, bins=8)
    expected = measured(pixels, mask, SPACING, spacing=spacing, bins=8)
    assert found["morph_volume"] == expected["morph_volume"]
    assert pixels[mask].min() <= found["stat_min"] < found["stat_max"] <= pixels[mask].max()


@pytest.mark.parametrize("seed", range(8))
def test_morphology_is_that_of_scikit_images_mesh(seed):
    pixels, mask = lesion(seed)
    pixels += 2000
    if seed % 2:
        mask &= np.random.default_rng(seed).random(mask.shape) < 0.9 / seed
    vertices, faces, *_ = measure.marching_cubes(np.pad(mask, 1), 0.5, method="lorensen")
    vertices = vertices.astype(float) * SPACING
    volume = abs(np.linalg.det(vertices[faces]).sum()) / 6
    area, hull = measure.mesh_surface_area(vertices, faces), spatial.ConvexHull(vertices)
    points, sides = np.argwhere(mask) * SPACING, np.ptp(vertices, axis=0)
    c, b, a = 2 * np.sqrt(np.linalg.eigvalsh(np.cov(points.T)))
    shift = points.mean(axis=0) - np.average(points, axis=0, weights=pixels[mask])
    found = measured(pixels, mask, SPACING, features="morph")
    expected = {
        "volume": volume,
        "vol_approx": mask.sum() * math.prod(SPACING),
        "area_mesh": area,
        "comp_1": volume / math.sqrt(math.pi * area**3),
        "comp_2": 36 * math.pi * volume**2 / area**3,
        "asphericity": (area**3 / (36 * math.pi * volume**2)) ** (1 / 3) - 1,
        "com": np.linalg.norm(shift),
        "diam": spatial.distance.pdist(vertices[hull.vertices]).max(),
        "pca_maj_axis": 2 * a,
        "pca_elongation": b / a,
        "pca_flatness": c / a,
        "vol_dens_aabb": volume / sides.prod(),
        "area_dens_aabb": area / (2 * sides @ np.roll(sides, 1)),
        "vol_dens_aee": 3 * volume / (4 * math.pi * a * b * c),
        "vol_dens_conv_hull": volume / hull.volume,
        "area_dens_conv_hull": area / hull.area,
        "integ_int": volume * pixels[mask].mean(),
    }
    assert_has(found, expected, "morph_")
    alpha, beta, n = math.sqrt(1 - b**2 / a**2), math.sqrt(1 - c**2 / a**2), np.arange(21)
    legendre = special.eval_legendre(n, (alpha**2 + beta**2) / (2 * alpha * beta))
    ellipsoid = 4 * math.pi * a * b * ((alpha * beta) ** n / (1 - 4 * n**2)) @ legendre
    assert found["morph_area_dens_aee"] == pytest.approx(area / ellipsoid, rel=1e-5)


def test_the_hull_of_any_small_or_flat_region_is_qhulls():
    random, steps = np.random.default_rng(0), np.vstack([np.eye(3), -np.eye(3)]) / 2
    for _ in range(100):
        mask = random.random(random.integers(1, 12, 3)) < 1.2 * random.random() ** 2
        mask[0, 0, 0] = True
        hull = spatial.ConvexHull((np.argwhere(mask)[:, None] + steps).reshape(-1, 3) * SPACING)
        solid, diameter = kernels.hull.measure(kernels.outline.padded(mask), SPACING)
        longest = spatial.distance.pdist(hull.points[hull.vertices]).max()
        assert_allclose([*solid, diameter], [hull.volume, hull.area, longest])


def test_mirrors_and_swapped_axes_change_no_value():
    pixels, mask = lesion()
    family = Radiomics(spacing=1.7, interpolation="cubic", bins=8)
    expected = family(pixels, mask, spacing=SPACING)
    for order in permutations(range(3)):
        turned = (array[::-1].transpose(order) for array in (pixels, mask))
        assert_allclose(family(*turned, spacing=np.take(SPACING, order)), expected, rtol=1e-5)


@pytest.mark.parametrize("seed", range(4))
def test_in_a_plane_a_volume_is_an_area_and_an_area_a_perimeter(seed):
    pixels, mask = lesion(seed, (30, 26))
    mask &= np.random.default_rng(seed).random(mask.shape) < 1 - seed / 5
    lines = [line * (0.5, 2) for line in measure.find_contours(np.pad(mask, 1), 0.5)]
    area = abs(sum(line[:-1, 0] @ line[1:, 1] - line[1:, 0] @ line[:-1, 1] for line in lines)) / 2
    length = sum(np.hypot(*np.diff(line, axis=0).T).sum() for line in lines)
    hull = spatial.ConvexHull(np.vstack(lines))
    expected = {
        "volume": area,
        "area_mesh": length,
        "comp_2": 4 * math.pi * area / length**2,
        "diam": spatial.distance.pdist(hull.points).max(),
        "vol_dens_conv_hull": area / hull.volume,
        "area_dens_conv_hull": length / hull.area,
        "pca_least_axis": 0,
    }
    assert_has(measured(pixels, mask, (0.5, 2), features="morph"), expected, "morph_")


@pytest.mark.parametrize("axes", [2, 3])
def test_a_ball_fills_its_ellipsoid_and_its_hull(axes):
    ball = np.linalg.norm(np.indices([61] * axes) - 30, axis=0) < 28
    found = measured(ball, ball, features="morph")
    # The standard's semi-axes of two deviations are a disc's, but fall short of a sphere's.
    expected = {"vol_dens_aee": 1 if axes == 2 else 1.25**1.5, "vol_dens_conv_hull": 1, "diam": 56}
    assert_has(found, expected, "morph_", rtol=0.04)


def test_intensity_and_shape_give_the_same_statistics():
    pixels, mask = lesion(shape=(30, 26))
    assert_array_equal(Radiomics(features="stat")(pixels, mask), Intensity()(pixels, mask)[:18])
    found, shape = measured(pixels, mask, features="morph"), Shape()(pixels, mask)
    shape = dict(zip(Shape().names(), shape, strict=True))
    assert_has(found, {"diam": shape["max_feret"], "pca_elongation": shape["elongation"]}, "morph_")


@pytest.mark.parametrize(
    ("parameters", "levels"),
    [
        ({}, [3, 4, 6, 6, 9, 13]),
        ({"bins": 5}, [1, 1, 2, 2, 4, 5]),
        ({"bin_width": 2}, [1, 1, 2, 2, 4, 6]),
        ({"bin_width": 0.1}, [1, 11, 31, 31, 61, 101]),
        ({"bin_width": 2, "value_range": [0, 9]}, [2, 3, 4, 4, 5]),
        ({"bin_width": 2, "value_range": [4, math.inf]}, [1, 2, 2, 3, 5]),
        ({"bin_width": 2, "value_range": [-math.inf, 6]}, [1, 1, 2, 2]),
        ({"bins": 3, "value_range": [0, 9]}, [1, 1, 2, 2, 3]),
        ({"sigmas": 1.2}, [3, 4, 6, 6, 9]),
        ({"sigmas": 1.2, "value_range": [0, 9]}, [4, 6, 6]),
    ],
)
def test_resegmentation_and_levels(parameters, levels):
    found = measured(np.array([[3, 4, 6], [6, 9, 13]]), **parameters)
    counts = np.bincount(levels)[1:]
    gradient, shares = np.gradient(counts), counts[counts > 0] / len(levels)
    expected = {
        "min": min(levels),
        "max": max(levels),
        "mean": np.mean(levels),
        "var": np.var(levels),
        "entropy": -shares @ np.log2(shares),
        "uniformity": shares @ shares,
        "max_grad": gradient.max(),
        "max_grad_g": gradient.argmax() + 1,
        "min_grad": gradient.min(),
        "min_grad_g": gradient.argmin() + 1,
    }
    assert_has(found, expected, "ih_")
    assert found["morph_vol_approx"] == 6


def test_levels_that_count_from_zero_are_raised_by_one():
    levels = np.random.default_rng(0).integers(0, 8, (9, 9))
    family = Radiomics(features=["ih", "cm", "rlm"])
    assert_array_equal(family(levels), family(levels + 1))


def test_of_several_modes_the_nearest_to_the_mean_counts_and_then_the_lower():
    assert measured(np.array([[1, 1, 4, 4, 9]]))["ih_mode"] == 4
    assert measured(np.array([[1, 1, 4, 4]]))["ih_mode"] == 1


@pytest.mark.parametrize("shape", [(1, 1), (1, 9), (1, 1, 1), (1, 6, 7), (5, 1, 1), (4, 4, 4)])
@pytest.mark.parametrize("approach", ["2d", "3d"])
def test_tiny_flat_and_thin_regions_have_values(shape, approach):
    noise = np.random.default_rng(0).normal(size=shape)
    slanted = np.indices(shape)[0] == np.indices(shape)[-1]
    for pixels in (noise, np.zeros(shape), np.full(shape, 0.1)):
        for mask in (None, slanted):
            for more in ({"bins": 8, "sigmas": 3}, {"bin_width": 1, "spacing": 0.4}):
                found = measured(pixels, mask, approach=approach, **more)
                assert max(map(abs, found.values())) < 1e7


def test_the_documented_values_of_one_voxel():
    found = measured(np.full((1, 1, 1), 7.0), None, (1, 2, 3), bins=32)
    expected = {"volume": 1, "vol_approx": 6, "diam": 3, "pca_maj_axis": 0, "pca_flatness": 1}
    assert_has(found, expected | {"vol_dens_aee": 0, "vol_dens_conv_hull": 1}, "morph_")
    assert_has(found, {"stat_skew": 0, "ih_mean": 32, "ih_entropy": 0})


def test_features_choose_columns_and_blocks():
    pixels, mask = lesion()
    every = measured(pixels, mask, bins=8)
    names = ["rlm_sre", "ih_max", "ngt", "morph_diam", "cm_3D_comb", "cm_corr_3D_avg"]
    chosen = measured(pixels, mask, bins=8, features=names)
    assert chosen.items() < every.items()
    assert Radiomics(features=names).blocks == (1, 1, 26, 2, 5)
    assert Radiomics().blocks == (23, 18, 23, 50, 32, 16, 16, 5, 17)


def test_an_open_range_survives_a_store():
    feature = Feature.from_table({"kind": "radiomics", "value_range": [0, math.inf]})
    assert feature.to_table()["value_range"] == [0, None]
    assert Feature.from_table(feature.to_table()) == feature


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"bins": 8, "bin_width": 2}, "not both"),
        ({"bins": 10**6}, "bins"),
        ({"spacing": 0}, "spacing"),
        ({"spacing": [1, 1, 1, 1]}, "as a number or as"),
        ({"spacing": "2mm"}, "as a number or as"),
        ({"spacing": [1, -1]}, "as a number or as"),
        ({"value_range": [400, -500]}, "low below high"),
        ({"value_range": [math.nan, 1]}, "value_range"),
        ({"features": []}, "features"),
        ({"features": ["stat_maen"]}, "did you mean 'stat_mean'"),
        ({"features": ["szm_sze_2D"]}, 'needs approach = "2d"'),
    ],
)
def test_wrong_parameters_are_explained(parameters, message):
    with pytest.raises(UsageError, match=message):
        Radiomics(**parameters)


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({}, "not gray levels.*set `bins`"),
        ({"bin_width": 0.01}, "limit is 4,096"),
        ({"bin_width": 1e-320}, "limit is 4,096"),
        ({"bins": 8, "value_range": [5000, 6000]}, "keeps none of the region"),
        ({"bins": 8, "sigmas": 1e-9}, "keeps none of the region"),
        ({"bins": 8, "spacing": 16}, "too small to survive resampling"),
        ({"bins": 8, "spacing": 1e-3}, "at most .*coarser `spacing`"),
        ({"bins": 8, "spacing": 1e-9}, "at most .*coarser `spacing`"),
    ],
)
def test_what_cannot_be_measured_is_that_images_error(parameters, message):
    pixels, mask = lesion()[0], np.zeros((14, 30, 26), bool)
    mask[:2, :3, :3] = True
    with pytest.raises(ImageError, match=message):
        measured(pixels, mask, SPACING, **parameters)


def test_too_large_a_box_is_refused_quickly_but_may_be_resampled():
    pixels = np.zeros((200, 512, 512), np.uint8)
    start = time.process_time()
    with pytest.raises(ImageError, match=r"200 x 512 x 512 voxels.*use a mask"):
        Radiomics(bins=8)(pixels)
    assert time.process_time() - start < 1
    assert measured(pixels, spacing=8, features="morph_vol_approx") == {
        "morph_vol_approx": pixels.size
    }


def test_a_large_volume_leaves_less_room():
    grid = Grid((1.0, 1.0, 1.0), (0, 0, 0), (1000, 512, 512))
    with pytest.raises(ImageError, match="at most 20,000,000"):
        extract([Radiomics(bins=8)], np.zeros((80, 512, 512), np.uint8), grid=grid)
