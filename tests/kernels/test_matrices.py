import csv
import json
import os
import subprocess
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage

from tests.reference import matrices as reference
from tests.reference.pictures import picture, ring
from texture_core.errors import ImageError
from texture_core.features import GLCM, Image
from texture_core.features.intermediates.gray_levels import gray_levels
from texture_core.features.radiomics import texture

APPROACHES = ["2d", "3d"]


def measured(levels, approach, count=None, region=None, matrices=texture.MATRICES):
    levels = np.asarray(levels)
    region = levels > 0 if region is None else region
    values = texture.values(levels, count or int(levels.max()), region, approach, matrices)
    return dict(zip(texture.names(approach, matrices), values, strict=True))


def assert_as_the_twin(levels, count, region, approach):
    expected = reference.texture(levels, count, region, approach, texture.MATRICES)
    found = measured(levels, approach, count, region)
    for (name, value), wanted in zip(found.items(), expected, strict=True):
        # The second information correlation is a root, which magnifies rounding near 0.
        slack = 1e-7 if "info_corr2" in name else 1e-9
        assert value == pytest.approx(wanted, rel=1e-9, abs=slack), name


def blotches(shape, count, smoothing, random):
    field = ndimage.gaussian_filter(random.normal(size=shape), smoothing)
    return np.digitize(field, np.linspace(field.min(), field.max(), count + 1)[1:-1]) + 1


@pytest.mark.parametrize("approach", APPROACHES)
@pytest.mark.parametrize("seed", range(16))
def test_random_regions_give_the_values_of_the_definitions(seed, approach):
    random = np.random.default_rng(seed)
    shape = random.integers(1, [5, 12, 12])[seed % 4 == 0 :]
    count = [1, 2, 3, 9, 40][seed % 5]
    region = random.random(shape) < random.choice([0.15, 0.9, 1])
    inside = region & (random.random(shape) < random.choice([0.7, 1]))
    region.flat[-1] = inside.flat[-1] = True
    levels = blotches(shape, count, random.choice([0, 1]), random) * inside
    assert_as_the_twin(levels, count + seed % 3, region, approach)


@pytest.mark.parametrize("approach", APPROACHES)
def test_common_and_rare_levels_among_many(approach):
    levels = blotches((3, 8, 8), 3, 1, np.random.default_rng(0))
    levels[:, ::3, 2] = np.arange(291, 300).reshape(3, 3)
    assert_as_the_twin(levels, 300, levels > 0, approach)


@pytest.mark.parametrize("approach", APPROACHES)
def test_deep_regions_with_large_winding_zones_and_an_empty_slice(approach):
    random = np.random.default_rng(0)
    levels = blotches((9, 50, 60), 4, (0.5, 1, 2), random)
    region = np.broadcast_to(ring(levels.shape[1:]), levels.shape)
    levels *= region
    levels[2], levels[6, 20:] = 0, 0
    assert_as_the_twin(levels, 4, region, approach)


@pytest.mark.parametrize("approach", APPROACHES)
@pytest.mark.parametrize(
    "levels",
    [[[[3]]], [[[2, 0, 3]]], [[[2]], [[3]]], [[[1, 2]], [[0, 0]], [[0, 3]]], [[[2, 1, 1]]]],
    ids=["one voxel", "no pairs", "no pairs in a slice", "a slice with none", "one direction"],
)
def test_matrices_that_count_nothing_stay_out_of_the_means(levels, approach):
    assert_as_the_twin(np.array(levels), 3, np.array(levels) > 0, approach)


def test_a_flat_region_and_a_lone_voxel_have_the_documented_values():
    expected = {
        **dict.fromkeys(["cm_energy_3D_avg", "cm_corr_3D_avg"], 1),
        **dict.fromkeys(["cm_contrast_3D_avg", "cm_info_corr1_3D_avg", "cm_info_corr2_3D_avg"], 0),
        **dict.fromkeys(["szm_gl_var_3D", "szm_zs_entr_3D", "rlm_gl_var_3D_comb"], 0),
        **dict.fromkeys(texture.names("3d", ["ngt"]), 0),
        "ngt_coarseness_3D": 1e6,
    }
    for shape in [(3, 4, 5), (1, 1, 1)]:
        assert measured(np.full(shape, 4000), "3d").items() >= expected.items()


