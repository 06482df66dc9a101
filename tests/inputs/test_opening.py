"""Opening a file apart from decoding it, a plane's colours, and faults that pass."""

import errno
import io
import itertools

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from pydicom import uid

from tests.inputs.samples import GRAY, INSIDE, RGB, dicom, item, only, planes, stack
from texture_core.inputs.images import formats
from texture_core.inputs.images.guards import decoding
from texture_core.inputs.images.reading import open_image
from texture_core.inputs.options import ReadOptions


def page_by_page(**options):
    def write(path, values):
        with tifffile.TiffWriter(path) as tiff:
            for plane in values:
                tiff.write(plane, **options)

    return write


STACKS = {
    "plain pages": page_by_page(metadata=None),
    "described pages": page_by_page(metadata=None, description="a note", compression="zlib"),
    "shaped pages": page_by_page(),
    "shaped": lambda path, values: tifffile.imwrite(path, values, compression="zlib"),
    "OME": lambda path, values: tifffile.imwrite(path, values, ome=True, metadata={"axes": "ZYX"}),
    "DICOM": lambda path, values: dicom(path, values, ReferencedStudySequence=[item(Rows=1)]),
    "deflated DICOM": lambda path, values: dicom(path, values, uid.DeflatedExplicitVRLittleEndian),
}


@pytest.mark.parametrize("form", STACKS)
def test_planes_and_masks_in_any_order_without_parsing_every_page(tmp_path, monkeypatch, form):
    path, mask = tmp_path / "image", tmp_path / "mask.npy"
    STACKS[form](path, stack(40))
    np.save(mask, stack(40, INSIDE))
    parsed, parse = [], tifffile.TiffPage.__init__
    monkeypatch.setattr(
        tifffile.TiffPage, "__init__", lambda *a, **k: parsed.append(parse(*a, **k))
    )
    with open_image(str(path), ReadOptions(), mask=str(mask)) as image:
        assert image.count == 40
        for position in (37, 2, 37):
            plane = image.read(position)
            assert plane.index == position
            assert_array_equal(plane.pixels, stack(40)[position])
            assert_array_equal(plane.mask, stack(40, INSIDE)[position])
        with pytest.raises(IndexError):
            image.read(40)
    assert len(parsed) < 10


@pytest.mark.parametrize("mode", ["RGB", "RGBA", "P"])
def test_colours_are_upright_and_reduced_with_the_plane(tmp_path, mode):
    exif, path = Image.Exif(), tmp_path / "a.png"
    exif[274] = 6
    picture = Image.fromarray(RGB).convert(mode)
    picture.save(path, exif=exif)
    expected = np.rot90(np.asarray(picture.convert("RGB")), -1).transpose(2, 0, 1)
    assert_array_equal(only(path).colour, expected, strict=True)
    assert only(path).colour.flags.c_contiguous
    small = only(path, max_side=14).colour
    assert small.dtype == np.uint8
    assert_allclose(small, expected.reshape(3, 14, 4, 10, 4).mean(axis=(2, 4)), atol=0.5)
    assert only(path, channel="red").colour is None
    Image.fromarray(GRAY).convert(mode).save(path)
    assert only(path).colour is None


class FailingOnce(io.BytesIO):
    def __init__(self, content, failing):
        super().__init__(content)
        self.calls, self.failing = 0, failing

    def read(self, *size):
        self.count()
        return super().read(*size)

    def readinto(self, buffer):
        self.count()
        return super().readinto(buffer)

    def count(self):
        self.calls += 1
        if self.calls == self.failing:
            raise OSError(errno.EIO, "the network is down")


@pytest.mark.parametrize("form", STACKS)
def test_a_fault_in_any_read_is_never_blamed_on_the_file(tmp_path, monkeypatch, form):
    STACKS[form](tmp_path / "image", stack(5))
    content = (tmp_path / "image").read_bytes()
    for failing in itertools.count(1):
        file = FailingOnce(content, failing)
        monkeypatch.setattr(formats, "open_binary", lambda location, file=file: file)
        try:
            found = planes(tmp_path / "image")
        except OSError as error:
            assert error.errno == errno.EIO
        else:
            break
    assert file.calls < failing
    assert_array_equal(found, stack(5))


def test_a_rewrapped_fault_is_raised_as_itself():
    with pytest.raises(TimeoutError), decoding("Zarr"):
        raise ValueError("cannot decode") from TimeoutError(errno.ETIMEDOUT, "too slow")
