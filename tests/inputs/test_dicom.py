import logging
import warnings

import imagecodecs
import numpy as np
import pydicom
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pydicom import uid
from pydicom.pixels import convert_color_space, pack_bits

from tests.inputs.samples import (
    GRAY,
    INSIDE,
    LUMINANCE,
    RGB,
    SIGNED,
    WORDS,
    dicom,
    item,
    only,
    planes,
    replace,
    stack,
)
from texture_core.errors import ImageError, UsageError
from texture_core.inputs.images.dicom_tags import check_dicom_tag
from texture_core.inputs.images.reading import read_images

LOSSLESS = {
    uid.ImplicitVRLittleEndian: None,
    uid.ExplicitVRLittleEndian: None,
    uid.DeflatedExplicitVRLittleEndian: None,
    uid.RLELossless: None,
    uid.JPEGLosslessSV1: lambda a: imagecodecs.jpeg8_encode(
        a.view(np.uint16) & 0xFFF, lossless=True, predictor=1, bitspersample=12
    ),
    uid.JPEGLSLossless: lambda a: imagecodecs.jpegls_encode(a.view(np.uint16)),
    uid.JPEG2000Lossless: lambda a: imagecodecs.jpeg2k_encode(
        a, codecformat="J2K", reversible=True
    ),
    uid.HTJ2KLossless: lambda a: imagecodecs.htj2k_encode(a, reversible=True),
}
each_syntax = pytest.mark.parametrize("syntax", LOSSLESS, ids=lambda syntax: syntax.keyword)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "IM0001"


@each_syntax
@pytest.mark.parametrize("plane", [WORDS, SIGNED], ids=["unsigned", "signed"])
def test_lossless_syntaxes_give_the_stored_values(path, syntax, plane):
    dicom(path, stack(3, plane), syntax, LOSSLESS[syntax], BitsStored=12)
    assert_array_equal(planes(path), stack(3, plane), strict=True)


