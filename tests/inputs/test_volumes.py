"""Volumes from each format: their values, orientation, spacing and limits."""

import gzip
import time
import tracemalloc

import boto3
import nibabel
import nrrd
import numpy as np
import pytest
import tifffile
import zarr
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from scipy.spatial.transform import Rotation

from tests.inputs.samples import GRAY, dicom, item, only
from tests.support.series import body, write_series
from tests.support.volumes import (
    TURNS,
    WRITERS,
    Scan,
    frame_group,
    write_frames,
    write_nifti,
    write_nrrd,
)
from texture_core import read_images
from texture_core.errors import ImageError, UsageError
from texture_core.features import Grid
from texture_core.inputs.images.reading import open_image
from texture_core.inputs.options import ReadOptions
from texture_core.inputs.sources.opening import open_source
from texture_core.locations import split_s3

CT = body(0)
SCAN, GRID = Scan(CT), Grid((2.5, 0.8, 0.7))
CELLS = np.random.default_rng(1).integers(300, 60000, (2, 5, 3, 20, 24)).astype(np.uint16)
"""Time points, slices, channels, rows and columns."""


def volume(path, **options):
    return only(path, volumes=True, **options)


def assert_is(plane, values, grid):
    assert_array_equal(plane.pixels, values, strict=True)
    assert plane.pixels.flags.c_contiguous
    assert plane.grid == grid


@pytest.mark.parametrize("name", WRITERS)
def test_the_order_and_direction_of_a_files_axes_change_nothing(tmp_path, name):
    for turn in TURNS[::5] if name == "a.dcm" else TURNS:
        assert_is(volume(WRITERS[name](tmp_path / name, SCAN.turned(*turn))), CT, GRID)


def test_a_series_of_files_is_the_same_volume(tmp_path):
    with open_image(list(map(str, write_series(tmp_path, CT))), ReadOptions(volumes=True)) as image:
        assert_is(image.read(0), CT, GRID)


@pytest.mark.parametrize(
    "sides", [(3.3, 0.703125, 0.703125), (1, 1, 1), (0.45, 1.171875, 1.171875)]
)
def test_an_oblique_scan_is_the_same_from_every_format(tmp_path, sides):
    random = np.random.default_rng(2)
    halfway = [Rotation.from_euler(axis, 45, degrees=True) for axis in "xyz"]
    for rotation in [*halfway, *Rotation.from_rotvec(random.normal(size=(3, 3)))]:
        scan = Scan(CT, rotation.apply(np.diag(sides)[:, ::-1]))
        first, *others = (
            volume(write(tmp_path / name, scan.turned(*TURNS[random.integers(48)])))
            for name, write in WRITERS.items()
        )
        assert sorted(first.grid.spacing) == sorted(sides)
        for other in others:
            assert_is(other, first.pixels, first.grid)


@pytest.mark.parametrize(
    ("steps", "spacing"),
    [
        ([[0, 4, 0], [0, 0, -1], [1, 0, 0]], (4, 1, 1)),  # coronal: the head up, the left right
        ([[-4, 0, 0], [0, 0, -1], [0, 1, 0]], (4, 1, 1)),  # sagittal: the nose on the left
        ([[0, 0, 0.5], [0, 1, 0], [1, 0, 0]], (0.5, 1, 1)),  # axial, since no axis is thick
        ([[0, 1, 3], [0, 1, 0], [1, 0, 0]], (3, 1, 1)),  # a tilted gantry
    ],
)
def test_a_slice_looks_as_a_viewer_shows_it(tmp_path, steps, spacing):
    scan = Scan(CT, np.array(steps, float)).turned((2, 0, 1), (-1, 1, -1))
    assert_is(volume(write_nifti(tmp_path / "a.nii", scan)), CT, Grid(spacing))


def test_without_volumes_the_upright_slices_are_planes(tmp_path):
    scan = Scan(CT, np.diag([0.8, 0.8, 2.5])[::-1]).turned((1, 2, 0), (-1, -1, 1))
    for path in (write_nifti(tmp_path / "a.nii.gz", scan), write_nrrd(tmp_path / "a.nrrd", scan)):
        planes = list(read_images(path))
        assert_array_equal([plane.pixels for plane in planes], CT)
        assert [(plane.index, plane.grid) for plane in planes] == [
            (k, Grid((0.8, 0.8))) for k in range(6)
        ]
    oblong = [write(tmp_path / name, SCAN) for name, write in WRITERS.items() if name != "a.dcm"]
    framed = next(read_images(write_frames(tmp_path / "a.dcm", SCAN, range(6))))
    for path in oblong:
        assert_is(next(read_images(path)), framed.pixels, framed.grid)


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("a.nii", nibabel.Nifti2Image),
        ("a.nii.gz", nibabel.Nifti2Image),
        ("a.hdr", nibabel.Nifti1Pair),
        ("a.hdr.gz", nibabel.Nifti2Pair),
    ],
)
def test_kinds_of_nifti(tmp_path, name, kind):
    assert_is(volume(write_nifti(tmp_path / name, SCAN, kind)), CT, GRID)
    assert not [plane for data in tmp_path.glob("*.img*") for plane in read_images(data)]


