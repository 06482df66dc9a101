"""A night's ruined labels do not replace a good model."""

import shutil

import pandas as pd
import pytest

from tests.support.project import ROUGHNESS, Project, cli, counts, wait_until
from tests.support.studies import (
    KINDS,
    copy_of,
    exported,
    picture,
    relabel,
    report_of,
    shuffled,
    status_of,
    three_classes,
)

SIZES = dict.fromkeys(KINDS, 10)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    project = three_classes(tmp_path_factory.mktemp("trained"))
    assert project.run()["evaluation"]["balanced_accuracy"] == 1
    return project


@pytest.fixture
def good(trained, tmp_path):
    """A copy in another folder, which does not make it another job."""
    return copy_of(trained, tmp_path / "good")


def model_of(project):
    return status_of(project)["model"]["key"]


def without(labels, kind):
    return {path: label for path, label in labels.items() if label != kind}


def test_shuffled_labels_are_held_back_every_night_until_they_are_mended(good):
    standing, before = model_of(good), good.open().predictions()
    good.put("new.png", picture("noise", 99))
    first = cli("run", relabel(good, shuffled(good.labels)).job, status=4).out
    assert "where the standing one has a balanced accuracy of 100.0%" in first
    assert "--accept-model" in first and "trained with" not in first

    predictions = exported(good, "predictions")
    assert predictions.loc["new.png", ["prediction", "model"]].tolist() == ["noise", standing]
    pd.testing.assert_frame_equal(predictions.drop("new.png"), before)
    assert counts(status_of(good), "held_back", "classes") == (True, SIZES)
    assert "--accept-model" in cli("status", good.job).out
    assert "--accept-model" in report_of(good)

    assert not good.run("--dry-run")["trained"]
    assert good.run("--dry-run", "--accept-model")["trained"]
    again = good.run(status=4)
    assert counts(again, "held_back", "published", "trained") == (True, False, False)
    assert "train" not in cli("status", good.job, again["run"], "--json").json["seconds"]

    mended = relabel(good, good.labels).run()
    assert counts(mended, "held_back", "trained", "predicted") == (False, False, 0)
    assert model_of(good) == standing and not status_of(good)["held_back"]


def test_a_class_cut_from_the_table_is_held_back_until_it_is_accepted(good):
    summary = relabel(good, without(good.labels, "noise")).run(status=4)
    assert summary["classes"] == SIZES and "lost the class 'noise'" in summary["notes"][-1]
    assert good.run("--accept-model")["classes"] == {"across": 10, "down": 10}
    assert counts(good.run(), "held_back", "published") == (False, False)


def test_a_table_cut_to_one_class_leaves_new_images_to_the_standing_model(good):
    good.put("new.png", picture("down", 99))
    relabel(good, without(without(good.labels, "noise"), "down"))
    assert "lost the classes 'down', 'noise'" in good.run(status=4)["notes"][-1]
    assert good.open().predictions().loc["new.png", "prediction"] == "down"


@pytest.mark.slow
def test_a_new_folder_beside_the_classes_parent_is_held_back(tmp_path):
    project = three_classes(tmp_path).configure(labels={"folders": True})
    (project.images / "export").mkdir()
    for kind in KINDS:
        shutil.move(project.images / kind, project.images / "export")
    assert project.run()["classes"] == SIZES
    for k, kind in enumerate(KINDS * 2):
        project.put(f"incoming/{k}.png", picture(kind, 50 + k))
    assert project.run(status=4)["classes"] == SIZES
    predictions = project.open().predictions()["prediction"]
    assert predictions.filter(like="incoming").tolist() == list(KINDS * 2)


@pytest.mark.slow
def test_a_renamed_class_is_not_lost_but_a_merged_one_is(good):
    renamed = {path: label.replace("noise", "grain") for path, label in good.labels.items()}
    assert "grain" in relabel(good, renamed).run()["classes"]
    merged = {path: label.replace("grain", "down") for path, label in renamed.items()}
    assert "'grain'" in relabel(good, merged).run(status=4)["notes"][-1]


@pytest.mark.slow
@pytest.mark.parametrize(
    "options",
    [["--upgrade"], ["--set", "model.classifier=pnn"], ["--set", "evaluation.folds=3"]],
)
def test_whoever_changes_the_job_gets_the_new_model(good, options):
    summary = relabel(good, shuffled(good.labels)).run(*options)
    assert counts(summary, "held_back", "trained") == (False, True)


@pytest.mark.slow
def test_settings_that_decide_no_model_do_not_release_one(good):
    relabel(good, shuffled(good.labels)).run("--until", "train", status=4)
    good.run("--until", "extract")
    good.run("--set", "model.review_below=0.9", "--set", "cluster.timeout=500", status=4)
    cli("compare", good.job, "--family", ROUGHNESS["kind"], status=4)
    assert status_of(good)["model"]["comparison"] is None


@pytest.mark.slow
def test_a_submitted_run_holds_back_and_borrowers_keep_the_standing_model(good, tmp_path):
    def submitted(*options):
        run = cli("submit", good.job, "--json", *options).json["run"]
        wait_until(lambda: cli("status", good.job, run, "--json").json["state"] == "done")
        return cli("status", good.job, run).out

    standing = model_of(good)
    relabel(good, shuffled(good.labels))
    assert "--accept-model" in submitted()
    other = Project(tmp_path / "other").with_images()
    other.configure(labels=None, features=None, model={"from": str(good.store)}).run()
    assert model_of(other) == standing == model_of(good)
    assert "held back" not in submitted("--accept-model")
    other.run()
    assert model_of(other) == model_of(good) != standing


@pytest.mark.slow
def test_a_standing_model_follows_renamed_images_and_forgets_deleted_ones(good):
    good.put("a-copy.png", picture("down", 0))
    relabel(good, {"a-copy.png": "noise", **good.labels}).run()
    relabel(good, shuffled(good.labels)).run(status=4)
    (good.images / "a-copy.png").unlink()
    (good.images / "across/0.png").unlink()
    (good.images / "noise/0.png").rename(good.images / "moved.png")
    assert good.run(status=4)["classes"] == {**SIZES, "across": 9}
    assert not good.run(status=4)["published"]

    shutil.rmtree(good.images / "noise")
    (good.images / "moved.png").unlink()
    assert good.run(status=4)["classes"] == {"across": 9, "down": 10}


@pytest.mark.slow
def test_a_model_whose_images_are_all_gone_does_not_stand(good):
    for path, kind in good.labels.items():
        good.put(path, picture(kind, 100 + int(path[-5])))
    summary = relabel(good, shuffled(good.labels)).run("--allow-removal")
    assert summary["trained"] and "gone or unreadable images" in summary["notes"][-1]
