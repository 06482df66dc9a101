"""Jobs with a pattern or tags: what is exported, what is read again, and what is kept."""

import boto3
import numpy as np
import pandas as pd
import pytest

from tests.pipeline.test_erasure import found_in
from tests.support.project import CLASSES, Project, assert_same, cli, counts, texture
from tests.support.studies import scan
from texture_core import locations
from texture_core.inputs.sources.name_pattern import COLUMNS

pytestmark = pytest.mark.usefixtures("in_process")

PATTERN = "ch{channel}_{well}.tif"
DONE = "items", "added", "changed", "removed", "extracted"


def plate(folder, wells=6, **images):
    """The channel comes first, so that an image's files are far apart in order of name."""
    project = Project(folder).configure(labels=None)
    for well in range(wells):
        for channel, kind in zip((2, 10), CLASSES, strict=True):
            project.put(f"ch{channel}_A{well:02}.tif", texture(kind, well))
    return reading(project, pattern=PATTERN, **images)


def reading(project, **images):
    return project.configure(images={"source": "images", **images})


def test_metadata_follows_the_id_in_all_but_features(tmp_path):
    project = plate(tmp_path, wells=12)
    (project.images / "ch2_A11.tif").unlink()
    project.label(*(f"ch*_A{k:02}.tif,{k % 2}" for k in range(10))).run(status=3)
    for table in ("items", "predictions", "errors", "suspects", "duplicates", "changes"):
        cli("export", project.job, table, tmp_path / "out.csv")
        found = pd.read_csv(tmp_path / "out.csv", dtype=str)
        assert list(found.columns[:2]) == ["id", "well"], table
        assert found["id"].str[4:7].tolist() == found["well"].tolist()
        assert {c.removeprefix("old_").removeprefix("new_") for c in found} - {"well"} <= COLUMNS
    store = project.open()
    assert store.errors()["well"].to_dict() == {"ch*_A11.tif": "A11"}
    assert (store.features().dtypes == np.float32).all()
    assert cli("search", project.job, "ch*_A00.tif", "--json").json[0]["well"].startswith("A")


def test_each_file_counts_and_a_missing_one_can_be_mended(tmp_path):
    project = plate(tmp_path)
    assert counts(project.run(), *DONE) == (6, 6, 0, 0, 6)
    assert not project.run()["published"]
    expected = np.stack([texture(kind, 3) for kind in CLASSES])
    np.testing.assert_array_equal(project.open().pixels("ch*_A03.tif"), expected)

    project.put("ch10_A05.tif", texture("down", 99))
    assert counts(project.run(), *DONE) == (6, 0, 1, 0, 1)
    (project.images / "ch2_A00.tif").unlink()
    failures = project.run(status=3)["failures"]
    assert failures == {"ch*_A00.tif": "has no file for channel 2, only for 10"}
    project.put("ch2_A00.tif", texture("down", 98))
    assert counts(project.run(), *DONE, "unreadable") == (6, 1, 0, 0, 1, 0)
    project.assert_as_fresh()


def test_the_channels_are_found_once(tmp_path):
    project = plate(tmp_path)
    project.put("ch7_A00.tif", texture("down", 7))
    notes = " ".join(project.run()["notes"])
    assert "channels 2, 10." in notes and "no channel 7" in notes
    before = project.open().features()

    for well in range(6):
        project.put(f"ch1_A{well:02}.tif", texture("down", 7))
    assert counts(project.run(), *DONE, "other_channels") == (6, 0, 0, 0, 0, 7)
    reading(project, pattern="ch{channel}_{row}{column}.tif")
    assert counts(project.run(), *DONE) == (6, 0, 0, 0, 0)
    pd.testing.assert_frame_equal(project.open().features(), before)
    assert project.open().items().loc["ch*_A03.tif", ["row", "column"]].tolist() == ["A", "03"]

    for path in project.images.glob("ch2_*"):
        path.unlink()
    assert "has no file for channel 2" in project.run(status=1)


@pytest.mark.slow
def test_a_mistyped_pattern_changes_nothing(project):
    project.run()
    for pattern in ("{number}.tif", "across/{number}.png", "{number}_w{channel}.png"):
        assert "images.pattern" in reading(project, pattern=pattern).run(status=1)
    (project.images / "notes.txt").write_text("not an image")
    project.put("down/spare_1.png", texture("down", 77))
    summary = reading(project, pattern="{number:1}.png").run(status=3)
    assert counts(summary, *DONE, "passed_over", "trained") == (12, 0, 0, 0, 0, 1, False)
    assert list(summary["failures"]) == ["down/spare_1.png"]
    assert "number" not in reading(project).open().features()
    project.run()
    assert "number" not in project.open().items()


