"""Scoring a model that was trained elsewhere."""

from dataclasses import replace

import numpy as np
import pytest

from tests.learning.synthetic import blobs, trained
from texture_core.errors import UsageError
from texture_core.learning.evaluation.results import Evaluation
from texture_core.learning.settings import EvaluationSettings
from texture_core.learning.training import score


def scored(examples, classes=2, **settings):
    model = trained(blobs((30,) * classes), "mahalanobis", protocol="none").model
    return score(model, examples, EvaluationSettings(**settings))


def test_every_example_is_scored_as_the_model_predicts_it():
    examples = replace(blobs((40, 40), group_size=4, seed=1), is_test=np.arange(80) < 8)
    fitted = scored(examples, positive="a")
    result, predicted = fitted.evaluation, fitted.model.predict(examples.features)
    right = predicted.label == examples.labels
    assert not fitted.in_training.any() and not fitted.notes
    np.testing.assert_array_equal(fitted.heldout_prediction, predicted.label)
    np.testing.assert_array_equal(fitted.suggested_label, predicted.label)
    np.testing.assert_array_equal(fitted.heldout_confidence, predicted.confidence)
    np.testing.assert_array_equal(fitted.heldout_probabilities, predicted.probabilities)
    np.testing.assert_allclose(predicted.probabilities.sum(axis=1), 1, atol=1e-5)
    expected = np.where(right, predicted.confidence, 1 - predicted.confidence)
    np.testing.assert_allclose(fitted.label_probability, expected, atol=1e-6)
    assert (result.images, result.independent_groups, result.accuracy) == (80, 20, right.mean())
    assert result.binary.sensitivity == right[:40].mean() and result.binary.auc > 0.9
    assert result.headline().endswith("by an external test of a model trained elsewhere")
    assert Evaluation.model_validate_json(result.model_dump_json()) == result


def test_labels_that_the_model_does_not_know_count_as_wrong():
    fitted = scored(blobs((10, 10, 10), gap=9, seed=1))
    assert [each.recall for each in fitted.evaluation.per_class] == [1, 1, 0]
    assert "'c' count as wrong" in fitted.notes[0] and not fitted.label_probability[20:].any()


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("count", [1, 10])
def test_one_class_or_one_image_is_enough(count, classes):
    examples = blobs((count,), gap=9, seed=1)
    fitted = scored(replace(examples, labels=np.full(count, "b")), classes)
    result = fitted.evaluation
    assert result.confusion[1][0] == count and result.balanced_accuracy == 0
    assert result.binary is None and result.balanced_accuracy_interval[1] > 0.2
    assert "leaves out the class" in fitted.notes[0]


def test_no_protocol_or_no_image_gives_no_evaluation():
    fitted = scored(blobs((5, 5)), protocol="none")
    assert fitted.evaluation is None and not np.isnan(fitted.label_probability).any()
    assert scored(blobs((0,))).evaluation is None


def test_an_unknown_positive_class_is_refused():
    with pytest.raises(UsageError, match="unknown class 'x'"):
        scored(blobs((5, 5)), positive="x")
