import subprocess
import sys
from dataclasses import astuple, replace

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import normalize

from tests.learning.synthetic import NAMES, blobs, trained
from texture_core.errors import UsageError
from texture_core.learning import rows
from texture_core.learning.classifiers import ridge
from texture_core.learning.evaluation.metrics import calibration_error
from texture_core.learning.examples import Block
from texture_core.learning.model import Model
from texture_core.learning.predictor import Predictor
from texture_core.learning.settings import ModelSettings


def model_of(examples, name):
    return trained(examples, name, protocol="none").model


@pytest.mark.parametrize("name", NAMES)
def test_a_stored_model_predicts_alike_in_any_batches(name):
    model, features = model_of(blobs((20, 40, 60)), name), blobs((300, 300), seed=1).features
    restored = Model.from_bytes(model.to_bytes())
    parts = [astuple(restored.predict(part)) for part in np.split(features, [0, 1, 2, 9, 70])]
    for whole, *pieces in zip(astuple(model.predict(features)), *parts, strict=True):
        if whole is not None:
            np.testing.assert_array_equal(np.concatenate(pieces), whole)


def test_applying_a_model_needs_numpy_alone(tmp_path):
    for name in NAMES:
        (tmp_path / name).write_bytes(model_of(blobs((10, 20)), name).to_bytes())
    script = """
import pathlib, sys, numpy
import texture_core.learning.examples, texture_core.learning.search.similarity
from texture_core.learning.model import Model
for path in pathlib.Path(sys.argv[1]).iterdir():
    Model.from_bytes(path.read_bytes()).predict(numpy.ones((2, 18)))
assert not {"scipy", "sklearn", "pandas", "numba"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script, tmp_path], check=True)


def test_rows_of_another_width_are_refused():
    with pytest.raises(UsageError, match="18 features"):
        model_of(blobs(), "nearest-mean").predict(np.ones((2, 19)))


@pytest.mark.parametrize("counts", [(200, 200, 200), (500, 80, 20)])
@pytest.mark.parametrize("name", NAMES)
def test_confidence_is_the_chance_of_being_right(name, counts):
    fresh = blobs([10 * count for count in counts], gap=2, seed=1)
    predictions = model_of(blobs(counts, gap=2), name).predict(fresh.features)
    assert calibration_error(predictions.confidence, predictions.label == fresh.labels) < 0.05


@pytest.mark.parametrize("name", NAMES)
def test_separable_classes_are_surer_with_more_examples_but_never_certain(name):
    fresh = blobs((50, 50), gap=30, seed=1).features
    few, many = (
        np.median(model_of(blobs((count, count), gap=30), name).predict(fresh).confidence)
        for count in (4, 60)
    )
    assert 0.7 < few < many < 0.999


@pytest.mark.parametrize("name", NAMES)
def test_identical_images_give_an_even_chance(name):
    examples = replace(blobs((10, 10)), features=np.ones((20, 18), np.float32))
    predictions = model_of(examples, name).predict(examples.features)
    np.testing.assert_allclose(predictions.confidence, 0.5, atol=0.01)
    assert not predictions.unfamiliar.any()


def test_strange_images_are_unfamiliar_and_fresh_ones_are_not():
    model = model_of(blobs((200, 200), group_size=4, group_spread=1), "nearest-mean")
    fresh = blobs((500, 500), group_spread=1, seed=1).features
    strange = fresh.copy()
    strange[:, 12:] += 4 * fresh[:, 12:].std(axis=0)  # in a block that tells nothing of the class
    assert model.predict(fresh).unfamiliar.mean() < 0.04
    assert model.predict(strange).unfamiliar.mean() > 0.98


def wide(counts=(40, 40, 40), seed=0):
    """Far more columns than rows, of which a few directions vary most."""
    examples, random = blobs(counts, gap=6, seed=seed), np.random.default_rng(seed)
    signal = examples.features / np.geomspace(1e-3, 1e3, 18)
    features = signal @ np.random.default_rng(9).normal(size=(18, 600)) / 6
    features += random.normal(size=features.shape)
    blocks = Block("reduced", 400, pca=240), Block("plain", 200)
    return replace(examples, features=features.astype(np.float32), blocks=blocks)


def test_a_class_that_was_left_out_is_less_familiar_though_it_lies_among_the_others():
    known, fresh = blobs((100, 100), gap=8), blobs((100, 100), gap=8, seed=1).features
    between = (fresh[:100] + fresh[100:]) / 2
    found = model_of(known, "linear").predict(np.vstack([fresh, between]))
    assert roc_auc_score(np.arange(300) >= 200, found.unfamiliarity) > 0.95


def test_about_one_fresh_image_in_a_hundred_is_unfamiliar():
    fresh = wide((500, 500, 500), seed=1).features
    assert 0 < model_of(wide((100, 100, 100)), "linear").predict(fresh).unfamiliar.mean() < 0.03


@pytest.mark.parametrize("copies", [1, 8])
@pytest.mark.parametrize("name", ["linear", "nearest-mean", "mahalanobis"])
def test_an_odd_patient_gets_no_direction_of_their_own_in_a_model_of_summaries(name, copies):
    examples = wide()
    examples.features[:copies] = 3 * np.random.default_rng(5).normal(size=600)
    examples.links[:copies] = 0
    model = model_of(examples, name)
    assert model.keeps_rows is None
    assert all(part.axes is None for part in model.reduction.maps)
    for part in model.reduction.maps:
        scaled, axes = (
            part.scaled(examples.features),
            model.novelty.axes[part.columns].astype(float),
        )
        along = normalize(scaled) @ axes
        assert np.abs(normalize(scaled)[0] @ normalize(axes, axis=0)).max() < 0.5
        # The most that the patient makes up of any mixture of the axes.
        assert (along @ np.linalg.pinv(along))[:copies, :copies].sum() / copies < 1 / 3 + 0.01


@pytest.mark.parametrize("name", NAMES)
def test_a_model_says_whether_it_keeps_rows_and_gives_what_it_learned(name):
    examples = blobs((10, 30))
    model = Model.from_bytes(model_of(examples, name).to_bytes())
    assert bool(model.keeps_rows) == (name in ("svm", "pnn", "kernel-ridge"))
    assert (model.shares is not None) == (name in ("linear", "kernel-ridge"))
    features = examples.features.astype(float)
    expected = Predictor.train(examples, np.arange(40), ModelSettings(classifier=name), 40)
    scores = expected.scorer(expected.reduction(features))
    np.testing.assert_allclose(model.scorer(model.reduction(features)), scores, atol=1e-5)


def test_a_class_of_two_images_counts_as_keeping_them():
    assert "fewer than 3 images" in model_of(blobs((2, 30)), "linear").keeps_rows


@pytest.mark.parametrize("name", NAMES)
def test_rows_that_are_read_in_batches_give_the_model_of_rows_in_memory(name, monkeypatch):
    monkeypatch.setattr(rows, "BATCH_VALUES", 500)
    monkeypatch.setattr(ridge, "EXACT_ROWS", 50)
    examples = blobs()
    expected = model_of(examples, name).predict(examples.features)
    monkeypatch.setattr(rows, "HELD_VALUES", 0)
    lazy = replace(examples, features=rows.LazyRows.of(examples.features))
    found = model_of(lazy, name).predict(examples.features)
    np.testing.assert_allclose(found.probabilities, expected.probabilities, atol=1e-5)
    np.testing.assert_allclose(found.unfamiliarity, expected.unfamiliarity, atol=1e-5)
