import subprocess
import sys
from dataclasses import astuple, replace

import numpy as np
import pytest

from tests.learning.synthetic import NAMES, blobs, trained
from texture_core.errors import UsageError
from texture_core.learning.evaluation.metrics import calibration_error
from texture_core.learning.model import Model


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
