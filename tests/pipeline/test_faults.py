"""Bad files, lost mounts and poison images cost only themselves."""

import errno
import os
import shutil

import pytest
import tifffile

from tests.support import families
from tests.support.project import FRAGILE, cli, counts, texture
from texture_core.store.backend import LocalFiles


@pytest.mark.slow
def test_an_unreadable_file_is_listed_once_and_retried_when_it_changes(project):
    bad = project.images / "down/bad.png"
    bad.write_bytes((project.images / "down/0.png").read_bytes()[:200])
    assert counts(project.run(status=3), "items", "failed") == (12, 1)
    assert project.open().errors().index.tolist() == ["down/bad.png"]

    assert counts(project.run(), "failed", "unreadable", "published") == (0, 1, False)
    assert project.run("--retry-failed", "--allow-unreadable")["failed"] == 1
    project.put("down/bad.png", texture("down", 9))
    assert counts(project.run(), "added", "unreadable") == (1, 0)


@pytest.mark.slow
def test_a_changed_limit_applies_to_old_files_too(project):
    project.put("wide.png", texture("down", 9, width=90))
    project.run()
    assert project.run("--set", "images.max_pixels=2000", status=3)["items"] == 12
    assert project.run()["items"] == 13


def test_a_lost_source_never_empties_the_index(project):
    project.run()
    away = project.folder / "away"
    project.images.rename(away)
    assert "mounted" in project.run(status=1)
    project.images.mkdir()
    assert "no files" in project.run("--allow-removal", status=1)
    shutil.copytree(away / "down", project.images / "down")
    assert "--allow-removal" in project.run(status=1)
    assert len(project.open().items()) == 12

    assert project.configure(labels=None).run("--allow-removal")["removed"] == 6


def test_images_that_all_turn_unreadable_do_not_empty_it_either(project):
    project.run()
    for path in project.images.glob("*/[0-3].png"):
        path.write_bytes(b"")
    assert "--allow-removal" in project.run(status=1)
    assert len(project.open().items()) == 12


@pytest.mark.slow
def test_an_unreadable_folder_keeps_its_images_and_is_reported_every_time(project, monkeypatch):
    project.run()
    before, scandir = project.open().predictions(), os.scandir

    def refuse(path):  # root can read anything, so permissions cannot stage this
        if str(path).endswith("images/down"):
            raise PermissionError(errno.EACCES, "Permission denied")
        return scandir(path)

    with monkeypatch.context() as patch:
        patch.setattr(os, "scandir", refuse)
        for _ in range(2):
            assert counts(project.run(status=3), "items", "removed", "trained") == (12, 0, False)
    assert project.open().errors().loc["down/", "cause"] == "Permission denied"
    assert project.open().predictions().equals(before)
    assert counts(project.run(), "extracted", "unreadable") == (0, 0)


@pytest.mark.slow
def test_poison_images_are_found_and_their_batch_mates_kept(project):
    for name in ("CRASH", "HANG", "EXHAUST"):
        project.put(f"down/{name}.png", texture("down", 9, getattr(families, name)))
    project.configure(features=[FRAGILE], cluster={"workers": 1, "timeout": 2, "memory": "500MB"})
    assert counts(project.run(status=3), "items", "predicted", "failed") == (12, 12, 3)
    causes = project.open().errors()["cause"]
    assert "crashed" in causes["down/CRASH.png"]
    assert "longer than 2 s" in causes["down/HANG.png"]
    assert "memory" in causes["down/EXHAUST.png"]
    assert not project.run()["published"]


@pytest.mark.slow
def test_a_stored_plane_that_is_poison_for_a_new_family_fails_its_file(project):
    with tifffile.TiffWriter(project.images / "series.tif") as file:
        for width in (32, families.CRASH):
            file.write(texture("down", 9, width))
    assert project.run()["items"] == 14
    assert project.configure(features=[FRAGILE]).run(status=3)["items"] == 12
    assert project.open().errors().index.tolist() == ["series.tif"]


@pytest.mark.slow
def test_many_crashes_stop_the_job(project):
    project.with_images(width=families.CRASH).configure(features=[FRAGILE])
    assert "10 images killed" in project.run(status=1)


def test_a_bug_stops_the_job_and_names_the_image(project):
    project.put("odd.png", texture("down", 9, families.BUG))
    with pytest.raises(RuntimeError, match=r"(?s)a mistake in the family.*odd\.png"):
        project.configure(features=[FRAGILE]).run()
    assert cli("status", project.job, "--json").json["runs"][0]["state"] == "failed"


def test_a_run_that_cannot_fit_says_so_first(project, monkeypatch):
    monkeypatch.setattr(LocalFiles, "free_bytes", lambda self: 1000)
    message = project.run(status=1)
    assert "keep_pixels" in message and "max_side" in message
    assert not (project.store / "pixels").exists()


def test_a_bad_label_table_is_met_before_extraction_and_costs_nothing(project):
    project.configure(labels={"file": "absent.csv"})
    assert "absent.csv" in project.run(status=2)
    assert not (project.store / "pixels").exists()

    assert "'across/0.png'" in project.label("elsewhere/0.jpg,a").run(status=2)
    assert not (project.store / "pixels").exists()
    project.label(
        *(f"{c}/{k}.png,{c}" for c in ("across", "down") for k in (0, 1)), "gone.png,down"
    )
    summary = project.run()
    assert counts(summary, "added", "extracted", "unmatched_labels") == (12, 12, 1)
    assert "gone.png" in summary["notes"][0]


def test_a_lost_linked_folder_keeps_its_images_whatever_the_settings(project):
    project.put("0.png", texture("down", 9), "mount")
    (project.images / "site").symlink_to(project.folder / "mount")
    project.configure(images={"source": "images", "include": "*.png"}, labels=None).run()
    (project.folder / "mount").rename(project.folder / "away")
    assert counts(project.run(status=3), "items", "removed") == (13, 0)
    assert "ingest settings changed" in project.run("--set", "images.max_side=99", status=1)
    assert len(project.open().features()) == 13


@pytest.mark.slow
def test_known_poison_files_do_not_stop_a_run_that_tries_them_again(project):
    project.configure(features=[FRAGILE])
    for night in range(2):
        for k in range(5):
            project.put(f"{night}-{k}.png", texture("down", k, families.CRASH))
        project.run(status=3)
    project.put("good.png", texture("down", 9))
    assert counts(project.run("--retry-failed", status=3), "added", "failed") == (1, 10)


@pytest.mark.slow
@pytest.mark.parametrize("change", ["touched", "new family"])
def test_an_indexed_image_that_exceeds_the_memory_keeps_its_row_and_is_tried_again(project, change):
    path = project.put("large.png", texture("down", 9, families.LARGE))
    project.configure(features=[FRAGILE]).run()
    if change == "touched":
        project.put(path.name, texture("down", 10, families.LARGE))
    else:
        project.configure(features=[{**FRAGILE, "step": 2}])
    summary = project.run("--set", "cluster.memory=500MB", status=3)
    assert counts(summary, "items", "removed", "failed") == (13, 0, 1)
    assert "memory" in project.open().errors().loc["large.png", "cause"]
    assert "large.png" in project.open().predictions().index

    assert counts(project.run(), "extracted", "unreadable") == (1, 0)
    project.assert_as_fresh()
