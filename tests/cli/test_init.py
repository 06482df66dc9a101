"""What `init` says about the labels, and the tables that it refuses."""

import numpy as np
import pytest
import zarr

from tests.support.project import Project, cli, texture
from texture_core.job.proposal import preview


def init(folder, *options, status=0):
    job = folder / "new.toml"
    result = cli("init", job, "--images", folder / "images", *options, status=status)
    assert job.exists() == (status == 0)
    return result.err if status else result.out


def settings(folder):
    return [line for line in (folder / "new.toml").read_text().splitlines() if line[:1] != "#"]


def touch(folder, names):
    for name in names:
        (folder / "images" / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / "images" / name).touch()


def table(folder, text, name="table.csv"):
    (folder / name).write_text(text)
    return "--labels", folder / name


def test_folders_are_named_with_their_images_alone(tmp_path):
    touch(tmp_path, [f"fold_{k}/{c}/1.png" for k in range(3) for c in ("grass", "gravel")])
    touch(tmp_path, ["fold_0/grass/IM2", "fold_0/gravel/1_mask.png", "fold_0/docs/notes.txt"])
    assert "Classes: grass (4), gravel (3)." in init(tmp_path)
    assert any(line.startswith("folders = true") for line in settings(tmp_path))


def test_a_folder_with_only_a_viewer_has_no_images(tmp_path):
    touch(tmp_path, ["Viewer.exe", "AUTORUN.INF"])
    assert "There are no images" in init(tmp_path)


def test_a_misspelt_label_is_questioned(tmp_path):
    labels = ["fracture"] * 5 + ["fractrue"] + ["grade II"] * 5 + ["grade III"]
    for common, rare in [("normal", "abnormal"), ("HER2+", "HER2-"), ("type_A", "type_B")]:
        labels += [common] * 5 + [rare]
    touch(tmp_path, [f"{k}.png" for k in range(len(labels))])
    rows = "".join(f"{k}.png,{label}\n" for k, label in enumerate(labels))
    said = init(tmp_path, *table(tmp_path, f"path,label\n{rows}"))
    assert "'fractrue' a misspelling of 'fracture'?" in said and said.count("misspelling") == 1


def test_splits_without_classes_are_not_proposed(tmp_path):
    touch(tmp_path, ["train/1.png", "test/2.png"])
    assert "are splits or folds" in init(tmp_path)
    assert "[labels]" not in settings(tmp_path)


def test_a_table_is_counted_by_the_rows_that_name_an_image(tmp_path):
    touch(tmp_path, ["1.png", "2.png", "3.png", "z.tif"])
    said = init(tmp_path, *table(tmp_path, "path,label\n1,a\n2,b\n3,\nz#0,b\n9,c\n8,c\n"))
    assert "class: b (2), a (1). Rows with a blank label: 1. Rows that match no image: 2." in said


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("path,finding\n1.png,a\n", "no label column"),
        ("path,label\n", "no rows"),
        ("id,label\nA17,a\nA18,b\n", "no row names an image"),
        ("path,label\nIM1.dcm,a\n", "fits 2 images"),
        ("path,label\n1.png,a\n1.png,b\n", "keep one"),
        ("path,label\n1.png,a\np/IM1,b\nq/IM1,a|b\n", "labels.separator"),
    ],
)
def test_a_table_that_cannot_work_is_refused(tmp_path, text, message):
    touch(tmp_path, ["1.png", "p/IM1.dcm", "q/IM1.dcm"])
    assert message in init(tmp_path, *table(tmp_path, text), status=2)


def test_the_setting_that_a_refusal_names_can_be_given(tmp_path):
    touch(tmp_path, [f"{k}.png" for k in range(20)])
    ages = table(tmp_path, "path,label\n" + "".join(f"{k}.png,{20 + k}\n" for k in range(20)))
    said = init(tmp_path, *ages, status=2)
    assert "labels.continuous = true" in said and "--set labels.continuous=VALUE" in said
    assert "--match" not in said
    assert "Rows with labels: 20." in init(tmp_path, *ages, "--set", "labels.continuous=true")
    assert "continuous = true" in settings(tmp_path)


def test_a_table_that_was_only_found_nearby_is_left_for_the_user_to_settle(tmp_path):
    touch(tmp_path, ["1.png"])
    table(tmp_path, "path,finding\n1.png,a\n", "labels.csv")
    assert "labels.label_column" in init(tmp_path)
    assert 'file = "labels.csv"' in settings(tmp_path)


def test_an_array_is_checked_against_its_stack(tmp_path):
    zarr.create_array(tmp_path / "images", data=np.ones((5, 16, 16), np.uint8))
    np.save(tmp_path / "short.npy", [0, 1])
    assert "needs 5 labels" in init(tmp_path, "--labels", tmp_path / "short.npy", status=2)
    np.save(tmp_path / "right.npy", [0, 1, 1, 1, 0])
    assert "each class: 1 (3), 0 (2)." in init(tmp_path, "--labels", tmp_path / "right.npy")


def test_a_huge_source_is_sampled_across_its_folders(tmp_path, monkeypatch):
    for name, value in {"_PAGE": 4, "_SAMPLE": 4}.items():
        monkeypatch.setattr(preview, name, value)
    touch(tmp_path, [f"{label}/{k:02}.png" for label in "ab" for k in range(40)])
    clock = iter([0, 99] * 3)  # Time runs out in all but the last step.
    monkeypatch.setattr(preview, "monotonic", lambda: next(clock, 0))
    said = init(tmp_path)
    assert "Classes among" in said and "a (" in said and "b (" in said and "(40)" not in said


def test_rows_about_files_that_were_not_listed_are_not_refused(tmp_path, monkeypatch):
    for name, value in {"SECONDS": 0, "_PAGE": 4, "_SAMPLE": 4}.items():
        monkeypatch.setattr(preview, name, value)
    touch(tmp_path, [f"{k:02}.png" for k in range(40)])
    assert "each class: a (1)." in init(tmp_path, *table(tmp_path, "path,label\n39.png,a\n"))


def test_a_run_takes_its_classes_from_under_the_folds(tmp_path, in_process):
    project = Project(tmp_path)
    for k in range(6):
        for label in ("across", "down"):
            project.put(f"fold_{k % 3}/{label}/{k}.png", texture(label, k))
    project.run()
    assert project.open().items()["label"].value_counts().to_dict() == {"across": 6, "down": 6}
