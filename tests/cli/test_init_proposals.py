"""The settings that `init` proposes for plates, label images, slides, PACS exports and volumes."""

import tomllib

import numpy as np
import pytest
import tifffile
from pydicom import dcmread, uid

from tests.inputs.samples import item
from tests.support import layouts
from tests.support.project import cli, texture
from tests.support.series import body, write_segmentation, write_series
from tests.support.volumes import Scan, write_nifti, write_nrrd


def init(images, *options, status=0):
    """The job's settings, and what was said."""
    job = images.parent / "new.toml"
    result = cli("init", job, "--images", images, *options, status=status)
    assert job.exists() == (status == 0)
    if status:
        return None, result.err
    table = tomllib.loads(job.read_text())
    job.unlink()
    del table["store"], table["images"]["source"]
    return table, result.out


def test_a_plate_with_its_map(tmp_path):
    images, _ = layouts.plate(tmp_path)
    layouts.save(images / "overview.png", texture("down", 0))
    job, said = init(images)
    assert job == {
        "recipe": "cells",
        "images": {"pattern": "{well}_s{site}_w{channel}.tif", "channel": ["1", "2"]},
        "labels": {"file": "plate_map.csv", "label_column": "treatment", "group_column": "well"},
    }
    for line in ("names: 24.", "Channels: 1, 2.", "A01_s1_w*.tif  well=A01  site=1", "across (6)"):
        assert line in said
    assert "errors: 1, such as overview.png" in said


def test_flags_overrule_the_proposals(tmp_path):
    images, labels = layouts.plate(tmp_path)
    flags = "--pattern {row}{column}_s{spot}_w{channel}.tif --channel 2 --label-column dose"
    job, _ = init(images, "--labels", labels, "--recipe", "default", *flags.split())
    assert job["recipe"] == "default" and job["images"]["channel"] == ["2"]
    assert job["labels"] == {"file": "plate_map.csv", "label_column": "dose"}
    labels.unlink()
    assert init(images, "--pattern", "")[0] == {"recipe": "default", "images": {}}
    assert "does not fit" in init(images, "--pattern", "{well}-{channel}.tif", status=2)[1]
    assert "no file for channel 3" in init(images, "--channel", "3", status=2)[1]
    assert "masks" in init(images, "--objects", status=2)[1]


def test_files_with_labels_of_their_own_are_not_joined(tmp_path):
    names = [f"mouse{k}_w{week}.tif" for k in range(3) for week in (1, 2)]
    for name in names:
        layouts.save(tmp_path / "images" / name, texture("down", 0))
    layouts.write_table(tmp_path / "labels.csv", "path,label", *(f"{n},{n[-6:-4]}" for n in names))
    job, said = init(tmp_path / "images")
    assert job["images"] == {} and "w1 (3), w2 (3)" in said


def test_what_may_be_days_is_only_mentioned(tmp_path):
    for name in ("a_d0", "a_d1", "b_d0", "b_d1"):
        layouts.save(tmp_path / f"images/{name}.tif", texture("down", 0))
    job, said = init(tmp_path / "images")
    assert job["images"] == {} and "--pattern '{sample}_d{channel}.tif'" in said


def test_the_channels_of_one_file_are_listed(tmp_path):
    (tmp_path / "images").mkdir()
    metadata = {"axes": "CYX", "Channel": {"Name": ["DAPI", "GFP"]}}
    tifffile.imwrite(tmp_path / "images/a.ome.tif", np.ones((2, 8, 8), "u2"), metadata=metadata)
    assert init(tmp_path / "images")[0]["images"] == {"channel": ["DAPI", "GFP"]}
    assert init(tmp_path / "images", "--channel", "1")[0]["images"] == {"channel": [1]}


@pytest.mark.parametrize("masks", ["masks", "fields"])
def test_label_images(tmp_path, masks):
    images, labels = layouts.objects(tmp_path)
    for mask in list((tmp_path / "masks").iterdir()):
        mask.rename(tmp_path / masks / mask.name)
    job, said = init(images)
    assert job == {"recipe": "cells", "images": {"masks": masks, "objects": True}}
    assert "objects gets a row: about 24." in said and "0.png@3" in said
    assert "across (12), down (12)" in init(images, "--labels", labels)[1]
    assert init(images, "--no-objects")[0]["images"] == {}


@pytest.mark.parametrize("values", [2, 5])
def test_a_plain_mask_or_a_map_of_classes_is_only_mentioned(tmp_path, values):
    layouts.save(tmp_path / "images/a.png", texture("down", 0))
    classes = np.random.default_rng(0).integers(values, size=(8, 8), dtype=np.uint8)
    layouts.save(tmp_path / "masks/a.png", classes.repeat(4, 0).repeat(4, 1))
    job, said = init(tmp_path / "images")
    assert job["images"] == {} and "There are masks in" in said


def test_slides(tmp_path):
    images, annotations = layouts.slides(tmp_path)
    assert init(images)[0] == {"recipe": "default", "images": {"tile": 256}}
    assert init(images, "--tile", "0")[0]["images"] == {}
    (annotations / "2.geojson").rename(images / "2.geojson")
    job, said = init(images, "--tile", "128")
    assert job["labels"] == {"file": "slides"} and "tiles gets a row: about 48" in said


def test_a_pacs_export(tmp_path):
    images, table = layouts.pacs(tmp_path)
    job, said = init(images, "--labels", table)
    match = {"AccessionNumber": "Accession Number"}
    assert job["labels"] == {"file": "studies.csv", "match": match, "label_column": "Finding"}
    assert "ST000/IM0001  AccessionNumber=A00000" in said and "P0" not in said
    table.write_text(table.read_text().replace("Accession Number", "Ref"))
    assert "--match" in init(images, "--labels", table, status=2)[1]
    flags = "--match", "AccessionNumber=Ref", "--tag", "Modality"
    job, _ = init(images, "--labels", table, *flags)
    assert (job["images"], job["labels"]["match"]) == (
        {"tags": ["Modality"]},
        {"AccessionNumber": "Ref"},
    )