def test_the_fields_of_a_nifti_header(tmp_path):
    scan, path = SCAN.turned((0, 2, 1), (1, -1, 1)), tmp_path / "a.nii"
    header = nibabel.Nifti1Header(endianness=">")
    stored = ((scan.values.T + 1000) * 2)[..., None, None]
    image = nibabel.Nifti1Image(stored, None, header, dtype=np.uint16)
    image.set_qform(np.diag([1e-3, 1e-3, 1e-3, 1]) @ scan.affine, 1)
    image.header.set_xyzt_units("meter")
    image.header.set_slope_inter(0.5, -1000)
    image.header.extensions.append(nibabel.nifti1.Nifti1Extension("comment", b"secret"))
    nibabel.save(image, path)
    assert_is(volume(path), CT, GRID)


@pytest.mark.parametrize("kind", [nibabel.Nifti1Pair, nibabel.AnalyzeImage])
def test_a_volume_that_lies_nowhere_keeps_its_axes(tmp_path, kind):
    image = kind(CT.T, None)
    image.header.set_zooms((3, 0.8, 0.7))
    nibabel.save(image, tmp_path / "a.hdr")
    assert_is(volume(tmp_path / "a.hdr"), CT, Grid((0.7, 0.8, 3)))


def test_time_points_are_numbered_and_vectors_are_channels(tmp_path):
    both = Scan(np.stack([CT, CT + 1]))
    ways = np.vstack([[np.nan] * 3, SCAN.steps[::-1]])
    header = {"space directions": ways, "kinds": ["list", "domain", "domain", "domain"]}
    last = Scan(np.moveaxis(both.values, 0, -1))
    for path in (
        write_nifti(tmp_path / "a.nii.gz", both),
        write_nrrd(tmp_path / "a.nrrd", last, **header),
    ):
        planes = list(read_images(path, volumes=True))
        assert [plane.index for plane in planes] == [0, 1]
        assert_is(planes[1], CT + 1, GRID)
        assert len(list(read_images(path))) == 12
    header["kinds"][0] = "vector"
    for path in (
        write_nifti(tmp_path / "b.nii", Scan(both.values[:, None])),
        write_nrrd(tmp_path / "b.nrrd", last, **header),
    ):
        assert_is(volume(path, channel=[1, 0]), both.values[::-1], GRID)


@pytest.mark.parametrize(
    ("name", "header"),
    [
        ("a.nrrd", {"encoding": "raw", "space": "right-anterior-superior"}),
        ("a.nrrd", {"encoding": "bzip2", "space": "RAS"}),
        ("a.nrrd", {"encoding": "ascii"}),
        ("a.nhdr", {"encoding": "raw"}),
        ("a.nhdr", {"encoding": "gzip"}),
    ],
)
def test_kinds_of_nrrd(tmp_path, name, header):
    scan = Scan(CT.astype(">i2")).turned((1, 0, 2), (1, 1, -1))
    assert_is(volume(write_nrrd(tmp_path / name, scan, **header)), CT, GRID)


def test_a_change_to_a_data_file_is_one_to_its_header(tmp_path):
    def signature():
        source = open_source(str(tmp_path), masks=str(tmp_path), options=ReadOptions(volumes=True))
        (file,) = (one for one in source.list("", None, 9).files if one.name == "a.nhdr")
        assert file.mask == "a_mask.hdr"
        return file.signature

    write_nrrd(tmp_path / "a.nhdr", SCAN, encoding="raw")
    write_nifti(tmp_path / "a_mask.hdr", SCAN, nibabel.Nifti1Pair)
    header = tmp_path / "a.nhdr"
    header.write_text(header.read_text().replace("a.raw", "voxels.raw"))
    (tmp_path / "a.raw").rename(tmp_path / "voxels.raw")
    seen = {signature()}
    for name in ("voxels.raw", "a_mask.img"):
        (tmp_path / name).write_bytes(b"")
        seen.add(signature())
    assert len(seen) == 3


