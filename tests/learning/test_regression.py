from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import spearmanr
from sklearn import metrics

from tests.learning.synthetic import blobs, trained
from texture_core.errors import UsageError
from texture_core.learning.evaluation.compare import compare
from texture_core.learning.evaluation.errors import error_figures
from texture_core.learning.evaluation.results import Comparison, read_evaluation
from texture_core.learning.examples import Block
from texture_core.learning.holding_back import is_much_worse
from texture_core.learning.intervals import Intervals
from texture_core.learning.model import Model
from texture_core.learning.settings import EvaluationSettings, ModelSettings
from texture_core.learning.training import score


def ages(count=120, noise=5.0, seed=0):
    """Each patient has three images and one age, which the first block shows."""
    examples = blobs((count,), gap=0, group_size=3, group_spread=10, seed=seed)
    shown = (examples.features[::3, :3] / np.geomspace(1e-3, 1e3, 18)[:3]).sum(axis=1)
    values = 100 + shown + noise * np.random.default_rng(seed + 99).normal(size=len(shown))
    labels, blocks = (
        values.round(1)[examples.links].astype(str),
        (Block("signal", 6), Block("noise", 12)),
    )
    return replace(examples, blocks=blocks, labels=labels, continuous=True)


@pytest.fixture(scope="module")
def fitted():
    return trained(ages(), "linear", permutations=99)


def test_figures_match_scikit_learn(fitted):
    result, truth = fitted.evaluation, ages().values
    predicted = fitted.heldout_prediction.astype(float)
    assert result.mae == pytest.approx(metrics.mean_absolute_error(truth, predicted))
    assert result.r2 == pytest.approx(metrics.r2_score(truth, predicted)) and result.r2 > 0.7
    assert result.rank_correlation == pytest.approx(spearmanr(truth, predicted).statistic)
    assert result.baseline_mae == pytest.approx(np.abs(truth - np.median(truth)).mean())
    assert result.by_group.images == result.independent_groups == 40
    assert result.p_value == 0.01
    assert read_evaluation(result.model_dump(mode="json")) == result


def test_a_stored_model_predicts_new_patients_within_its_intervals(fitted):
    model, new = Model.from_bytes(fitted.model.to_bytes()), ages(900, seed=1)
    assert model.continuous and not model.scorer.keeps_rows
    found = model.predict(new.features).columns()
    inside = (found["prediction_low"] <= new.values) & (new.values <= found["prediction_high"])
    external = score(model, replace(new, continuous=False), EvaluationSettings(permutations=99))
    assert 0.8 < inside.mean() == external.evaluation.coverage < 0.99
    assert external.evaluation.p_value == 0.01
    assert model.predict(new.features[5:6]).columns()["prediction"] == found["prediction"][5]


def test_nothing_is_learned_from_recognising_a_patient():
    result = trained(ages(noise=1e4), "kernel-ridge", permutations=99).evaluation
    assert result.r2 < 0.1 and result.p_value > 0.05


@pytest.mark.parametrize("protocol", ["split", "leave-one-out", "resubstitution"])
def test_other_protocols_and_a_classifier_that_only_knows_classes(protocol):
    examples = ages(90, noise=1)
    examples = replace(examples, is_test=examples.links % 3 == 0)
    result = trained(examples, "svm", protocol=protocol).evaluation
    assert result.protocol == protocol and result.fair.mae < result.fair.baseline_mae


@pytest.mark.parametrize("count", [6, 9, 12])
def test_very_few_groups_give_a_model_and_a_warning(count):
    fitted = trained(ages(count), "linear", permutations=9)
    assert any("may hold less" in note for note in fitted.notes)
    assert (fitted.evaluation is None) == (count == 6)


def test_what_cannot_mean_anything_is_refused():
    examples = ages(30)
    with pytest.raises(UsageError, match="per-class"):
        trained(examples, protocol="per-class")
    with pytest.raises(UsageError, match="all are 7"):
        trained(replace(examples, labels=np.array(["7", "7.0"] * 15)))
    with pytest.raises(UsageError, match="must be numbers"):
        trained(replace(examples, labels=np.array(["7", "inf"] * 15)))
    with pytest.raises(UsageError, match="predicts classes"):
        score(trained(blobs((6, 6)), "pnn").model, examples, EvaluationSettings())


def test_prediction_intervals_cover_nine_in_ten_when_groups_miss_together():
    random, links, covered = np.random.default_rng(0), np.repeat(np.arange(15), 10), []
    for _ in range(300):
        values = random.normal(size=15)[links] + 0.3 * random.normal(size=150)
        scores = np.full((150, 1), -values.mean() / values.std())
        reach = Intervals.fit(scores, values, links).reach
        covered.append(np.abs(random.normal(size=500) * 1.09**0.5) <= reach)
    assert 0.88 < np.mean(covered) < 0.93


def test_the_interval_of_the_error_is_over_groups():
    random, covered = np.random.default_rng(0), 0
    for _ in range(100):
        links = np.repeat(np.arange(10), random.integers(1, 20, 10))
        truth = random.normal(size=len(links))
        low, high = error_figures(truth, truth + random.normal(size=10)[links], links)[
            "mae_interval"
        ]
        covered += low <= (2 / np.pi) ** 0.5 <= high
    assert covered >= 90


def test_a_model_of_muddled_labels_is_worse_and_one_in_another_unit_is_not(fitted):
    examples, standing = ages(), fitted.evaluation
    muddled = trained(replace(examples, labels=examples.labels[::-1])).evaluation
    in_days = trained(replace(examples, labels=(examples.values * 365).astype(str))).evaluation
    assert is_much_worse(standing, muddled) and is_much_worse(standing, None)
    assert not is_much_worse(standing, in_days) and not is_much_worse(muddled, standing)


def test_compare_chooses_the_least_error(fitted):
    result = compare(ages(), ModelSettings(), EvaluationSettings())
    assert result.features[0] == "signal" and result.classifiers == ["linear", "kernel-ridge"]
    assert result.tables[1][0].mae["linear"] == pytest.approx(fitted.evaluation.mae, rel=1e-3)
    assert Comparison.model_validate_json(result.model_dump_json()) == result