def test_the_folders_of_studies_are_not_classes(tmp_path):
    job, said = init(layouts.pacs(tmp_path)[0])
    assert "labels" not in job and "seem to be cases" in said


def test_a_list_may_have_lost_its_quotes_to_the_shell(tmp_path):
    job, _ = init(layouts.plate(tmp_path)[0], "--set", "labels.classes=[across, down]")
    assert job["labels"]["classes"] == ["across", "down"]


def test_dates_and_sexes_are_not_taken_for_the_label(tmp_path):
    images, table = layouts.pacs(tmp_path)
    _, *rows = (line.split(",") for line in table.read_text().splitlines())
    lines = (f"{row[0]},{k % 3 + 1}/1/2026,{'MF'[k % 2]},{row[-1]}" for k, row in enumerate(rows))
    layouts.write_table(table, "Accession Number,Seen,Sex,Opinion", *lines)
    job, said = init(images, "--labels", table)
    assert job["labels"]["label_column"] == "Opinion" and "another (Seen, Sex)" in said


INSIDE = (body(0) > 1000).astype(np.uint8)


def cases(tmp_path, *masks, **header):
    """Two folders, each with a scan and these masks."""
    for k in range(2):
        (folder := tmp_path / f"data/P{k}").mkdir(parents=True)
        write_nrrd(folder / "2 AX T1.nrrd", Scan(body(k)))
        for name in masks:
            if name.endswith(".nrrd"):
                write_nrrd(folder / name, Scan(INSIDE), **header)
            else:
                write_nifti(folder / name, Scan(INSIDE))
    return tmp_path / "data"


@pytest.mark.parametrize(
    "masks", [["tumor.nii.gz"], ["Segmentation.seg.nrrd", "Segmentation-label.nrrd"]]
)
def test_masks_beside_their_scans(tmp_path, masks):
    job, said = init(cases(tmp_path, *masks))
    assert job == {"recipe": "radiomics", "images": {"volumes": True, "masks": "data"}}
    assert f"mask P0/{masks[0]}" in said and "Volumes: 2." in said and "Warning" not in said


@pytest.mark.parametrize(
    ("masks", "warning"),
    [
        (["Untitled.nii.gz"], "only a few values, as masks do, such as P0/Untitled.nii.gz"),
        (["liver.seg.nrrd", "tumor.seg.nrrd"], "masks, such as P0/liver.seg.nrrd"),
        (["../../masks/first.nii"], "first.nii, but most scans have none"),
    ],
)
def test_masks_that_cannot_be_paired_are_mentioned(tmp_path, masks, warning):
    (tmp_path / "masks").mkdir()
    job, said = init(cases(tmp_path, *masks))
    assert job["images"] == {"volumes": True} and warning in said and "images.masks" in said


def test_a_scene_of_3d_slicer(tmp_path):
    header = {}
    for k, name in enumerate(["Tumor", "Lung"]):
        own = {"ID": name, "Name": name, "Layer": "0", "LabelValue": str(2 * k + 1)}
        header |= {f"Segment{k}_{key}": text for key, text in own.items()}
    images = cases(tmp_path, "Segmentation.seg.nrrd", **header)
    for k in range(2):
        (images / f"P{k}/2024-01-0{k}-Scene.mrml").write_text("<MRML/>")
        layouts.save(images / f"P{k}/2024-01-0{k}-Scene.png", texture("down", 0))
    job, said = init(images)
    assert job["recipe"] == "radiomics" and job["images"]["exclude"] == ["*.mrml", "*Scene.png"]
    assert "1 'Tumor', 3 'Lung'" in said and "errors" not in said


def test_the_outlines_of_a_series(tmp_path):
    images = tmp_path / "data"
    outlines = dcmread(write_series(images / "P1/ct", body(0))[0], stop_before_pixels=True)
    outlines.SOPClassUID = outlines.file_meta.MediaStorageSOPClassUID = uid.RTStructureSetStorage
    del outlines.BitsAllocated
    outlines.save_as(images / "P1/rs.dcm")
    assert "P1/rs.dcm outlines: an RTSTRUCT cannot serve as a mask" in init(images)[1]
    assert "convert it to DICOM SEG or NIfTI" in init(images, "--masks", images, status=2)[1]

    segments = dcmread(path := write_segmentation(images / "P1/1.dcm", INSIDE))
    names = enumerate(["Neoplasm", "Lung"], 1)
    segments.SegmentSequence = [item(SegmentNumber=k, SegmentLabel=name) for k, name in names]
    segments.save_as(path)
    said = init(images)[1]
    assert "1 'Neoplasm', 2 'Lung'" in said and "RTSTRUCT" not in said


def test_a_column_of_patients_gives_the_groups(tmp_path):
    for k in range(4):
        layouts.save(tmp_path / f"images/{k}.png", texture("down", k))

    def labels(header, patients):
        rows = (f"{patient},{k}.png,{k % 2}" for k, patient in enumerate(patients))
        layouts.write_table(tmp_path / "labels.csv", f"{header},file,label", *rows)
        return init(tmp_path / "images")

    for header in ("PatientID", "subject", "Case No."):
        job, said = labels(header, "abab")
        assert job["labels"]["group_column"] == header and "taken for the group" in said
    for header, patients in (("PatientID", "abcd"), ("Patient age", "1212")):
        assert "group_column" not in labels(header, patients)[0]["labels"]
    assert "group_column" not in labels("patient,group", ["a,1", "b,1"] * 2)[0]["labels"]
