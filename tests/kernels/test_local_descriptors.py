"""The stages of `fisher` and `patches`, each against its slow twin on the same input."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from tests.reference import local_descriptors as slow
from tests.reference.pictures import picture
from texture_core.features.families.fisher import GRADIENTS
from texture_core.features.families.patches import PATCHES
from texture_core.kernels import gradients, patches, pyramid

PLANE = picture(height=60, width=84).astype(np.float32) / 255


def test_cells_match_the_formula():
    assert_allclose(gradients.cells(PLANE), slow.cells(PLANE), atol=1e-6)


def test_a_slope_that_rises_upwards_votes_for_90_degrees():
    ramp = np.repeat(np.linspace(1, 0, 20, dtype=np.float32)[:, None], 20, axis=1)
    assert_allclose(gradients.cells(ramp)[2, 2] * 19, [0, 0.25, 1, 0.25, 0, 0, 0, 0], atol=1e-5)


@pytest.mark.parametrize(("row", "column"), [(0, 0), (4, 11), (12, 18)])
def test_a_gradient_descriptor_matches_the_formula(row, column):
    expected = slow.gradient_descriptor(PLANE, row, column)
    assert_allclose(gradients.descriptors(PLANE, 1)[row * 19 + column], expected, 1e-3, 1e-6)


@pytest.mark.parametrize(("row", "column"), [(14, 14), (20, 35), (33, 23)])
def test_a_patch_matches_the_formula(row, column):
    rows, columns = (list(pyramid.grid(side - 4, 3) + 2) for side in PLANE.shape)
    found = patches.descriptors(PLANE, 1)[rows.index(row) * len(columns) + columns.index(column)]
    assert_allclose(found[1:], slow.patch(PLANE, row, column), atol=1e-3)


@pytest.mark.parametrize(("vocabulary", "kernel"), [(GRADIENTS, gradients), (PATCHES, patches)])
def test_the_fisher_vector_matches_the_formula(vocabulary, kernel):
    descriptors = kernel.descriptors(PLANE - np.float32(0.5), 1)
    expected = slow.fisher_vector(vocabulary.codebook, descriptors)
    assert_allclose(vocabulary.codebook.fisher_vector([descriptors]), expected, atol=2e-4)


def test_axes_need_not_be_symmetric():
    noise = np.random.default_rng(0).normal(0, 0.01, GRADIENTS.codebook.axes.shape)
    codebook = replace(GRADIENTS.codebook, axes=GRADIENTS.codebook.axes + noise.astype("f"))
    descriptors = gradients.descriptors(PLANE, 1)
    expected = slow.fisher_vector(codebook, descriptors)
    assert_allclose(codebook.fisher_vector([descriptors]), expected, atol=2e-4)


def test_a_vocabulary_names_the_values_that_it_keeps():
    batches = [patches.descriptors(PLANE, 1)]
    whole = PATCHES.codebook.fisher_vector(batches).T
    terms = dict(zip(PATCHES.terms, PATCHES.summarise(batches).T, strict=True))
    for name, place in {"share": 0, "mean_size": 6, "mean_pc0": 7, "var_brightness": 31}.items():
        assert_array_equal(terms[name], whole[place])
    assert_allclose(terms["spread7"], whole[-3:].sum(axis=0) / 3**0.5, atol=1e-7)


@pytest.mark.parametrize("step", [1, 2, 5])
def test_a_grid_is_its_own_mirror_image_and_leaves_no_wide_gap(step):
    for count in range(1, 30):
        indices = pyramid.grid(count, step)
        assert_array_equal(indices, count - 1 - indices[::-1])
        assert indices[0] == 0
        assert np.diff(indices).max(initial=0) < 2 * step


@pytest.mark.parametrize("shape", [(1, 1), (3, 200), (130, 2), (77, 91)])
@pytest.mark.parametrize("sigma", [0.5, 4])
def test_a_blur_matches_scipy(shape, sigma):
    padded = pyramid.pad(np.random.default_rng(0).random(shape, np.float32), 13)
    found = pyramid.blur(padded, sigma, np.empty_like(padded))
    assert_allclose(found[12:-12, 12:-12], slow.blur(padded, sigma)[12:-12, 12:-12], atol=1e-6)


@pytest.mark.parametrize("gray", [0, 1])
def test_peeling_removes_a_collimators_bands_but_not_a_blank_ground(gray):
    field = picture("gravel", 200, 150).astype(np.float32) / 400 + np.float32(0.15)
    banded = np.pad(field, ((30, 50), (0, 25)), constant_values=gray)
    assert_array_equal(pyramid.peel(banded), field[2:-2, :-2])
    is_disc = np.hypot(*np.mgrid[-100:100, -75:75]) < 50
    assert pyramid.peel(np.where(is_disc, field, gray)).shape == field.shape


def test_trimming_removes_a_blank_border_and_keeps_the_subject():
    subject = picture("gravel", 200, 150).astype(np.float32) / 255
    assert pyramid.trim(subject).shape == subject.shape
    trimmed = pyramid.trim(np.pad(subject, ((30, 250), (200, 60))))
    assert trimmed.sum() > 0.99 * subject.sum()
    assert (np.array(trimmed.shape) < 1.2 * np.array(subject.shape)).all()  # a tenth each way