def test_a_search_takes_any_one_of_an_images_files(tmp_path):
    project = plate(tmp_path, keep_pixels=False)
    project.run()
    store = project.open()
    assert store.pixels("ch*_A02.tif").shape == (2, 32, 32)
    pd.testing.assert_frame_equal(store.search("ch10_A02.tif"), store.search("ch*_A02.tif"))
    query = project.put("ch10_new.tif", texture("down", 2), "elsewhere")
    assert "no file for channel 2" in cli("search", project.job, query, status=1).err
    project.put("ch2_new.tif", texture("across", 2), "elsewhere")
    hits = store.search(query)
    assert hits.index[0] == "ch*_A02.tif" and hits["distance"].iloc[0] < 1e-3


@pytest.mark.slow
def test_a_model_keeps_its_channels_on_another_plate(tmp_path):
    first = plate(tmp_path / "first", wells=10)
    first.label(*(f"ch*_A{k:02}.tif,{k % 2}" for k in range(10))).run()
    second = plate(tmp_path / "second")
    for well in range(6):
        second.put(f"ch1_A{well:02}.tif", texture("down", 7))
    second.configure(features=None, model={"from": str(first.store)}).run()
    ours, theirs = (project.open().predictions()["confidence"] for project in (first, second))
    pd.testing.assert_series_equal(theirs, ours[:6])


@pytest.mark.slow
def test_a_plate_on_s3_gives_what_it_gives_on_a_disk(tmp_path, bucket):
    project, (name, prefix) = plate(tmp_path), locations.split_s3(bucket)
    for path in project.images.iterdir():
        boto3.client("s3").upload_file(str(path), name, f"{prefix}/{path.name}")
    expected = project.fresh_state()
    reading(project, source=bucket, pattern=PATTERN).run()
    assert_same(project.state(), expected)
    assert not project.run()["published"]
    assert project.open().search(f"{bucket}/ch2_A04.tif").index[0] == "ch*_A04.tif"


def test_only_the_named_tags_are_kept_and_only_while_they_are_named(tmp_path):
    project = Project(tmp_path).configure(labels=None)
    for k in range(6):
        header = {"AccessionNumber": f"ACC-00{k}", "StationName": f"ROOM-{k}"}
        scan(project, f"{k}.dcm", "noise", k, PatientName=f"Secret^{k}", **header)
    project.put("plain.png", texture("down", 0))
    traces = {"gone": b"ACC-005", "kept": b"ACC-001", "room": b"ROOM-", "name": b"Secret"}

    def left_in_store():
        cli("gc", project.job, "--grace", "0")
        return {kind for kind, _ in found_in(project, traces)}

    reading(project, tags="AccessionNumber").run()
    numbers = project.open().items()["AccessionNumber"]
    assert numbers["3.dcm"] == "ACC-003" and pd.isna(numbers["plain.png"])
    assert left_in_store() == {"gone", "kept"}
    (project.images / "5.dcm").unlink()
    project.run()
    assert left_in_store() == {"kept"}
    assert counts(reading(project, tags=["StationName"]).run(), *DONE) == (6, 0, 0, 0, 0)
    assert project.open().items().loc["3.dcm", "StationName"] == "ROOM-3"
    assert left_in_store() == {"room"}


def test_a_number_is_a_place_or_a_name_unless_it_could_be_both(tmp_path):
    project = plate(tmp_path, wells=2)
    for channel, names in (([0, 1], ["2", "10"]), ([10, 2], ["10", "2"]), (1, "10")):
        reading(project, pattern=PATTERN, channel=channel).run()
        assert project.open().snapshot.reading["channel"] == names
    for well in range(2):
        project.put(f"ch1_A{well:02}.tif", texture("down", 7))
    reading(project, pattern=PATTERN, channel=[2]).configure(store="other")
    assert '["10"] or ["2"]' in project.run(status=2)


def test_parts_may_be_called_label_and_group(tmp_path):
    project = Project(tmp_path)
    for k in range(12):
        project.put(f"{CLASSES[k % 2]}_{k // 2}_{k}.png", texture(CLASSES[k % 2], k))
    reading(project, pattern="{label}_{group}_{id}.png").configure(labels={"label_column": "label"})
    assert project.run()["evaluation"]["independent_groups"] == 6
    items = project.open().items()
    assert items["label"].equals(items["name_label"]) and items["group"].equals(items["name_group"])
