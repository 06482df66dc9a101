"""Labels joined on metadata, and several targets, from the job file to the exports."""

import json

import numpy as np
import pandas as pd
import pytest
import zarr

from tests.inputs.test_annotations import feature, ring
from tests.inputs.test_arrays import describe, ome_image
from tests.support.project import CLASSES, Project, cli, texture
from tests.support.studies import exported, scan

pytestmark = pytest.mark.usefixtures("in_process")


def labels_of(project):
    return project.open().items().label.dropna().replace("", None).dropna().to_dict()


def test_a_plate_trains_on_its_control_wells(tmp_path):
    project, rows = Project(tmp_path), []
    for k, row in enumerate("ABC"):
        for column, role in enumerate(("negative", "dose", "positive"), 1):
            rows.append(f"{row.lower()},{column},{role}")
            for channel in "12":
                pixels = texture(CLASSES[role == "positive"], 10 * k + column + 100 * int(channel))
                project.put(f"{row}0{column}_w{channel}.png", pixels)
    settings = {"label_column": "role", "classes": ["negative", "positive"], "group_column": "row"}
    project.label(*rows, header="row,column,role").configure(
        images={"source": "images", "pattern": "{well}_w{channel}.png"},
        labels={"file": "labels.csv", **settings},
        model={"classifier": "nearest-mean"},
    )
    summary = project.run()
    assert (summary["classes"], summary["predicted"]) == ({"negative": 3, "positive": 3}, 9)

    project.configure(labels={"label_column": "well", "classes": ["A01", "B03"]})
    assert project.run()["classes"] == {"A01": 1, "B03": 1}
    project.configure(store="new.zarr", labels={"label_column": "well", "group_column": "dish"})
    assert "no metadata called 'dish'" in project.run(status=2)


def test_the_fields_of_a_well_in_an_ome_zarr_plate_are_one_group(tmp_path):
    project, wells = Project(tmp_path), ["A/1", "A/2", "B/1", "B/2"]
    root = zarr.open_group(project.images / "plate.zarr", mode="w")
    describe(root, plate={"wells": [{"path": well} for well in wells]})
    for k, name in enumerate(wells):
        describe(well := root.create_group(name), well={"images": [{"path": "0"}, {"path": "1"}]})
        for field in range(2):
            ome_image(well.create_group(str(field)), texture(CLASSES[k % 2], 2 * k + field), "yx")
    project.configure(model={"classifier": "nearest-mean"})
    project.label("A1,p", "A2,q", "B1,p", "B2,q", header="Well,label").run()
    items = project.open().items()
    assert "".join(items.label) == "ppqqppqq"
    assert " ".join(items.group) == "A1 A1 A2 A2 B1 B1 B2 B2"
    project.label("1,p", "2,q", header="column,label").run()
    assert not project.open().items().group.fillna("").any()