def test_a_zarr_array_as_the_source_is_one_volume(tmp_path):
    zarr.save(tmp_path / "a.zarr", CT)
    source = open_source(str(tmp_path / "a.zarr"), options=ReadOptions(volumes=True))
    (file,) = source.list("", None, 9).files
    with source.open(file) as found:
        assert_is(found.read(0), CT, Grid((1, 1, 1)))


def test_volumes_on_s3(tmp_path, bucket):
    scan, (name, prefix), client = SCAN.turned(*TURNS[29]), split_s3(bucket), boto3.client("s3")
    paths = [write_nrrd(tmp_path / "a.nhdr", scan), write_nrrd(tmp_path / "b.nrrd", scan)]
    paths += [write_nifti(tmp_path / own, scan) for own in ("c.nii", "d.nii.gz")]
    for path in tmp_path.iterdir():
        client.upload_file(str(path), name, f"{prefix}/{path.name}")
    for path in paths:
        assert_is(volume(f"{bucket}/{path.name}"), CT, GRID)


def test_a_flat_nrrd_and_one_with_only_spacings(tmp_path):
    path = str(tmp_path / "a.nrrd")
    nrrd.write(path, CT.T, {"spacings": [700, 800, 2500], "units": ["um"] * 3})
    assert_is(volume(path), CT, GRID)
    nrrd.write(path, CT[0].T, {"space dimension": 2, "space directions": np.eye(2) / 2})
    assert_is(only(path), CT[0], Grid((0.5, 0.5)))


@pytest.mark.parametrize("name", ["../secret.raw", "{}/secret.raw", "secret.raw", "s3://b/secret"])
def test_a_data_file_must_be_in_its_headers_folder(tmp_path, name):
    (tmp_path / "secret.raw").write_bytes(bytes(8))
    (tmp_path / "scans").mkdir()
    fields = "NRRD0004\ntype: uchar\ndimension: 3\nsizes: 2 2 2\nencoding: raw\ndata file: "
    (tmp_path / "scans/a.nhdr").write_text(fields + name.format(tmp_path) + "\n")
    with pytest.raises(ImageError, match=r"its data file is (outside|missing)") as error:
        volume(tmp_path / "scans/a.nhdr")
    assert "secret" not in str(error.value)


@pytest.mark.parametrize(
    ("last", "dtype"),
    [
        *((200, "u1"), (-1, "i2"), (40000, "u2"), (70000, "i4")),
        *((0.5, "f4"), (0.1, "f8"), (2**40 + 1, "f8")),
    ],
)
def test_the_type_is_the_narrowest_that_is_exact(tmp_path, last, dtype, monkeypatch):
    monkeypatch.setattr("texture_core.inputs.images.volumes.volume._WIDENED_AT_ONCE", 100)
    values = abs(CT) % 200.0
    values[2, 0, 0], values[-1, -1, -1] = min(abs(last), 300), last
    plane = volume(write_nifti(tmp_path / "a.nii", Scan(values).turned((0, 2, 1), (1, 1, -1))))
    assert plane.pixels.dtype == dtype
    assert_array_equal(plane.pixels, values)


def test_nan_and_padding_leave_the_mask(tmp_path):
    hole = CT > 1400
    hole[0] = True
    padded = Scan(np.where(hole, 3000, CT))
    for path in (
        write_nifti(tmp_path / "a.nii", Scan(np.where(hole, np.nan, CT))),
        write_frames(tmp_path / "a.dcm", padded, PixelPaddingValue=4024),
    ):
        plane = volume(path)
        assert_is(plane, np.where(hole, CT[~hole].min(), CT), GRID)
        assert_array_equal(plane.mask, ~hole)


def test_the_time_points_of_multiframe_dicom(tmp_path):
    groups = [frame_group(SCAN, k) for k in range(6) for _ in range(2)]
    for k, group in enumerate(groups):
        group.FrameContentSequence = [item(TemporalPositionIndex=2 - k % 2)]
    frames = np.stack([CT + 1, CT], axis=1).reshape(12, 20, 24)
    path = dicom(tmp_path / "a.dcm", frames, PerFrameFunctionalGroupsSequence=groups)
    for plane, values in zip(read_images(path, volumes=True), (CT, CT + 1), strict=True):
        assert_is(plane, values, GRID)


def test_frames_that_are_no_even_stack(tmp_path):
    path = tmp_path / "a.dcm"
    for order, cause in (([0, 1, 2, 4, 5], "slice is missing"), ([0, 1, 1, 2], "slice is doubled")):
        with pytest.raises(ImageError, match=cause):
            volume(write_frames(path, SCAN, order))
    with pytest.raises(ImageError, match="how far apart its frames lie"):
        volume(dicom(path, CT))
    assert_is(volume(dicom(path, CT, PixelSpacing=[0.8, 0.7], SpacingBetweenSlices=2.5)), CT, GRID)


