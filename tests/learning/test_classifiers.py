from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.special import logsumexp
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.kernel_ridge import KernelRidge as ReferenceRidge
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.neighbors import NearestCentroid
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import check_estimator

from tests.learning.synthetic import BLOCKS, NAMES, blobs, sample_of, telltale_groups, trained
from texture_core.learning import estimators
from texture_core.learning.classifiers import (
    CLASSIFIERS,
    descent,
    landmarks,
    linear,
    pnn,
    ridge,
    svm,
)
from texture_core.learning.classifiers.base import Classifier, Sample
from texture_core.learning.evaluation.splits import Targets, k_fold
from texture_core.learning.scorers import gaussian_kernel
from texture_core.learning.settings import ModelSettings

RIDGES = ["kernel-ridge", "linear"]
QUERIES = np.random.default_rng(1).normal(size=(200, 18))


def classifier(name, sample, **options) -> Classifier:
    return CLASSIFIERS[name](sample, ModelSettings(**options))


@pytest.mark.parametrize(
    "name, reference",
    [
        ("nearest-mean", NearestCentroid()),
        ("mahalanobis", LinearDiscriminantAnalysis(priors=np.ones(3) / 3)),
    ],
)
def test_mean_classifiers_match_scikit_learn(name, reference):
    sample = sample_of(blobs((20, 40, 60)))
    expected = reference.fit(sample.vectors, sample.targets.codes).predict(QUERIES)
    assert (classifier(name, sample).fit()(QUERIES).argmax(axis=1) == expected).all()


def test_mahalanobis_shrinks_a_singular_covariance():
    sample, fresh = sample_of(blobs((5, 5), gap=8)), sample_of(blobs((50, 50), gap=8, seed=1))
    scores = classifier("mahalanobis", sample).fit()(fresh.vectors)
    assert (scores.argmax(axis=1) == fresh.targets.codes).mean() > 0.9


@pytest.mark.parametrize("counts", [(30, 50), (20, 30, 40, 25)])
def test_svm_scores_are_libsvms_worst_pairwise_margins(counts):
    sample, count = sample_of(blobs(counts)), len(counts)
    reference = SVC(C=100, gamma=0.25 / 18, class_weight="balanced", decision_function_shape="ovo")
    pairs = reference.fit(sample.vectors, sample.targets.codes).decision_function(QUERIES)
    pairs = -pairs[:, None] if count == 2 else pairs
    margins = np.full((len(QUERIES), count, count), np.inf)
    first, second = np.triu_indices(count, 1)
    margins[:, first, second], margins[:, second, first] = pairs, -pairs
    scores = classifier("svm", sample).fit()(QUERIES)
    np.testing.assert_allclose(scores, margins.min(axis=2), atol=5e-3)  # LIBSVM stops at 1e-3


def parzen(queries, vectors, codes, sharpness):
    exponents = -sharpness * cdist(queries, vectors, "sqeuclidean")
    return np.column_stack(
        [logsumexp(exponents[:, codes == c], axis=1) - np.log(sum(codes == c)) for c in range(3)]
    )


def test_pnn_averages_windows_even_far_away_and_leaves_groups_out():
    sample = sample_of(blobs((12, 24, 36), group_size=3))
    codes, network = sample.targets.codes, classifier("pnn", sample)
    scorer = network.fit()
    expected = parzen(100 * QUERIES, sample.vectors, codes, scorer.sharpness)
    np.testing.assert_allclose(scorer(100 * QUERIES), expected)
    expected = parzen(sample.vectors[:3], sample.vectors[3:], codes[3:], scorer.sharpness)
    np.testing.assert_allclose(network.held_out_scores(72)[:3], expected)


def tangled(regression=False):
    """Unequal classes or real values, in linked sets that cross them."""
    random = np.random.default_rng(0)
    sample = sample_of(replace(blobs((12, 24, 36)), links=random.integers(0, 30, 72)))
    if not regression:
        return sample
    values = 1 + sample.vectors[:, :2] + 0.3 * random.normal(size=(72, 2))
    return replace(sample, targets=replace(sample.targets, codes=np.zeros(72, int)), values=values)


@pytest.mark.parametrize("regression", [False, True])
@pytest.mark.parametrize(
    "name, reference, tolerance",
    [
        ("kernel-ridge", ReferenceRidge(alpha=0.1, kernel="rbf", gamma=0.25 / 18), 1e-6),
        ("linear", Ridge(alpha=0.1 * 18 / 0.25), 1e-4),  # its bias is not penalised at all
    ],
)
def test_ridges_and_their_closed_form_match_refitting(name, reference, tolerance, regression):
    sample = tangled(regression)
    ours, codes = classifier(name, sample, ridge=0.1, learn_weights=False), sample.targets.codes
    wanted = sample.values if regression else np.eye(3)[codes] - 1 / 3
    weights = np.ones(72) if regression else 24 / np.array([12, 24, 36])[codes]

    def refitted(rows):
        return reference.fit(sample.vectors[rows], wanted[rows], weights[rows]).predict

    np.testing.assert_allclose(ours.fit()(QUERIES), refitted(sample.rows)(QUERIES), atol=tolerance)
    held_out = ours.held_out_scores(72)
    for link in np.unique(sample.targets.links):
        out = sample.targets.links == link
        expected = refitted(~out)(sample.vectors[out])
        np.testing.assert_allclose(held_out[out], expected, atol=tolerance)


