"""Choosing offers among made-up vectors."""

import numpy as np
import pytest

from texture_core.labelling.model import QuickModel
from texture_core.labelling.offers import choose


def groups(seed):
    """Five wide groups, a small one numbered 5, and thirty lone images that lie further out."""
    random = np.random.default_rng(seed)
    kinds = random.permutation(np.repeat(range(7), [*[113] * 5, 6, 30]))
    vectors = random.normal(size=(7, 48))[kinds] + random.normal(0, 0.7, (len(kinds), 48))
    vectors[kinds == 6] = random.normal(0, 1.5, (30, 48))
    return vectors.astype(np.float32), kinds


@pytest.mark.parametrize("seed", range(3))
def test_a_small_group_is_offered_before_most_lone_images(seed):
    vectors, kinds = groups(seed)
    assert 5 in kinds[[k for k, _ in choose(vectors, vectors[:0], None, 12)]]


def test_one_offer_still_looks_beyond_the_labelled_groups():
    vectors, kinds = groups(0)
    is_known = np.isin(np.arange(len(kinds)), np.flatnonzero(kinds < 5)[:100])
    model = QuickModel.fit(vectors[is_known], kinds[is_known], np.arange(100))
    offered = dict(choose(vectors[~is_known], vectors[is_known], model, 12))
    assert len(offered) == 12
    (odd,) = (k for k in offered if offered[k] == "unfamiliar")
    assert kinds[~is_known][odd] >= 5


@pytest.mark.parametrize(("size", "known"), [(1, 0), (1, 50), (3, 2), (300, 0), (300, 600)])
@pytest.mark.parametrize("distinct", [1, 2])
def test_copies_and_small_pools_give_distinct_offers(size, known, distinct):
    vectors = np.eye(4, dtype=np.float32)[np.arange(size + known) % distinct]
    model = QuickModel.fit(vectors[size:], np.arange(known) % 2, np.arange(known))
    offered = dict(choose(vectors[:size], vectors[size:], model, 12))
    assert len(offered) == min(size, 12)
