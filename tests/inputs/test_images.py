"""What holds for every format: masks, limits, reduction, and what is not an image."""

import subprocess
import sys

import numpy as np
import pytest
import tifffile
import zarr
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from tests.inputs.samples import GRAY, INSIDE, RGB, dicom, only, planes, stack
from texture_core.errors import ImageError, UsageError
from texture_core.inputs.images.normalise import prepare
from texture_core.inputs.images.reading import read_images
from texture_core.inputs.options import ReadOptions
from texture_core.inputs.side_files import is_side_file

ONES = INSIDE.astype(np.uint8)


@pytest.fixture
def image(tmp_path):
    Image.fromarray(GRAY).save(tmp_path / "image.png")
    return tmp_path / "image.png"


def png(pixels, palette=None):
    def write(path):
        picture = Image.fromarray(pixels)
        if palette is not None:
            picture.putpalette(bytes(palette))
        picture.save(path, "PNG")

    return write


MASKS = {
    "bilevel": png(INSIDE),
    "ones": png(ONES),
    "dim blue": png(np.dstack([0 * ONES, 0 * ONES, ONES])),
    "opaque": png(np.dstack([ONES, ONES * 0 + 255])),
    "white under transparency": png(np.dstack([ONES * 0 + 255] * 3 + [ONES * 255])),
    "black label colour": png(ONES, [0] * 6),
    "optimised palette": png(1 - ONES, [255] * 3 + [0] * 3),
    "inverting table": png(ONES * 255, np.arange(256, dtype=np.uint8)[::-1].repeat(3)),
    "float with NaN": lambda path: tifffile.imwrite(path, np.where(INSIDE, -0.1, np.nan)),
    "channels": lambda path: tifffile.imwrite(path, [ONES * 0, ONES], metadata={"axes": "CYX"}),
    "rescaled DICOM": lambda path: dicom(path, ONES, RescaleIntercept=-1, RescaleSlope=1),
    "Zarr": lambda path: zarr.create_array(path, data=INSIDE),
}


@pytest.mark.parametrize("form", MASKS)
def test_masks_in_any_form(tmp_path, image, form):
    MASKS[form](tmp_path / "mask")
    assert_array_equal(only(image, mask=tmp_path / "mask").mask, INSIDE, strict=True)


def test_one_mask_for_all_planes_or_one_for_each(tmp_path):
    np.save(tmp_path / "image.npy", stack(3))

    def masks(array):
        np.save(tmp_path / "mask.npy", array)
        return [p.mask for p in read_images(tmp_path / "image.npy", mask=tmp_path / "mask.npy")]

    assert_array_equal(masks(INSIDE), [INSIDE] * 3)
    assert_array_equal(masks(stack(3, INSIDE)), stack(3, INSIDE))
    assert_array_equal(masks(INSIDE & False), [INSIDE & False] * 3)
    assert masks(INSIDE | True) == [None] * 3
    with pytest.raises(ImageError, match="2 planes and the image has 3"):
        masks(stack(2, INSIDE))
    with pytest.raises(ImageError, match=r"\(56, 40\) differs from the image's \(40, 56\)"):
        masks(INSIDE.T)
    with pytest.raises(ImageError, match="mask: it is not an image"):
        masks(np.arange(3))


def test_non_finite_pixels_leave_the_mask():
    pixels = np.array([[np.nan, 2, 3], [np.inf, -np.inf, 5]], np.float16)
    values, mask = prepare(pixels, np.array([[1, 1, 0], [1, 1, 7]]), ReadOptions())
    assert_array_equal(values, np.array([[2, 2, 3], [2, 2, 5]], np.float32), strict=True)
    assert_array_equal(mask, [[False, True, False], [False, False, True]])


def test_max_side_averages_areas_and_keeps_only_wholly_valid_pixels(tmp_path, image):
    np.save(tmp_path / "mask.npy", INSIDE)
    plane = only(image, mask=tmp_path / "mask.npy", max_side=14)
    assert plane.source_shape == GRAY.shape
    assert_array_equal(plane.mask, INSIDE.reshape(10, 4, 14, 4).all(axis=(1, 3)))
    means = GRAY.reshape(10, 4, 14, 4).mean(axis=(1, 3))
    assert_allclose(plane.pixels[plane.mask], means[plane.mask], atol=255 / 8192)
    assert_array_equal(only(image, max_side=56).pixels, GRAY, strict=True)


def test_max_side_keeps_flat_regions_flat():
    pixels = np.full((301, 203), 77, np.uint8)
    pixels[0, :2] = 0, 255
    assert np.ptp(prepare(pixels, None, ReadOptions(max_side=64))[0][2:]) == 0


def test_channels_of_ordinary_pictures(tmp_path, image):
    Image.fromarray(RGB).save(tmp_path / "rgb.png")
    assert_array_equal(only(tmp_path / "rgb.png", channel=["blue", 0]).pixels, [RGB[..., 2], GRAY])
    assert_array_equal(only(image, channel=[0]).pixels, [GRAY])
    for absent in (1, "DAPI"):
        with pytest.raises(ImageError, match="no channel"):
            planes(image, channel=absent)


@pytest.mark.parametrize(
    "options", [{"channel": -1}, {"channel": []}, {"max_side": 0}, {"dicom_tag": "x"}]
)
def test_wrong_arguments_are_refused_at_the_call(image, options):
    with pytest.raises(UsageError):
        read_images(image, **options)


@pytest.mark.parametrize("format", ["PNG", "JPEG", "BMP", "TIFF"])
def test_max_pixels(image, format):
    Image.fromarray(GRAY).save(image, format)
    assert only(image, max_pixels=GRAY.size).pixels.shape == GRAY.shape
    with pytest.raises(ImageError, match="56 x 40 pixels is over the limit"):
        planes(image, max_pixels=GRAY.size - 1)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a", b"GIF89a....", "GIF"),
        ("a.png", b"RIFF....WEBPVP8", "WebP"),
        ("a", b"ZISRAWFILE", "CZI"),
        ("a.dcm.gz", b"\x1f\x8b", r"dcm\.gz"),
        ("a.JPG", b"<html>404</html>", "no known image format"),
        ("a.dcm", b"", "empty"),
        ("a.tif", b"version https://git-lfs.github.com/spec/v1", "LFS"),
        ("a.svs", b"version https://git-lfs.github.com/spec/v1", "LFS"),
        ("a.ndpi", b"", "empty"),
    ],
)
def test_a_picture_that_cannot_be_read_is_named(tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(ImageError, match=cause):
        planes(tmp_path / name)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("README", b"BMI was recorded for all of them"),
        ("x.csv", b"a,b"),
        ("._a.png", b"\0\5"),
        ("LOCK", b""),
    ],
)
def test_other_files_are_passed_over(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    assert list(read_images(tmp_path / name)) == list(read_images(tmp_path)) == []


def test_a_missing_file_is_a_passing_fault(tmp_path):
    with pytest.raises(FileNotFoundError):
        planes(tmp_path / "gone.png")


def test_side_files():
    assert all(map(is_side_file, ["._a.png", ".DS_Store", "THUMBS.DB", "__MACOSX", "@eaDir"]))
    assert not any(map(is_side_file, ["a.png", "_a.png", "thumbs.png", ".zattrs"]))


def test_decoders_are_imported_on_first_use():
    heavy = "{'pydicom', 'tifffile', 'zarr', 'cv2', 'PIL', 'imagecodecs', 'pandas'}"
    code = f"import sys, texture_core.inputs.images.reading; assert not {heavy} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
