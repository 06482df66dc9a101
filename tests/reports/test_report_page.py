"""What the report says about single images, groups and classes."""

import re
from itertools import combinations
from types import SimpleNamespace

import cv2
import numpy as np

from tests.support.project import CLASSES, cli, texture
from texture_core.reports.pages import environment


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
