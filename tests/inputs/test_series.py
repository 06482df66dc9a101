"""Finding DICOM series, and the masks of volumes, in folders as users keep them."""

import errno
import shutil
from pathlib import Path

import boto3
import numpy as np
import pytest
from pydicom import uid

from tests.inputs.samples import dicom
from tests.support.series import body, series_uid, write_segmentation, write_series, write_slice
from texture_core.errors import ImageError
from texture_core.inputs.images.formats.dicom import survey
from texture_core.inputs.options import ReadOptions
from texture_core.inputs.sources.opening import open_source
from texture_core.locations import split_s3

BODY = body(0, (4, 6, 8))
CORONAL = [1, 0, 0, 0, 0, -1]


def source_at(folder, masks=None, include=(), **options):
    options = ReadOptions(**{"volumes": True} | options)
    return open_source(str(folder), masks=masks and str(masks), include=include, options=options)


def listed(folder, masks=None, before=None, **options):
    listing = source_at(folder, masks, **options).list("", None, 10_000, (before or {}).get)
    return {file.name: file for file in listing.files}


def series_in(folder, **options):
    files = listed(folder, **options).values()
    return {file.name: len(file.members.split("\n")) for file in files if file.members}


def read(folder, name, masks=None, **options):
    with source_at(folder, masks, **options).open(listed(folder, masks, **options)[name]) as found:
        return found.read(0)


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(b"content")


@pytest.fixture
def opened(monkeypatch):
    """The files whose headers are read."""
    paths, open_binary = [], survey.open_binary
    monkeypatch.setattr(survey, "open_binary", lambda p, n: paths.append(p) or open_binary(p, n))
    return paths


@pytest.fixture
def export(tmp_path):
    root = tmp_path / "export"
    write_series(root, BODY, 1)
    write_series(root / "a", BODY, 2, prefix="1.2.840.")
    write_series(root / "a" / "inner", BODY, 3)
    write_series(root / "a.b", BODY, 4)
    write_series(root / "two", BODY, 5, prefix="A")
    write_series(root / "two", BODY[:3], 6, prefix="B")
    touch(root, "a.nii.gz", "a/DICOMDIR", "a/notes.txt")
    return root


EXPORTED = {"export": 4, "a": 4, "a/inner": 4, "a.b": 4, "two/A0": 4, "two/B0": 3}


def test_a_series_is_named_by_its_folder_or_else_by_its_first_file(export):
    assert series_in(export) == EXPORTED
    assert listed(export).keys() - EXPORTED.keys() == {"a.nii.gz", "a/DICOMDIR", "a/notes.txt"}
    assert series_in(export, include=["B*"]) == {"two": 3}
    assert series_in(export / "two" / "B2") == {"B0": 3}
    assert series_in(export, volumes=False) == {}


def test_no_limit_or_range_cuts_a_series(export):
    source, whole = source_at(export), list(listed(export).values())
    for limit in (1, 2, 5):
        files, start = [], ""
        while start is not None:
            listing = source.list(start, None, limit)
            files, start = files + listing.files, listing.rest
        assert files == whole
    for cut in (*(file.name for file in whole), "IM2", "a/1.2.840.2", "two/A2", "two/B1"):
        assert source.list("", cut, 99).files + source.list(cut, None, 99).files == whole


def test_headers_are_read_only_where_a_folder_has_changed(export, opened):
    before = listed(export)
    opened.clear()
    assert listed(export, before=before) == before and not opened

    write_slice(export / "two" / "B3", BODY[3], 7.5, 6)
    after = listed(export, before=before)
    assert all("/two/" in path for path in opened) and after == listed(export)
    assert [name for name in after if after[name].signature != before[name].signature] == ["two/B0"]
    assert series_uid(6) not in str(after)

    for path in export.glob("two/A*"):
        path.unlink()
    assert "two" in listed(export, before=after)


