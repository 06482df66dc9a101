"""A run does what is out of date, and nothing else."""

import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
import tifffile

from tests.support.project import ROOT, ROUGHNESS, Project, cli, counts, texture
from texture_core.features import RECIPES, Feature, Recipe
from texture_core.features.families.lbp import LBP

WORK = ("added", "changed", "removed", "extracted", "trained", "predicted")


def test_a_second_run_does_nothing_and_loads_no_cluster(project):
    assert counts(project.run(), "items", *WORK) == (12, 12, 0, 0, 12, True, 12)
    script = (
        "import sys, texture_core; s = texture_core.run(sys.argv[1]);"
        "print(s.published, s.snapshot, {'distributed', 'numba', 'sklearn'} & set(sys.modules))"
    )
    said = subprocess.check_output([sys.executable, "-c", script, project.job], cwd=ROOT, text=True)
    assert said.strip() == "False 1 set()"


def test_added_replaced_touched_and_deleted_files(project):
    for name, seed in (("a.bmp", 20), ("b.bmp", 21), ("c.bmp", 22)):
        project.put(name, texture("down", seed))
    project.run()

    replaced = project.images / "a.bmp"
    before = replaced.stat()
    project.put("a.bmp", texture("across", 23))
    os.utime(replaced, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert replaced.stat().st_size == before.st_size
    (project.images / "down/0.png").touch()
    (project.images / "b.bmp").unlink()
    project.put("d.bmp", texture("down", 24))

    assert counts(project.run(), *WORK) == (1, 1, 1, 2, False, 2)
    assert project.open().predictions().loc["a.bmp", "prediction"] == "across"
    project.assert_as_fresh()


@pytest.mark.usefixtures("in_process")
def test_new_labels_and_settings_train_without_extracting(project):
    rows = [f"{label}/{k}.png,{label}" for label in ("across", "down") for k in range(4)]
    project.label(*rows).run()

    swapped = [row.replace(",across", ",x").replace(",down", ",across") for row in rows]
    summary = project.label(*swapped).run()
    assert counts(summary, "extracted", "trained", "predicted", "flipped") == (0, True, 12, 12)

    summary = project.run("--set", "evaluation.folds=2", "--set", "model.review_below=1")
    assert counts(summary, "trained", "predicted") == (False, 0)
    assert "2-fold" in summary["evaluation"]["description"]
    predictions = project.open().predictions()
    assert predictions["review"].equals((predictions["confidence"] < 1) | predictions["unfamiliar"])
    assert predictions["in_training"].sum() == predictions["heldout_prediction"].count() == 8


@pytest.mark.parametrize("keep_pixels", [True, False])
@pytest.mark.usefixtures("in_process")
def test_a_new_family_computes_only_itself(project, keep_pixels):
    project.configure(images={"source": "images", "keep_pixels": keep_pixels}).run()
    first = set(project.store.glob("features/*/*/c.*"))

    summary = project.configure(features=[{**ROUGHNESS, "step": 2}, ROUGHNESS]).run()
    assert counts(summary, *WORK) == (0, 0, 0, 12, True, 12)
    old_key = next(iter(first)).parts[-3]
    assert set(project.store.glob(f"features/{old_key}/*/c.*")) == first
    assert (project.store / "pixels").exists() == keep_pixels
    project.assert_as_fresh()
    assert project.configure(features=[ROUGHNESS]).run()["extracted"] == 0


@pytest.mark.usefixtures("in_process")
def test_changed_ingest_settings_extract_only_images_that_change(project):
    project.put("wide.png", texture("down", 9, width=90))
    project.run()
    summary = project.configure(images={"source": "images", "max_side": 48}).run()
    assert counts(summary, "changed", "extracted") == (1, 1)
    assert project.open().items().loc["wide.png", ["width", "source_width"]].tolist() == [48, 90]


@pytest.mark.slow
def test_masks_are_matched_and_watched(project):
    inside = np.zeros((32, 32), np.uint8)
    inside[4:20] = 7
    for path in project.images.rglob("*.png"):
        project.put(path.relative_to(project.images).with_suffix(".tif"), inside, "masks")
    (project.images / "notes.txt").write_text("needs no mask")
    project.configure(images={"source": "images", "masks": "masks"}, features=[{"kind": "lbp"}])
    project.run()
    np.testing.assert_array_equal(
        project.open().features().loc["down/0.png"], LBP()(texture("down", 0), inside > 0)
    )

    project.put("down/0.tif", inside.T.copy(), "masks")
    project.put("down/1.tif", inside * 0, "masks")
    project.put("down/2.tif", inside[:9], "masks")
    (project.folder / "masks/down/3.tif").unlink()
    assert counts(project.run(status=3), "changed", "failed", "items") == (1, 3, 9)
    causes = project.open().errors()["cause"]
    assert "no mask named down/3.*" in causes["down/3.png"]
    assert all("mask" in cause for cause in causes)
    project.assert_as_fresh()


@pytest.mark.usefixtures("in_process")
def test_planes_of_a_file_come_and_go(project):
    def write(*seeds):
        planes = np.stack([texture("down", seed) for seed in seeds])
        tifffile.imwrite(project.images / "down/z.tif", planes, photometric="minisblack")

    write(30, 31, 32)
    project.run()
    write(30, 33)
    assert counts(project.run(), "added", "changed", "removed", "extracted") == (0, 1, 1, 1)
    assert project.open().items().index[-2:].tolist() == ["down/z.tif#0", "down/z.tif#1"]


@pytest.mark.usefixtures("in_process")
def test_channels_are_joined_in_one_row(tmp_path):
    project = Project(tmp_path).configure(labels=None)
    planes = np.stack([texture("across", 0), texture("down", 0)])
    metadata = {"axes": "CYX", "Channel": {"Name": ["DAPI", "actin"]}}
    tifffile.imwrite(project.images / "cell.ome.tif", planes, metadata=metadata)
    assert "DAPI" in project.run(status=1)

    project.configure(images={"source": "images", "channel": ["actin", "DAPI"]}).run()
    row = project.open().features().loc["cell.ome.tif"]
    family = Feature.from_table(ROUGHNESS).family
    np.testing.assert_array_equal(row, [*family(planes[1]), *family(planes[0])])
    assert row.index[[0, 3]].tolist() == ["roughness_across@actin", "roughness_across@DAPI"]


@pytest.mark.usefixtures("in_process")
def test_until_stops_early_and_a_later_run_goes_on(project):
    assert counts(project.run("--until", "ingest"), "added", "extracted") == (12, 0)
    assert (
        "Finish with"
        in cli("export", project.job, "features", project.folder / "f.csv", status=1).err
    )
    assert counts(project.run("--until", "train"), *WORK) == (0, 0, 0, 12, True, 0)
    assert counts(project.run(), *WORK) == (0, 0, 0, 0, False, 12)
    project.assert_as_fresh()


@pytest.mark.slow
def test_a_dry_run_foresees_the_work_and_writes_nothing(project):
    plan = project.run("--dry-run")
    assert counts(plan, *WORK) == (12, 0, 0, 12, True, 12)
    assert not project.store.exists()
    project.run()
    pixels = sum(path.stat().st_size for path in project.store.glob("pixels/*/c.0"))
    assert pixels < plan["estimated_bytes"] < 4 * pixels

    project.put("new.png", texture("down", 40))
    written = sorted(project.store.rglob("*"))
    assert counts(project.run("--dry-run"), *WORK) == (1, 0, 0, 1, False, 1)
    assert sorted(project.store.rglob("*")) == written


@pytest.mark.usefixtures("in_process")
def test_a_store_keeps_its_recipe_until_it_is_upgraded(project, monkeypatch):
    def release(step):
        recipe = Recipe((Feature.from_table({**ROUGHNESS, "step": step}),), {"classifier": "pnn"})
        monkeypatch.setitem(RECIPES, "default", recipe)

    release(1)
    project.configure(features=None, model=None).run()
    release(2)
    summary = project.run()
    assert not summary["published"] and "--upgrade" in summary["notes"][0]
    assert project.run("--upgrade")["extracted"] == 12


@pytest.mark.usefixtures("in_process")
def test_a_new_version_of_a_family_is_never_extracted_unasked(project, monkeypatch):
    project.configure(features=[{"kind": "lbp"}]).run()
    monkeypatch.setattr(LBP, "version", LBP.version + 1)
    assert "--upgrade" in project.run(status=1)


@pytest.mark.slow
def test_a_model_from_another_store_brings_its_method_and_outlives_it(project, tmp_path):
    project.configure(images={"source": "images", "max_side": 24}).run()
    other = Project(tmp_path / "other").with_images(2)
    other.configure(labels=None, model={"from": str(project.store)})
    assert "remove features" in other.run(status=2)

    assert counts(other.configure(features=None).run(), "trained", "predicted") == (False, 4)
    ours, theirs = other.open().predictions(), project.open().predictions()
    same = ["prediction", "confidence", "model"]
    assert ours[same].equals(theirs.loc[ours.index, same]) and not ours["in_training"].any()

    shutil.rmtree(project.store)
    other.put("late.png", texture("down", 50))
    assert other.run()["predicted"] == 1


@pytest.mark.usefixtures("in_process")
def test_a_run_that_stops_early_leaves_nothing_stale(project):
    project.run()
    labelled, away = project.images / "down/0.png", project.folder / "away.png"
    labelled.rename(away)
    project.run("--until", "extract")
    away.rename(labelled)
    project.run()
    assert project.open().predictions()["in_training"].all()

    project.configure(features=[{**ROUGHNESS, "step": 2}]).run("--until", "extract")
    assert "search index" in cli("search", project.job, labelled, status=1).err
