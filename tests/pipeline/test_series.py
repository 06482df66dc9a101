"""Jobs, and the commands that take an image, on DICOM series."""

import tomllib

import imagecodecs
import nibabel
import numpy as np
import pytest
from pydicom import uid

from tests.support.in_process import with_partitions_of
from tests.support.project import Project, cli, counts
from tests.support.series import body, series_uid, write_segmentation, write_series, write_slice
from texture_core.errors import ImageError, UsageError
from texture_core.inputs.images import formats
from texture_core.inputs.images.formats.dicom import slices, survey
from texture_core.inputs.images.named import read_plane
from texture_core.inputs.options import ReadOptions
from texture_core.predicting.given import find

pytestmark = pytest.mark.usefixtures("in_process")
INSIDE = np.zeros(body(0).shape, bool)
INSIDE[1:5, 3:17, 4:20] = True


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


def write_nifti(path, values):
    """Where ``write_series`` puts them."""
    affine = np.diag([-0.7, -0.8, 2.5, 1])
    affine[:2, 3] = 10, 20
    path.parent.mkdir(parents=True, exist_ok=True)
    nibabel.save(nibabel.Nifti1Image(values.T.astype(np.int16), affine), path)
    return path


def test_a_series_is_the_volume_that_its_nifti_copy_is(tmp_path):
    values = body(1) // 2 * 2
    for z, path in enumerate(write_series(tmp_path / "ct", values)):
        if z == 1:
            write_slice(path, (values[z] - 1024) // 2, 2.5, RescaleSlope=2, WindowWidth=80)
        elif z == 2:
            write_slice(
                path, values[z], 5, syntax=uid.JPEGLSLossless, encode=imagecodecs.jpegls_encode
            )
        elif z == 3:
            write_slice(path, values[z], 7.5, syntax=uid.DeflatedExplicitVRLittleEndian)
    mask = write_nifti(tmp_path / "mask.nii.gz", INSIDE)
    copy = read_plane(str(write_nifti(tmp_path / "ct.nii", values)), mask, volumes=True)
    drawn = write_segmentation(tmp_path / "drawn.dcm", INSIDE)
    for name, marks in (("ct", mask), ("ct/IM3", drawn)):
        found = read_plane(str(tmp_path / name), marks, volumes=True, tags=["Modality"])
        assert found.pixels.dtype == np.int16 and found.grid == copy.grid
        assert np.array_equal(found.pixels, copy.pixels) and np.array_equal(found.mask, copy.mask)
        assert (found.patient, found.metadata) == ("P1", {"Modality": "CT"})


def test_a_series_past_the_limit_is_refused_from_its_headers(tmp_path):
    for z in range(3):  # There are no such pixels to read.
        write_slice(tmp_path / f"{z}", body(0)[0], z, Rows=30_000, Columns=30_000)
    with pytest.raises(ImageError, match="limit"):
        read_plane(str(tmp_path), volumes=True)


def test_a_folder_that_is_given_is_its_series(tmp_path):
    for number, (folder, prefix) in enumerate([("a", "A"), ("b", "A"), ("b", "B")]):
        write_series(tmp_path / folder, body(number), number, prefix)
    given = [tmp_path / "a", *sorted((tmp_path / "b").iterdir())]
    found = find([(path, None) for path in given], ReadOptions(volumes=True))
    assert [one.prefix + one.name for one in found] == [
        f"{tmp_path}/{n}" for n in ("a", "b/A0", "b/B0")
    ]
    with pytest.raises(UsageError, match=r"several DICOM series.*A0"):
        read_plane(str(tmp_path / "b"), volumes=True)


def test_a_night_reads_only_the_series_that_changed(project, monkeypatch):
    with_partitions_of(monkeypatch, 2)
    paths = [write_series(project.images / "flat", body(k), k, "ABCDE"[k]) for k in range(5)]
    write_series(project.images / "own", body(5), 5)
    project.table.pop("labels")
    project.configure(images={"source": "images", "volumes": True, "tags": ["Modality"]})
    assert project.run()["items"] == 6

    with monkeypatch.context() as patch:
        for module in (survey, slices, formats):
            patch.setattr(module, "open_binary", None)
        assert project.run()["extracted"] == 0

    write_slice(project.images / "flat" / "B9", body(9)[0], 15, 1)
    paths[3][2].unlink()
    assert counts(project.run("--allow-unreadable"), "changed", "extracted", "items") == (1, 1, 5)
    assert "missing" in project.open().errors()["cause"].item()
    with monkeypatch.context() as patch:
        patch.setattr(survey, "open_binary", None)
        project.run("--allow-unreadable")
    project.assert_as_fresh()
    kept = b"".join(path.read_bytes() for path in project.store.rglob("*") if path.is_file())
    assert b"Secret" not in kept and series_uid(1).encode() not in kept


@pytest.mark.parametrize(
    ("header", "keys", "match"),
    [
        ("case", ["1", "2", "3/", "4", "case5", "case6_0000"], None),
        ("path", ["images/1", "2", "3", "4", "case5.nii.gz", "case6"], None),
        ("series", [series_uid(k) for k in range(1, 5)], {"SeriesInstanceUID": "series"}),
    ],
)
def test_a_table_names_volumes(project, header, keys, match):
    for number, folder in enumerate(["1", "2", "3", "4/CT"], 1):
        write_series(project.images / folder, body(number), number)
    write_series(project.images / "3" / "later", body(7), 3)
    write_nifti(project.images / "case5.nii.gz", body(5))
    write_nifti(project.images / "case6_0000.nii.gz", body(6))
    project.label(*(f"{key},{'ab'[k % 2]}" for k, key in enumerate(keys)), header=f"{header},label")
    project.configure(
        images={"source": "images", "volumes": True},
        labels={"file": "labels.csv"} | ({"match": match} if match else {}),
        model={"classifier": "nearest-mean"},
    )
    assert project.run()["classes"] == ({"a": 3, "b": 2} if match else {"a": 4, "b": 3})


def init(folder, *options):
    job = folder / "new.toml"
    said = cli("init", job, "--images", folder / "images", *options).out
    table = tomllib.loads(job.read_text())
    job.unlink()
    del table["store"], table["images"]["source"]
    return table, said


def test_init_proposes_volumes_with_their_masks(tmp_path):
    for k in range(4):
        paths = write_series(tmp_path / "images" / f"case{k}", body(k), k)
        write_nifti(tmp_path / "masks" / f"case{k}.nii.gz", INSIDE)
    job, said = init(tmp_path)
    assert job == {"recipe": "radiomics", "images": {"volumes": True, "masks": "masks"}}
    assert "Volumes: 4." in said and "case0  6 slices  mask case0.nii.gz\n" in said

    table = tmp_path / "labels.csv"
    table.write_text("Subject,grade\n" + "".join(f"case{k},{'ab'[k % 2]}\n" for k in range(4)))
    labels = {"file": "labels.csv", "path_column": "Subject", "label_column": "grade"}
    assert init(tmp_path)[0]["labels"] == labels
    table.write_text(f"path,label\ncase3/{paths[0].name},a\ncase3/{paths[1].name},b\n")
    assert init(tmp_path)[0]["images"] == {}
    table.unlink()
    assert init(tmp_path, "--no-volumes")[0]["images"] == {}
    for path in tmp_path.glob("images/*/IM[12]"):  # Slices that were picked are no volumes.
        path.unlink()
    assert init(tmp_path)[0]["images"] == {}


def test_init_tells_the_folders_of_cases_from_those_of_classes(tmp_path):
    for k in range(4):
        for name in ("image", "mask"):
            write_nifti(tmp_path / "cases" / "images" / f"p{k}" / f"{name}.nii.gz", INSIDE)
        write_nifti(tmp_path / "classes" / "images" / "ab"[k % 2] / f"{k}.nii.gz", INSIDE)
    images = {"volumes": True, "masks": "images"}
    assert init(tmp_path / "cases")[0] == {"recipe": "radiomics", "images": images}
    job = {"recipe": "default", "images": {"volumes": True}, "labels": {"folders": True}}
    assert init(tmp_path / "classes")[0] == job
