"""The thumbnails and the large view's values, for each kind of item."""

import io
import shutil

import numpy as np
import pytest
import tifffile
from PIL import Image

from tests.support.project import Project
from texture_core.errors import TextureError
from texture_core.labelling.server import pictures

pytestmark = pytest.mark.usefixtures("in_process")


def noise(*shape, top=60_000, dtype=np.uint16):
    return np.random.default_rng(0).integers(1, top, shape, dtype)


def stored(folder, pixels, mask=None, name="a.tif", keep_pixels=True, **images):
    project = Project(folder)
    write = {"photometric": "rgb" if pixels.shape[-1] == 3 else "minisblack"}
    if images.get("volumes"):
        write |= {"imagej": True, "metadata": {"axes": "ZYX"}}
    tifffile.imwrite(project.images / name, pixels, **write)
    if mask is not None:
        (folder / "masks").mkdir()
        tifffile.imwrite(folder / "masks" / name, mask, **write)
        images["masks"] = "masks"
    images = {"source": "images", "keep_pixels": keep_pixels, **images}
    project.configure(labels=None, images=images).run()
    return project.open()


def large(archive, name, wide=False, axis=0, slice=-1):
    about, content = pictures.pixels(archive, name, wide, axis, slice)
    shape = len(about["tints"]), about["height"], about["width"]
    layers = np.frombuffer(content, about["type"], np.prod(shape)).reshape(shape)
    mask = np.frombuffer(content, bool, offset=layers.nbytes)
    return about, layers, mask.reshape(shape[1:]) if about["masked"] else None


def small(archive, name, limits=()):
    return np.asarray(Image.open(io.BytesIO(pictures.thumbnail(archive, name, 96, True, limits))))


def test_sixteen_bits_arrive_exactly_and_limits_set_a_thumbnail(tmp_path):
    pixels = noise(32, 48)
    archive = stored(tmp_path, pixels)
    about, layers, mask = large(archive, "a.tif")
    assert (layers[0] == pixels).all() and mask is None
    assert about["channels"][0]["range"] == [pixels.min(), pixels.max()]
    assert small(archive, "a.tif").shape == (64, 96, 3)
    dimmed = small(archive, "a.tif", [(0, 240_000)])
    assert dimmed.mean() == pytest.approx(255 * pixels.mean() / 240_000, abs=1)


def test_an_object_is_marked_in_its_surroundings(tmp_path):
    pixels, objects = noise(200, 400), np.zeros((200, 400), np.uint8)
    objects[20:30, 300:316], objects[100:110, 40:50] = 7, 9
    archive = stored(tmp_path, pixels, objects, objects=True)
    widths = []
    for wide in (False, True):
        _, layers, mask = large(archive, "a.tif@7", wide)
        assert (layers[0][mask] == pixels[objects == 7]).all()
        widths.append(mask.shape[1])
    assert widths[1] > 2 * widths[0]


def test_a_tile_is_shown_among_its_neighbours_in_colour(tmp_path):
    pixels = noise(96, 160, 3, top=255, dtype=np.uint8)
    about, layers, mask = large(stored(tmp_path, pixels, tile=32), "a.tif@x96y0", wide=True)
    assert about["colour"] and (np.moveaxis(layers, 0, -1) == pixels[:64, 64:]).all()
    assert mask[:32, 32:64].all() and mask.sum() == 32 * 32


def test_a_lesion_is_sliced_along_each_axis(tmp_path):
    pixels, lesions = noise(12, 90, 100), np.zeros((12, 90, 100), np.uint8)
    lesions[8:10, 60:72, 70:84] = 3
    archive = stored(tmp_path, pixels, lesions, objects=True, volumes=True)
    about, layers, mask = large(archive, "a.tif@3", wide=True)
    assert (about["slices"], about["slice"]) == (12, 8)
    assert (layers[0] == pixels[8]).all() and (mask == (lesions[8] == 3)).all()
    about, layers, _ = large(archive, "a.tif@3", wide=True, axis=2, slice=5)
    assert about["slices"] == 100 and (layers[0] == pixels[::-1, :, 5]).all()
    assert large(archive, "a.tif@3", axis=1)[2].sum() == 2 * 14
    assert small(archive, "a.tif@3").ndim == 3


def test_without_stored_pixels_the_source_is_read_or_named(tmp_path):
    archive = stored(tmp_path, noise(64, 64), tile=32, keep_pixels=False)
    assert small(archive, "a.tif@x0y0").shape == (96, 96, 3)
    shutil.rmtree(tmp_path / "images")
    with pytest.raises(TextureError, match="keeps no pixels"):
        small(archive, "a.tif@x0y0")


def test_without_its_source_a_tile_is_shown_alone(tmp_path):
    archive = stored(tmp_path, noise(64, 64), tile=32)
    shutil.rmtree(tmp_path / "images")
    about, layers, _ = large(archive, "a.tif@x0y0", wide=True)
    assert layers.shape == (1, 32, 32) and "read from the source" in about["note"]
