"""Masks that are placed by their geometry, and the lesions in them."""

import nibabel
import numpy as np
import pytest
import tifffile
from numpy.testing import assert_array_equal
from scipy import ndimage
from scipy.spatial.transform import Rotation

from tests.inputs.samples import only
from tests.support.series import body, write_slice
from tests.support.volumes import (
    MASK_WRITERS,
    TURNS,
    WRITERS,
    Scan,
    write_frames,
    write_nifti,
    write_nrrd,
    write_segments,
)
from texture_core import read_images
from texture_core.errors import ImageError
from texture_core.features import Grid

STEPS = np.diag([0.8, 0.8, 2.5])[::-1]
CT = body(0, (7, 20, 64))
LABELS = np.zeros(CT.shape, np.uint8)
LABELS[1:3, 2:6, 3:9], LABELS[3, 6, 9], LABELS[4:6, 10:17, 50:55] = 2, 2, 5
LABELS[5, 1:3, 20:22] = 2
INSIDE = LABELS > 0


def scan(values):
    return Scan(values, STEPS)


@pytest.fixture
def image(tmp_path):
    return write_nifti(tmp_path / "image.nii", scan(CT).turned((0, 2, 1), (-1, 1, -1)))


def mask_of(image, mask, **options):
    return only(image, mask=mask, volumes=True, **options).mask


def lesions(image, mask, **options):
    """Each lesion's mask, put back in the whole volume."""
    found = {}
    for plane in read_images(image, mask=mask, volumes=True, objects=True, **options):
        part = plane.part
        block = np.s_[part.front : part.back, part.top : part.bottom, part.left : part.right]
        assert_array_equal(plane.pixels, CT[block])
        assert plane.grid == Grid((2.5, 0.8, 0.8), (part.front, part.top, part.left), CT.shape)
        found[part.object] = whole = np.zeros(CT.shape, bool)
        whole[block] = plane.mask
        assert (part.z, part.y, part.x) == pytest.approx(ndimage.center_of_mass(whole), abs=0.011)
    return found


def assert_are(found, expected):
    assert list(found) == list(expected)
    assert_array_equal(list(found.values()), list(expected.values()))


@pytest.mark.parametrize("mask_name", MASK_WRITERS)
@pytest.mark.parametrize("name", WRITERS)
def test_a_turned_and_cropped_mask_fits_any_image(tmp_path, name, mask_name):
    random = np.random.default_rng(0)
    for tilt in (0, 0.3, 0.3):
        steps = Rotation.from_rotvec([tilt, 0, tilt]).apply(STEPS)
        turns = [TURNS[k] for k in random.integers(48, size=2)]
        image = WRITERS[name](tmp_path / name, Scan(CT, steps).turned(*turns[0]))
        cropped = Scan(LABELS, steps).cropped().turned(*turns[1])
        assert_array_equal(
            mask_of(image, MASK_WRITERS[mask_name](tmp_path / mask_name, cropped)), INSIDE
        )


@pytest.mark.parametrize("mask_name", MASK_WRITERS)
def test_without_volumes_each_slice_has_its_part_of_the_mask(tmp_path, image, mask_name):
    turned = scan(LABELS).cropped().turned((0, 2, 1), (-1, -1, 1))
    mask = MASK_WRITERS[mask_name](tmp_path / mask_name, turned)
    order = [3, 0, 6, 1, 5, 2, 4]
    frames = write_frames(tmp_path / "a.dcm", scan(CT), order)
    tags = {"PixelSpacing": [0.8, 0.8], "FrameOfReferenceUID": None}
    slices = [write_slice(tmp_path / f"{z}", CT[z], 2.5 * z, **tags) for z in order[3:]]
    if mask_name != "m.dcm":  # a segmentation of nothing in common may be another image's
        slices += [write_slice(tmp_path / f"{z}", CT[z], 2.5 * z, **tags) for z in order[:3]]
    for paths, depths in (([image], range(7)), ([frames], order), (slices, order[3:] + order[:3])):
        planes = [plane for path in paths for plane in read_images(path, mask=mask)]
        for plane, z in zip(planes, depths, strict=False):
            assert_array_equal(plane.mask, INSIDE[z])
            assert plane.is_unmarked == (z in (0, 6))


def test_without_volumes_a_lesion_keeps_its_number_in_each_slice(tmp_path, image):
    planes = read_images(image, mask=write_nrrd(tmp_path / "m.nrrd", scan(LABELS)), objects=True)
    found = [(plane.index, plane.part.object, plane.mask.sum()) for plane in planes]
    assert found == [(1, 2, 24), (2, 2, 24), (3, 2, 1), (4, 5, 35), (5, 2, 4), (5, 5, 35)]


@pytest.mark.parametrize("volumes", [True, False])
@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"steps": STEPS * [[2], [1], [1]]}, r"0\.8 x 0\.8 x 5 mm, and the image's is .* x 2\.5"),
        ({"steps": STEPS * 1.02}, "its voxel spacing is"),
        ({"steps": Rotation.from_euler("z", 10, degrees=True).apply(STEPS)}, "turned by 10 deg"),
        ({"origin": np.array([-10.4, -20, 0])}, r"shifted from the image's by 0\.5 of a voxel"),
        ({"origin": np.array([-10, -20, 5])}, "1 or more outside the image"),
        ({"origin": np.array([70, -20, 0])}, "outside the image"),
    ],
)
def test_a_mask_that_does_not_fit_is_refused(tmp_path, image, change, cause, volumes):
    mask = write_nrrd(tmp_path / "m.nrrd", scan(LABELS)._replace(**change))
    with pytest.raises(ImageError, match=f"cannot use the mask: it does not fit: .*{cause}"):
        list(read_images(image, mask=mask, volumes=volumes))


