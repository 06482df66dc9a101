"""Jobs, and the commands that take an image, on DICOM series."""

import tomllib
from itertools import cycle

import imagecodecs
import numpy as np
import pytest
from pydicom import uid
from scipy.spatial.transform import Rotation

from tests.support import volumes
from tests.support.families import Roughness
from tests.support.in_process import with_partitions_of
from tests.support.project import Project, cli, counts
from tests.support.series import body, series_uid, write_segmentation, write_series, write_slice
from texture_core import TextureFeatures, read_images
from texture_core.errors import ImageError, UsageError
from texture_core.inputs.images import formats
from texture_core.inputs.images.formats.dicom import slices, survey
from texture_core.inputs.options import ReadOptions
from texture_core.inputs.sources.given import read_plane
from texture_core.predicting.given import find

pytestmark = pytest.mark.usefixtures("in_process")
INSIDE = np.zeros(body(0).shape, bool)
INSIDE[1:5, 3:17, 4:20] = True


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


def write_nifti(path, values):
    """Where ``write_series`` puts them."""
    path.parent.mkdir(parents=True, exist_ok=True)
    return volumes.write_nifti(path, volumes.Scan(values.astype(np.int16)))


@pytest.mark.parametrize(
    "family",
    [
        {"approach": "3d"},
        {"approach": "3d", "spacing": 1.1, "interpolation": "cubic"},
        {"approach": "2d", "spacing": 2},
    ],
)
def test_one_volume_gives_the_same_values_from_every_format(project, family):
    oblique = Rotation.from_euler("xyz", [17, -23, 31], degrees=True).as_matrix()
    grids = {
        "axial": np.diag([0.68359375, 0.68359375, 3.27])[::-1],
        "isotropic": np.diag([1.3] * 3)[::-1],
        "oblique": np.diag([0.7, 0.8, 2.5])[::-1] @ oblique,
        "both": np.diag([0.9375] * 3)[::-1] @ oblique,
    }
    images = {"": volumes.write_slices, ".nii.gz": volumes.write_nifti, ".nrrd": volumes.write_nrrd}
    turns, masks = cycle(volumes.TURNS[::5]), list(volumes.MASK_WRITERS.items())
    inside = INSIDE & (body(1) > -700)
    (project.folder / "masks").mkdir()
    for k, (grid, steps) in enumerate(grids.items()):
        for j, (suffix, write) in enumerate(images.items()):
            scan, mask = (volumes.Scan(one, steps) for one in (body(k), inside.view(np.uint8)))
            write(project.images / f"{grid}-{j}{suffix}", scan.turned(*next(turns)))
            name, write_mask = masks[(k + j) % 3]
            write_mask(project.folder / f"masks/{grid}-{j}{name[1:]}", mask.turned(*next(turns)))
    project.configure(
        images={"source": "images", "masks": "masks", "volumes": True},
        features=[{"kind": "radiomics", "bins": 8, **family}],
        labels=None,
    ).run()
    rows = project.open().features().to_numpy().reshape(len(grids), len(images), -1)
    assert (rows == rows[:, :1]).all() and len(np.unique(rows[:, 0], axis=0)) == len(grids)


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
        (same,) = read_images(tmp_path / name, mask=marks, volumes=True)
        assert np.array_equal(same.pixels, copy.pixels) and np.array_equal(same.mask, copy.mask)
        row = TextureFeatures(Roughness(), volumes=True).transform([tmp_path / name], [marks])
        assert np.array_equal(row[0], copy.measure([Roughness()]))


def test_a_series_past_the_limit_is_refused_from_its_headers(tmp_path):
    for z in range(3):  # There are no such pixels to read.
        write_slice(tmp_path / f"{z}", body(0)[0], z, Rows=30_000, Columns=30_000)
    with pytest.raises(ImageError, match="limit"):
        read_plane(str(tmp_path), volumes=True)


