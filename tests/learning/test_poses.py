"""A model of upright images finds other poses, unless the pose is what it is asked to learn."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from skimage.data import camera

from texture_core.errors import UsageError
from texture_core.features import Columns, Fisher, Hu, Layout, extract
from texture_core.learning.copies import link_copies
from texture_core.learning.examples import Block, Examples
from texture_core.learning.model import Model
from texture_core.learning.poses import NAMES, learn_poses
from texture_core.learning.predictor import encode
from texture_core.learning.preprocessing.reduction import Reduction
from texture_core.learning.settings import EvaluationSettings, ModelSettings
from texture_core.learning.training import fit

LETTERS = np.array(list("FGR") * 30)
TRAIN, TEST = slice(60), slice(60, None)
MOVES = Columns([Layout()]).moves


def drawn(letter, seed):
    random = np.random.default_rng(seed)
    image = random.random((48, 48)).astype(np.float32) * 40
    glyph = cv2.putText(np.zeros((48, 48), np.uint8), letter, (10, 38), 0, 1.3, 200, 3)
    tilt = cv2.getRotationMatrix2D((24, 24), random.uniform(-10, 10), random.uniform(0.9, 1.1))
    return image + cv2.warpAffine(glyph, tilt, (48, 48))


def rows(poses):
    """The letters, each turned clockwise and inverted as ``NAMES`` has it."""
    images = (drawn(letter, seed) for seed, letter in enumerate(LETTERS))
    posed = zip(images, np.broadcast_to(poses, len(LETTERS)), strict=True)
    return np.array([extract([Layout()], np.rot90(-i if p > 3 else i, -p))[0] for i, p in posed])


def examples_of(features, labels, **options):
    count, blocks = len(labels), (Block("layout", features.shape[1], standardize=False),)
    links, blank, none = np.arange(count), np.full(count, ""), np.zeros(count, bool)
    return Examples(
        features, blocks, labels.astype(str), links, blank, none, moves=MOVES, **options
    )


def trained(features, labels, classifier="linear", **options):
    examples = examples_of(features[TRAIN], labels[TRAIN], **options)
    settings = ModelSettings(classifier=classifier), EvaluationSettings(protocol="none")
    return Model.from_bytes(fit(examples, *settings).model.to_bytes())


@pytest.mark.parametrize("classifier", ["linear", "svm"])
def test_every_pose_is_named_and_gets_the_upright_answer(classifier):
    model = trained(rows(0), LETTERS, classifier)
    upright = model.predict(rows(0)[TEST])
    assert_array_equal(upright.label, LETTERS[TEST])
    poses = np.arange(len(LETTERS)) % 8
    found = model.predict(rows(poses)[TEST])
    assert_array_equal(found.pose, NAMES[poses[TEST]])
    assert_allclose(found.probabilities, upright.probabilities, atol=1e-3)
    assert_allclose(found.unfamiliarity, upright.unfamiliarity, atol=1e-3)


def test_a_number_is_predicted_in_any_pose():
    model = trained(rows(0), np.arange(len(LETTERS)) % 3 * 10, continuous=True)
    assert_allclose(model.predict(rows(5)).estimates, model.predict(rows(0)).estimates, atol=0.01)


@pytest.mark.parametrize("pose", [1, 2, 4, 7])
@pytest.mark.parametrize("continuous", [False, True])
def test_where_the_pose_is_the_label_it_is_learned(pose, continuous):
    labels = np.arange(len(LETTERS)) % 2
    features = rows(labels * pose)
    found = trained(features, labels, continuous=continuous).predict(features[TEST])
    assert_array_equal(found.label.astype(float).round(), labels[TEST])


def twins_among(features, labels):
    examples, every = examples_of(features, labels), np.arange(len(labels))
    reduction = Reduction.fit(features, every, examples.blocks, seed=0)
    return learn_poses(examples, every, encode(examples, every)[1], reduction, seed=0)[1]


def test_a_class_that_is_another_turned_is_its_twin():
    is_turned = (np.arange(len(LETTERS)) % 2 == 1) & (LETTERS == "F")
    there, back = twins_among(rows(1 * is_turned), np.where(is_turned, "turned F", LETTERS))
    assert [(twin.code, twin.other) for twin in (there, back)] == [(0, 3), (3, 0)]
    assert_allclose(there.of(rows(0)), rows(1), atol=1e-4)
    assert_allclose(back.of(rows(1)), rows(0), atol=1e-4)
    assert twins_among(rows(0), LETTERS) == []


def test_twins_do_not_hide_how_rare_a_class_is():
    is_turned = (np.arange(len(LETTERS)) % 9 == 0) & (LETTERS == "F")
    features, labels = rows(1 * is_turned), np.where(is_turned, "turned F", LETTERS)
    assert twins_among(features, labels)
    settings = ModelSettings(classifier="linear"), EvaluationSettings(protocol="none")
    bias = fit(examples_of(features, labels), *settings).model.calibration.bias
    assert bias[3] < bias[0] < bias[1]


def test_turns_are_still_undone_where_polarity_is_the_label():
    labels = np.arange(len(LETTERS)) % 2
    found = trained(rows(labels * 4), labels).predict(rows(labels * 4 + 1)[TEST])
    assert_array_equal(found.label, labels[TEST].astype(str))


def test_held_out_figures_find_the_pose_too():
    is_test = np.arange(len(LETTERS)) >= TRAIN.stop
    examples = replace(examples_of(rows(is_test * 6), LETTERS), is_test=is_test)
    settings = ModelSettings(classifier="linear"), EvaluationSettings(protocol="split")
    assert fit(examples, *settings).evaluation.balanced_accuracy == 1


def test_each_channel_moves_alike_and_other_families_stay():
    families, image = [Hu(), Layout()], np.stack([drawn("F", 0), drawn("G", 1)])
    turn, _ = Columns(families, ["a", "b"]).moves
    before, after = (
        np.concatenate(extract(families, i)) for i in (image, np.rot90(image, 1, (1, 2)))
    )
    assert_array_equal(turn[:14], np.arange(1, 15))
    assert_allclose((np.sign(turn) * before[abs(turn) - 1])[14:], after[14:], atol=1e-4)
    assert Columns([Hu()]).moves is None


def test_a_family_may_only_move_its_values():
    class Doubling(Hu):
        def turned(self, values):
            return 2 * values

    with pytest.raises(UsageError, match="reorder"):
        _ = Columns([Doubling()]).moves


def test_turned_and_inverted_copies_stay_on_one_side_of_a_split():
    families = [Fisher(handed="both")]
    corners = np.random.default_rng(0).integers(400, size=(30, 2))
    images = [camera()[y : y + 96, x : x + 96] for y, x in corners]
    copies = [np.rot90(images[0]), 255 - images[1], np.rot90(255 - images[2], 2)]
    features = np.array([extract(families, image)[0] for image in images + copies])
    blocks = tuple(Block("fisher", width, standardize=False) for width in families[0].blocks)
    examples = replace(
        examples_of(features, np.arange(33) % 2), blocks=blocks, moves=Columns(families).moves
    )
    links = link_copies(examples, 0).links
    assert_array_equal(links[30:], links[:3])
    assert len(set(links)) >= 28


def test_turns_are_left_alone_beside_a_family_that_cannot_follow_them():
    turn, inversion = Columns([Fisher(), Layout()]).moves
    assert_array_equal(turn, np.arange(1, len(turn) + 1))
    assert (inversion != turn).any()
