"""Maps of tiles and objects, against the masks and the pictures that they were made from."""

import json
import shutil

import numpy as np
import pytest
import tifffile
from PIL import Image
from skimage.measure import points_in_poly

from tests.support.project import CLASSES, Project, cli, texture
from tests.support.studies import scan
from texture_core.reports import overlay
from texture_core.reports.colours import class_colours

pytestmark = pytest.mark.usefixtures("in_process")

NAMES = {"across": "$\\a$", "down": "_down"}


def field(left, right, seed):
    """Two rows of four squares, each with a side of 32."""
    kinds = (left, left, right, right)
    return np.block(
        [[texture(c, seed + 4 * row + k) for k, c in enumerate(kinds)] for row in (0, 1)]
    )


def mapped(folder, images, mask=None):
    project = Project(folder)
    pictures = {f"{c}{k}.png": field(c, c, 10 * k) for c in CLASSES for k in range(2)}
    for name, picture in (pictures | {"mixed.png": field(*CLASSES, 50)}).items():
        project.put(name, picture)
        if mask is not None:
            project.put(name, mask, "masks")
    rows = [f"{name},{NAMES[name[:-5]]}" for name in pictures]
    project.label(*rows).configure(images={"source": "images", **images}).run()
    return project


def features(project, image="mixed.png"):
    cli("map", project.job, image, project.folder / "map.geojson")
    return json.loads((project.folder / "map.geojson").read_text())["features"]


def test_tiles_are_painted_where_they_lie(tmp_path):
    project = mapped(tmp_path, {"tile": 32, "keep_pixels": True})
    found, store = features(project, project.images / "mixed.png"), project.open()
    corners = [one["geometry"]["coordinates"][0][0] for one in found]
    assert corners == [[x, y] for y in (0, 32) for x in (0, 32, 64, 96)]
    classes = [one["properties"]["classification"] for one in found]
    assert [one["name"] for one in classes] == np.repeat([*NAMES.values()] * 2, 2).tolist()
    assert classes[0]["color"] == class_colours(0).tolist()
    measured = [one["properties"]["measurements"]["Probability: _down"] for one in found]
    assert measured == store.probabilities()["_down"][store.map("mixed.png").index].tolist()

    out = tmp_path / "map.png"
    for _ in ("from the source", "from the store"):
        cli("map", project.job, "mixed.png", out)
        picture = np.asarray(Image.open(out).convert("RGB"), float)[100:400]
        bluer = picture[..., 2] - picture[..., 0]
        assert bluer[:, 50:400].min() > 50 and bluer[:, 500:850].max() < -50
        assert picture[:, 50:400, 1].std() > 10  # the image shows through
        shutil.rmtree(project.images, ignore_errors=True)

    mine = project.put("mine.png", texture("down", 0), "elsewhere")
    assert "not drawn by `map`" in cli("map", project.job, "mixed.png", mine, status=2).err
    inside = project.images / "map.png"
    assert "which runs read" in cli("map", project.job, "mixed.png", inside, status=2).err
    assert "such as" in cli("map", project.job, "other.png", out, status=2).err


@pytest.mark.parametrize("keep_pixels", [True, pytest.param(False, marks=pytest.mark.slow)])
def test_outlines_hold_exactly_their_objects(tmp_path, keep_pixels):
    mask = np.zeros((64, 128), np.uint8)
    mask[:20, :24], mask[6:12, 6:12] = 3, 0  # at the edge, with a hole
    mask[36:46, 4:14] = mask[46:56, 14:24] = mask[40:50, 40:50] = 7  # in pieces
    mask[10:30, 70:90], mask[20:40, 85:110] = 9, 12  # touching
    images = {"masks": "masks", "objects": True, "keep_pixels": keep_pixels}
    project = mapped(tmp_path, images, mask)
    centres, drawn = np.argwhere(mask >= 0)[:, ::-1] + 0.5, np.zeros(mask.size, int)
    for one in features(project):
        shape, number = one["geometry"], int(one["properties"]["name"].partition("@")[2])
        polygons = [shape["coordinates"]] if shape["type"] == "Polygon" else shape["coordinates"]
        for outer, *holes in polygons:
            assert outer[0] == outer[-1]
            drawn += number * points_in_poly(centres, outer)
            drawn -= sum(number * points_in_poly(centres, hole) for hole in holes)
    np.testing.assert_array_equal(drawn.reshape(mask.shape), mask)

    cli("report", project.job, tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert page.count('alt="The objects of') == 4 and "By file" in page


def test_dicom_pixels_are_drawn_only_on_request(tmp_path):
    project, out = Project(tmp_path), tmp_path / "map.png"
    for label in CLASSES:
        for k in range(2):
            scan(project, f"{label}/{k}.dcm", label, k)
    project.configure(images={"source": "images", "tile": 16}).run()

    def colours(*options):
        cli("map", project.job, "down/0.dcm", out, *options)
        return len(Image.open(out).crop((100, 100, 400, 400)).getcolors(300**2))

    assert colours() < 3 < 30 < colours("--dicom-thumbnails")


def test_a_large_slide_is_drawn_from_its_pyramid(tmp_path, monkeypatch):
    project, picture = mapped(tmp_path, {"tile": 32}), np.tile(field(*CLASSES, 50), (1, 2))
    with tifffile.TiffWriter(project.images / "slide.tif") as file:
        file.write(picture, subifds=1, tile=(32, 32))
        ramp = np.broadcast_to(np.arange(0, 256, 2, dtype=np.uint8), (32, 128))
        file.write(ramp, subfiletype=1, tile=(32, 32))
    project.run()
    image = overlay.CutImage.find(project.open(), "slide.tif")
    for most_pixels in (picture.size - 1, 1):  # the level is read whole, and then by tiles
        monkeypatch.setattr(overlay, "_MOST_PIXELS", most_pixels)
        drawn = overlay.draw_overlay(image, 256, dicom=False).picture
        steps = np.diff(drawn[0, :64, 1].astype(int))
        assert drawn.shape == (64, 256, 3) and steps.min() == 0 < steps.max()


def test_whole_images_have_no_map(dishes):
    out = dishes.folder / "map.png"
    assert "images.tile" in cli("map", dishes.job, "dish1/0.png", out, status=2).err
