"""A continuous target, through the commands."""

import numpy as np
import pytest

from tests.support.project import Project, cli

pytestmark = pytest.mark.usefixtures("in_process")

DOSES = np.linspace(10, 60, 24).round(1)


def label(project, doses):
    project.label(
        *(f"{k}.png,{dose},{k // 2}" for k, dose in enumerate(doses)), header="path,label,group"
    )
    project.configure(labels={"file": "labels.csv", "continuous": True})


def dosed(folder, seed):
    """The dose is the contrast of the noise, between two pixels that fix the range."""
    project = Project(folder).configure(evaluation={"permutations": 99})
    for k, dose in enumerate(DOSES):
        pixels = 128 + np.random.default_rng([seed, k]).uniform(-dose, dose, (32, 32))
        pixels[0, :2] = 0, 255
        project.put(f"{k}.png", pixels.astype(np.uint8))
    label(project, DOSES)
    return project


@pytest.mark.slow
def test_numbers_are_predicted_audited_guarded_and_lent(tmp_path):
    project = dosed(tmp_path / "here", seed=0)
    summary = project.run()
    result = summary["evaluation"]
    assert result["mae"] < 2 and result["r2"] > 0.9 and result["p_value"] == 0.01
    assert summary["classes"] == {} and "Mean error" in cli("status", project.job).out
    table = project.open().predictions()
    assert "confidence" not in table and (table.prediction - table.label).abs().max() < 5
    assert table.prediction.between(table.prediction_low, table.prediction_high).all()

    other = dosed(tmp_path / "there", seed=1)
    other.configure(model={"from": str(project.store)}, features=None)
    external = other.run()["evaluation"]
    assert external["protocol"] == "external" and external["mae"] < 2

    label(project, np.random.default_rng(0).permutation(DOSES))
    assert "mean error" in project.run(status=4)["notes"][-1]
    assert project.open().predictions().equals(table)

    label(project, DOSES + 12 * (np.arange(24) == 7))
    assert project.run()["flipped"] < 12
    worst = cli("audit", project.job, "--json").json["suspects"][0]
    assert worst["id"] == "7.png" and worst["error"] < -8
    assert "Mean error, by 5-fold" in cli("compare", project.job, "--family", "glcm").out


def test_a_class_and_a_number_share_a_job_and_its_positive_class(tmp_path):
    project = dosed(tmp_path, seed=0).configure(evaluation={"positive": "high"})
    rows = (f"{k}.png,{d},{'high' if d > 35 else 'low'},{'ab'[k % 2]}" for k, d in enumerate(DOSES))
    project.label(*rows, header="path,dose,level,batch")
    columns = {"label_column": ["dose", "level", "batch"], "continuous": ["dose"]}
    targets = project.configure(labels={"file": "labels.csv", **columns}).run()["targets"]
    assert targets["level"]["evaluation"]["binary"]["positive"] == "high"
    table = project.open().predictions()
    assert (table.dose_prediction < table.dose_prediction_high).all()
    assert "level_confidence" in table and "level_prediction_low" not in table
