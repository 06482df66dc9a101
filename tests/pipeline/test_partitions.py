"""A store that is cut into many partitions behaves like one that is not."""

import shutil

import numpy as np
import pytest
import tifffile
import zarr

from tests.support.project import ROUGHNESS, Project, cli, counts, texture
from texture_core import TextureFeatures, run
from texture_core.features import Colour
from texture_core.pipeline.events import Progress
from texture_core.pipeline.worker import merging
from texture_core.store.upkeep import collection

pytestmark = pytest.mark.usefixtures("in_process")

WORK = ("added", "changed", "removed", "extracted")


def stop_at(stage, share=0):
    """A listener that ends a run as a kill would, with its receipts left behind."""

    def listener(event):
        is_there = isinstance(event, Progress) and event.stage == stage
        if is_there and (not share or event.done >= share * event.total > 1):
            raise SystemExit

    return listener


def test_a_night_rewrites_only_the_tables_of_its_range(project):
    for k in range(40):
        project.put(f"{k:02}.png", texture("down", 10 + k))
    project.run()
    before = project.open().snapshot.partitions
    assert len(before) > 10

    project.put("20a.png", texture("down", 99))
    assert counts(project.run(), *WORK, "predicted") == (1, 0, 0, 1, 1)
    after = project.open().snapshot.partitions
    # A store this small fits its search projection anew, so the search places are left out.
    old, new = ([(p.files, p.items, p.predictions) for p in parts] for parts in (before, after))
    assert sum(a != b for a, b in zip(old, new, strict=True)) == 1


def test_renamed_and_copied_files_extract_nothing_and_outlive_their_original(project):
    project.put("0.png", texture("down", 20))
    project.put("1.png", texture("down", 21))
    project.run()
    (project.images / "0.png").rename(project.images / "z0.png")
    for name in ("2.png", "b.png", "z1.png"):
        shutil.copy(project.images / "1.png", project.images / name)
    assert counts(project.run(), *WORK) == (4, 0, 1, 0)
    cli("gc", project.job, "--grace", 0)

    for name in ("1.png", "2.png", "b.png"):
        (project.images / name).unlink()
    project.run()
    cli("gc", project.job, "--grace", 0)
    cli("verify", project.job)
    np.testing.assert_array_equal(project.open().pixels("z1.png"), texture("down", 21))
    project.assert_as_fresh()

    (project.images / "z1.png").unlink()
    project.run()
    cli("gc", project.job, "--grace", 0)
    stored = (zarr.open_array(path, mode="r") for path in project.store.glob("pixels/[0-9]*"))
    assert sum(array.size for array in stored) == 13 * 32 * 32


def test_colour_is_kept_through_a_rename_and_gc(project):
    def coloured(seed):
        return np.dstack([texture("down", seed + k) for k in range(3)])

    for k in range(3):
        project.put(f"colour{k}.png", coloured(10 * k))
    project.run()
    (project.images / "colour0.png").unlink()
    (project.images / "colour1.png").rename(project.images / "0.png")
    assert project.run()["extracted"] == 0
    cli("gc", project.job, "--grace", 0, "--unused-features")
    shutil.rmtree(project.images)

    store = project.open()
    for name, seed in (("0.png", 10), ("colour2.png", 20)):
        np.testing.assert_array_equal(store.colour(name), coloured(seed).transpose(2, 0, 1))
    assert store.colour("down/0.png") is None
    stored = (zarr.open_array(path, mode="r") for path in project.store.glob("colour/[0-9]*"))
    assert sum(array.size for array in stored) == 2 * 3 * 32 * 32