@each_syntax
def test_a_file_cut_anywhere_is_an_error(path, syntax):
    content = dicom(path, stack(2), syntax, LOSSLESS[syntax], BitsStored=12).read_bytes()
    for length in [*range(132, 600, 7), len(content) // 2, len(content) - 12]:
        replace(path, content[:length])
        with pytest.raises(ImageError):
            planes(path)


@pytest.mark.parametrize("has_bot", [True, False])
def test_frames_split_into_fragments(path, has_bot):
    packing = {"fragments_per_frame": 3, "has_bot": has_bot}
    dicom(path, stack(4), uid.JPEGLSLossless, LOSSLESS[uid.JPEGLSLossless], packing)
    assert_array_equal(planes(path), stack(4))


@pytest.mark.parametrize(("implicit", "little"), [(True, True), (False, True), (False, False)])
def test_without_preamble_or_file_meta(path, implicit, little):
    dataset = pydicom.dcmread(dicom(path, WORDS.astype("<u2" if little else ">u2")))
    bare = item(**{element.keyword: element.value for element in dataset})
    bare.save_as(path, implicit_vr=implicit, little_endian=little)
    assert_array_equal(only(path).pixels, WORDS, strict=True)


def test_big_endian_bytes_in_words(path):
    dataset = pydicom.dcmread(dicom(path, GRAY, uid.ExplicitVRBigEndian))
    dataset.PixelData = GRAY.view(np.uint16).byteswap().tobytes()
    dataset["PixelData"].VR = "OW"
    dataset.save_as(path)
    assert_array_equal(only(path).pixels, GRAY)


@pytest.mark.parametrize(
    ("stored", "tags", "expected"),
    [
        (WORDS | INSIDE.astype(np.uint16) << 14, {"BitsStored": 12}, WORDS),
        (SIGNED & 0xFFF, {"BitsStored": 12}, SIGNED),
        (WORDS << 4, {"BitsStored": 12, "HighBit": 15}, WORDS),
        (WORDS, {"BitsStored": 12, "HighBit": 15}, WORDS),
        (4095 - WORDS, {"BitsStored": 12, "PhotometricInterpretation": "MONOCHROME1"}, WORDS),
        (255 - GRAY, {"PresentationLUTShape": "INVERSE"}, GRAY),
        (
            255 - GRAY,
            {"PresentationLUTShape": "INVERSE", "PhotometricInterpretation": "MONOCHROME1"},
            GRAY,
        ),
        (WORDS, {"RescaleSlope": 1, "RescaleIntercept": -2048}, SIGNED),
        (WORDS * 16, {"RescaleSlope": -3, "RescaleIntercept": 7}, 7 - 48 * WORDS.astype(int)),
        (WORDS, {"RescaleSlope": 0.25, "RescaleIntercept": 1e9}, WORDS / 4 + 1e9),
        (WORDS, {"RescaleSlope": "", "WindowCenter": 100, "WindowWidth": 10}, WORDS),
    ],
    ids=[
        *("overlay", "sign in bit 11", "high bits", "misstated high bit", "MONOCHROME1"),
        *("INVERSE", "both, inverted once", "Hounsfield", "wide", "fine", "window ignored"),
    ],
)
def test_stored_words_become_values(path, stored, tags, expected):
    assert_array_equal(only(dicom(path, stored, **tags)).pixels, expected)


def test_modality_table(path):
    table = (np.arange(100) ** 2).astype("<u2")
    entry = item(LUTDescriptor=[100, 80, 16], LUTData=table.tobytes())
    entry["LUTData"].VR = "OW"
    dicom(path, GRAY, ModalityLUTSequence=[entry])
    assert_array_equal(only(path).pixels, (GRAY.astype(int) - 80).clip(0, 99) ** 2)


def test_each_enhanced_frame_has_its_own_rescale(path):
    def group(slope):
        return item(PixelValueTransformationSequence=[item(RescaleSlope=slope, RescaleIntercept=1)])

    groups = {
        "SharedFunctionalGroupsSequence": [group(2)],
        "PerFrameFunctionalGroupsSequence": [group(-1), item(), group(0.5)],
    }
    dicom(path, stack(3), **groups)
    assert_array_equal(planes(path), stack(3) * np.reshape([-1, 2, 0.5], (3, 1, 1)) + 1)


@pytest.mark.parametrize("syntax", [uid.ImplicitVRLittleEndian, uid.ExplicitVRLittleEndian])
def test_a_padding_range_is_masked_and_does_not_widen_the_range(path, syntax):
    stored = np.where(INSIDE, SIGNED, -3000 - GRAY.astype(np.int16))
    dicom(path, stored, syntax, PixelPaddingValue=-3000, PixelPaddingRangeLimit=-3300)
    plane = only(path)
    assert_array_equal(plane.mask, INSIDE)
    assert_array_equal(plane.pixels, np.where(INSIDE, SIGNED, SIGNED[INSIDE].min()))


def test_one_bit_frames_need_not_start_on_a_byte(path):
    bits = (stack(3, GRAY)[:, :7, :9] % 2).astype(np.uint8)
    dicom(path, bits, BitsAllocated=1, BitsStored=1, PixelData=pack_bits(bits))
    assert_array_equal(planes(path), bits)


@pytest.mark.parametrize(("keyword", "dtype"), [("Float", "f4"), ("DoubleFloat", "f8")])
def test_float_pixels(path, keyword, dtype):
    values = (GRAY / 7).astype(dtype)
    dicom(path, values, PixelData=None, **{f"{keyword}PixelData": values.tobytes()})
    assert_array_equal(only(path).pixels, values, strict=True)


def test_palette(path):
    colours = np.random.default_rng(1).integers(0, 65536, (256, 3)).astype("<u2")
    tags = {}
    for name, column in zip(("Red", "Green", "Blue"), colours.T, strict=True):
        tags[f"{name}PaletteColorLookupTableDescriptor"] = [256, 0, 16]
        tags[f"{name}PaletteColorLookupTableData"] = column.tobytes()
    dicom(path, GRAY, PhotometricInterpretation="PALETTE COLOR", **tags)
    assert_allclose(only(path).pixels, colours[GRAY] @ [0.299, 0.587, 0.114], rtol=1e-6)


YBR = convert_color_space(RGB, "RGB", "YBR_FULL")


def _jpeg(**options):
    return lambda frame: imagecodecs.jpeg8_encode(frame, level=100, **options)


def _unmarked_rgb_jpeg(frame):
    """RGB samples in a stream that does not say so."""
    content = bytes(_jpeg(colorspace="YCbCr", outcolorspace="YCbCr", subsampling="444")(frame))
    return content[:2] + content[20:]


@pytest.mark.parametrize(
    ("stored", "photometric", "syntax", "encode", "tags", "tolerance"),
    [
        (RGB, "RGB", uid.ExplicitVRLittleEndian, None, {}, 1e-4),
        (
            RGB,
            "RGB",
            uid.ExplicitVRLittleEndian,
            None,
            {"PlanarConfiguration": 1, "PixelData": RGB.transpose(2, 0, 1).tobytes()},
            1e-4,
        ),
        (RGB, "RGB", uid.RLELossless, None, {}, 1e-4),
        (YBR, "YBR_FULL", uid.RLELossless, None, {}, 1),
        (
            YBR,
            "YBR_FULL_422",
            uid.ExplicitVRLittleEndian,
            None,
            {"PixelData": YBR.reshape(-1, 6)[:, [0, 3, 1, 2]].tobytes()},
            1,
        ),
        (RGB, "YBR_FULL_422", uid.JPEGBaseline8Bit, _jpeg(subsampling="422"), {}, 2),
        (RGB, "RGB", uid.JPEGBaseline8Bit, _jpeg(), {}, 2),
        (RGB, "RGB", uid.JPEGBaseline8Bit, _unmarked_rgb_jpeg, {}, 2),
        (RGB, "RGB", uid.JPEGLosslessSV1, _jpeg(lossless=True), {}, 1e-4),
        (RGB, "RGB", uid.JPEGLSLossless, imagecodecs.jpegls_encode, {}, 1e-4),
        (RGB, "YBR_RCT", uid.JPEG2000Lossless, LOSSLESS[uid.JPEG2000Lossless], {}, 1e-4),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_colour_becomes_luminance(path, stored, photometric, syntax, encode, tags, tolerance):
    dicom(
        path,
        stored,
        syntax,
        encode,
        SamplesPerPixel=3,
        PhotometricInterpretation=photometric,
        **tags,
    )
    assert_allclose(only(path).pixels, LUMINANCE, atol=tolerance)


def test_an_object_without_pixels_is_passed_over(path):
    dicom(path, GRAY, SOPClassUID=uid.RTPlanStorage, PixelData=None, BitsAllocated=None)
    assert list(read_images(path)) == []


def test_video_is_refused_by_name(path):
    dicom(path, GRAY, uid.MPEG4HP41, lambda frame: b"film")
    with pytest.raises(ImageError, match="video"):
        planes(path)


def test_patient_and_label(path):
    dicom(path, GRAY, PatientID="P-17 ", SpecificCharacterSet="ISO_IR 192", StudyDescription="Fuß")
    plane = only(path, dicom_tag="StudyDescription")
    assert (plane.patient, plane.label) == ("P-17", "Fuß")
    assert "P-17" not in repr(plane)
    blank = only(dicom(path, GRAY, PatientID=""), dicom_tag="BodyPartExamined")
    assert (blank.patient, blank.label) == (None, None)


def test_tag_keywords_are_checked():
    assert check_dicom_tag("Modality") == "Modality"
    with pytest.raises(UsageError, match="did you mean 'BodyPartExamined'"):
        check_dicom_tag("body part examind")
    with pytest.raises(UsageError, match="holds no text"):
        check_dicom_tag("PixelData")


@pytest.mark.parametrize("victim", [b"1234.5", b"ISO_IR", b"MONOCH", b"1.2.84"])
def test_header_text_reaches_no_error_warning_or_log(path, caplog, victim):
    dicom(path, GRAY, RescaleSlope="1234.5", SpecificCharacterSet="ISO_IR 100", PatientID="x")
    path.write_bytes(path.read_bytes().replace(victim, b"SECRET"))
    said = ""
    with (
        warnings.catch_warnings(record=True, action="always") as caught,
        caplog.at_level(logging.DEBUG),
    ):
        try:
            planes(path)
        except ImageError as error:
            said = f"{error} {error.__cause__}"
    assert "SECRET" not in said + caplog.text
    assert not caught