@pytest.mark.parametrize("regression", [False, True])
@pytest.mark.parametrize("name", RIDGES)
def test_ridges_learn_to_discount_a_block_of_noise(name, regression):
    sample = tangled(regression)
    vectors = np.hstack([sample.vectors, np.random.default_rng(2).normal(size=(72, 100)) * 0.4])
    sample = replace(sample, vectors=vectors, widths=(18, 100))  # of about equal variance
    signal, noise = classifier(name, sample).fit().shares
    assert signal >= 2 * noise
    assert signal + noise == pytest.approx(1)


@pytest.mark.parametrize("regression", [False, True])
@pytest.mark.parametrize("name", RIDGES)
def test_the_slopes_that_tuning_follows_are_those_of_the_held_out_loss(name, regression):
    ours = classifier(name, tangled(regression))

    def loss_and_slopes(logs):
        return ours.loss_and_slopes(ridge.Tuning(np.exp(logs[:2]), np.exp(logs[2])))

    point = np.log([0.02, 0.005, 0.1])
    differences = [
        (loss_and_slopes(point + step)[0] - loss_and_slopes(point - step)[0]) / 2e-4
        for step in np.eye(3) * 1e-4
    ]
    np.testing.assert_allclose(loss_and_slopes(point)[1], differences, rtol=1e-5)


@pytest.mark.parametrize("name", RIDGES)
def test_ridges_keep_what_the_settings_fix(name):
    sample = sample_of(blobs())
    assert classifier(name, sample, ridge=0.3).tuning.ridge == 0.3
    tuning = classifier(name, sample, learn_weights=False).tuning
    np.testing.assert_allclose(tuning.rates, 0.25 / sample.total_variance)
    assert tuning.ridge != ridge.START_RIDGE


def test_landmarks_at_every_row_give_the_exact_solution():
    sample = sample_of(blobs((20, 30, 40)))
    stretch = np.full(18, 0.2)
    centres = sample.vectors * stretch
    system = ridge.RidgeSystem(gaussian_kernel(centres, centres), sample, 0.1)
    expected = gaussian_kernel(QUERIES * stretch, centres) @ system.weights
    approximate = landmarks.LandmarkRidge(sample, stretch, 0.1, seed=0).fit()
    np.testing.assert_allclose(approximate(QUERIES), expected, atol=1e-3)


def test_landmark_scores_are_the_same_whether_or_not_the_kernel_is_kept(monkeypatch):
    monkeypatch.setattr(landmarks, "LANDMARKS", 30)
    narrow = sample_of(blobs())
    wide = replace(narrow, vectors=np.pad(narrow.vectors, ((0, 0), (0, 12))))
    scores = [
        landmarks.LandmarkRidge(sample, np.full(width, 0.2), 0.1, seed=0).held_out_scores()
        for sample, width in ((narrow, 18), (wide, 30))
    ]
    np.testing.assert_allclose(*scores, atol=1e-8)


@pytest.fixture
def small_limits(monkeypatch):
    monkeypatch.setattr(svm, "EXACT_ROWS", 50)
    monkeypatch.setattr(ridge, "EXACT_ROWS", 50)
    monkeypatch.setattr(landmarks, "LANDMARKS", 100)
    monkeypatch.setattr(pnn, "WINDOWS", 100)


@pytest.mark.parametrize("regression", [False, True])
@pytest.mark.parametrize("weights_at_once", [10**6, 1])
def test_many_rows_get_scikit_learns_linear_model(
    regression, weights_at_once, small_limits, monkeypatch
):
    monkeypatch.setattr(descent, "MAX_WEIGHTS", weights_at_once)
    sample = tangled(regression)
    ours, targets = classifier("linear", sample, ridge=0.1, learn_weights=False), sample.targets
    penalty = 0.1 * 18 / 0.25

    def refitted(rows):
        if regression:
            return Ridge(penalty).fit(sample.vectors[rows], sample.values[rows]).predict
        reference = LogisticRegression(C=1 / (linear.LOGIT_PENALTY * penalty), tol=1e-9)
        reference.fit(sample.vectors[rows], targets.codes[rows], targets.balance[rows])
        return lambda vectors: reference.decision_function(vectors) / ours.sharpness

    # The descent stops when the loss falls by under a hundred-thousandth.
    np.testing.assert_allclose(ours.fit()(QUERIES), refitted(sample.rows)(QUERIES), atol=0.02)
    held_out = ours.held_out_scores(72)
    for train, test in k_fold(targets, 5, seed=0):
        np.testing.assert_allclose(held_out[test], refitted(train)(sample.vectors[test]), atol=0.02)


