from dataclasses import replace

import numpy as np
import pytest
from pydantic import ValidationError

from tests.learning.synthetic import NAMES, blobs, telltale_groups, trained
from texture_core.errors import UsageError
from texture_core.learning.examples import Block, Examples
from texture_core.learning.settings import EvaluationSettings, ModelSettings
from texture_core.learning.training import fit


def with_test_split(examples):
    return replace(examples, is_test=examples.links % 3 == 0)


@pytest.mark.parametrize("protocol", ["k-fold", "per-class", "split", "leave-one-out"])
def test_shuffled_labels_score_at_chance(protocol):
    examples = with_test_split(telltale_groups()) if protocol == "split" else telltale_groups()
    result = trained(examples, "kernel-ridge", protocol=protocol).evaluation
    low, high = result.balanced_accuracy_interval
    assert result.protocol == protocol and low < 0.5 < high


@pytest.mark.parametrize("name", NAMES)
def test_every_classifier_scores_at_chance_on_shuffled_labels(name):
    low, high = trained(telltale_groups(), name).evaluation.balanced_accuracy_interval
    assert low < 0.5 < high


@pytest.mark.parametrize("protocol", ["k-fold", "per-class", "leave-one-out"])
@pytest.mark.parametrize("name", NAMES)
def test_small_sets_of_noise_average_chance(name, protocol):
    figures = []
    for seed in range(12):
        noise = np.random.default_rng(seed).normal(size=(8, 1000)).astype(np.float32)
        examples = replace(blobs((4, 4)), features=noise, blocks=(Block("noise", 1000),))
        result = trained(examples, name, protocol=protocol, folds=3, repeats=2).evaluation
        figures.append((result.balanced_accuracy, result.binary.auc))
    np.testing.assert_allclose(np.mean(figures, axis=0), 0.5, atol=0.2)


def test_images_without_a_group_are_counted():
    examples = replace(blobs((10, 10)), groups=np.array(["p"] + [""] * 19))
    result = trained(examples, "nearest-mean").evaluation
    assert (result.ungrouped, result.assumed_independent) == (19, False)


def test_the_same_labels_are_learned_when_the_groups_are_withheld():
    leaky = replace(telltale_groups(), links=np.arange(240))
    assert trained(leaky).evaluation.balanced_accuracy > 0.95


def test_resubstitution_comes_with_a_held_out_figure():
    fitted = trained(telltale_groups(), protocol="resubstitution")
    result = fitted.evaluation
    assert result.balanced_accuracy > 0.95 and result.held_out.balanced_accuracy < 0.65
    assert "held out: balanced accuracy" in result.headline()
    assert (
        np.mean(fitted.heldout_prediction == telltale_groups().labels) == result.held_out.accuracy
    )


@pytest.mark.parametrize("name", NAMES)
def test_nothing_that_scores_an_image_is_fitted_on_its_group(name):
    examples = blobs((32, 64), gap=2, group_size=4)
    features = examples.features.copy()
    features[1:4] *= -50
    before, after = trained(examples, name), trained(replace(examples, features=features), name)
    assert before.heldout_confidence[0] == after.heldout_confidence[0]
    assert (before.heldout_confidence != after.heldout_confidence).mean() > 0.5


@pytest.mark.parametrize("name", NAMES)
def test_the_model_depends_on_the_training_rows_alone(name):
    examples = with_test_split(blobs((30, 60), group_size=2))
    kept = ~examples.is_test
    alone = Examples(
        examples.features[kept],
        examples.blocks,
        examples.labels[kept].astype(object),
        1000 - examples.links[kept],
        examples.groups[kept].astype(object),
        examples.is_test[kept],
    )
    expected = trained(alone, name, protocol="none").model.to_bytes()
    assert trained(examples, name, protocol="split").model.to_bytes() == expected
    assert trained(examples, name, folds=3).model.to_bytes() == expected


@pytest.mark.parametrize("protocol", ["k-fold", "resubstitution"])
@pytest.mark.parametrize("group_size", [1, 4])
def test_a_class_of_two_leaves_the_others_their_folds(protocol, group_size):
    examples, sides = blobs((40, 40, 2 * group_size), group_size=group_size), []

    def start_folds(function, folds):
        sides.extend(examples.labels[fold.split.train] for fold in folds)
        return lambda: [function(examples, fold) for fold in folds]

    fitted = fit(examples, ModelSettings(), EvaluationSettings(protocol=protocol), start_folds)
    sizes = [np.unique(side, return_counts=True)[1].tolist() for side in sides]
    assert sizes == [[32, 32, group_size]] * 5 and (fitted.heldout_prediction != "").all()


def test_a_tiny_class_comes_with_the_figure_of_the_rest():
    fitted = trained(blobs((40, 40, 2)))
    rest = np.mean([each.recall for each in fitted.evaluation.per_class[:2]])
    assert "the class 'c'" in fitted.notes[0] and f"the rest is {rest:.1%}" in fitted.notes[0]


