"""What the morning after a run shows: its changes, the model's history, the review list, drift."""

import shutil
from itertools import product

import numpy as np
import pandas as pd
import pytest

from tests.pipeline.test_erasure import found_in
from tests.support.in_process import with_partitions_of
from tests.support.project import CLASSES, ROUGHNESS, cli, texture

pytestmark = pytest.mark.usefixtures("in_process")


def label(project, swapped=(), count=6):
    rows = [
        f"{name}/{k}.png,{CLASSES[position ^ (k in swapped)]}"
        for position, name in enumerate(CLASSES)
        for k in range(count)
    ]
    return project.label(*rows)


def listed(project):
    table = project.open().changes().reset_index().astype(object).fillna("")
    return sorted(map(tuple, table[["change", "id", "old_prediction", "prediction"]].to_numpy()))


def review_list(project):
    return [row["id"] for row in cli("status", project.job, "--json").json["review_list"]]


def test_changes_last_until_the_next_change_and_a_removed_name_until_it_is_erased(project):
    for name, seed in (("gone-Doe.png", 20), ("kept.png", 21), ("redone.png", 22)):
        project.put(name, texture("down", seed))
    label(project).run()
    assert project.open().changes()["change"].tolist() == ["added"] * 15

    (project.images / "gone-Doe.png").unlink()
    project.put("redone.png", texture("across", 22))
    project.put("new.png", texture("across", 23))
    project.run()
    night = [("added", "new.png", "", "across"), ("changed", "redone.png", "down", "across")]
    assert not project.run()["published"]
    cli("compare", project.job, "--family", ROUGHNESS["kind"])
    cli("gc", project.job)
    project.run()
    assert listed(project) == [*night, ("removed", "gone-Doe.png", "down", "")]
    cli("export", project.job, "changes", project.folder / "changes.parquet")
    exported = pd.read_parquet(project.folder / "changes.parquet").set_index("id")
    pd.testing.assert_frame_equal(exported, project.open().changes())

    cli("gc", project.job, "--grace", 0)
    assert listed(project) == [*night, ("removed", "", "", "")]
    assert not found_in(project, {"name": b"Doe"})
    cli("verify", project.job)


def test_flips_and_held_back_models_enter_the_history(project):
    label(project).run()
    before = project.open().predictions()["prediction"]
    project.label(*(f"{name}/{k}.png,{CLASSES[k % 2]}" for name in CLASSES for k in range(6)))
    project.run(status=4)
    project.put("new.png", texture("down", 30))
    project.run(status=4)
    label(project, swapped=range(6)).run("--until", "train", "--accept-model")
    assert project.run()["flipped"] == 13

    store = project.open()
    changes = store.changes()
    assert changes["old_prediction"].drop("new.png").equals(before)
    assert (changes["prediction"] == store.predictions()["prediction"][changes.index]).all()
    history = store.history()
    assert history[["labels", "flipped", "held_back"]].to_numpy().tolist() == [
        [12, 0, False],
        [12, 0, True],
        [12, 13, False],
    ]
    assert history["balanced_accuracy"][1] < 0.7 < history["balanced_accuracy"][0]
    assert len(cli("status", project.job, "--json").json["history"]) == 3
    assert "13 flipped" in cli("status", project.job).out


def test_the_run_that_finishes_a_stopped_one_lists_its_images(project):
    project.put("gone.png", texture("down", 20))
    label(project).run()
    (project.images / "gone.png").unlink()
    for k in range(9):
        project.put(f"new{k}.png", texture("down", 30 + k))
    project.run("--until", "extract")
    assert {row[3] for row in listed(project)} == {""}
    project.run()
    added = [("added", f"new{k}.png", "", "down") for k in range(9)]
    assert listed(project) == [*added, ("removed", "gone.png", "down", "")]


def test_new_images_stand_beside_the_usual_ones(project, monkeypatch):
    with_partitions_of(monkeypatch, 32)

    def night(folder, pictures):
        for k, picture in enumerate(pictures):
            project.put(f"{folder}/{k}.png", picture)
        return project.run()["drift"]

    label(project.with_images(20), count=15).run()
    assert not night("monday", [texture(CLASSES[k % 2], 100 + k) for k in range(20)])
    assert not night("tuesday", [texture("down", 200 + k) for k in range(3)])
    (line,) = night("wednesday", [texture("down", 300 + k) for k in range(30)])
    shown = cli("status", project.job, "--json").json
    assert shown["drift"] == [line] and "30 new images" in line
    assert shown["new_images"]["classes"] == {"across": 0, "down": 1}
    assert shown["usual_images"]["classes"]["down"] == pytest.approx(33 / 63)

    shutil.move(project.images / "wednesday", project.images / "moved")
    assert not project.run()["drift"]

    noise = np.random.default_rng(0).integers(0, 256, (12, 32, 32), np.uint8)
    (line,) = night("thursday", noise)
    assert "100% are unfamiliar" in line and line in cli("status", project.job).out
    assert not project.run()["drift"]
    worst = project.open().predictions()["unfamiliarity"].nlargest(12).index.tolist()
    assert review_list(project) == worst

    (project.store / project.open().snapshot.changes.tables[0]).unlink()
    cli("verify", project.job, status=1)
    cli("verify", project.job, "--repair")
    assert review_list(project) == worst
    shutil.rmtree(project.images / "thursday")
    project.run()
    cli("gc", project.job, "--grace", 0)
    assert not found_in(project, {"name": b"thursday"})


def test_a_folder_of_one_class_is_no_drift_where_folders_are_studies(project, monkeypatch):
    with_partitions_of(monkeypatch, 64)
    for study, k in product(range(10), range(4)):
        project.put(f"study{study}/{k}.png", texture(CLASSES[study % 2], 100 + 4 * study + k))
    label(project).run()
    for k in range(30):
        project.put(f"study10/{k}.png", texture("down", 200 + k))
    assert not project.run()["drift"]
    assert project.open().snapshot.arrivals[""].new.classes["down"] == 1


def test_each_target_has_its_own_changes_and_numbers_stay_numbers(dishes):
    store = dishes.open()
    changes, predictions = store.changes(), store.predictions()
    for column in ("kind_prediction", "dose_prediction", "dose_prediction_low"):
        assert changes[column].equals(predictions[column])
    shown = cli("status", dishes.job, "--json").json["targets"]
    assert shown["dose"]["history"][0]["mae"] == shown["dose"]["evaluation"]["mae"]
    assert "Mean error  Outcome" in cli("status", dishes.job).out