def test_a_spreadsheet_of_accession_numbers(tmp_path):
    project = Project(tmp_path)
    for k in range(8):
        scan(
            project,
            f"IM{k}",
            CLASSES[k // 4],
            k,
            AccessionNumber=f"00{k // 2}",
            StationName=f"s{k % 4 // 2}",
        )
    project.label("7,0,a", "8,1,a", "9,2,b", "10,55,b", header="id,Accession Number,label")
    project.configure(model={"classifier": "nearest-mean"})
    assert "labels.match" in project.run(status=2)
    project.configure(labels={"file": "labels.csv", "match": "accession number"})
    summary = project.run()
    assert (summary["classes"], summary["unmatched_labels"]) == ({"a": 4, "b": 2}, 1)

    edited = exported(project, "predictions").assign(label=list("ppqqqqpp"))
    edited.to_csv(project.folder / "labels.csv")
    images = {"source": "images", "tags": ["AccessionNumber"]}
    project.configure(images=images, labels={"file": "labels.csv"}).run()
    assert "".join(labels_of(project).values()) == "ppqqqqpp"

    project.configure(labels={"dicom_tag": "StationName", "group_column": "AccessionNumber"}).run()
    assert project.open().items().group.tolist() == [f"00{k // 2}" for k in range(8)]


def test_annotations_label_the_tiles_of_the_only_slide(tmp_path):
    project = Project(tmp_path)
    project.put("slide.png", np.hstack([texture(CLASSES[k // 3], k) for k in range(6)]))
    outlines = [feature("a", ring(0, 80, 0, 32)), feature("b", ring(100, 192, 0, 32))]
    (project.images / "drawn.geojson").write_text(json.dumps(outlines))
    summary = project.configure(
        images={"source": "images", "tile": 32},
        labels={"file": "images/drawn.geojson"},
        model={"classifier": "nearest-mean"},
    ).run()
    assert any("on one image" in note for note in summary["notes"])
    expected = {0: "a", 32: "a", 96: "b", 128: "b", 160: "b"}
    assert labels_of(project) == {f"slide.png@x{x}y0": name for x, name in expected.items()}


def test_a_tables_columns_do_no_harm_beside_folders(project):
    labels = {"folders": True, "label_column": "Diagnosis", "group_column": "Patient"}
    summary = project.configure(labels=labels).run()
    assert summary["classes"] == {"across": 6, "down": 6}
    assert sum("has no effect" in note for note in summary["notes"]) == 2


def test_measurements_in_folder_names_stop_the_job_before_any_image_is_read(tmp_path):
    project = Project(tmp_path)
    for age in range(20, 56, 3):
        project.put(f"{age}/a.png", texture("down", age))
    assert "labels.continuous" in project.run(status=2)
    assert not list(project.store.rglob("c"))


def with_findings(project, *, lose=(), rare="|Hernia"):
    rows = []
    for k in range(6):
        rows.append(f"across/{k}.png,Edema{rare * (k == 0)},{k}")
        rows.append(f"down/{k}.png,{'No Finding' if 'Mass' in lose else 'Mass'},{10 + k}")
    project.label(*rows, header="path,findings,age")
    settings = {"label_column": ["findings", "age"], "continuous": ["age"], "separator": "|"}
    return project.configure(labels={"file": "labels.csv", **settings})


def test_findings_and_a_number_over_several_nights(project):
    first_run = cli("run", with_findings(project).job, "--json")
    assert first_run.err.count("gather: 12 of 12 in") == 1
    summary = first_run.json
    assert list(summary["targets"]) == ["Edema", "Mass", "age"]
    assert any("no model: Hernia" in note for note in summary["notes"])
    first = exported(project, "predictions")
    assert first.Mass_prediction.tolist() == ["no"] * 6 + ["yes"] * 6
    assert pd.api.types.is_float_dtype(first.age_prediction)
    assert not project.run("--dry-run")["trained"]
    assert not project.run()["published"]

    project.put("new.png", texture("down", 99))
    summary = with_findings(project, lose=["Mass"]).run(status=4)
    assert any(note.startswith("Mass: ") and "held back" in note for note in summary["notes"])
    assert exported(project, "predictions").Mass_prediction["new.png"] == "yes"
    assert not project.run(status=4)["published"]

    (project.images / "down/0.png").unlink()
    project.run(status=4)
    cli("gc", project.job, "--grace", "0")
    for table in project.store.rglob("*.parquet"):
        assert "down/0.png" not in pd.read_parquet(table).to_csv()
    cli("verify", project.job)

    assert list(project.run("--accept-model")["targets"]) == ["Edema", "age"]
    with_findings(project).run()
    project.assert_as_fresh()


def test_borrowed_models_are_tested_on_the_labels_of_their_names(project, tmp_path_factory):
    with_findings(project).run()
    other = Project(tmp_path_factory.mktemp("other"))
    for k in range(8):
        other.put(f"{k}.png", texture(CLASSES[k % 2], 50 + k))
    other.label(*(f"{k}.png,{k}" for k in range(8)), header="path,age")
    labels = {"file": "labels.csv", "continuous": ["age"]}
    other.configure(features=None, model={"from": str(project.store)}, labels=labels)
    targets = other.run()["targets"]
    assert [name for name in targets if targets[name]["evaluation"]] == ["age"]
    other.label(*(f"{k}.png,{k % 2}" for k in range(8)))
    assert "model.from predicts Edema, Mass, age" in other.run(status=2)
