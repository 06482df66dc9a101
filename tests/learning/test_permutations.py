from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from pydantic import ValidationError

from tests.learning.synthetic import blobs, trained
from texture_core.learning.evaluation.permutations import Design, of_features
from texture_core.learning.settings import EvaluationSettings


def significance(examples, permutations=199):
    return of_features(examples, np.arange(len(examples.labels)), permutations, seed=0)


def dishes(count, gap, seed=0):
    return blobs((5 * count, 5 * count), gap, group_size=5, group_spread=1, seed=seed)


def paired(patients, gap):
    """Each patient has three images of each class, and looks far more like themselves."""
    examples = blobs((3 * patients, 3 * patients), gap)
    links = np.arange(6 * patients) // 3 % patients
    own = 5 * examples.features.std(axis=0) * np.random.default_rng(1).normal(size=(patients, 18))
    own[:, :6] = 0
    features = (examples.features + own[links]).astype(np.float32)
    return replace(examples, features=features, links=links, groups=links.astype(str))


@pytest.mark.parametrize("permutations", [0, 5, 999])
def test_three_dishes_against_three_are_not_called_significant(permutations):
    fitted = trained(dishes(3, gap=20), "nearest-mean", permutations=permutations)
    result = fitted.evaluation
    assert (result.smallest_p, result.assignments, result.exact) == (0.1, 20, True)
    assert result.p_value == (0.1 if permutations else None)
    assert result.balanced_accuracy == 1 and result.balanced_accuracy_interval == (0.5, 1)
    assert any("too few to tell any result from chance" in note for note in fitted.notes)


def test_four_against_four_can_be():
    fitted = trained(dishes(4, gap=20), "nearest-mean", permutations=99)
    assert fitted.evaluation.p_value == fitted.evaluation.smallest_p == 2 / 70
    assert not any("chance" in note for note in fitted.notes)


def test_over_all_assignments_the_exact_p_is_uniform():
    """This is what makes a test valid, whatever the dishes' effects."""
    examples = dishes(3, gap=0)
    links = examples.links
    found = [
        significance(replace(examples, labels=np.isin(links, a).astype(str))).p_value
        for a in combinations(range(6), 3)
    ]
    assert sorted(found) == pytest.approx(np.repeat(np.arange(1, 11) / 10, 2))


def test_a_class_of_small_groups_does_not_seem_to_differ():
    links, found = np.repeat(np.arange(16), [1] * 4 + [10] * 12), []
    for seed in range(20):
        found.append(significance(replace(blobs((4, 120), 0, seed=seed), links=links), 39).p_value)
    assert np.mean(found) > 0.35


def test_many_groups_are_sampled():
    result = significance(dishes(15, gap=4))
    assert (result.p_value, result.assignments, result.exact) == (1 / 200, 200, False)


def test_a_paired_design_swaps_within_each_patient():
    examples = paired(7, gap=4)
    design = Design.of(examples, np.arange(42))
    assignments = [codes[design.cell_of_row] for codes in design.assignments(199, seed=0)]
    assert len({codes.tobytes() for codes in assignments}) == len(assignments) == 2**7
    assert all((np.bincount(examples.links, codes) == 3).all() for codes in assignments)
    assert significance(examples).p_value == 2 / 2**7


def test_a_given_split_moves_only_the_test_labels():
    examples = dishes(8, gap=8)
    examples = replace(examples, is_test=examples.links % 2 == 0)
    result = trained(examples, "pnn", protocol="split", permutations=99).evaluation
    assert result.assignments == 70 and result.p_value == result.smallest_p == 1 / 70
    swapped = np.where(examples.is_test, examples.labels[::-1], examples.labels)
    result = trained(replace(examples, labels=swapped), "pnn", protocol="split", permutations=99)
    assert result.evaluation.p_value == 1


def test_images_without_groups_move_singly_and_constant_features_show_nothing():
    examples = blobs((20, 20), gap=3)
    assert significance(examples).p_value == 1 / 200
    assert significance(replace(examples, features=np.ones((40, 18), np.float32))).p_value == 1


@pytest.mark.parametrize(
    "settings",
    [
        {"permutations": -1},
        {"permutations": True},
        {"permutations": 10**6},
        {"permutations": 9, "protocol": "none"},
    ],
)
def test_impossible_settings_are_refused(settings):
    with pytest.raises(ValidationError, match="permutations"):
        EvaluationSettings(**settings)
