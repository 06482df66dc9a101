"""What `run` makes of the labels that the page gives."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import zarr
from PIL import Image

from tests.support import layouts
from tests.support.in_process import without_cluster
from tests.support.project import CLASSES, ROUGHNESS, Project, cli, texture, wait_until
from texture_core.errors import UsageError
from texture_core.labelling.labeller import Labeller
from texture_core.learning.evaluation.protocols import plan
from texture_core.learning.examples import Examples
from texture_core.learning.settings import EvaluationSettings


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


def test_labels_follow_their_images_through_renaming(project):
    page = opened(project.configure(labels=None))
    page.give(names("across", range(3)), "across")
    page.give(names("down", [0, 1]), "first"), page.give(names("down", [2, 3]), "later")
    (project.images / "across").rename(project.images / "moved")
    down = [project.images / name for name in names("down", range(6))]
    first = down[0].read_bytes()
    for old, new in zip(down[1:], down, strict=False):
        old.replace(new)
    expected = dict.fromkeys(names("moved", range(3)), "across")
    expected |= {"down/0.png": "first", "down/1.png": "later", "down/2.png": "later"}
    assert "6 found under another id, 1 not used" in notes(project.run())
    assert labels(project) == expected

    page.refresh()
    assert {item.id: item.label for item in page.view("labelled").items} == expected
    page.give(["down/3.png"], "later")
    assert "down/0.png (gone),first" in Path(page.path).read_text()
    (project.images / "back.png").write_bytes(first)
    project.run()
    assert labels(project) == expected | {"down/3.png": "later", "back.png": "first"}
    project.assert_as_fresh()


def test_an_image_that_is_saved_again_keeps_its_label(project):
    page = opened(project.configure(labels=None))
    page.give(["down/0.png"], "down"), page.give(["across/0.png"], "across")
    project.put("down/0.png", texture("down", 99))
    project.run()
    assert labels(project) == {"down/0.png": "down", "across/0.png": "across"}


def test_a_copy_neither_inherits_a_label_nor_costs_its_folder_theirs(project):
    for name in ("down/0.png", "across/0.png"):
        shutil.copy(project.images / name, project.images / name.replace("0", "copy"))
    page = opened(project.configure(labels=None))
    page.give(["down/copy.png"], "duplicate")
    expected = dict.fromkeys(names("across", range(3)), "across")
    page.give(list(expected), "across")
    (project.images / "down/copy.png").unlink()
    for seed, name in enumerate(expected, 90):
        project.put(name, texture("across", seed))
    project.run()
    assert labels(project) == expected

    page.refresh(), page.give(["down/1.png"], "down")
    (project.images / "across").rename(project.images / "moved")
    project.run()
    assert labels(project).keys() == {*names("moved", range(3)), "down/1.png"}


def test_a_class_can_be_removed_once_its_images_are_gone(project):
    page = opened(project.configure(labels=None))
    page.give(["down/0.png"], "debris")
    (project.images / "down/0.png").unlink()
    project.run(), page.refresh()
    page.remove_class("debris")
    assert page.classes() == {}


def outline_anew(project):
    """The first cell of a field is dropped, the second gets thinner, and all are renumbered."""
    path = project.folder / "masks/0_cp_masks.png"
    numbers = np.maximum(np.array(Image.open(path)), 1) - 1
    numbers[:, 38] = 0
    Image.fromarray(numbers).save(path)


def test_labels_follow_objects_that_are_outlined_anew(project):
    layouts.objects(project.folder)
    images = {"source": "fields", "masks": "masks", "objects": True}
    page = opened(project.configure(images=images, labels=None))
    for number, name in enumerate("abc", 1):
        page.give([f"0.png@{number}"], name)
    outline_anew(project)
    project.run(), page.refresh()
    shown = {item.id: item.label for item in page.view("labelled").items}
    assert labels(project) == shown == {"0.png@1": "b", "0.png@2": "c"}


def test_a_table_of_objects_is_not_applied_to_new_numbers(project):
    _, table = layouts.objects(project.folder)
    images = {"source": "fields", "masks": "masks", "objects": True}
    project.configure(images=images, labels={"file": table.name}).run()
    outline_anew(project)
    assert "what was 0.png@2 is now 0.png@1" in project.run(status=2)
    header, _, *others = table.read_text().splitlines()
    own = [f"0.png,{k},{line.split(',')[2]}" for k, line in enumerate(others[:3], 1)]
    table.write_text("\n".join([header, *own, *others[3:]]))
    assert project.run()["trained"]


def test_labels_for_another_question_do_not_overrule_a_later_table(project):
    page = opened(project.configure(labels=None))
    page.give(["down/0.png"], "sharp"), page.give(["down/1.png"], "blurred")
    project.label(*(f"{c}/{k}.png,{c}" for c in CLASSES for k in range(6)))
    assert "another question" in project.run(status=2)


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


def test_a_blank_table_leads_from_init_to_the_page(project):
    project.label(
        *(f"{c}/{k}.png,,p{k}" for c in CLASSES for k in range(6)), header="path,label,group"
    )
    options = "--images", project.images, "--labels", project.folder / "labels.csv"
    assert "texture-core label" in cli("init", project.folder / "new.toml", *options).out
    assert "no model yet" in notes(project.run())
    page = Labeller(project.job)
    for label in CLASSES:
        page.give(names(label, range(3)), label)
    assert project.run()["classes"] == {"across": 3, "down": 3}
    assert project.open().items().loc["down/0.png", "group"] == "p0"


@pytest.mark.parametrize(
    "protocol", ["k-fold", "per-class", "split", "leave-one-out", "resubstitution"]
)
def test_no_protocol_scores_a_picked_image_or_splits_a_group(protocol):
    rows = np.arange(80)
    kinds, links, picked = np.array(CLASSES)[rows % 2], rows // 4, rows % 3 == 0
    settings = EvaluationSettings(protocol=protocol, per_class=5)

    def planned(picked):
        known = kinds, links, links.astype(str), rows >= 60
        return plan(Examples(np.empty((80, 0)), (), *known, picked=picked), rows[:60], settings, 0)

    assert planned(picked).splits
    for train, test in planned(picked).splits:
        assert picked[train].any() and not picked[test].any()
        assert not {*links[train]} & {*links[test]}
    none = planned(rows >= 0)
    assert not none.splits and "picked on the labelling page" in none.notes[0]


def test_the_positive_class_follows_a_rename_into_compare_and_the_report(project):
    page = opened(project.configure(evaluation={"positive": "down"}))
    page.rename_class("down", "<b>tall")
    assert project.run()["evaluation"]["binary"]["positive"] == "<b>tall"
    assert "nested" in cli("compare", project.job, "--family", ROUGHNESS["kind"], "--json").json
    cli("report", project.job, report := project.folder / "report.html")
    assert "&lt;b&gt;tall" in report.read_text() and "<b>tall" not in report.read_text()


def test_a_finding_is_corrected_and_the_others_stay(project):
    listed = [f"{c}/{k}.png,{c}{'|odd' * (k % 2)}" for c in CLASSES for k in range(6)]
    project.label(*listed).configure(labels={"file": "labels.csv", "separator": "|"})
    page = opened(project, "odd")
    page.give(["down/0.png"], "yes")
    with pytest.raises(UsageError, match="yes or no"):
        page.give(["down/2.png"], "maybe")
    assert "1 corrected" in notes(project.run())
    row = project.open().items().loc["down/0.png"]
    assert [*row[["across_label", "down_label", "odd_label"]]] == ["no", "yes", "yes"]


def test_a_borrowed_model_of_several_targets_is_tested_on_the_random_labels(project):
    listed = [f"{c}/{k}.png,{c},{'ab'[k % 2]}" for c in CLASSES for k in range(6)]
    project.label(*listed, header="path,kind,side")
    project.configure(labels={"file": "labels.csv", "label_column": ["kind", "side"]}).run()
    cli("export", project.job, "model", project.folder / "model.npz")
    project.configure(
        store="other.zarr", labels=None, features=None, model={"from": "model.npz", "trust": True}
    )
    page = opened(project, "kind")
    assert page.classes() == {"across": 0, "down": 0}
    page.give(["down/0.png"], "down"), page.undo()
    assert project.run()["targets"].keys() == {"kind", "side"}
    rows = (f"{c}/{k}.png,{c},{'random' * (k < 4)},kind" for c in CLASSES for k in range(6))
    Path(page.path).write_text("\n".join(["id,label,chosen,target", *rows]))
    assert project.run()["targets"]["kind"]["evaluation"]["images"] == 8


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


def test_an_open_page_follows_the_job_to_another_column(project):
    listed = [f"{c}/{k}.png,{c},{'ab'[k % 2]}" for c in CLASSES for k in range(6)]
    project.label(*listed, header="path,kind,side")
    page = opened(project.configure(labels={"file": "labels.csv", "label_column": "kind"}))
    project.configure(labels={"file": "labels.csv", "label_column": "side"}).run()
    page.refresh()
    page.give(["down/0.png"], "b")
    assert project.run()["classes"] == {"a": 5, "b": 7}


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
