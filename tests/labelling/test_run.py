"""What `run` makes of the labels that the page gives."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import zarr

from tests.support import layouts
from tests.support.in_process import without_cluster
from tests.support.project import CLASSES, Project, cli, texture, wait_until
from texture_core.errors import UsageError
from texture_core.labelling.labeller import Labeller


@pytest.fixture(autouse=True)
def here(monkeypatch):
    without_cluster(monkeypatch)


def names(label, numbers):
    return [f"{label}/{k}.png" for k in numbers]


def opened(project, target=None):
    project.run()
    return Labeller(project.job, target)


def labels(project, column="label"):
    return project.open().items()[column].dropna().to_dict()


def notes(summary):
    return " ".join(summary["notes"])


def test_labelling_from_nothing(project, in_process):
    page = opened(project.configure(labels=None))
    page.give(["down/0.png"], "001")
    summary = project.run()
    assert "no model yet" in notes(summary) and "all are '001'" in notes(summary)
    assert page.is_stale()

    page.give(["across/0.png"], "=NA")
    assert cli("run", project.job, "--dry-run", "--json").json["trained"]
    assert project.run()["classes"] == {"001": 1, "=NA": 1}
    assert labels(project) == {"down/0.png": "001", "across/0.png": "=NA"}
    assert not project.run()["published"]
    project.assert_as_fresh()

    assert "holds the job's labels" in cli("export", project.job, "items", page.path, status=2).err
    shutil.move(page.path, project.folder / "aside")
    assert "is missing" in project.run(status=2)
    shutil.move(project.folder / "aside", page.path)
    page.undo()
    assert project.run()["classes"] == {}


def test_the_file_lies_over_a_table_and_keeps_its_groups(project):
    listed = [
        f"{c}/{k}.png,{c if k else ''},p{k},{'test' * (k > 4)}" for c in CLASSES for k in range(6)
    ]
    page = opened(project.label(*listed, header="path,label,group,split"))
    table = (project.folder / "labels.csv").read_bytes()
    page.give(["down/0.png", "across/1.png"], "down")
    page.clear(["down/2.png"])
    page.rename_class("down", "vertical")
    summary = project.run()
    assert "1 added, 1 corrected, 1 cleared, 'down' renamed 'vertical'" in notes(summary)
    assert summary["classes"] == {"across": 3, "vertical": 5}
    assert project.open().items().loc["down/0.png", "group"] == "p0"
    assert summary["evaluation"]["protocol"] == "split"
    assert (project.folder / "labels.csv").read_bytes() == table

    page.refresh()
    assert page.classes() == {"across": 4, "vertical": 6}
    while page.undo():
        pass
    assert page.classes() == {"across": 5, "down": 5}
    assert project.run()["classes"] == {"across": 4, "down": 4}


def test_only_random_images_are_scored_and_groups_are_kept_whole(tmp_path):
    project = Project(tmp_path).with_images(30)
    images = {"source": "images", "pattern": "{sort}/{dish}.png"}
    page = opened(project.configure(images=images, labels={"group_column": "dish"}))
    drawn = set()
    for _ in range(5):
        for item in page.offers(10).items:
            page.give([item.id], item.id.split("/")[0])
            drawn |= {item.id} if item.reason == "random" else set()
    summary, table = project.run(), project.open().predictions()
    lines = Path(page.path).read_text().splitlines()
    fair = {line.split(",")[0] for line in lines if ",random," in line}
    assert drawn < fair == {*table["heldout_prediction"].dropna().index}
    assert summary["evaluation"]["images"] == page.progress().scored == len(fair) < 50
    assert summary["evaluation"]["independent_groups"] == table.loc[[*fair], "dish"].nunique()
    assert f"are scored: {len(fair)} of 50" in notes(summary)


def test_the_sites_of_a_well_that_the_plate_map_lacks_are_one_group(project):
    _, table = layouts.plate(project.folder)
    table.write_text("".join(table.read_text().splitlines(keepends=True)[:-1]))
    images = {"source": "plate", "pattern": "{well}_s{site}_w{channel}.tif"}
    settings = {"file": table.name, "label_column": "treatment"}
    page = opened(project.configure(images=images, labels=settings))
    ids = [item.id for item in page.view("all", where={"well": "B06"}).items]
    page.give(ids, "across")
    project.run()
    assert len(ids) == 2 and project.open().items()["group"].value_counts().tolist() == [2] * 12


def test_picked_images_alone_give_a_model_and_no_accuracy(project):
    page = opened(project.configure(labels=None))
    for label in CLASSES:
        page.give(names(label, range(5)), label, view="random")
    summary = project.run()
    assert summary["trained"] and summary["evaluation"] is None
    assert "No accuracy is given yet" in notes(summary) and not page.progress().curve


def test_a_confirmed_label_leaves_the_audit(project):
    project.put("down/odd.png", texture("across", 99))
    page = opened(project)
    assert "down/odd.png" in project.open().suspects().index
    doubted = page.view("doubtful").items
    assert [item.id for item in doubted] == [*project.open().suspects().index]
    assert doubted[0].prediction == "across"
    page.confirm(["down/odd.png"])
    assert page.view("doubtful").total == len(doubted) - 1
    assert "down/odd.png" not in cli("audit", project.job).out
    assert not project.run()["trained"]
    assert "down/odd.png" not in cli("audit", project.store).out


def test_the_pages_work_is_never_held_back_but_a_broken_file_is(tmp_path):
    project = Project(tmp_path).with_images(24)
    page = opened(project)
    page.give(names("down", range(6)), "odd")
    assert not project.run()["held_back"]
    page.rename_class("odd", "down", merge=True)
    assert not project.run()["held_back"]

    rows = (
        f"{name},{CLASSES[k % 2]}," for c in CLASSES for k, name in enumerate(names(c, range(24)))
    )
    Path(page.path).write_text("\n".join(["id,label,chosen", *rows]))
    assert project.run(status=4)["held_back"]


def test_an_edit_does_not_let_a_broken_table_through(tmp_path):
    project = Project(tmp_path).with_images(12)
    ids = [name for label in CLASSES for name in names(label, range(12))]
    page = opened(project.label(*(f"{name},{name.split('/')[0]}" for name in ids)))
    project.label(*(f"{name},{CLASSES[k % 2]}" for k, name in enumerate(ids)))
    for name in ids[:2]:
        page.confirm([name])
        assert project.run(status=4)["held_back"]
    project.label(*(f"{name}," for name in ids))
    assert "label" in project.run(status=2)


def test_each_target_has_its_own_rows(project):
    listed = [f"{c}/{k}.png,{c},{'ab'[k % 2]},{k}.5" for c in CLASSES for k in range(6)]
    project.label(*listed, header="path,kind,side,age")
    columns = {"label_column": ["age", "kind", "side"], "continuous": ["age"]}
    page = opened(project.configure(labels={"file": "labels.csv", **columns}), "side")
    page.give(["down/0.png"], "b")
    project.run()
    assert labels(project, "side_label")["down/0.png"] == "b"
    assert Labeller(project.job).classes() == {"across": 6, "down": 6}
    with pytest.raises(UsageError, match=r"age is a number.*kind, side"):
        Labeller(project.job, "age")

    project.configure(labels={"file": "labels.csv", "label_column": "kind"})
    assert "not used" in notes(project.run())
    assert labels(project)["down/0.png"] == "down"


@pytest.mark.parametrize("kind", ["objects", "tiles", "stack", "element", "beside the images"])
def test_every_kind_of_item(project, kind):
    images, settings = {"source": "images"}, None
    if kind == "objects":
        layouts.objects(project.folder)
        images = {"source": "fields", "masks": "masks", "objects": True}
    elif kind == "tiles":
        images["tile"] = 16
    elif kind == "stack":
        stack = np.stack([texture(CLASSES[k % 2], k) for k in range(12)])
        zarr.save_array(project.folder / "stack.zarr", stack)
        images = {"source": "stack.zarr"}
    elif kind == "element":
        layouts.pacs(project.folder)
        images, settings = {"source": "export"}, {"dicom_tag": "PatientID"}
    else:
        project.job = project.images / "job.toml"
        project.table["store"], images = "../store.zarr", {"source": ".", "exclude": "*.toml"}
    page = opened(project.configure(images=images, labels=settings))
    given = {item.id: "ab"[k % 2] for k, item in enumerate(page.view("all", start=7).items[:4])}
    for name, label in given.items():
        page.give([name], label)
    summary = project.run()
    assert not summary["failed"] and not summary["added"]
    assert given.items() <= labels(project).items()


@pytest.mark.slow
def test_a_submitted_job_reads_the_file(project):
    page = opened(project.configure(labels=None))
    for label in CLASSES:
        page.give(names(label, range(2)), label)
    cli("submit", project.job)
    wait_until(page.is_stale)
    assert len(labels(project)) == 4
