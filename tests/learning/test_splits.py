from dataclasses import replace

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.learning.synthetic import blobs
from texture_core.learning.evaluation.splits import (
    Targets,
    equalise_training_sides,
    k_fold,
    per_class,
)
from texture_core.learning.examples import link, training_rows


def test_links_join_through_any_key_but_never_through_blanks():
    files = ["scan", "scan", "b", "c", "d", "e"]
    digests = ["1", "2", "2", "3", "4", "5"]
    patients = ["", "", "p", "p", "", None]
    assert link(files, digests, patients).tolist() == [0, 0, 0, 0, 1, 2]


def test_equal_values_of_different_keys_do_not_link():
    assert link(["1", "2"], ["2", "1"]).tolist() == [0, 1]
    assert len(link([], [])) == 0


def test_rows_linked_to_a_test_row_are_not_trained_on():
    examples = replace(blobs((4, 4), group_size=2), is_test=np.arange(8) == 2)
    assert np.flatnonzero(~training_rows(examples)).tolist() == [2, 3]


@settings(derandomize=True, deadline=None, max_examples=200)
@given(
    st.lists(st.tuples(st.integers(0, 4), st.integers(0, 12)), min_size=2, max_size=40),
    st.integers(2, 13),
)
def test_no_split_parts_a_link_or_loses_a_class(rows, count):
    labels, links = np.array(rows).T
    targets = Targets.of(np.unique(labels, return_inverse=True)[1], links)
    for train, test in k_fold(targets, count, 0) + per_class(targets, count, 3, 0):
        assert len(test) and not set(links[train]) & set(links[test])
        assert set(labels[train]) == set(labels)
    whole = k_fold(targets, count, 0)
    trimmed = equalise_training_sides(whole, targets, 0)
    assert len({tuple(np.bincount(labels[train])) for train, _ in trimmed}) <= 1
    for before, after in zip(whole, trimmed, strict=True):
        assert set(after.train) <= set(before.train) and set(after.test) == set(before.test)
        assert set(labels[after.train]) == set(labels)


def test_leaving_one_group_out_drops_one_whole_group_of_every_class():
    codes, links = np.repeat([0, 1, 2], [12, 9, 6]), np.arange(27) // 3
    targets = Targets.of(codes, links)
    for train, _ in equalise_training_sides(k_fold(targets, 9, 0), targets, 0):
        assert np.bincount(codes[train]).tolist() == [9, 6, 3] and len(set(links[train])) == 6


def test_folds_are_stratified_and_test_every_row_once():
    codes = np.repeat([0, 1, 2], [100, 20, 10])
    splits = k_fold(Targets.of(codes, np.arange(130) // 2), 5, seed=0)
    assert [np.bincount(codes[test]).tolist() for _, test in splits] == [[20, 4, 2]] * 5
    assert sorted(np.concatenate([test for _, test in splits])) == list(range(130))


def test_per_class_draws_different_rows_and_spares_some_of_a_small_class():
    codes = np.repeat([0, 1], [100, 6])
    splits = per_class(Targets.of(codes, np.arange(106)), 15, 4, seed=0)
    assert [np.bincount(codes[train]).tolist() for train, _ in splits] == [[15, 5]] * 4
    assert len({tuple(train) for train, _ in splits}) == 4
