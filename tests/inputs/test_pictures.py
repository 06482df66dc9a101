"""PNG, JPEG and BMP."""

import imagecodecs
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image, ImageOps

from tests.inputs.samples import GRAY, LUMINANCE, RGB, WORDS, only, planes, replace
from texture_core.errors import ImageError


@pytest.fixture
def path(tmp_path):
    return tmp_path / "no suffix"


@pytest.mark.parametrize(
    ("format", "mode"),
    [("PNG", mode) for mode in ("L", "LA", "P", "RGB", "RGBA")]
    + [("BMP", mode) for mode in ("L", "P", "RGB", "RGBA")],
)
def test_gray_saved_in_any_mode_is_the_same_array(path, format, mode):
    odd = GRAY[:, :53]  # rows that BMP must pad
    Image.fromarray(odd).convert(mode).save(path, format)
    plane = only(path)
    assert_array_equal(plane.pixels, odd, strict=True)
    assert (plane.format, plane.index, plane.mask) == (format.lower(), None, None)


@pytest.mark.parametrize("format", ["PNG", "BMP"])
@pytest.mark.parametrize("mode", ["RGB", "P", "1"])
def test_colour_and_bilevel_agree_with_pillow(path, format, mode):
    image = Image.fromarray(RGB).convert(mode)
    image.save(path, format)
    pixels = only(path).pixels
    expected = np.asarray(image.convert("RGB")) @ [0.299, 0.587, 0.114]
    assert_allclose(pixels / pixels.max(), expected / expected.max(), atol=1e-6)


def test_an_eight_bit_bitmap_of_two_colours(path):
    picture = Image.fromarray(GRAY % 2)
    picture.putpalette([0, 0, 0, 255, 255, 255])
    picture.save(path, "BMP")
    assert_array_equal(only(path).pixels, GRAY % 2 * 255)


@pytest.mark.parametrize("block", [b"Exif\0\0", b"Exif\0\0II*\0\xff\xff\0\0", b"Exif\0\0notTIFF!"])
def test_unreadable_exif_changes_nothing(path, block):
    Image.fromarray(GRAY).save(path, "JPEG", exif=block)
    assert only(path).pixels.shape == GRAY.shape


def test_sixteen_bit_colour_keeps_its_depth(path):
    deep = RGB.astype(np.uint16) + 1000
    path.write_bytes(imagecodecs.png_encode(deep))
    assert_allclose(only(path).pixels, LUMINANCE + 1000, atol=1e-3)
    assert_array_equal(only(path, channel="green").pixels, deep[..., 1])


@pytest.mark.parametrize("format", ["PNG", "JPEG"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_orientation(path, format, orientation):
    exif = Image.Exif()
    exif[274] = orientation
    Image.fromarray(GRAY).save(path, format, exif=exif)
    with Image.open(path) as image:
        assert_array_equal(only(path).pixels, ImageOps.exif_transpose(image))


@pytest.mark.parametrize(
    ("mode", "options"),
    [
        ("RGB", {"format": "JPEG", "progressive": True}),
        ("CMYK", {"format": "JPEG"}),
        ("RGB", {"format": "MPO", "save_all": True, "append_images": [Image.new("RGB", (8, 8))]}),
    ],
)
def test_kinds_of_jpeg(path, mode, options):
    Image.fromarray(RGB).convert(mode).save(path, quality=100, **options)
    assert_allclose(only(path).pixels, LUMINANCE, atol=2)


def test_twelve_bit_jpeg(path):
    path.write_bytes(imagecodecs.jpeg8_encode(WORDS, level=100, bitspersample=12))
    assert_allclose(only(path).pixels.astype(int), WORDS, atol=2)


@pytest.mark.parametrize("format", ["PNG", "JPEG", "BMP"])
@pytest.mark.parametrize("mode", ["L", "RGB"])
def test_a_cut_file_is_an_error(path, format, mode):
    Image.fromarray(RGB).convert(mode).save(path, format, comment=b"a thumbnail's end \xff\xd9")
    content = path.read_bytes()
    for length in range(20, len(content), len(content) // 20):
        replace(path, content[:length])
        with pytest.raises(ImageError, match="truncated"):
            planes(path)


def test_an_animated_png_is_not_taken_for_its_first_frame(path):
    Image.fromarray(GRAY).save(path, "PNG", save_all=True, append_images=[Image.fromarray(~GRAY)])
    with pytest.raises(ImageError, match="animated"):
        planes(path)