def write_cells(path, kind):
    if kind == "imagej":
        metadata = {"axes": "TZCYX", "spacing": 2, "unit": "micron"}
        tifffile.imwrite(path, CELLS, imagej=True, resolution=(2, 4), metadata=metadata)
    elif kind == "ome":
        sizes = {"PhysicalSizeX": 0.5, "PhysicalSizeY": 0.25, "PhysicalSizeZ": 2000}
        metadata = {"axes": "ZCTYX", "PhysicalSizeZUnit": "nm", **sizes}
        values = CELLS.transpose(1, 2, 0, 3, 4)
        tifffile.imwrite(path, values, ome=True, photometric="minisblack", metadata=metadata)
    else:
        axes = [{"name": "t", "type": "time"}, {"name": "c", "type": "channel"}]
        axes += [{"name": name, "type": "space", "unit": "micrometer"} for name in "zyx"]
        scale = [{"type": "scale", "scale": [1, 1, 2, 0.25, 0.5]}]
        levels = [{"path": name, "coordinateTransformations": scale} for name in "01"]
        ome = {"multiscales": [{"axes": axes, "datasets": levels}]}
        group, values = zarr.open_group(path, attributes={"ome": ome}), CELLS.swapaxes(1, 2)
        group["0"], group["1"] = values, values[:, :, ::2, ::2, ::2]
    return path


@pytest.mark.parametrize("kind", ["imagej", "ome", "zarr"])
def test_a_microscopes_z_stacks(tmp_path, kind):
    path = write_cells(tmp_path / "a", kind)
    for plane, values in zip(read_images(path, volumes=True, channel=[2, 0]), CELLS, strict=True):
        assert_is(plane, values[:, [2, 0]].swapaxes(0, 1), Grid((0.002, 0.00025, 0.0005)))
    assert next(read_images(path, channel=0)).grid == Grid((0.00025, 0.0005))


def test_a_level_and_max_side_widen_the_spacing(tmp_path):
    path = write_cells(tmp_path / "a", "zarr")
    plane = next(read_images(path, volumes=True, channel=1, level=1))
    assert_is(plane, CELLS[0, ::2, 1, ::2, ::2], Grid((0.004, 0.0005, 0.001)))
    assert next(read_images(path, channel=1, level=1)).grid == Grid((0.0005, 0.001))
    small, flat = (next(read_images(path, volumes=v, channel=1, max_side=6)) for v in (True, False))
    assert (small.grid, flat.grid) == (Grid((0.002, 0.001, 0.002)), Grid((0.001, 0.002)))
    assert_array_equal(small.pixels[0], flat.pixels)


def test_a_lesions_centre_is_in_voxels_of_the_full_resolution(tmp_path):
    path, labels = write_cells(tmp_path / "a", "zarr"), np.zeros((5, 20, 24), np.uint8)
    labels[2:4, 4:8, 10:14] = 1
    np.save(mask := tmp_path / "mask.npy", labels)
    for level in (0, 1):
        found = read_images(path, mask=mask, volumes=True, objects=True, channel=1, level=level)
        part = next(found).part
        assert (part.z, part.y, part.x) == (2.5, 5.5, 11.5)


def test_plain_pages_are_slices_and_a_picture_is_one(tmp_path):
    colours = np.moveaxis(CELLS[0] >> 8, 1, -1).astype(np.uint8)
    colours[[0, 3]] = colours[[0, 3], :, :, :1]  # gray pages among coloured ones
    first, *others = map(Image.fromarray, colours)
    first.save(tmp_path / "a.tif", save_all=True, append_images=others, dpi=(300, 300))
    plane = volume(tmp_path / "a.tif")
    assert_array_equal(plane.colour, np.moveaxis(colours, -1, 0))
    assert_allclose(plane.pixels, colours @ [0.299, 0.587, 0.114], rtol=1e-5)
    assert plane.grid == Grid((1, 1, 1))
    Image.fromarray(GRAY).save(tmp_path / "a.png", dpi=(96, 96))
    assert_is(volume(tmp_path / "a.png"), GRAY[None], Grid((1, 1, 1)))
    tifffile.imwrite(tmp_path / "b.tif", GRAY, imagej=True, metadata={"unit": "inch"})
    assert [next(read_images(path)).grid for path in tmp_path.iterdir()] == [None] * 3


