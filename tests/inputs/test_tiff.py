import struct

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image, ImageOps

from tests.inputs.samples import GRAY, INSIDE, LUMINANCE, RGB, WORDS, only, planes, replace, stack
from texture_core.errors import ImageError
from texture_core.inputs.images.reading import read_images

HYPERSTACK = stack(12).reshape(2, 3, 2, *WORDS.shape)  # TZCYX


@pytest.fixture
def path(tmp_path):
    return tmp_path / "image.tif"


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"metadata": None},
        {"bigtiff": True, "byteorder": ">"},
        {"compression": "lzw", "predictor": True, "rowsperstrip": 7},
        {"compression": "zstd", "tile": (16, 16), "metadata": None},
        {"truncate": True},
        {"imagej": True, "metadata": {"axes": "ZYX"}},
        {"imagej": True, "metadata": {"axes": "TYX"}, "truncate": True},
        {"ome": True, "metadata": {"axes": "ZYX"}, "compression": "zlib"},
        {"volumetric": True, "tile": (2, 16, 16)},
    ],
    ids=str,
)
def test_stacks_are_read_whole_or_not_at_all(path, options):
    tifffile.imwrite(path, stack(9), photometric="minisblack", **options)
    assert_array_equal(planes(path), stack(9), strict=True)
    content = path.read_bytes()
    for length in range(5, len(content) * 9 // 10, len(content) // 13):
        replace(path, content[:length])
        with pytest.raises(ImageError):
            planes(path)


@pytest.mark.parametrize("byteorder", "<>")
@pytest.mark.parametrize("predictor", [False, True])
@pytest.mark.parametrize("pixels", [GRAY, WORDS, (WORDS // 2).astype("i2") - 999], ids=range(3))
def test_one_lzw_plane_is_read_whole_or_not_at_all(path, pixels, predictor, byteorder, capfd):
    options = {"predictor": predictor, "byteorder": byteorder, "rowsperstrip": 7}
    tifffile.imwrite(path, pixels, compression="lzw", **options)
    assert_array_equal(planes(path), pixels[None], strict=True)
    content = path.read_bytes()
    for damaged in (content[:-1], content[:-400], content[:-400] + bytes(400)):
        replace(path, damaged)
        with pytest.raises(ImageError):
            planes(path)
    assert not capfd.readouterr().err


@pytest.mark.parametrize("flavour", [{"imagej": True}, {"ome": True}, {"compression": "zlib"}])
def test_channels_are_chosen_and_never_blended(path, flavour):
    tifffile.imwrite(path, HYPERSTACK, metadata={"axes": "TZCYX"}, **flavour)
    with pytest.raises(ImageError, match="2 channels"):
        planes(path)
    frames = HYPERSTACK.reshape(6, 2, *WORDS.shape)
    assert_array_equal(planes(path, channel=1), frames[:, 1])
    assert_array_equal(planes(path, channel=[1, 0]), frames[:, ::-1])


@pytest.mark.parametrize(
    "options",
    [
        {"ome": True, "metadata": {"axes": "CYX", "Channel": {"Name": ["DAPI", "GFP"]}}},
        {"imagej": True, "metadata": {"axes": "CYX", "Labels": ["DAPI", "GFP"]}},
    ],
)
def test_channels_by_name(path, options):
    tifffile.imwrite(path, stack(2), **options)
    assert_array_equal(only(path, channel="gfp").pixels, stack(2)[1])
    with pytest.raises(ImageError, match=r"no channel 'Cy5'.*0 'DAPI', 1 'GFP'"):
        planes(path, channel="Cy5")


@pytest.mark.parametrize("ome", [True, False])
@pytest.mark.parametrize("planar", ["contig", "separate"])
def test_samples_that_are_not_colour_are_channels(path, planar, ome):
    samples = RGB if planar == "contig" else RGB.transpose(2, 0, 1)
    tifffile.imwrite(path, samples, photometric="minisblack", planarconfig=planar, ome=ome)
    with pytest.raises(ImageError, match="3 channels"):
        planes(path)
    assert_array_equal(only(path, channel=2).pixels, RGB[..., 2])


@pytest.mark.parametrize(
    ("mode", "options", "tolerance"),
    [
        ("RGB", {"compression": "tiff_lzw"}, 1e-4),
        ("RGBA", {}, 1e-4),
        ("CMYK", {}, 1e-4),
        ("YCbCr", {}, 1.5),
        ("YCbCr", {"compression": "jpeg", "quality": 100}, 2.5),
        ("RGB", {"compression": "jpeg", "quality": 100}, 2),
    ],
)
def test_colour_models(path, mode, options, tolerance):
    Image.fromarray(RGB).convert(mode).save(path, **options)
    assert_allclose(only(path).pixels, LUMINANCE, atol=tolerance)


def test_min_is_white_is_inverted_but_a_mask_is_taken_as_stored(path):
    tifffile.imwrite(path, INSIDE, photometric="miniswhite")
    plane = only(path, mask=path)
    assert_array_equal(plane.pixels, ~INSIDE)
    assert_array_equal(plane.mask, INSIDE)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_orientation(path, orientation):
    tifffile.imwrite(path, GRAY, extratags=[(274, "H", 1, orientation)])
    image = Image.fromarray(GRAY)
    image.getexif()[274] = orientation
    assert_array_equal(only(path).pixels, ImageOps.exif_transpose(image))


@pytest.mark.parametrize("options", [{"ome": True}, {"shaped": True}, {"shaped": False}])
def test_every_series_counts_but_no_pyramid_level(path, options):
    with tifffile.TiffWriter(path, **options) as tiff:
        tiff.write(WORDS, subifds=1)
        tiff.write(WORDS[::2, ::2], subfiletype=1)
        tiff.write(GRAY[:30])
    first, second = read_images(path)
    assert (first.index, second.index) == (0, 1)
    assert_array_equal(first.pixels, WORDS)
    assert_array_equal(second.pixels, GRAY[:30])


@pytest.mark.parametrize("small", [{"subfiletype": 1}, {"tile": (16, 16)}])
def test_a_smaller_level_in_the_main_chain_is_no_plane(path, small):
    with tifffile.TiffWriter(path, shaped=False) as tiff:
        tiff.write(WORDS, tile=(16, 16))
        tiff.write(WORDS[::2, ::2], **small)
    assert_array_equal(only(path).pixels, WORDS)


def test_a_slide_label_is_no_plane(path):
    with tifffile.TiffWriter(path, ome=True) as tiff:
        tiff.write(RGB, metadata={"Name": "40x"})
        tiff.write(GRAY, metadata={"Name": "label image"})
    assert_allclose(only(path).pixels, LUMINANCE, atol=1e-4)


def test_a_strip_that_was_never_written_is_an_error(path):
    tifffile.imwrite(path, WORDS, compression="zlib", rowsperstrip=10)
    with tifffile.TiffFile(path, mode="r+") as tiff:
        counts = tiff.pages.first.tags["StripByteCounts"]
        counts.overwrite((*counts.value[:-1], 0))
    with pytest.raises(ImageError, match="truncated"):
        planes(path)


def test_a_loop_of_pages_is_an_error(path):
    tifffile.imwrite(path, GRAY)
    content = bytearray(path.read_bytes())
    struct.pack_into("<I", content, 10 + 12 * content[8], 8)
    path.write_bytes(content)
    with pytest.raises(ImageError, match="loop"):
        planes(path)


def write_set(folder, with_companion):
    """Two files, one for each channel, of three slices each."""
    blocks = "".join(
        f'<TiffData FirstC="{c}" IFD="0" PlaneCount="3">'
        f'<UUID FileName="c{c}.ome.tif">urn:uuid:{c}</UUID></TiffData>'
        for c in (0, 1)
    )
    image = (
        '<Image><Pixels DimensionOrder="XYZCT" SizeX="56" SizeY="40" SizeZ="3" SizeC="2" SizeT="1">'
        f'<Channel Name="DAPI"/><Channel Name="GFP"/>{blocks}</Pixels></Image>'
    )
    xml = (
        '<OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06" UUID="urn:uuid:{}">{}</OME>'
    )
    (folder / "set.companion.ome").write_text(xml.format("set", image))
    body = '<BinaryOnly MetadataFile="set.companion.ome"/>' if with_companion else image
    paths = [folder / f"c{c}.ome.tif" for c in (0, 1)]
    for c, path in enumerate(paths):
        pixels = stack(6)[3 * c : 3 * c + 3]
        description = xml.format(c, body)
        tifffile.imwrite(
            path, pixels, photometric="minisblack", description=description, metadata=None
        )
    return paths


@pytest.mark.parametrize("with_companion", [False, True])
def test_a_set_of_files_gives_each_plane_once(tmp_path, with_companion):
    first, second = write_set(tmp_path, with_companion)
    assert list(read_images(first, channel="GFP")) == []
    assert_array_equal(planes(second.rename(tmp_path / "renamed.tif"), channel="GFP"), stack(6)[3:])
    with pytest.raises(ImageError, match="spread over several files"):
        planes(first, channel=[0, 1])


def test_a_missing_companion_is_named(tmp_path):
    first, _ = write_set(tmp_path, with_companion=True)
    (tmp_path / "set.companion.ome").unlink()
    with pytest.raises(ImageError, match=r"set\.companion\.ome"):
        planes(first)


def test_a_large_page_is_refused_by_its_header(path):
    tifffile.imwrite(path, GRAY, compression="zlib", metadata=None)
    with tifffile.TiffFile(path, mode="r+") as tiff:
        for side in ("ImageWidth", "ImageLength"):
            tiff.pages.first.tags[side].overwrite(60_000)
    with pytest.raises(ImageError, match="max_pixels"):
        planes(path)


@pytest.mark.parametrize(
    "options",
    [
        {"imagej": True, "colormap": np.random.default_rng(0).integers(0, 65536, (3, 256), "u2")},
        {"ome": True, "colormap": np.random.default_rng(0).integers(0, 65536, (3, 256), "u2")},
        {"description": "ImageJ=1.54f\n", "photometric": "miniswhite", "metadata": None},
    ],
    ids=["ImageJ", "OME", "inverting"],
)
@pytest.mark.parametrize("count", [1, 2])
def test_a_display_table_is_not_applied(tmp_path, options, count):
    tifffile.imwrite(tmp_path / "a.tif", stack(count, GRAY).squeeze(), **options)
    found = list(read_images(tmp_path / "a.tif", channel=0))
    assert_array_equal(found[0].pixels, GRAY, strict=True)