def test_colour_features_come_from_stored_colour_and_never_from_another_image(tmp_path):
    project = Project(tmp_path).configure(labels=None)
    first = np.dstack([texture("down", k) // 2 + 20 for k in range(3)])
    second = (first + np.array([15, -9, 7])).astype(np.uint8)  # with the same luminance
    project.put("first.png", first)
    project.run()
    project.configure(features=[ROUGHNESS, {"kind": "colour"}]).run()
    project.put("second.png", second)
    project.run()

    store = project.open()
    assert store.items()["digest"].nunique() == 1
    expected = TextureFeatures(Colour()).transform([first, second])
    np.testing.assert_array_equal(store.features().filter(like="colour_"), expected)
    assert store.search(second, 2).equals(store.search(project.images / "second.png", 2))


@pytest.fixture
def series(tmp_path, in_process):
    project = Project(tmp_path).configure(labels=None)
    project.put_planes("series.tif", range(100))
    return project


def test_a_file_of_many_planes_is_shared_among_tasks_and_resumes(series):
    with pytest.raises(SystemExit):
        run(series.job, listener=stop_at("extract", 0.6))
    assert len(list(series.store.glob("receipts/*"))) >= 3
    summary = series.run()
    assert summary["items"] == 100 and 0 < summary["extracted"] <= 40
    series.assert_as_fresh()


def test_a_file_of_many_planes_fails_as_a_whole(series):
    series.put_planes("other.tif", range(100, 220))
    series.run()
    path = series.images / "series.tif"
    content = path.read_bytes()
    path.write_bytes(content[:-500])
    assert counts(series.run(status=3), "items", "removed", "failed") == (120, 100, 1)
    assert series.open().errors().index.tolist() == ["series.tif"]
    series.assert_as_fresh()

    path.write_bytes(content)
    assert counts(series.run(), "items", "unreadable") == (220, 0)


def test_receipts_that_are_left_over_do_not_revive_a_damaged_file(tmp_path):
    project = Project(tmp_path).with_images(1).configure(labels=None)
    path = project.images / "series.tif"
    planes = [texture("down", k) for k in range(100)]
    tifffile.imwrite(path, planes, photometric="minisblack", compression="zlib")
    with tifffile.TiffFile(path) as file:
        last = file.pages[-1].dataoffsets[0]
    with open(path, "r+b") as file:
        file.seek(last)
        file.write(bytes(20))
    with pytest.raises(SystemExit):
        run(project.job, listener=stop_at("extract", 0.9))
    shutil.copytree(project.store / "receipts", tmp_path / "receipts")
    assert counts(project.run(status=3), "items", "failed") == (2, 1)

    # As after a kill between publishing and clearing up.
    shutil.copytree(tmp_path / "receipts", project.store / "receipts", dirs_exist_ok=True)
    project.put("new.png", texture("down", 200))
    assert project.run()["items"] == 3


def test_a_receipt_may_vanish_while_it_is_adopted(project, monkeypatch):
    with pytest.raises(SystemExit):
        run(project.job, listener=stop_at("train"))
    adoptable = merging.adoptable

    def adopt_and_lose(store, terms, path):
        found = adoptable(store, terms, path)
        store.delete(path)
        return found

    monkeypatch.setattr(merging, "adoptable", adopt_and_lose)
    assert project.run()["extracted"] == 12


def test_gc_spares_the_work_of_a_run_that_dies_beside_it(project, monkeypatch):
    """A third run may adopt that work, and a second `gc` then delete its receipts."""
    project.run()
    project.put("down/new.png", texture("down", 20))
    old, publish = set(project.store.glob("pixels/*")), collection._publish

    def publish_after_a_death(*arguments):
        with pytest.raises(SystemExit):
            run(project.job, listener=stop_at("train"))
        for receipt in project.store.glob("receipts/*"):
            receipt.unlink()
        written.update(set(project.store.glob("pixels/*")) - old)
        return publish(*arguments)

    written = set()
    with monkeypatch.context() as patch:
        patch.setattr(collection, "_publish", publish_after_a_death)
        cli("gc", project.job, "--grace", 0)
    assert written and all(path.exists() for path in written)
    cli("gc", project.job, "--grace", 0)
    assert not any(path.exists() for path in written)


def test_a_stack_that_grows_shrinks_and_is_rechunked(tmp_path):
    planes = np.stack([texture("down", k) for k in range(40)])
    project = Project(tmp_path).configure(images={"source": "stack.zarr"}, labels=None)

    def write(count, depth):
        path = tmp_path / "stack.zarr"
        return zarr.create_array(path, data=planes[:count], chunks=(depth, 32, 32), overwrite=True)

    array = write(22, 4)
    project.run()
    array.append(planes[22:])
    assert counts(project.run(), *WORK) == (18, 0, 0, 18)
    array.resize((29, 32, 32))
    assert counts(project.run(), *WORK) == (0, 0, 11, 0)
    for depth in (3, 29, 1, 7):
        write(29, depth)
        assert counts(project.run(), *WORK) == (0, 0, 0, 0)
        assert project.open().items().index.tolist() == list(map(str, range(29)))
    cli("gc", project.job, "--grace", 0)
    project.assert_as_fresh()

    write(14, 7)
    assert "--allow-removal" in project.run(status=1)


def test_repair_rebuilds_one_partition_and_leaves_the_others(project):
    project.configure(features=[ROUGHNESS, {**ROUGHNESS, "step": 2}]).run()
    lost = project.open().snapshot.partitions[1]
    (project.store / lost.items).unlink()
    cli("verify", project.job, "--repair")
    cli("gc", project.job, "--grace", 0)
    assert counts(project.run(), "items", "extracted") == (12, lost.counts["items"])
    project.assert_as_fresh()
