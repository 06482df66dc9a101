import pickle
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from tests.learning.synthetic import blobs, trained
from texture_core.learning.evaluation.folds import Fold, train_and_test
from texture_core.learning.evaluation.splits import Split
from texture_core.learning.predictor import Predictor
from texture_core.learning.settings import EvaluationSettings, ModelSettings
from texture_core.learning.training import fit


def sent(value):
    return pickle.loads(pickle.dumps(value))


@pytest.mark.parametrize("protocol", ["k-fold", "per-class", "leave-one-out", "resubstitution"])
def test_folds_that_travel_give_the_same_results(protocol):
    examples = blobs((16, 32), gap=2, group_size=4)

    def start_folds(function, arguments):
        results = [sent(sent(function)(sent(examples), sent(each))) for each in arguments[::-1]]
        return lambda: results[::-1]

    here = trained(examples, "kernel-ridge", protocol=protocol)
    settings = ModelSettings(classifier="kernel-ridge"), EvaluationSettings(protocol=protocol)
    there = fit(examples, *settings, start_folds)
    assert there.model.to_bytes() == here.model.to_bytes()
    np.testing.assert_equal(vars(replace(there, model=None)), vars(replace(here, model=None)))


def test_the_model_is_trained_between_starting_the_folds_and_waiting_for_them(monkeypatch):
    examples, events, train = blobs(), [], Predictor.train

    def start_folds(function, arguments):
        results = [function(examples, argument) for argument in arguments]
        monkeypatch.setattr(
            Predictor, "train", lambda *a, **k: events.append("train") or train(*a, **k)
        )
        return lambda: events.append("wait") or results

    fit(examples, ModelSettings(classifier="pnn"), EvaluationSettings(), start_folds)
    assert events == ["train", "wait"]


@pytest.mark.parametrize("protocol", ["split", "none"])
def test_nothing_is_started_where_the_model_itself_is_tested(protocol):
    examples = replace(blobs(), is_test=np.arange(120) % 4 == 0)
    settings = ModelSettings(classifier="pnn"), EvaluationSettings(protocol=protocol)
    fitted = fit(examples, *settings, lambda *_: pytest.fail("started"))
    assert (fitted.heldout_prediction != "").sum() == 30


def test_a_fold_needs_neither_scikit_learn_nor_pandas():
    split = Split(np.arange(0, 120, 2), np.arange(1, 120, 2))
    folds = [
        Fold(split, ModelSettings(classifier=c), np.arange(120))
        for c in ("kernel-ridge", "mahalanobis")
    ]
    program = (
        "import pickle, sys; function, examples, folds = pickle.load(sys.stdin.buffer);"
        "[function(examples, fold) for fold in folds];"
        "assert not {'sklearn', 'pandas', 'numba'} & set(sys.modules)"
    )
    task = pickle.dumps((train_and_test, blobs(), folds))
    subprocess.run([sys.executable, "-c", program], input=task, check=True)
