"""NumPy files, Zarr and OME-Zarr."""

import json
import tracemalloc

import numpy as np
import pytest
import tifffile
import zarr
from numpy.testing import assert_allclose, assert_array_equal
from pydicom import uid

from tests.inputs.samples import GRAY, LUMINANCE, RGB, WORDS, dicom, only, planes, stack
from texture_core.errors import ImageError
from texture_core.inputs.images.formats import axes
from texture_core.inputs.images.formats.zarr import checking_chunks
from texture_core.inputs.images.reading import read_images


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("run", [50, 1 << 21], ids=["in runs", "at once"])
def test_npy_axes(tmp_path, monkeypatch, order, run):
    monkeypatch.setattr(axes, "_RUN_VALUES", run)
    monkeypatch.setattr(axes, "_SLAB_BYTES", 2 * WORDS.nbytes)

    def read(array, **options):
        np.save(tmp_path / "a.npy", np.asarray(array, order=order))
        return planes(tmp_path / "a.npy", **options)

    assert_array_equal(read(WORDS.astype(">u2")), [WORDS], strict=True)
    assert_array_equal(read(stack(3)), stack(3))
    assert_array_equal(read(stack(6).reshape(2, 3, 40, 56)), stack(6))
    assert_array_equal(read(stack(5)[..., None]), stack(5))
    assert_allclose(read([RGB, RGB[::-1]]), [LUMINANCE, LUMINANCE[::-1]], atol=1e-4)
    assert_allclose(read(np.dstack([RGB, GRAY * 0 + 255])), [LUMINANCE], atol=1e-4)
    assert_array_equal(read(np.dstack(list(stack(4))), channel=3), stack(4)[3:])
    with pytest.raises(ImageError, match="4 channels"):
        read(np.dstack(list(stack(4))))
    assert len(read(np.arange(9))) == 0


@pytest.mark.parametrize("dtype", [object, complex, str])
def test_npy_of_other_things_is_refused(tmp_path, dtype):
    np.save(tmp_path / "a.npy", GRAY.astype(dtype))
    with pytest.raises(ImageError, match="not intensities"):
        planes(tmp_path / "a.npy")


def ome_image(group, pixels, names, **extra):
    group.create_array("full", data=pixels)
    group.create_array("half", data=pixels[..., ::2, ::2])
    pyramid = {
        "axes": [{"name": n} for n in names],
        "datasets": [{"path": "full"}, {"path": "half"}],
    }
    describe(group, multiscales=[pyramid], **extra)


def describe(group, **ome):
    group.attrs.update({"ome": ome} if group.metadata.zarr_format == 3 else ome)


@pytest.fixture(params=[2, 3], ids=["0.4", "0.5"])
def root(request, tmp_path):
    return zarr.create_group(tmp_path, zarr_format=request.param)


def test_ome_zarr_channels_levels_and_labels(tmp_path, root):
    pixels = stack(12).reshape(2, 2, 3, 40, 56)
    ome_image(root, pixels, "tczyx", omero={"channels": [{"label": "DAPI"}, {"label": "GFP"}]})
    ome_image(root.create_group("labels").create_group("cells"), GRAY, "yx")
    assert_array_equal(planes(tmp_path, channel="GFP"), pixels[:, 1].reshape(6, 40, 56))
    assert_array_equal(only(tmp_path / "labels" / "cells").pixels, GRAY)
    with pytest.raises(ImageError, match="DAPI"):
        planes(tmp_path)


def test_a_collection_is_read_in_numeric_order(tmp_path, root):
    describe(root, **{"bioformats2raw.layout": 3})
    (tmp_path / "OME").mkdir()
    for k, plane in enumerate(stack(11)):
        ome_image(root.create_group(str(k)), plane, "yx")
    assert_array_equal(planes(tmp_path), stack(11))


def test_a_plate_gives_every_field_and_misses_none(tmp_path, root):
    describe(root, plate={"wells": [{"path": "A/1"}, {"path": "B/1"}]})
    for row, fields in zip("AB", stack(4).reshape(2, 2, 40, 56), strict=True):
        well = root.create_group(row).create_group("1")
        describe(well, well={"images": [{"path": "0"}, {"path": "1"}]})
        for k, field in enumerate(fields):
            ome_image(well.create_group(str(k)), field, "yx")
    assert_array_equal(planes(tmp_path), stack(4))
    del root["B/1/0"]
    with pytest.raises(ImageError, match="missing"):
        planes(tmp_path)