@pytest.mark.parametrize("name", ["svm", "kernel-ridge", "pnn"])
def test_approximations_are_accurate_and_bounded_in_size(name, small_limits):
    fitted = trained(blobs((200, 200, 200), gap=5), name)
    assert fitted.evaluation.balanced_accuracy > 0.95
    assert len(fitted.model.scorer.centres) == 100


@pytest.mark.parametrize("limited", [False, True])
@pytest.mark.parametrize("name", NAMES)
def test_inner_scores_keep_groups_together(name, limited, request):
    if limited:
        request.getfixturevalue("small_limits")
    sample = sample_of(telltale_groups())
    scores = classifier(name, sample).held_out_scores(240)
    assert (scores.argmax(axis=1) == sample.targets.codes).mean() < 0.7


@pytest.mark.parametrize("name", NAMES)
def test_a_rare_class_is_not_swamped(name):
    model = trained(blobs((300, 15), gap=2.5), name, protocol="none").model
    fresh = blobs((300, 300), gap=2.5, seed=1)
    right = model.predict(fresh.features).label == fresh.labels
    assert min(right[:300].mean(), right[300:].mean()) > 0.7


def test_a_rare_class_has_the_largest_probability_wherever_it_is_predicted():
    model = trained(blobs((300, 15), gap=1.5), "linear", protocol="none").model
    fresh = blobs((3000, 150), gap=1.5, seed=1)
    found = model.predict(fresh.features)
    assert (model.classes[found.probabilities.argmax(axis=1)] == found.label).all()
    is_rare, is_right = found.label == model.classes[1], found.label == fresh.labels
    assert found.confidence[is_rare].mean() == pytest.approx(is_right[is_rare].mean(), abs=0.1)
    assert is_right[is_rare].mean() < 0.4


@pytest.mark.parametrize(
    "estimator",
    [
        estimators.BlockScaler(),
        estimators.NearestMeanClassifier(),
        estimators.MahalanobisClassifier(),
        estimators.PNNClassifier(),
        estimators.SVMClassifier(),
        estimators.KernelRidgeClassifier(),
        estimators.LinearClassifier(),
    ],
    ids=repr,
)
def test_estimators_pass_scikit_learns_checks(estimator):
    check_estimator(estimator, on_skip=None)


def test_a_pipeline_of_the_estimators_predicts_as_a_job_does():
    examples, fresh = blobs(group_size=4), blobs(seed=1).features
    last = estimators.KernelRidgeClassifier(widths=(8, 6))
    pipeline = make_pipeline(estimators.BlockScaler(BLOCKS), last)
    pipeline.fit(examples.features, examples.labels, kernelridgeclassifier__groups=examples.links)
    expected = trained(examples, "kernel-ridge", protocol="none").model.predict(fresh)
    assert (pipeline.predict(fresh) == expected.label).all()
    np.testing.assert_allclose(pipeline.predict_proba(fresh).max(1), expected.confidence, atol=1e-3)


def test_copies_of_rows_within_their_groups_do_not_make_the_weights_surer():
    """Twenty rows of one patient say little more about the blocks than three do."""
    random, codes = np.random.default_rng(0), np.arange(16) % 2
    vectors = random.normal(size=(16, 8))
    vectors[:, :4] += codes[:, None]

    def shares(copies):
        rows = np.repeat(np.arange(16), copies)
        sample = Sample(vectors[rows], Targets.of(codes[rows], rows), (4, 4))
        settings = ModelSettings(classifier="linear", ridge=0.1 * copies)
        return CLASSIFIERS["linear"](sample, settings).shares

    np.testing.assert_allclose(shares(20), shares(3), atol=0.01)


def graded(count, seed):
    """Three classes in a row, three deviations apart, of which the best rule gets 91%."""
    random, codes = np.random.default_rng(seed), np.arange(count) % 3
    vectors = random.normal(size=(count, 18))
    vectors[:, 0] += 3 * (codes - 1)
    return Sample(vectors, Targets.of(codes, np.arange(count)), (12, 6))


def test_the_linear_model_does_not_hide_a_class_between_two_others():
    sample, fresh = graded(150, seed=0), graded(3000, seed=1)
    plain, ours = (classifier("linear", sample, learn_weights=learns) for learns in (False, True))
    middle = fresh.vectors[fresh.targets.codes == 1]
    assert (plain.fit()(middle).argmax(axis=1) == 1).mean() < 0.5
    assert (ours.fit()(middle).argmax(axis=1) == 1).mean() > 0.7
    accuracy = (ours.fit()(fresh.vectors).argmax(axis=1) == fresh.targets.codes).mean()
    held_out = (ours.held_out_scores(150).argmax(axis=1) == sample.targets.codes).mean()
    assert accuracy > 0.8
    assert held_out == pytest.approx(accuracy, abs=0.07)
