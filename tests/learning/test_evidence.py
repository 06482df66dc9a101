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
