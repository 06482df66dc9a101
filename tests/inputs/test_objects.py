"""The objects of a mask, through `read_images`."""

import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image
from skimage.measure import regionprops

from texture_core import read_images
from texture_core.errors import ImageError, UsageError
from texture_core.features import surroundings
from texture_core.inputs.images.objects import label_image

PIXELS = np.random.default_rng(0).integers(0, 4096, (2, 2, 90, 120), np.uint16)


def touching(numbers, dtype, side=6):
    """Squares side by side, as cells lie in a tissue."""
    grid = np.zeros(90 // side * (120 // side), dtype)
    grid[1 : len(numbers) + 1] = numbers
    return np.kron(grid.reshape(90 // side, -1), np.ones((side, side), dtype))


def discs():
    mask = np.zeros((90, 120), np.uint8)
    for centre in ((20, 20), (60, 50), (100, 70)):
        cv2.circle(mask, centre, 12, 255, -1, cv2.LINE_AA)
    return mask


def objects_of(folder, mask, name="mask.tif", **options):
    tifffile.imwrite(folder / "a.tif", PIXELS[0, 0])
    if name.endswith(".tif"):
        tifffile.imwrite(folder / name, mask)
    else:
        (mask if isinstance(mask, Image.Image) else Image.fromarray(mask)).save(folder / name)
    planes = read_images(folder / "a.tif", mask=folder / name, objects=True, **options)
    return {plane.part.object: plane for plane in planes}


@pytest.mark.parametrize(
    "labels",
    [
        touching(range(1, 256), np.uint8),
        touching(range(100, 256), np.uint8, side=2),
        touching([1, 40_000, 65_535], np.uint16),
        touching([5, 70_000, 2_000_000_000], np.int32),
        touching(range(1, 200), np.float32),
        touching([7], np.uint16),
    ],
)
def test_every_label_is_an_object_where_scikit_image_finds_it(tmp_path, labels):
    found = objects_of(tmp_path, labels)
    numbers, ranks = np.unique(labels, return_inverse=True)
    assert list(found) == numbers[1:].tolist()
    for plane, region in zip(found.values(), regionprops(ranks), strict=True):
        box = surroundings(region.slice, labels.shape)
        np.testing.assert_array_equal(plane.pixels, PIXELS[0, 0][box])
        np.testing.assert_array_equal(plane.mask, ranks[box] == region.label)
        assert (plane.part.y, plane.part.x) == pytest.approx(region.centroid, abs=0.005)
        assert plane.part[3:7] == (box[1].start, box[0].start, box[1].stop, box[0].stop)


@pytest.mark.parametrize(
    ("name", "mask"),
    [
        ("crisp.png", discs() > 127),
        ("ones.tif", (discs() > 127).astype(np.uint8)),
        ("soft.png", discs()),
        ("ringing.jpg", discs()),
        ("chances.tif", discs() / np.float32(255)),
        ("red.png", np.dstack([discs(), discs() * 0, discs() * 0])),
    ],
)
def test_a_two_valued_mask_has_its_connected_parts(tmp_path, name, mask):
    centres = [plane.part[1:3] for plane in objects_of(tmp_path, mask, name).values()]
    np.testing.assert_allclose(centres, [(20, 20), (60, 50), (100, 70)], atol=0.5)


def test_colours_are_labels_however_bright(tmp_path):
    colours = np.array([[0, 0, 0], [255, 0, 0], [0, 255, 0], [0, 0, 255]], np.uint8)
    labels = touching([1, 2, 3], np.uint8)
    assert list(objects_of(tmp_path, colours[labels], "a.png")) == [0xFF, 0xFF00, 0xFF0000]
    assert list(objects_of(tmp_path, colours[labels], "a.png", mask_value="#00ff00")) == [0xFF00]
    indexed = Image.fromarray(labels)
    indexed.putpalette(colours.tobytes())
    assert list(objects_of(tmp_path, indexed, "b.png")) == [1, 2, 3]
    with pytest.raises(ImageError, match="no zero"):
        objects_of(tmp_path, ~colours[labels], "a.png")


def test_mask_value_narrows_the_objects():
    labels = np.array([[2, 0, 2, 3, 0, 5]])
    assert label_image(labels, (2, 5)).tolist() == [[2, 0, 2, 0, 0, 5]]
    assert label_image(labels, 3).tolist() == [[0, 0, 0, 3, 0, 0]]
    assert label_image(labels, 2).tolist() == [[1, 0, 2, 0, 0, 0]]
    with pytest.raises(ImageError, match="no zero"):
        label_image(np.array([[1, 2, 1]]), None)


def test_each_plane_has_its_own_objects_in_every_channel(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", PIXELS, imagej=True, metadata={"axes": "TCYX"})
    np.save(tmp_path / "mask.npy", [touching([1, 2], int), touching([0, 2, 3], int)])
    options = {"mask": tmp_path / "mask.npy", "objects": True, "channel": [1, 0]}
    planes = list(read_images(tmp_path / "a.tif", **options))
    assert [(plane.index, plane.part.object) for plane in planes] == [
        (0, 1),
        (0, 2),
        (1, 2),
        (1, 3),
    ]
    left, top, right, bottom = planes[-1].part[3:7]
    np.testing.assert_array_equal(planes[-1].pixels, PIXELS[1, ::-1, top:bottom, left:right])


@pytest.mark.parametrize("other", ["tile", "max_side"])
def test_objects_go_with_neither_tiles_nor_a_reduction(other):
    with pytest.raises(UsageError, match=other):
        read_images("a.tif", objects=True, **{other: 64})
