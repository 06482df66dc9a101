"""Segmentations, shutters, oblong pixels and issuers."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pydicom import dcmread, uid
from pydicom.pixels import pack_bits

from tests.inputs.samples import GRAY, INSIDE, RGB, WORDS, dicom, item, only, stack
from texture_core.errors import ImageError
from texture_core.inputs.images.reading import open_image, read_images
from texture_core.inputs.options import ReadOptions

ROWS, COLUMNS = np.mgrid[1:41, 1:57]
REGIONS = stack(4, INSIDE)
NOTHING = INSIDE & False
AXIAL = [1, 0, 0, 0, 1, 0]


def group(source=None, frame=None, position=None, segment=None, axes=None):
    found = item()
    if source:
        reference = item(ReferencedSOPInstanceUID=source, ReferencedFrameNumber=frame)
        found.DerivationImageSequence = [item(SourceImageSequence=[reference])]
    if position:
        found.PlanePositionSequence = [item(ImagePositionPatient=position)]
    if segment:
        found.SegmentIdentificationSequence = [item(ReferencedSegmentNumber=segment)]
    if axes:
        found.PlaneOrientationSequence = [item(ImageOrientationPatient=axes)]
        found.PixelMeasuresSequence = [item(PixelSpacing=[1, 1])]
    return found


def segmentation(path, regions, groups, **tags):
    values = np.array(regions, np.uint8)
    if "SegmentationType" not in tags:
        tags |= {"BitsAllocated": 1, "BitsStored": 1, "PixelData": pack_bits(values)}
    tags |= {"SOPClassUID": uid.SegmentationStorage, "SOPInstanceUID": "9.9"}
    return dicom(path, values, PerFrameFunctionalGroupsSequence=groups, **tags)


@pytest.fixture
def masks(tmp_path):
    frames = [group(position=[0, 0, 2 * k], axes=AXIAL) for k in range(4)]
    volume = dicom(
        tmp_path / "ct", stack(4), PerFrameFunctionalGroupsSequence=frames, PatientID="a"
    )

    def masks(regions, groups, image=volume, mask_value=None, **tags):
        mask = segmentation(tmp_path / "seg", regions, groups, **tags)
        return [plane.mask for plane in read_images(image, mask=mask, mask_value=mask_value)]

    return masks


@pytest.mark.parametrize(
    "place",
    [
        lambda k: group("1.2.3", k + 1),
        lambda k: group(position=[0, 0, 2 * k + 0.001]),
        lambda k: group("1.2.3", position=[0, 0, 2 * k]),
        lambda k: group("7.7", 1, position=[0, 0, 2 * k]),
    ],
    ids=["reference", "position", "reference without a frame", "new UIDs"],
)
def test_frames_in_any_order_or_left_out(masks, place):
    assert_array_equal(masks(REGIONS[::-1], [place(k) for k in (3, 2, 1, 0)]), REGIONS)
    assert_array_equal(masks(REGIONS[2], [place(2)]), [NOTHING, NOTHING, REGIONS[2], NOTHING])


def test_segments_are_joined_or_chosen(masks):
    groups = [group("1.2.3", frame, segment=k) for k, frame in ((1, 1), (1, 2), (2, 2), (2, 4))]
    joined = [REGIONS[0], REGIONS[1] | REGIONS[2], NOTHING, REGIONS[3]]
    assert_array_equal(masks(REGIONS, groups), joined)
    second = [NOTHING, REGIONS[2], NOTHING, REGIONS[3]]
    assert_array_equal(masks(REGIONS, groups, mask_value=2), second)


def test_each_segment_is_an_object_though_they_overlap(masks, tmp_path):
    masks([INSIDE, REGIONS[1] | INSIDE], [group("1.2.3", 2, segment=k) for k in (3, 5)])
    planes = read_images(tmp_path / "ct", mask=tmp_path / "seg", objects=True)
    found = [(plane.index, plane.part.object, plane.mask.sum()) for plane in planes]
    assert found == [(1, 3, INSIDE.sum()), (1, 5, (REGIONS[1] | INSIDE).sum())]


def test_probabilities_and_label_maps(masks):
    groups = [group("1.2.3", k) for k in (4, 3, 2, 1)]
    likely = np.where(REGIONS[::-1], 60, 40)
    tags = {"SegmentationType": "FRACTIONAL", "MaximumFractionalValue": 100}
    assert_array_equal(masks(likely, groups, **tags), REGIONS)
    assert_array_equal(masks(likely, groups, mask_value=60, SegmentationType="LABELMAP"), REGIONS)


def test_a_cropped_and_mirrored_segmentation(masks):
    groups = [group(position=[2, 39, 2 * k], axes=[1, 0, 0, 0, -1, 0]) for k in (1, 2)]
    found = masks(REGIONS[1:3, :3:-1, 2:50], groups)
    assert_array_equal(found, [NOTHING, REGIONS[1], REGIONS[2], NOTHING])


def test_one_slice_of_a_series(masks, tmp_path):
    groups = [group(f"5.{k}", position=[0, 0, k]) for k in range(4)]
    for k, expected in ((2, REGIONS[2]), (7, NOTHING)):
        tags = {"SOPInstanceUID": f"5.{k}", "ImagePositionPatient": [0, 0, k]}
        image = dicom(tmp_path / "slice", WORDS, FrameOfReferenceUID="3", **tags)
        assert_array_equal(masks(REGIONS, groups, image, FrameOfReferenceUID="3"), [expected])


def test_an_image_in_another_format(masks, tmp_path):
    np.save(image := tmp_path / "ct.npy", stack(4))
    assert_array_equal(masks(REGIONS[::-1], [group("8", 4 - k) for k in range(4)], image), REGIONS)
    assert_array_equal(masks(REGIONS, [group()] * 4, image), REGIONS)
    with pytest.raises(ImageError, match="nothing says which"):
        masks(REGIONS, [group(segment=k) for k in (1, 1, 2, 2)], image)


def test_the_segmentation_of_another_image_is_refused(masks):
    for groups, tags in (
        ([group("7.7", k + 1) for k in range(4)], {}),
        ([group(position=[0, 0, 50 + k]) for k in range(4)], {}),
        ([group(position=[0, 0, 2 * k]) for k in range(4)], {"PatientID": "b"}),
    ):
        with pytest.raises(ImageError, match="drawn on this image"):
            masks(REGIONS, groups, **tags)


@pytest.mark.parametrize("kind", [uid.SegmentationStorage, uid.RTDoseStorage])
def test_segmentations_and_doses_are_not_images(tmp_path, kind):
    with open_image(str(dicom(tmp_path / "a", GRAY, SOPClassUID=kind)), ReadOptions()) as image:
        assert (image.format, image.count) == ("dicom", 0)


RECTANGLE = {
    "ShutterLeftVerticalEdge": 5,
    "ShutterRightVerticalEdge": 30,
    "ShutterUpperHorizontalEdge": 3,
    "ShutterLowerHorizontalEdge": 20,
}
CIRCLE = {"CenterOfCircularShutter": [18, 30], "RadiusOfCircularShutter": 12}
BOX = (COLUMNS >= 5) & (COLUMNS <= 30) & (ROWS >= 3) & (ROWS <= 20)
DISC = np.hypot(ROWS - 18, COLUMNS - 30) <= 12
_PER_FRAME = item(FrameDisplayShutterSequence=[item(ShutterShape="CIRCULAR", **CIRCLE)])
_CORNERS = [3, 5, 3, 30, 20, 30, 20, 5]


@pytest.mark.parametrize(
    ("tags", "expected"),
    [
        ({"ShutterShape": "RECTANGULAR", **RECTANGLE}, BOX),
        ({"ShutterShape": ["RECTANGULAR", "CIRCULAR"], **RECTANGLE, **CIRCLE}, BOX & DISC),
        ({"ShutterShape": "POLYGONAL", "VerticesOfThePolygonalShutter": _CORNERS}, BOX),
        ({"PerFrameFunctionalGroupsSequence": [_PER_FRAME]}, DISC),
        ({"ShutterShape": "RECTANGULAR", **dict.fromkeys(RECTANGLE, 0)}, None),
        ({"ShutterShape": "CIRCULAR"}, None),
    ],
)
def test_shutters_leave_the_mask(tmp_path, tags, expected):
    plane = only(dicom(tmp_path / "gray", WORDS, **tags))
    assert_array_equal(plane.mask, expected)
    assert_array_equal(plane.pixels[expected], WORDS[expected])
    assert_array_equal(only(dicom(tmp_path / "rgb", RGB, SamplesPerPixel=3, **tags)).mask, expected)


def test_a_bitmap_shutter(tmp_path):
    dataset = dcmread(
        dicom(tmp_path / "a", WORDS, ShutterShape="BITMAP", ShutterOverlayGroup=0x6002)
    )
    for element, value in ((0x10, 40), (0x11, 56), (0x100, 1)):
        dataset.add_new((0x6002, element), "US", value)
    dataset.add_new((0x6002, 0x3000), "OW", pack_bits(~DISC))
    dataset.save_as(tmp_path / "a")
    assert_array_equal(only(tmp_path / "a").mask, DISC)


@pytest.mark.parametrize(
    ("tags", "shape"),
    [
        ({"PixelSpacing": [1, 0.5]}, (80, 56)),
        ({"ImagerPixelSpacing": [0.1, 0.3]}, (40, 168)),
        ({"PixelAspectRatio": [2, 1], "PixelSpacing": [0, 0]}, (80, 56)),
        (
            {
                "SharedFunctionalGroupsSequence": [
                    item(PixelMeasuresSequence=[item(PixelSpacing=[1, 2])])
                ]
            },
            (40, 112),
        ),
        ({"PixelSpacing": [0.5, 0.501]}, (40, 56)),
    ],
)
def test_pixels_are_made_square_with_their_mask(tmp_path, tags, shape):
    down, across = shape[0] // 40, shape[1] // 56
    np.save(tmp_path / "mask.npy", INSIDE)
    ramp = dicom(tmp_path / "ramp", (60 * ROWS + 60 * COLUMNS).astype(np.uint16), **tags)
    plane = only(ramp)
    assert (plane.pixels.shape, plane.source_shape, plane.pixels.dtype) == (shape, (40, 56), "u2")
    assert_allclose(np.diff(plane.pixels[2:-2, 2:-2], axis=0), 60 / down)
    assert_allclose(np.diff(plane.pixels[2:-2, 2:-2], axis=1), 60 / across)
    flat = dicom(tmp_path / "flat", INSIDE * np.uint8(200), **tags)
    plane = only(flat, mask=tmp_path / "mask.npy")
    assert_array_equal(plane.mask, INSIDE.repeat(down, 0).repeat(across, 1))
    assert_array_equal(plane.pixels, plane.mask * 200)
    small = only(dicom(tmp_path / "rgb", RGB, SamplesPerPixel=3, **tags), max_side=28)
    assert small.colour.shape == (3, *small.pixels.shape)
    assert small.pixels.shape[0] / small.pixels.shape[1] == pytest.approx(shape[0] / shape[1], 0.06)


def test_the_issuer_is_part_of_the_patient(tmp_path):
    def plane(**tags):
        return only(dicom(tmp_path / "a", GRAY, **{"PatientID": "1"} | tags))

    north, south = (plane(IssuerOfPatientID=name) for name in ("North", "South"))
    universal = plane(IssuerOfPatientIDQualifiersSequence=[item(UniversalEntityID="1.5")])
    assert len({north.patient, south.patient, universal.patient, plane().patient}) == 4
    assert plane(IssuerOfPatientID="NORTH ").patient == north.patient
    assert plane().patient == north.patient_id == south.patient_id == "1"
    blank = plane(PatientID="", IssuerOfPatientID="North", StudyInstanceUID="4.56")
    assert (blank.patient, blank.study, north.study) == (None, "4.56", None)
    assert "4.56" not in repr(blank)
