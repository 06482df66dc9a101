"""Training on more rows than the driver holds."""

import pytest

from tests.support.in_process import without_cluster
from tests.support.project import assert_same
from tests.support.studies import exported, three_classes
from texture_core.learning import rows
from texture_core.learning.classifiers import ridge


def predictions(folder):
    project = three_classes(folder)
    project.run("--set", "model.classifier=linear")
    return {"predictions": exported(project, "predictions")}


@pytest.mark.slow
def test_passes_on_workers_give_what_passes_in_one_process_give(tmp_path, monkeypatch):
    monkeypatch.setattr(rows, "HELD_VALUES", 0)
    monkeypatch.setattr(rows, "BATCH_VALUES", 20)
    monkeypatch.setattr(ridge, "EXACT_ROWS", 5)
    on_workers = predictions(tmp_path / "workers")
    without_cluster(monkeypatch)
    assert_same(predictions(tmp_path / "here"), on_workers)