def test_what_is_no_slice_stays_out_of_the_series(tmp_path):
    case = tmp_path / "case"
    write_series(case, BODY)
    for k in (0, 1):
        write_slice(case / f"scout{k}", BODY[0], k, 2, ImageType=["ORIGINAL", "", "LOCALIZER"])
        dicom(case / f"dose{k}", BODY[0], SeriesInstanceUID="1.5", Modality="CT")
    write_slice(case / "reference", BODY[0], 0, ImageOrientationPatient=CORONAL)
    write_slice(case / "timing", BODY[0], 0, 3)
    dicom(case / "protocol", BODY)
    write_segmentation(case / "drawn", BODY > 0)
    structures = {"SOPClassUID": uid.RTStructureSetStorage, "BitsAllocated": None}
    dicom(case / "contours", BODY[0], PixelData=None, **structures)
    (case / "LOCKFILE").touch()
    files = listed(tmp_path)
    assert series_in(tmp_path) == {"case": 4}
    kept = {name for name, file in files.items() if not file.aside}
    assert kept == {"case", "case/LOCKFILE"}


def test_slices_with_long_headers_are_found(tmp_path):
    write_series(tmp_path / "case", BODY, ICCProfile=bytes(50_000))
    assert np.array_equal(read(tmp_path, "case").pixels, BODY)


def test_a_tilted_gantry_gives_an_even_stack(tmp_path):
    write_series(tmp_path / "case", BODY, ImageOrientationPatient=[1, 0, 0, 0, 0.96, -0.28])
    assert read(tmp_path, "case").grid.spacing == (2.4, 0.8, 0.7)


def test_radiographs_that_share_a_series_stay_apart(tmp_path):
    for name in ("front", "side"):
        write_slice(tmp_path / name, BODY[0], 0, Modality="DX", ImagePositionPatient=None)
    assert list(listed(tmp_path)) == ["front", "side"]


