import pickle
from dataclasses import replace

import numpy as np
import pytest

from tests.learning.synthetic import NAMES, blobs, telltale_groups, trained
from texture_core.errors import UsageError
from texture_core.learning.evaluation.compare import compare
from texture_core.learning.evaluation.results import Comparison
from texture_core.learning.examples import Block
from texture_core.learning.settings import EvaluationSettings, ModelSettings

# Each of the first three columns' triples marks one class of four; "rest" has two blocks.
CANDIDATES = tuple(Block(name, 3) for name in ("one", "two", "rest", "three", "rest", "blank"))


def compared(examples, start_folds=None, **evaluation):
    return compare(examples, ModelSettings(), EvaluationSettings(**evaluation), start_folds)


def test_forward_selection_finds_the_informative_candidates():
    result = compared(replace(blobs((15, 15, 15, 15), gap=8), blocks=CANDIDATES), folds=2)
    assert [len(table) for table in result.tables] == [5, 4, 3, 2]
    assert all(list(trial.balanced_accuracy) == NAMES for trial in result.tables[0])
    for table, following in zip(result.tables, result.tables[1:], strict=False):
        best = max(table, key=lambda trial: trial.best_accuracy)
        assert all(trial.features[:-1] == best.features for trial in following)
    assert "blank" not in result.features and result.nested.balanced_accuracy > 0.85
    assert Comparison.model_validate_json(result.model_dump_json()) == result


def test_a_cell_of_the_table_is_what_a_job_would_report():
    examples = blobs((30, 30, 30), gap=2)
    both = compared(examples).tables[1][0].balanced_accuracy
    for name in NAMES:
        assert both[name] == pytest.approx(trained(examples, name).evaluation.balanced_accuracy)


@pytest.mark.slow
def test_the_nested_estimate_is_at_chance_on_shuffled_labels_while_the_winner_is_not():
    results = [compared(telltale_groups(seed), folds=3) for seed in range(6)]
    nested = np.mean([result.nested.balanced_accuracy for result in results])
    assert abs(nested - 0.5) < 0.05
    assert np.mean([result.balanced_accuracy for result in results]) > nested + 0.03


@pytest.mark.parametrize("protocol", ["k-fold", "per-class", "split"])
def test_tasks_travel_and_never_select_on_what_scores_them(protocol):
    examples = blobs((40, 80), group_size=4)
    examples = replace(examples, is_test=examples.links % 4 == 0)
    sent = []

    def start_folds(function, tasks):
        function, tasks = pickle.loads(pickle.dumps((function, tasks)))
        sent.extend(tasks)
        return lambda: [function(examples, task) for task in tasks]

    options = {"protocol": protocol, "folds": 2, "repeats": 2}
    assert compared(examples, start_folds, **options) == compared(examples, **options)
    assert len(sent) == (2 if protocol == "split" else 3)
    for task in sent:
        forbidden = task.outer.test if task.outer else np.flatnonzero(examples.is_test)
        for split in task.splits:
            train, test, scored = (set(examples.links[rows]) for rows in (*split, forbidden))
            assert not train & test and not (train | test) & scored


def test_a_class_of_two_leaves_the_others_their_folds():
    assert compared(blobs((15, 15, 2))).description == "5-fold cross-validation"


def test_too_few_groups_are_refused():
    with pytest.raises(UsageError, match="more groups"):
        compared(blobs((10, 10), group_size=10))


def test_two_groups_a_class_give_tables_and_a_note():
    result = compared(blobs((10, 10), gap=8, group_size=5))
    assert result.features == ["signal"] and "too few groups to select" in result.notes[-1]
