"""What the report says about single images, groups and classes."""

import base64
import io
import re
from itertools import combinations, product
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from PIL import Image

from tests.support.project import CLASSES, Project, cli, texture
from texture_core.reports.pages import environment
from texture_core.reports.thumbnails import data_address, picture


def test_an_image_has_one_figure_and_a_tie_is_shown(project):
    project.put("odd.png", texture("down", 50))
    rows = [f"{c}/{k}.png,{c},pair{k}" for c in CLASSES for k in range(6)]
    project.label(*rows, "odd.png,across,", header="path,label,group").run()
    report = project.folder / "report.html"
    cli("report", project.job, report)
    page = report.read_text(encoding="utf-8")

    captions = re.findall(r'<figcaption>(.*)<br><span class="faint">odd.png', page)
    expected = project.open().suspects().loc["odd.png", "label_probability"]
    assert [re.findall(r"[\d.]+%", caption) for caption in captions] == [[f"{expected:.1%}"]] * 2
    assert "across / down (tie)" in page and "marked for review" in page


def test_twenty_classes_differ_in_colour_and_more_in_shape():
    parts, legend = environment().get_template("parts.html").module, [f"c{k}" for k in range(120)]
    points = [SimpleNamespace(id="", label=label, is_given=True, x=0, y=0) for label in legend]
    marks = [parts.marker(point, legend).split("<title>")[0] for point in points]
    signs = [parts.sign(position) for position in range(len(legend))]
    assert len(set(marks)) == len(set(signs)) == len(legend)

    colours = [re.search("#(.{6})", mark)[1] for mark in marks]
    assert all(colour in sign for colour, sign in zip(colours, signs, strict=True))
    rgb = np.array([[list(bytes.fromhex(colour)) for colour in colours[:20]]], np.float32) / 255
    pairs = combinations(cv2.cvtColor(rgb, cv2.COLOR_RGB2Lab)[0], 2)
    assert min(np.linalg.norm(one - other) for one, other in pairs) > 30


def page_of(project, *options):
    cli("report", project.job, project.folder / "report.html", *options)
    return (project.folder / "report.html").read_text(encoding="utf-8")


def test_each_plate_has_a_heat_map_with_its_wells_in_place(tmp_path, in_process):
    project, rows = Project(tmp_path), []
    for seed, (plate, row, column) in enumerate(product("12", "AB", (1, 2, 3))):
        kind, name = CLASSES[(row == "A") ^ (plate == "1")], f"p{plate}/{row}{column}.png"
        project.put(name, texture(kind, seed))
        rows += [f"{name},{kind}"] * (column < 3)
    project.label(*rows).configure(images={"source": "images", "pattern": "p{plate}/{well}.png"})
    project.run()
    page, wells = page_of(project), project.open().groups("plate", "well")
    shown = re.findall(r'title="(\w+) (\w+) ([\d.]+) \(n = 1\)"', page)
    assert page.count('<table class="plate ') == 2
    assert [name for name, _, _ in shown] == ["A01", "A02", "A03", "B01", "B02", "B03"] * 2
    assert [kind for _, kind, _ in shown] == np.repeat([*CLASSES, *CLASSES[::-1]], 3).tolist()
    assert [value for _, _, value in shown] == [f"{p:.2f}" for p in wells["down_probability"]]
    assert page.count(' known"') == 8


def test_a_number_has_its_plots_and_its_groups(dishes):
    page = page_of(dishes, "--target", "dose")
    assert "mean error" in page and "Predicted against given" in page and "By folder" in page
    assert "Confusion" not in page and "Confusion" in page_of(dishes)
    assert dishes.open().shares()["share"].sum() == pytest.approx(1)


def test_a_tiny_object_is_enlarged_outlined_and_coloured_by_channel():
    pixels, mask = np.zeros((2, 8, 8), np.uint16), np.zeros((8, 8), bool)
    pixels[0, :, :4], pixels[1, :, 4:], mask[2:6, 2:6] = 4000, 9, True
    address = data_address(picture(pixels, None, mask, ["tubulin", "DAPI"]))
    shown = np.asarray(Image.open(io.BytesIO(base64.b64decode(address.partition(",")[2]))))
    assert shown.shape == (192, 192, 3)
    assert shown[10, 10].argmax() == 1 and shown[10, 180].argmax() == 2
    assert shown[96, 44:52, 0].max() > 200 > shown[96, 60:130, 0].max()
