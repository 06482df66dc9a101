"""Sources that move, vanish or are mistaken for each other."""

import errno
import os
import shutil
import subprocess
from contextlib import ExitStack

import numpy as np
import pytest

from tests.support.project import Project, cli, counts, texture
from tests.support.released import RELEASED
from tests.support.services import require
from texture_core import run
from texture_core.pipeline.events import Progress
from texture_core.store import runs

pytestmark = pytest.mark.usefixtures("in_process")

WORK = ("added", "changed", "removed", "extracted")


@pytest.mark.parametrize(
    "harm",
    [lambda content: b"", lambda content: bytes(len(content)), lambda content: content[:100]],
    ids=["emptied", "zeroed", "cut"],
)
def test_a_ruined_file_without_a_suffix_is_damaged_and_not_removed(project, harm):
    content = (RELEASED / "format-1-default/images/down/0.dcm").read_bytes()
    path = project.images / "IM0001"
    path.write_bytes(content)
    assert project.run()["items"] == 13
    for _ in range(2):  # it stays an image however often it is ruined
        path.write_bytes(harm(content))
        assert project.run(status=3)["failed"] == 1
        assert project.open().errors().index.tolist() == ["IM0001"]
    assert project.run("--retry-failed", status=3)["failed"] == 1
    path.write_bytes(content)
    assert counts(project.run(), "items", "unreadable") == (13, 0)


def test_swapped_folders_are_seen_and_a_copy_of_the_source_extracts_nothing(project):
    for folder, label in (("a", "across"), ("b", "down")):
        for k in range(20):
            os.utime(project.put(f"new/{folder}/{k}.bmp", texture(label, 10 + k)), (0, 0))
    for path in project.images.glob("new/*/*"):
        path.chmod(0o640)  # in quick succession, so that many share a ctime
    project.label(*(f"{c}/{k}.png,{c}" for c in ("across", "down") for k in range(6))).run()
    a, b, away = (project.images / "new" / name for name in "abc")
    a.rename(away), b.rename(a), away.rename(b)
    assert counts(project.run(), *WORK) == (0, 40, 0, 0)
    assert set(project.open().predictions().filter(like="new/a/", axis=0)["prediction"]) == {"down"}

    shutil.copytree(project.images.rename(project.folder / "old"), project.images)
    assert counts(project.run(), *WORK, "trained", "predicted") == (0, 0, 0, 0, False, 0)
    project.assert_as_fresh()


def test_a_file_named_like_a_plane_has_an_id_of_its_own(project):
    project.put_planes("m.tif", [20, 21])
    project.put_planes("m.tif#1", [22])
    project.put_planes("m.tif#1#0", [23, 24])
    assert project.run()["items"] == 17
    store = project.open()
    assert store.items().index.is_unique
    for name, seed in (("m.tif#1", 21), ("m.tif#1#0", 22), ("m.tif#1#0#1", 24)):
        np.testing.assert_array_equal(store.pixels(name), texture("down", seed))
    assert not project.run()["published"]


@pytest.mark.parametrize("names", ["{}.png", "other{}.png"], ids=["same names", "other names"])
@pytest.mark.parametrize("count", [2, 6, 20])
def test_another_source_does_not_take_over_a_store(project, names, count):
    project.run()
    before, pixels = project.open().predictions(), sorted(project.store.glob("pixels/*"))
    other = Project(project.folder / "other").configure(store=str(project.store), labels=None)
    for label in ("across", "down"):
        for k in range(count):
            other.put(f"{label}/{names.format(k)}", texture(label, 50 + k))
    for _ in range(2):  # the first leaves receipts
        assert "`store` of its own" in other.run(status=1)
    assert project.open().predictions().equals(before)
    assert sorted(project.store.glob("pixels/*")) == pixels
    assert not project.run()["published"]

    assert other.run("--allow-removal")["items"] == 2 * count
    other.assert_as_fresh()


def test_an_interrupted_run_does_not_take_over_a_store_either(project):
    project.run()
    other = Project(project.folder / "other").configure(store=str(project.store))
    for path in project.images.glob("*/*.png"):
        other.put(path.relative_to(project.images), texture(path.parent.name, 50 + int(path.stem)))

    def interrupt(event):
        if getattr(event, "stage", None) == "ingest":
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run(other.job, listener=interrupt)
    assert "`store` of its own" in other.run(status=1)