def test_a_mask_may_be_larger_where_it_marks_nothing(tmp_path, image):
    larger = Scan(np.pad(LABELS, 2), STEPS, scan(CT).origin - 2 * STEPS.sum(axis=0))
    assert_array_equal(mask_of(image, write_nrrd(tmp_path / "m.nrrd", larger)), INSIDE)


def test_the_segmentation_of_another_scan_is_refused(tmp_path):
    image = write_frames(tmp_path / "a.dcm", scan(CT), FrameOfReferenceUID="1")
    mask = write_segments(tmp_path / "m.dcm", scan(LABELS), FrameOfReferenceUID="2")
    with pytest.raises(ImageError, match="another patient or frame of reference"):
        mask_of(image, mask)


def test_a_mask_that_lies_nowhere_has_the_order_of_the_images_file(tmp_path, image):
    stored, mask = nibabel.load(image).get_fdata().T > 0, tmp_path / "m.tif"
    tifffile.imwrite(mask, stored.astype(np.uint8))
    assert_array_equal(mask_of(image, mask), CT > 0)
    assert_array_equal([plane.mask for plane in read_images(image, mask=mask)], CT > 0)
    tifffile.imwrite(mask, stored[1:].astype(np.uint8))
    with pytest.raises(
        ImageError, match="shape is 20 x 64 x 6 voxels and the image's is 20 x 64 x 7"
    ):
        mask_of(image, mask)
    tifffile.imwrite(stack := tmp_path / "a.tif", CT)
    assert_array_equal(mask_of(stack, write_nifti(tmp_path / "m.nii", scan(LABELS))), INSIDE)
    tifffile.imwrite(mask, LABELS[5])
    assert_array_equal(mask_of(stack, mask), [INSIDE[5]] * 7)


def test_values_of_a_mask(tmp_path, image):
    def inside(values, **options):
        return mask_of(image, write_nifti(tmp_path / "m.nii", scan(values)), **options)

    assert_array_equal(inside(LABELS, mask_value=5), LABELS == 5)
    assert_array_equal(inside(LABELS.astype(np.float32), mask_value=[0, 2]), LABELS != 5)
    assert_array_equal(inside(np.where(INSIDE, 0.6, 0.4)), INSIDE)
    assert_array_equal(inside(LABELS + 1, mask_value=3), LABELS == 2)
    assert inside(np.ones_like(LABELS)) is None
    with pytest.raises(ImageError, match="values are 1, 3 and 6, with no zero"):
        inside(LABELS + 1)
    scaled = nibabel.Nifti1Image(LABELS.T.astype(float), scan(CT).affine, dtype=np.int16)
    nibabel.save(scaled, tmp_path / "m.nii")  # with a slope, so that no value is whole
    assert_array_equal(mask_of(image, tmp_path / "m.nii", mask_value=2), LABELS == 2)


def test_lesions_are_labels_or_connected_parts(tmp_path, image):
    def found(values, **options):
        turned = scan(values).cropped().turned((2, 0, 1), (-1, -1, 1))
        return lesions(image, write_nrrd(tmp_path / "m.nrrd", turned), **options)

    assert_are(found(LABELS), {2: LABELS == 2, 5: LABELS == 5})
    assert_are(found(LABELS, mask_value=[5, 7]), {5: LABELS == 5})
    parts, count = ndimage.label(INSIDE, np.ones((3, 3, 3)))
    assert count == 3
    assert_are(found(INSIDE * np.uint8(255)), {k: parts == k for k in (1, 2, 3)})
    assert_are(found(LABELS, mask_value=2), {1: parts == 1, 2: parts == 3})
    assert_are(found(LABELS, mask_value=5), {5: LABELS == 5})
    assert not lesions(image, write_nrrd(tmp_path / "m.nrrd", scan(LABELS * 0)))


def test_segments_may_overlap(tmp_path, image):
    segments = {1: LABELS == 2, 2: LABELS == 5, 3: ndimage.binary_dilation(LABELS == 5)}
    layers = np.stack([segments[1] + 2 * segments[2], segments[3]], axis=-1).astype(np.uint8)
    header = {
        "space directions": np.vstack([[np.nan] * 3, STEPS[::-1]]),
        "kinds": ["list", "domain", "domain", "domain"],
    }
    for k, (layer, value) in enumerate([(0, 1), (0, 2), (1, 1)]):
        own = {"ID": "secret", "Layer": layer, "LabelValue": value}
        header |= {f"Segment{k}_{name}": str(text) for name, text in own.items()}
    cropped = Scan(layers[1:, 1:], STEPS, scan(CT).origin + STEPS[0] + STEPS[1])
    for mask in (
        write_nrrd(tmp_path / "m.seg.nrrd", cropped, **header),
        write_segments(tmp_path / "m.dcm", *map(scan, segments.values())),
    ):
        assert_are(lesions(image, mask), segments)
        assert_are(lesions(image, mask, mask_value=1), {1: segments[1]})
        assert_array_equal(mask_of(image, mask), segments[1] | segments[3])
        assert_array_equal(mask_of(image, mask, mask_value=3), segments[3])
        assert not list(read_images(mask, volumes=True))


def test_time_points_share_a_mask_or_have_one_each(tmp_path):
    image = write_nifti(tmp_path / "a.nii", scan(np.stack([CT, CT])))
    for values in (LABELS, np.stack([LABELS, LABELS % 2])):
        planes = read_images(
            image, mask=write_nifti(tmp_path / "m.nii", scan(values)), volumes=True
        )
        assert_array_equal([p.mask for p in planes], np.broadcast_to(values > 0, (2, *CT.shape)))
    with pytest.raises(ImageError, match="it has 2 volumes and the image has 1"):
        mask_of(write_nifti(image, scan(CT)), tmp_path / "m.nii")