def test_dimension_names_place_the_plane(tmp_path):
    data = stack(5).transpose(2, 1, 0)
    zarr.create_array(tmp_path, data=data, dimension_names=["x", "y", "z"], chunks=(16, 16, 2))
    assert_array_equal(planes(tmp_path), stack(5))


@pytest.mark.parametrize("keep", [0, 0.5])
@pytest.mark.parametrize(
    "options",
    [
        {"zarr_format": 2, "compressors": {"id": "blosc", "clevel": 0}},
        {"compressors": zarr.codecs.BloscCodec()},
        {"compressors": None},
        {"shards": (40, 56)},
    ],
    ids=["v2 blosc", "v3 blosc", "raw", "sharded"],
)
def test_a_cut_or_emptied_chunk_is_an_error(tmp_path, options, keep):
    zarr.create_array(tmp_path, data=WORDS, chunks=(20, 56), **options)
    assert_array_equal(only(tmp_path).pixels, WORDS)
    chunk = next(path for path in tmp_path.rglob("*0") if path.is_file())
    content = chunk.read_bytes()
    chunk.write_bytes(content[: int(keep * len(content))])
    with pytest.raises(ImageError, match="damaged Zarr"):
        planes(tmp_path)


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("a.npy", np.save),
        ("a.tif", tifffile.imwrite),
        (
            "z.tif",
            lambda path, data: tifffile.imwrite(path, data, compression="zstd", metadata=None),
        ),
        ("a.dcm", dicom),
        ("z.dcm", lambda path, data: dicom(path, data, uid.DeflatedExplicitVRLittleEndian)),
        ("a.zarr", lambda path, data: zarr.create_array(path, data=data, chunks=(1, 400, 560))),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_stack_is_never_held_whole(tmp_path, name, write):
    data = stack(64, np.tile(WORDS, (10, 10)))
    write(tmp_path / name, data)
    next(read_images(tmp_path / name))  # imports
    tracemalloc.start()
    try:
        count = sum(1 for _ in read_images(tmp_path / name))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert count == 64
    assert peak < data.nbytes / 6


def test_nested_chunks_that_the_metadata_does_not_declare(tmp_path):
    nested = {"name": "v2", "separator": "/"}
    path = tmp_path / "a.zarr"
    zarr.create_array(
        path, data=stack(2), chunks=(1, 20, 28), zarr_format=2, chunk_key_encoding=nested
    )
    metadata = json.loads((path / ".zarray").read_text())
    del metadata["dimension_separator"]
    (path / ".zarray").write_text(json.dumps(metadata))
    assert_array_equal(planes(path), stack(2))
    absent = []
    assert_array_equal(checking_chunks(zarr.open_array(path), absent.append)[...], stack(2))
    assert not absent


def pyramid(group, values, axes, **more):
    group.create_array("0", data=values)
    group.attrs["multiscales"] = [{"axes": axes, "datasets": [{"path": "0"}], **more}]


@pytest.mark.parametrize("named_in", ["attributes", "XML"])
def test_a_slides_label_and_macro_are_left_out(tmp_path, named_in):
    root = zarr.create_group(tmp_path / "a.zarr", attributes={"bioformats2raw.layout": 3})
    names = ["macro image", "", "label image"]
    for k, name in enumerate(names):
        more = {"name": name} if named_in == "attributes" else {}
        pyramid(root.create_group(str(k)), stack(3)[k], ["y", "x"], **more)
    if named_in == "XML":
        root.create_group("OME")
        images = "".join(f'<Image Name="{name}"/>' for name in names)
        (tmp_path / "a.zarr/OME/METADATA.ome.xml").write_text(f"<OME>{images}</OME>")
    assert_array_equal(planes(tmp_path / "a.zarr"), stack(3)[1:2])


@pytest.mark.parametrize("names", ["abcde", "tczij", "cszxw"])
def test_axes_go_by_their_types(tmp_path, names):
    kinds = ["time", "channel", "space", "space", "space"]
    described = [{"name": name, "type": kind} for name, kind in zip(names, kinds, strict=True)]
    values = stack(12).reshape(2, 3, 2, 40, 56)
    pyramid(zarr.create_group(tmp_path / "a.zarr"), values, described)
    assert_array_equal(planes(tmp_path / "a.zarr", channel=1), values[:, 1].reshape(4, 40, 56))