def test_a_literal_distance_zone_matrix():
    levels = np.zeros((5, 5), int)
    levels[2, 2], levels[1, 1:3] = 2, 1
    found = measured(levels, "2d", region=np.ones((5, 5), bool))
    assert found["dzm_lde_2D"] == (3**2 + 2**2) / 2
    assert measured(levels, "2d")["dzm_lde_2D"] == 1


@pytest.mark.parametrize("count", [16, 256])
def test_cooccurrence_is_that_of_glcm(count):
    image = Image.checked(picture()[:60, :60], ring((60, 60)))
    levels = (gray_levels(image, None, count, "linear", None) + 1) * image.mask
    found = texture.values(levels, count, image.mask, "3d", ["cm"]).reshape(2, -1)
    for values, aggregate in zip(found, ["mean", "merged"], strict=True):
        family = GLCM(levels=count, statistics="ibsi", aggregate=aggregate)
        assert_allclose(values, family.compute(image), rtol=1e-12)


@pytest.mark.parametrize("matrix", texture.MATRICES)
def test_a_matrix_alone_gives_what_it_gives_among_the_others(matrix):
    levels = blotches((4, 9, 9), 5, 1, np.random.default_rng(0))
    assert measured(levels, "2d", matrices=[matrix]).items() <= measured(levels, "2d").items()


def test_the_order_and_direction_of_the_axes_do_not_matter():
    levels = blotches((12, 30, 20), 900, 1, np.random.default_rng(0)) // 100 * 100
    turned = levels[::-1].transpose(2, 0, 1)
    assert measured(turned, "3d") == pytest.approx(measured(levels, "3d"), rel=1e-11)


def test_thousands_of_levels_need_no_table_of_all_their_pairs():
    levels = np.random.default_rng(0).integers(1, 8001, (10, 20, 20))
    measured([[1]], "3d")
    tracemalloc.start()
    found = measured(levels, "3d", 8000)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 8000**2 / 6
    assert found["cm_contrast_3D_comb"] == pytest.approx(8000**2 / 6, rel=0.05)


def test_the_input_is_left_as_it_was_and_checked():
    levels = np.array([[1, 2], [2, 7]], np.uint16)
    measured(levels, "2d")
    assert_array_equal(levels, [[1, 2], [2, 7]])
    with pytest.raises(ValueError, match="above the stated number of levels, 6"):
        measured(levels, "2d", 6)


def test_the_longest_run_that_is_taken():
    found = measured(np.ones((1, 60_000), int), "2d", matrices=["cm", "rlm", "dzm"])
    assert found["rlm_lre_2D_avg"] == (60_000**2 + 3) / 4
    assert measured(np.ones((60_000, 1), int), "2d", matrices=["cm", "rlm", "dzm"]) == found
    with pytest.raises(ImageError, match="at most 60,000 a side"):
        measured(np.ones((1, 60_001), int), "2d")


def test_the_names_need_no_compiler():
    script = f"import sys, {texture.__name__} as t; t.names('3d'); print('numba' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "False"


@pytest.mark.skipif("TEXTURE_CORE_SHARED" not in os.environ, reason="TEXTURE_CORE_SHARED is unset")
def test_the_digital_phantom():
    folder = Path(os.environ["TEXTURE_CORE_SHARED"], "ibsi")
    phantom = json.loads((folder / "phantom.json").read_text())
    levels = np.array(phantom["image"], int) * np.array(phantom["mask"], bool)
    found = measured(levels, "2d") | measured(levels, "3d")
    rows = csv.DictReader((folder / "reference.csv").read_text().splitlines())
    expected = {row["tag"]: float(row["value"]) for row in rows if row["config"] == "digital"}
    for tag, value in found.items():
        assert float(f"{value:.3g}") == expected[tag], tag