@pytest.mark.parametrize("name", NAMES)
def test_noise_with_a_class_of_two_averages_chance(name):
    results = [trained(blobs((10, 10, 2), gap=0, seed=k), name).evaluation for k in range(20)]
    assert np.mean([each.balanced_accuracy for each in results]) == pytest.approx(1 / 3, abs=0.07)


@pytest.mark.parametrize("protocol", ["k-fold", "per-class", "leave-one-out", "resubstitution"])
def test_an_image_has_one_held_out_result(protocol):
    examples = blobs((20, 20), gap=1.5)
    fitted = trained(examples, "nearest-mean", protocol=protocol, per_class=3)
    right, confidence = fitted.heldout_prediction == examples.labels, fitted.heldout_confidence
    assert not right.all() and (fitted.suggested_label == fitted.heldout_prediction).all()
    expected = np.where(right, confidence, 1 - confidence)
    np.testing.assert_allclose(fitted.label_probability, expected, atol=1e-6)


def test_there_are_fewer_folds_only_if_every_class_is_small():
    fitted = trained(blobs((8, 12), group_size=4))
    assert fitted.evaluation.description == "3-fold cross-validation"
    assert "3 folds instead of 5" in fitted.notes[0]


@pytest.mark.parametrize("protocol", ["k-fold", "per-class", "leave-one-out"])
def test_a_class_of_one_group_is_learned_but_not_scored(protocol):
    examples = blobs((40, 40, 8), gap=8, group_size=8)
    fitted = trained(examples, "mahalanobis", protocol=protocol)
    assert fitted.evaluation.per_class[2].recall is None
    assert fitted.evaluation.balanced_accuracy > 0.95
    assert (fitted.heldout_prediction[80:] == "").all()
    assert any("leaves out the class 'c'" in note for note in fitted.notes)
    assert (fitted.model.predict(examples.features[80:]).label == "c").all()


@pytest.mark.parametrize("size", [1, 10])
@pytest.mark.parametrize("name", NAMES)
def test_too_few_groups_train_but_give_no_accuracy(name, size):
    examples = blobs((size, size), gap=8, group_size=size)
    fitted = trained(examples, name, protocol="resubstitution")
    predictions = fitted.model.predict(examples.features)
    assert fitted.evaluation is None and np.isnan(fitted.label_probability).all()
    assert "cautious guess" in fitted.notes[0] and "No accuracy" in fitted.notes[1]
    assert (predictions.label == examples.labels).all()
    assert (predictions.confidence > 0.5).all() and (predictions.confidence < 0.8).all()


def test_a_test_split_keeps_linked_rows_out_and_counts_unseen_classes_as_wrong():
    examples = blobs((40, 40, 4), gap=8, group_size=4)
    examples = replace(examples, is_test=np.isin(np.arange(84), [0, 40, 80]))
    fitted = trained(examples, protocol="split")
    assert fitted.in_training.sum() == 72
    assert [each.recall for each in fitted.evaluation.per_class] == [1, 1, 0]
    assert "9 of the labelled" in fitted.notes[0] and "'c' count as wrong" in fitted.notes[1]
    assert np.flatnonzero(fitted.heldout_prediction != "").tolist() == [0, 40, 80]


@pytest.mark.parametrize("protocol", ["none", "k-fold"])
def test_swapped_labels_are_the_least_probable(protocol):
    examples = blobs((100, 100, 100), gap=4)
    swapped, labels = np.arange(0, 300, 20), examples.labels.copy()
    labels[swapped] = np.roll(labels[swapped], 5)
    fitted = trained(replace(examples, labels=labels), "kernel-ridge", protocol=protocol)
    assert np.isin(swapped, np.argsort(fitted.label_probability)[:30]).all()
    assert (fitted.suggested_label[swapped] == examples.labels[swapped]).mean() > 0.9


@pytest.mark.parametrize(
    "examples, options, message",
    [
        (blobs((10,)), {}, "all are labelled 'a'"),
        (replace(blobs(), is_test=np.ones(120, bool)), {}, "there are none"),
        (blobs(), {"protocol": "split"}, "needs test images"),
        (blobs((9, 9)), {"positive": "x"}, "unknown class 'x'"),
        (blobs((600, 600)), {"protocol": "leave-one-out"}, "limit is 1,000"),
        (replace(blobs((600,)), labels=np.arange(600).astype(str)), {}, "600 classes"),
    ],
)
def test_impossible_requests_name_their_cause(examples, options, message):
    with pytest.raises(UsageError, match=message):
        trained(examples, **options)


def test_misspelt_names_get_a_suggestion():
    with pytest.raises(ValidationError, match="did you mean 'kernel-ridge'"):
        ModelSettings(classifier="kernel_ridge")
    with pytest.raises(ValidationError, match="did you mean 'k-fold'"):
        EvaluationSettings(protocol="kfold")