def test_a_planes_grid_follows_its_pixels(tmp_path):
    path = dicom(tmp_path / "a.dcm", GRAY, PixelSpacing=[1.0, 0.5])
    assert only(path).grid == Grid((0.5, 0.5))
    assert only(path, max_side=40).grid == Grid((1, 1))
    assert only(dicom(path, GRAY, PixelAspectRatio=[2, 1])).grid is None
    tifffile.imwrite(path, GRAY, imagej=True, resolution=(4, 4), metadata={"unit": "mm"})
    assert list(read_images(path, tile=32))[1].grid == Grid((0.25, 0.25), (0, 32), GRAY.shape)


def test_arrays(tmp_path):
    options, inside = ReadOptions(volumes=True), CT > 0
    with open_image(CT, options, mask=inside, spacing=GRID.spacing) as image:
        assert_is(image.read(0), CT, GRID)
        assert_array_equal(image.read(0).mask, inside)
    channels = np.ma.masked_array([CT, CT], [~inside, inside & False])
    with open_image(channels, options, all_channels=True) as image:
        assert_is(image.read(0), channels.data, Grid((1, 1, 1)))
        assert_array_equal(image.read(0).mask, inside)
    path = write_nifti(tmp_path / "a.nii", SCAN.turned((0, 1, 2), (1, -1, 1)))
    with pytest.raises(ImageError, match="which way"), open_image(str(path), options, mask=inside):
        pass


def test_a_file_for_each_channel(tmp_path):
    files = {name: str(write_nifti(tmp_path / f"{name}.nii", SCAN)) for name in ("t1", "t2")}
    options = ReadOptions(volumes=True, channel=("t1", "t2"))
    with open_image(files, options) as image:
        assert_is(image.read(0), np.stack([CT, CT]), GRID)
    write_nifti(files["t2"], SCAN._replace(origin=SCAN.origin + 3))
    with pytest.raises(ImageError, match="t2 lie elsewhere"), open_image(files, options):
        pass


def test_a_volume_is_not_tiled():
    with pytest.raises(UsageError, match="tiles"):
        read_images("a.nii", volumes=True, tile=32)


@pytest.mark.parametrize("volumes", [True, False])
def test_a_volume_over_the_limit_is_refused_from_its_header(tmp_path, volumes):
    header = nibabel.Nifti1Header()
    header.set_data_shape((4000, 4000, 4000))
    (tmp_path / "a.nii.gz").write_bytes(gzip.compress(header.binaryblock + bytes(1 << 20)))
    fields = b"NRRD0004\ntype: uchar\ndimension: 3\nsizes: 4000 4000 4000\nencoding: gzip\n\n"
    (tmp_path / "a.nrrd").write_bytes(fields + gzip.compress(bytes(1 << 20)))
    for path in tmp_path.iterdir():
        with pytest.raises(ImageError, match=r"4000 x 4000 x 4000 voxels is over the limit of 400"):
            next(read_images(path, volumes=volumes))


def test_no_more_is_inflated_than_the_header_promises(tmp_path):
    path = write_nifti(tmp_path / "a.nii.gz", SCAN)
    path.write_bytes(path.read_bytes() + gzip.compress(bytes(1 << 24)) * 200)
    start = time.process_time()
    assert_is(volume(path), CT, GRID)
    assert time.process_time() - start < 1


@pytest.mark.parametrize("name", ["a.nii", "a.nii.gz", "a.nrrd"])
def test_damage_is_an_error_that_quotes_nothing(tmp_path, name):
    path = tmp_path / name
    write_nrrd(path, SCAN, content="secret") if name == "a.nrrd" else write_nifti(path, SCAN)
    whole, random = path.read_bytes(), np.random.default_rng(3)
    for length in (0, 9, 200, 400, len(whole) // 2, len(whole) - 1):
        path.write_bytes(whole[:length])
        with pytest.raises(ImageError, match="export it again"):
            volume(path)
    causes = []
    for _ in range(150):
        changed = np.frombuffer(whole, np.uint8).copy()
        changed[random.integers(4, 420, 2)] = random.integers(256, size=2)
        path.write_bytes(changed)
        try:
            list(read_images(path, volumes=True, mask=path))
        except ImageError as error:
            causes.append(str(error))
    assert causes
    assert not [cause for cause in causes if "secret" in cause]


def test_a_volume_is_held_once(tmp_path):
    values = np.tile(CT, (12, 10, 10))
    scan = Scan(values.astype(np.float32)).turned((2, 1, 0), (-1, 1, -1))
    path = write_nifti(tmp_path / "a.nii", scan)
    tracemalloc.start()
    try:
        plane = volume(path)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert_is(plane, values, GRID)
    assert peak < 1.15 * values.nbytes
