from dataclasses import replace

import numpy as np
import pytest
from sklearn import metrics

from tests.learning.synthetic import blobs, trained
from texture_core.learning.evaluation.metrics import area_under_curve, calibration_error, interval
from texture_core.learning.evaluation.results import Evaluation


def test_figures_match_scikit_learn():
    examples = blobs((20, 40, 60), gap=2)
    fitted = trained(examples, "mahalanobis")
    result, pair = fitted.evaluation, (examples.labels, fitted.heldout_prediction)
    assert result.balanced_accuracy == pytest.approx(metrics.balanced_accuracy_score(*pair))
    assert result.accuracy == pytest.approx(metrics.accuracy_score(*pair))
    assert result.confusion == metrics.confusion_matrix(*pair).tolist()
    precision, recall, _, images = metrics.precision_recall_fscore_support(*pair)
    actual = [(each.precision, each.recall, each.images) for each in result.per_class]
    np.testing.assert_allclose(actual, np.column_stack([precision, recall, images]))
    assert result.assumed_independent and not result.per_group and result.binary is None
    assert Evaluation.model_validate_json(result.model_dump_json()) == result


def test_the_positive_class_swaps_sensitivity_and_specificity():
    examples = blobs((30, 60), gap=2)
    default = trained(examples, "mahalanobis").evaluation
    chosen = trained(examples, "mahalanobis", positive="a").evaluation.binary
    assert (default.binary.positive, chosen.positive) == ("b", "a")
    assert chosen.sensitivity == default.binary.specificity == default.per_class[0].recall
    assert chosen.specificity == default.binary.sensitivity == default.per_class[1].recall
    assert chosen.auc == default.binary.auc > 0.85


def test_each_group_has_a_result():
    examples = blobs((40, 40), gap=1.5, group_size=5)
    fitted = trained(examples, "nearest-mean")
    assert len(fitted.evaluation.per_group) == fitted.evaluation.independent_groups == 16
    for result in fitted.evaluation.per_group:
        members = examples.groups == result.group
        assert result.images == 5 and result.label == examples.labels[members][0]
        assert result.accuracy == np.mean(fitted.heldout_prediction[members] == result.label)
        likeliest = fitted.heldout_probabilities[members].mean(axis=0).argmax()
        assert result.prediction == "ab"[likeliest]
    right = [result.prediction == result.label for result in fitted.evaluation.per_group]
    by_group = fitted.evaluation.by_group
    assert by_group.images == 16 and by_group.accuracy == np.mean(right)


def test_a_group_is_judged_by_one_model_at_a_time():
    """Where a group's images are all alike, judging them together can add nothing."""
    single = blobs((40, 40), gap=1.5)
    twice = np.arange(80).repeat(2)
    examples = replace(
        single,
        features=single.features[twice],
        labels=single.labels[twice],
        links=twice,
        groups=twice.astype(str),
        is_test=single.is_test[twice],
    )
    result = trained(examples, "nearest-mean", protocol="per-class", per_class=6).evaluation
    assert result.by_group.images == 80 and result.balanced_accuracy < 0.8
    assert result.by_group.balanced_accuracy == pytest.approx(result.balanced_accuracy)
    for group in result.per_group:
        assert (group.prediction == group.label) == (group.accuracy > 0.5)


def test_a_tie_within_a_group_is_shown():
    groups = np.array(["mixed"] + [""] * 18 + ["mixed"])
    examples = replace(blobs((10, 10), gap=9), groups=groups, links=np.arange(20) % 19)
    result = trained(examples, "nearest-mean").evaluation
    assert result.per_group[0].label == "a / b (tie)" and result.by_group is None


def test_auc_matches_scikit_learn_with_ties():
    random = np.random.default_rng(0)
    positive = random.random(200) < 0.3
    scores = random.integers(0, 5, 200) + positive
    expected = metrics.roc_auc_score(positive, scores)
    assert area_under_curve(scores, positive) == pytest.approx(expected)


def test_calibration_error_does_not_let_bins_cancel():
    confidence, right = np.array([1, 1, 0.5, 0.5]), np.array([True, False, True, True])
    assert calibration_error(confidence, right) == 0.5


@pytest.mark.parametrize("hits", [0, 13, 20])
def test_the_interval_is_agresti_and_coulls_over_groups(hits):
    centre = (hits + 1.96**2 / 2) / (20 + 1.96**2)
    reach = 1.96 * np.sqrt(centre * (1 - centre) / (20 + 1.96**2))
    expected = np.clip([centre - reach, centre + reach], 0, 1)
    for copies in (1, 50):
        links = np.repeat(np.arange(20), copies)
        assert interval(links < hits, np.ones(len(links)), links) == pytest.approx(expected, 1e-3)


def test_the_interval_covers_the_truth_with_uneven_correlated_groups():
    random, covered = np.random.default_rng(0), 0
    for _ in range(500):
        links = np.repeat(np.arange(15), random.integers(1, 30, 15))
        right = random.random(len(links)) < random.beta(1.7, 0.3, 15)[links]
        low, high = interval(right, np.ones(len(links)), links)
        covered += low <= 0.85 <= high
    assert covered >= 0.94 * 500