def test_a_folder_that_is_given_is_its_series(tmp_path, monkeypatch):
    for number, (folder, prefix) in enumerate([("a", "A"), ("b", "A"), ("b", "B")]):
        write_series(tmp_path / folder, body(number), number, prefix)
    given = [tmp_path / "a", *sorted((tmp_path / "b").iterdir())]
    opened, open_binary = [], survey.open_binary
    monkeypatch.setattr(survey, "open_binary", lambda p, n: opened.append(p) or open_binary(p, n))
    found = find([(path, None) for path in given], ReadOptions(volumes=True))
    assert [one.prefix + one.name for one in found] == [
        f"{tmp_path}/{n}" for n in ("a", "b/A0", "b/B0")
    ]
    assert len(opened) <= 6 + 2 * 13  # the second folder's headers, once for each series
    with pytest.raises(UsageError, match=r"several DICOM series.*A0"):
        read_plane(str(tmp_path / "b"), volumes=True)


def test_a_night_reads_only_the_series_that_changed(project, monkeypatch):
    with_partitions_of(monkeypatch, 2)
    for k in range(5):
        write_series(project.images / "flat", body(k), k, "ABCDE"[k])
    write_series(project.images / "own", body(5), 5)
    project.table.pop("labels")
    project.configure(images={"source": "images", "volumes": True, "tags": ["Modality"]})
    assert project.run()["items"] == 6

    with monkeypatch.context() as patch:
        for module in (survey, slices, formats):
            patch.setattr(module, "open_binary", None)
        assert project.run()["extracted"] == 0

    write_slice(project.images / "flat" / "B9", body(9)[0], 15, 1)
    write_slice(project.images / "flat" / "D9", body(9)[0], 17.5, 3)
    assert counts(project.run("--allow-unreadable"), "changed", "extracted", "items") == (1, 1, 5)
    assert "missing" in project.open().errors()["cause"].item()
    with monkeypatch.context() as patch:
        patch.setattr(survey, "open_binary", None)
        project.run("--allow-unreadable")
    project.assert_as_fresh()
    kept = b"".join(path.read_bytes() for path in project.store.rglob("*") if path.is_file())
    assert b"Secret" not in kept and series_uid(1).encode() not in kept


def test_a_series_that_has_lost_its_end_is_not_taken_for_a_shorter_one(project):
    names = [f"{series}{z}" for series in ("own/", "flat/A", "flat/B", "new/") for z in range(4)]
    for k, name in enumerate(names):
        write_slice(project.images / name, body(k)[0], k % 4, k // 4)
    write_slice(project.images / "flat/B9", body(0)[0], 0, 2)  # doubled
    project.configure(images={"source": "images", "volumes": True}, labels=None)
    project.run("--allow-unreadable")
    for name in ("own/3", "flat/A0", "flat/B9", "new/3"):
        (project.images / name).unlink()
    for z in range(3):  # Another series may well be shorter.
        write_slice(project.images / f"new/{z}", body(20)[z], z, 9)
    for _ in range(2):
        project.run(status=3)
        store = project.open()
        assert store.errors()["cause"].str.contains("slice is missing").to_dict() == {
            "flat/A0": True,
            "own": True,
        }
        assert store.items()["depth"].to_dict() == {"flat/A0": 4, "flat/B0": 4, "new": 3, "own": 4}
    project.run("--allow-removal")
    project.assert_as_fresh()


def test_a_patients_series_and_a_padded_series_copy_stay_together(project):
    values, is_padding = body(0).clip(-1000, 0), np.hypot(*np.ogrid[-9.5:10, -11.5:12]) > 12
    values = np.where(is_padding, -1024, values)
    write_series(project.images / "a" / "series", values, 1, PixelPaddingValue=0)
    write_nifti(project.images / "a" / "copy.nii", values)
    write_series(project.images / "b", body(2), 2, PatientID="P1")  # directly in a class folder
    write_nifti(project.images / "b" / "other.nii", body(3))
    project.configure(images={"source": "images", "volumes": True}, model={"classifier": "linear"})
    assert project.run()["classes"] == {"a": 2, "b": 2}
    first, copy, second, other = map(
        project.open().item, ["a/series", "a/copy.nii", "b", "b/other.nii"]
    )
    assert first["picture"] == copy["picture"] != other["picture"]
    assert first["patient"] == second["patient"]


def test_without_volumes_slices_take_their_part_of_their_series_mask(project):
    for k, case in enumerate("ab"):
        write_series(project.images / case, body(k), k)
    write_nifti(project.folder / "masks/a.nii.gz", INSIDE)
    write_segmentation(project.folder / "masks/b.dcm", INSIDE, 1)
    project.configure(images={"source": "images", "masks": "masks"}, labels=None)
    assert project.run()["items"] == 8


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
