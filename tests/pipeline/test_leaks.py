"""Nothing leaks: not across a split, not out of a DICOM header, not to other users."""

import os
import stat

import numpy as np
import pydicom
import pytest
import tifffile

from tests.support.project import CLASSES, Project, cli, counts, texture
from texture_core import load_job
from texture_core.learning.evaluation.protocols import plan
from texture_core.learning.settings import EvaluationSettings
from texture_core.pipeline.run import register
from texture_core.pipeline.stages.training_set import TrainingSet
from texture_core.pipeline.summary import RunOptions
from texture_core.store.tables.rows import read_table


def write_dicom(path, pixels, **tags):
    data = pydicom.Dataset()
    data.SOPClassUID = pydicom.uid.SecondaryCaptureImageStorage
    data.set_pixel_data(pixels, "MONOCHROME2", 8)
    data.update(tags)
    data.save_as(path, enforce_file_format=True)


@pytest.fixture
def hospital(tmp_path):
    project = Project(tmp_path).configure(labels={"dicom_tag": "BodyPartExamined"})
    for k in range(12):
        label = CLASSES[k % 2]
        person = {"PatientID": f"SECRET{k // 2}", "PatientName": "HIDDEN^NAME"}
        write_dicom(
            project.images / f"IM{k:02}",
            texture(label, k),
            BodyPartExamined=label.upper(),
            **person,
        )
    return project


def test_dicom_gives_labels_and_patients_but_no_header_text(hospital):
    said = cli("run", hospital.job, "--json")
    evaluation = said.json["evaluation"]
    assert evaluation["classes"] == ["ACROSS", "DOWN"]
    assert counts(evaluation, "independent_groups", "assumed_independent") == (6, False)

    report = hospital.folder / "report.html"
    cli("report", hospital.job, report)
    written = [path.read_bytes() for path in (*hospital.store.rglob("*"), report) if path.is_file()]
    text = b"".join([*written, (said.out + said.err + hospital.open().items().to_csv()).encode()])
    for secret in ("SECRET", "HIDDEN", os.environ["TEXTURE_CORE_PATIENT_KEY"]):
        assert secret.encode() not in text

    sheet = hospital.folder / "sheet.html"
    for query in ("IM00", hospital.images / "IM00"):
        cli("search", hospital.job, query, "--html", sheet)
        assert "data:image" not in sheet.read_text()
    cli("search", hospital.job, "IM00", "--html", sheet, "--dicom-thumbnails")
    assert sheet.read_text().count("data:image") == 11


@pytest.mark.slow
def test_patients_stay_linked_when_the_key_changes(hospital, monkeypatch):
    hospital.run()
    monkeypatch.setenv("TEXTURE_CORE_PATIENT_KEY", "another machine's")
    write_dicom(
        hospital.images / "IM99", texture("down", 99), BodyPartExamined="DOWN", PatientID="SECRET0"
    )
    summary = hospital.run()
    assert (summary["extracted"], summary["evaluation"]["independent_groups"]) == (1, 6)


def test_groups_planes_and_duplicates_never_straddle_a_split(project):
    planes = np.stack([texture("down", 20), texture("down", 21)])
    tifffile.imwrite(project.images / "z.tif", planes, photometric="minisblack")
    project.put("copy.tif", texture("across", 5).astype(np.uint16) * 200 + 7)
    rows = [f"{c}/{k}.png,{c},{'dish' if k < 2 else ''}" for c in CLASSES for k in range(6)]
    project.label(*rows, "z.tif,down,", "copy.tif,across,", header="path,label,group").run()

    store = project.open()
    training = TrainingSet.of(read_table(store.files, store.snapshot.labels.path), stack=False)
    examples, ids = (
        training.examples(store.features().to_numpy(), (), None),
        training.table["id"].to_numpy(),
    )
    dish = {f"{c}/{k}.png" for c in CLASSES for k in (0, 1)}
    for protocol in ("k-fold", "per-class", "leave-one-out", "resubstitution"):
        settings = EvaluationSettings(protocol=protocol, per_class=2)
        splits = plan(examples, np.arange(len(ids)), settings, 0).splits
        assert splits
        for train, test in splits:
            for linked in (dish, {"z.tif#0", "z.tif#1"}, {"copy.tif", "across/5.png"}):
                assert not (linked & set(ids[train]) and linked & set(ids[test]))


def test_without_groups_the_result_says_so_and_names_unused_columns(project):
    rows = [f"{c}/{k}.png,{c},d{k}" for c in CLASSES for k in range(3)]
    notes = " ".join(project.label(*rows, header="path,label,plate").run()["notes"])
    assert "assumed independent" in notes and "plate" in notes


@pytest.mark.parametrize("shared", [False, True])
def test_files_are_their_owners_alone_unless_shared(project, shared):
    umask = os.umask(0o022)
    try:
        project.configure(shared=shared).run()
        outputs = [project.folder / name for name in ("f.zarr", "p.csv", "r.html")]
        cli("export", project.store, "features", outputs[0])
        cli("export", project.store, "predictions", outputs[1])
        cli("report", project.store, outputs[2])
        cli("gc", project.store)
    finally:
        os.umask(umask)
    paths = [path for top in (project.store, *outputs) for path in (top, *top.rglob("*"))]
    modes = {stat.S_IMODE(path.stat().st_mode) for path in paths}
    assert modes == ({0o644, 0o755} if shared else {0o600, 0o700})


def test_regions_of_one_picture_are_linked(tmp_path):
    project = Project(tmp_path).configure(images={"source": "images", "masks": "masks"})
    for k in range(8):
        name, inside = f"{CLASSES[k // 4]}/{k}.png", np.zeros((32, 32), np.uint8)
        inside[k:] = 1
        project.put(name, texture(CLASSES[k // 4], k // 2))
        project.put(name, inside, "masks")
    assert project.run()["evaluation"]["independent_groups"] == 4


def test_a_placeholder_patient_id_is_named_and_can_be_ignored(hospital):
    for k, path in enumerate(sorted(hospital.images.iterdir())):
        label = CLASSES[k % 2]
        write_dicom(path, texture(label, k), BodyPartExamined=label.upper(), PatientID="ANONYMOUS")
    summary = hospital.run()
    assert summary["evaluation"] is None and "group_by_patient" in " ".join(summary["notes"])
    assert hospital.open().predictions()["group"].nunique() == 1
    summary = hospital.run("--set", "images.group_by_patient=false")
    assert (summary["extracted"], summary["evaluation"]["independent_groups"]) == (0, 12)


def test_a_prologue_never_reaches_the_store(project):
    cluster = {"kind": "slurm", "prologue": ["export TOKEN=hush"]}
    register(load_job(project.configure(cluster=cluster).job), RunOptions())
    assert not any(b"hush" in path.read_bytes() for path in project.store.glob("runs/*"))