def test_echoes_and_time_points_are_volumes_of_their_own(tmp_path):
    for echo in (1, 2):
        for time in (1, 2):
            tags = {"EchoTime": 10 * echo, "TemporalPositionIdentifier": time}
            write_series(tmp_path / "mr", BODY, prefix=f"e{echo}t{time}_", **tags)
    for z in range(4):  # A scanner may count acquisitions along one volume.
        write_slice(tmp_path / "ct" / f"{z}", BODY[z], z, AcquisitionNumber=z // 2)
        write_slice(tmp_path / "overlap" / f"{z}", BODY[z], z - z // 2, AcquisitionNumber=z // 2)
    echoes = {f"mr/e{e}t{t}_0": 4 for e in "12" for t in "12"}
    assert series_in(tmp_path) == {"ct": 4, "overlap": 4} | echoes


def test_a_bad_series_says_where_and_spares_its_neighbours(tmp_path):
    missing, doubled, cut, begun, sized, _ = (
        write_series(tmp_path, BODY, number, prefix) for number, prefix in enumerate("ABCDEF")
    )
    missing[2].unlink()
    write_slice(tmp_path / "B9", BODY[1], 2.5, 1, AcquisitionNumber=2)
    cut[3].write_bytes(cut[3].read_bytes()[:200])
    begun[3].write_bytes(b"")
    write_slice(sized[3], BODY[3, :4], 7.5, 4)
    causes = {
        "A": f"missing.*{missing[1].name}",
        "B": f"doubled.*{doubled[1].name}.*B9",
        "C": f"slice {cut[3].name}: damaged",
        "D": f"slice {begun[3].name}: the file is empty",
        "E": "differ in size",
    }
    for name in listed(tmp_path):
        if cause := causes.pop(name[0], None):
            with pytest.raises(ImageError, match=cause):
                read(tmp_path, name)
        else:
            read(tmp_path, name)
    assert not causes


@pytest.mark.parametrize("tags", [{"SliceThickness": 2.5}, {}])
@pytest.mark.parametrize(("count", "lost"), [(3, 1), (4, 1), (4, 2), (9, 1), (9, 7)])
def test_a_missing_or_doubled_slice_shows_in_a_short_series_too(tmp_path, count, lost, tags):
    def write(name, z):
        return write_slice(tmp_path / "a" / name, BODY[0], 2.5 * z, InstanceNumber=z + 1, **tags)

    paths = [write(f"IM{z}", z) for z in range(count)]
    again = write("again", lost)
    with pytest.raises(ImageError, match="a slice is doubled"):
        read(tmp_path, "a")
    again.unlink(), paths[lost].unlink()
    with pytest.raises(ImageError, match="a slice is missing"):
        read(tmp_path, "a")
    for z in (0, 1):
        write_slice(tmp_path / "pair" / f"{z}", BODY[0], 2.5 * z, InstanceNumber=z + 1, **tags)
    assert len(read(tmp_path, "pair").pixels) == 2


def test_a_slice_that_cannot_be_read_now_does_not_shorten_its_series(export, monkeypatch):
    before, open_binary = listed(export), survey.open_binary

    def failing(path, block):
        if path.endswith("B1") or "inner" in path:
            raise OSError(errno.EIO, "Input/output error")
        return open_binary(path, block)

    touch(export, "two/new", "a/inner/new")
    with monkeypatch.context() as patch:
        patch.setattr(survey, "open_binary", failing)
        listing = source_at(export).list("", None, 999, before.get)
    assert listing.fault_over("two/B0") and listing.fault_over("a/inner")
    assert {f.name for f in listing.files if f.members} == EXPORTED.keys() - {"two/B0", "a/inner"}


def test_series_on_s3(export, bucket):
    name, prefix = split_s3(bucket)
    client = boto3.client("s3")
    for path in filter(Path.is_file, export.rglob("*")):
        client.upload_file(str(path), name, f"{prefix}/{path.relative_to(export.parent)}")
    assert series_in(f"{bucket}/export") == EXPORTED
    assert np.array_equal(read(f"{bucket}/export", "a").pixels, read(export, "a").pixels)


LAYOUTS = [
    # The masks' folder, and each image with its mask. A final slash stands for a series.
    ("masks", {"c1/": "c1.nii.gz", "c1.2/": "c1.2.nii.gz", "c10.nrrd": "c10.nii.gz"}),
    ("masks", {"c1_0000.nii.gz": "c1.nii.gz", "c1_0001.nii.gz": "c1.nii.gz"}),
    ("masks", {"c1/": "c1_mask.nrrd", "c2.nii.gz": "c2.seg.nrrd", "c3/": "c3.dcm"}),
    ("masks", {"c1/study/CT/": "c1.nii.gz", "c2/image.nii.gz": "c2.nii.gz"}),
    ("masks", {"c1/": "c1/GTV.nii.gz", "c2/image.nii.gz": "c2/mask.nii.gz"}),
    ("masks", {"c1/2019/": "", "c1/2020/": "", "c1.nii": "c1.nii", "c1_2019.nii": ""}),
    ("masks", {"c1/": "", "c1_left/": "c1_left_mask.nii"}),
    ("images", {"b1_image.nrrd": "b1_label.nrrd", "p_PET_image.nii.gz": "p_PET_mask.nii.gz"}),
    ("images", {"c1/image.nii.gz": "c1/mask.nii.gz", "c2/imaging.nii": "c2/segmentation.nii"}),
    ("images", {"c/x_t1.nii": "c/x_seg.nii", "c/x_flair.nii": "c/x_seg.nii"}),
    ("images", {"volume-1.nii": "segmentation-1.nii", "volume-10.nii": "", "a_label_1.nii": ""}),
    ("images", {"c1/": "c1_mask.nii.gz", "c2/": "c2/mask.nrrd", "c3/DICOM/": "c3/c3_seg.nii"}),
    (
        "images",
        {"imagesTr/c1_0000.nii.gz": "labelsTr/c1.nii.gz", "imagesTr/c2/": "labelsTr/c2.nii"},
    ),
    ("images", {"c1/2 AX.nrrd": "c1/Segmentation-Segment_1-label.nrrd", "c2/CT/": "c2/GTV.nii"}),
    ("images", {"c1/2 AX.nrrd": "c1/liver.seg.nrrd", "c2/": "c2/liver_mask.nii.gz"}),
    ("masks", {"c1/2 AX.nrrd": "c1/liver.seg.nrrd", "c2/a.nii": "c2/tumor.nii"}),
    (
        "images",
        {
            "sub-1/sub-1_T1w.nii": "derivatives/a/sub-1/sub-1_label-lesion_mask.nii",
            "sub-2/sub-2_T1w.nii": "derivatives/sub-2/sub-2_T1w_seg.nii",
            "sub-2/sub-2_T2w.nii": "",
            "sub-3/sub-3_T1w_desc-clean.nii": "sub-3/sub-3_T1w_desc-clean_mask.nii",
            "sub-4/sub-4_T1w.nii": "sub-4/sub-4_label-lesion_mask.nii",
            "p5/normal.nii": "p5/normal_mask.nii",
            "p5/tumor.nii": "p5/tumor_mask.nii",
        },
    ),
]


@pytest.mark.parametrize(("masks", "pairs"), LAYOUTS)
def test_masks_are_found_as_users_keep_them(tmp_path, masks, pairs):
    for image, mask in pairs.items():
        if image.endswith("/"):
            write_series(tmp_path / "images" / image, BODY[:2])
        else:
            touch(tmp_path / "images", image)
        touch(tmp_path / masks, *filter(None, [mask]))
    files = listed(tmp_path / "images", tmp_path / masks).values()
    expected = {image.rstrip("/"): mask for image, mask in pairs.items()}
    assert {file.name: file.mask for file in files if not file.aside} == expected


def test_a_mask_that_may_be_another_scans_is_not_taken(tmp_path):
    touch(tmp_path, "a/ann.nii", "a/bob.nii", "a/cy_mask.nii", "b/p1.nii", "b/p2_mask.nii")
    touch(tmp_path, "c/t2.nii", "c/flair_mask.nii")
    assert not any(file.mask for file in listed(tmp_path, tmp_path).values())


def test_the_names_of_regions_hide_no_picture_and_no_scan_of_a_job_without_masks(tmp_path):
    touch(tmp_path, "a/1.png", "a/tumor.png", "a/liver_mask.png", "a/Segmentation-a-label.png")
    touch(tmp_path, "derivatives/sub-1/sub-1_label-a_mask.png")
    assert not any(file.aside for file in listed(tmp_path, tmp_path, volumes=False).values())
    touch(tmp_path, "b/normal.nii", "b/tumor.nii")
    assert not listed(tmp_path)["b/tumor.nii"].aside


@pytest.mark.parametrize(
    ("masks", "place"),
    [("masks", "any/{}"), ("images", "{}/CT/x"), ("images", "{}/300-ROI/1-1.dcm")],
)
def test_a_segmentation_finds_the_series_that_it_names(tmp_path, opened, masks, place):
    images, masks = tmp_path / "images", tmp_path / masks
    for number in (1, 2, 3):
        write_series(images / f"p{number}" / "CT", BODY, number)
    for number in (1, 2):
        write_segmentation(masks / place.format(f"p{number}"), BODY > 0, number)
    before = listed(images, masks)
    found = [file.mask for file in before.values() if file.members]
    assert found == [place.format("p1"), place.format("p2"), ""]
    opened.clear()
    assert listed(images, masks, before) == before and not opened

    first = masks / place.format("p1")
    shutil.copy(first, first.with_name("again"))
    after = listed(images, masks, before)
    assert "several masks" in after["p1/CT"].problem
    assert after["p2/CT"].signature == before["p2/CT"].signature
