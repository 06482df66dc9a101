import csv
import json
import os
from pathlib import Path

import mahotas.features
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from skimage.feature import graycomatrix, graycoprops

from tests.reference import cooccurrence as reference
from tests.reference.pictures import picture, ring
from texture_core.features import GLCM, Image
from texture_core.features.families.glcm import IBSI


def codes_of(levels):
    image = picture()
    return reference.linear_levels(image, np.ones(image.shape, bool), levels).astype(np.uint8)


def test_a_literal_matrix():
    image = np.array([[0, 0, 1, 1], [0, 0, 1, 1], [0, 2, 2, 2], [2, 2, 3, 3]])
    right, up_right, _, _ = GLCM(levels=4).matrices(Image.checked(image), 1)
    assert right.tolist() == [[4, 2, 1, 0], [2, 4, 0, 0], [1, 0, 6, 1], [0, 0, 1, 2]]
    assert up_right.tolist() == [[4, 1, 0, 0], [1, 2, 2, 0], [0, 2, 4, 1], [0, 0, 1, 0]]


@pytest.mark.parametrize("levels", [16, 64, 256])
@pytest.mark.parametrize("distance", [1, 5])
def test_agrees_with_mahotas(levels, distance):
    expected = mahotas.features.haralick(
        codes_of(levels), distance=distance, use_x_minus_y_variance=True
    )[[0, 3, 2, 1]]  # its angles turn clockwise
    expected[:, 5] += 2  # its levels count from 0
    found = GLCM(levels=levels, distances=[distance])(picture())
    assert_allclose(found, expected.ravel(), rtol=1e-6)


def test_agrees_with_scikit_image():
    names = {
        "angular_second_moment": "ASM",
        "contrast": "contrast",
        "correlation": "correlation",
        "dissimilarity": "dissimilarity",
        "inverse_difference_moment": "homogeneity",
    }
    matrices = graycomatrix(codes_of(16), [1, 7], -np.arange(4) * np.pi / 4, 16, symmetric=True)
    expected = np.stack([graycoprops(matrices, name) for name in names.values()], axis=-1)
    found = GLCM(distances=[1, 7], diagonal="euclidean", statistics=list(names))(picture())
    assert_allclose(found, expected.ravel(), rtol=1e-6)


@pytest.mark.parametrize("quantize", ["linear", "equal-probability"])
@pytest.mark.parametrize("levels", [7, 200])
def test_every_statistic_and_aggregate_under_a_mask(quantize, levels):
    image = picture()
    mask = ring(image.shape)
    codes = getattr(reference, f"{quantize.replace('-', '_')}_levels")(image, mask, levels)
    matrices = [reference.matrix(codes, levels, 3 * y, 3 * x) for y, x in reference.STEPS[:4]]
    *each, merged = ([reference.statistics(m)[n] for n in IBSI] for m in (*matrices, sum(matrices)))
    settings = {"levels": levels, "quantize": quantize, "distances": [3], "statistics": "ibsi"}
    for aggregate, expected in {
        "none": each,
        "mean": np.mean(each, axis=0),
        "mean-range": [np.mean(each, axis=0), np.ptp(each, axis=0)],
        "merged": merged,
    }.items():
        found = GLCM(**settings, aggregate=aggregate)(image, mask)
        assert_allclose(found, np.ravel(expected), rtol=1e-6)


@pytest.mark.skipif("TEXTURE_CORE_SHARED" not in os.environ, reason="TEXTURE_CORE_SHARED is unset")
@pytest.mark.parametrize(
    ("aggregate", "name"), [("mean", "2D, averaged"), ("merged", "2D, slice-merged")]
)
def test_the_ibsi_reference_values(aggregate, name):
    folder = Path(os.environ["TEXTURE_CORE_SHARED"], "ibsi")
    phantom = json.loads((folder / "phantom.json").read_text())
    rows = csv.DictReader((folder / "glcm_2d_reference.csv").read_text().splitlines())
    expected = {
        row["feature"].lower().replace(" ", "_"): float(row["reference_value"])
        for row in rows
        if row["aggregation"] == name
    }
    glcm = GLCM(levels=6, intensity_range=(1, 6), statistics="ibsi", aggregate=aggregate)
    found = np.mean(list(map(glcm, phantom["image"], phantom["mask"])), axis=0)
    assert {n: float(f"{value:.3g}") for n, value in zip(IBSI, found, strict=True)} == expected


@pytest.mark.parametrize("image", [np.full((9, 9), 7), np.array([[3]]), np.eye(4)])
def test_flat_images_and_missing_pairs_have_documented_values(image):
    names = ["angular_second_moment", "contrast", "joint_entropy", "correlation"]
    assert GLCM(distances=[5], statistics=names)(image).tolist() == [1, 0, 0, 1] * 4


def test_directions_without_pairs_stay_out_of_the_mean():
    row = picture()[:1]
    assert_array_equal(GLCM(aggregate="mean")(row), GLCM()(row)[:13])


@pytest.mark.parametrize("size", [None, 16])
def test_a_fixed_range_keeps_calibrated_values_apart(size):
    glcm = GLCM(size=size, levels=10, intensity_range=(0, 100), statistics=["joint_average"])
    halves = np.repeat([[25, 45]], 16, axis=1).repeat(32, axis=0)
    vertical = [
        glcm(image)[2] for image in (halves, halves + 30, halves * 9, -halves, halves * 0 + 55)
    ]
    assert vertical == [4, 7, 10, 1, 6]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"statistics": ["contrasts"]}, "did you mean 'contrast'"),
        ({"statistics": "haralik"}, "did you mean 'haralick'"),
        ({"distances": [1, 1]}, "twice"),
        ({"intensity_range": [5, 5]}, "low below high"),
        ({"intensity_range": [0, 5], "quantize": "equal-probability"}, "linear"),
    ],
)
def test_senseless_settings_are_refused(settings, message):
    with pytest.raises(ValueError, match=message):
        GLCM(**settings)