def test_a_lost_folder_of_masks_keeps_its_images(project):
    names = [f"site/{k}.png" for k in range(2)]
    for k, name in enumerate(names):
        project.put(name, texture("down", 30 + k))
    for path in project.images.glob("*/*.png"):
        project.put(path.relative_to(project.images), np.tri(32, dtype=np.uint8), "masks")
    project.configure(images={"source": "images", "masks": "masks"}, labels=None).run()

    (project.folder / "masks/site").rename(project.folder / "away")
    assert counts(project.run(status=3), "items", "removed", "failed") == (14, 0, 2)
    (project.folder / "away").rename(project.folder / "masks/site")
    assert counts(project.run(), "unreadable", "extracted") == (0, 0)
    shutil.rmtree(project.folder / "masks/site")
    assert project.run("--allow-removal", status=3)["removed"] == 2


def test_the_same_images_in_a_new_place_extract_nothing(project):
    project.run()
    shutil.copytree(project.images, project.folder / "moved")
    project.put("late.png", texture("down", 9), "moved")
    summary = project.configure(images={"source": "moved"}).run()
    assert counts(summary, *WORK, "trained") == (1, 0, 0, 1, False)

    shutil.copytree(project.folder / "moved", project.folder / "above/2024")
    summary = project.configure(images={"source": "above"}, labels=None).run()
    assert counts(summary, *WORK) == (13, 0, 13, 0)
    (project.folder / "above/2024").rename(project.folder / "above/2025")
    assert counts(project.run(), *WORK) == (13, 0, 13, 0)
    project.assert_as_fresh()


def test_a_file_that_gains_planes_during_a_run_is_read_on_the_next(project):
    project.put_planes("z.tif", [20])
    project.configure(images={"source": "images", "keep_pixels": False}).run("--until", "ingest")

    def grow(event):
        if isinstance(event, Progress) and event.stage == "extract" and not event.done:
            project.put_planes("z.tif", [21, 22])

    cause = "it changed during the run; meanwhile it keeps its earlier values"
    assert run(project.job, listener=grow).failures == {"z.tif": cause}
    assert counts(project.run(), "items", "unreadable") == (14, 0)


def test_gc_prunes_the_records_of_runs_and_leaves_no_deleted_name(project, monkeypatch):
    monkeypatch.setattr(runs, "_KEPT_RUNS", 4)
    project.put("down/Smith-4711.png", texture("down", 9))
    (project.images / "down/Smith-4712.png").write_bytes(b"")
    project.run(status=3)
    assert any(b"Smith" in path.read_bytes() for path in project.store.glob("runs/*"))
    for path in project.images.glob("down/Smith*"):
        path.unlink()
    project.run()
    cli("gc", project.job, "--grace", 0)
    assert not any(b"Smith" in p.read_bytes() for p in project.store.rglob("*") if p.is_file())

    for _ in range(4):
        project.run()
    cli("gc", project.job, "--grace", 0)
    assert len(list(project.store.glob("runs/*"))) == 2 * 4
    cli("status", project.job)


@pytest.mark.slow
def test_a_lost_mount_keeps_its_rows_while_other_deletions_proceed(project, monkeypatch):
    require(os.geteuid() == 0, "mounting a disk needs root")
    share, scandir = project.images / "site/share", os.scandir
    share.mkdir(parents=True)
    (project.images / "site/deleted").mkdir()
    project.put("site/deleted/0.png", texture("down", 30))
    project.configure(labels=None)

    def stale(path):
        if "site/share" in str(path):
            raise OSError(errno.ESTALE, "Stale file handle")
        return scandir(path)

    subprocess.run(["mount", "-t", "tmpfs", "tmpfs", share], check=True)
    with ExitStack() as mounted:
        mounted.callback(subprocess.run, ["umount", share], check=True)
        for k in range(7):
            project.put(f"site/share/{k % 2}/{k}.png", texture("down", 20 + k))
        project.run()
        with monkeypatch.context() as patch:
            patch.setattr(os, "scandir", stale)
            assert project.run(status=3)["items"] == 20

    (project.images / "site/deleted/0.png").unlink()
    assert counts(project.run(status=3), "items", "removed") == (19, 1)
    cli("gc", project.job, "--grace", 0)
    share.rmdir()
    assert counts(project.run(status=3), "items", "removed") == (19, 0)
    assert len(project.open().features()) == 19
    assert "--allow-removal" in project.open().errors()["cause"].iloc[-1]

    assert counts(project.run("--allow-removal"), "items", "unreadable") == (12, 0)
    assert not project.run()["published"]
