"""A block that needs evidence, as colour does, counts only where it helps."""

import numpy as np
import pytest

from texture_core.learning.examples import Block, Examples
from texture_core.learning.predictor import Predictor
from texture_core.learning.settings import ModelSettings


@pytest.mark.parametrize("continuous", [False, True])
@pytest.mark.parametrize("helps", [False, True])
def test_a_block_has_a_share_only_if_it_helps(helps, continuous):
    rows = np.arange(60)
    codes, features = rows % 3, np.random.default_rng(0).standard_normal((60, 20), np.float32)
    features[:, 0] += codes
    features[:, 10] += 2 * codes * helps
    blocks = Block("gray", 10), Block("colour", 10, needs_evidence=True)
    examples = Examples(
        features, blocks, codes.astype(str), rows, rows.astype(str), rows < 0, continuous
    )
    shares = Predictor.train(examples, rows, ModelSettings(classifier="linear")).scorer.shares
    assert (shares[1] > 0) == helps


def gray_and_colour(is_gray, gap):
    """A model of three classes, and new rows of each that have no colour."""
    rows = np.arange(300)
    codes, features = rows % 3, np.random.default_rng(0).standard_normal((300, 20), np.float32)
    features[:, :3] += gap * np.eye(3)[codes]
    features[:, 10:] += 4 + 2 * np.eye(10)[codes]
    features[is_gray(rows, codes) | (rows >= 150), 10:] = 0
    blocks = Block("gray", 10), Block("colour", 10, needs_evidence=True)
    examples = Examples(features, blocks, codes.astype(str), rows, rows.astype(str), rows < 0)
    model = Predictor.train(examples, rows[:150], ModelSettings(classifier="linear"))
    return model.test(examples, rows[150:]).prediction, examples.labels[150:]


@pytest.mark.parametrize("strays", [[], [0, 3]])
def test_a_picture_without_colour_is_judged_by_the_other_blocks(strays):
    predicted, truth = gray_and_colour(lambda rows, _: np.isin(rows, strays), gap=3)
    assert np.mean(predicted == truth) > 0.85


def test_a_class_of_gray_pictures_is_known_by_that():
    predicted, _ = gray_and_colour(lambda _, codes: codes == 2, gap=0)
    assert set(predicted) == {"2"}
