"""Files written by other people's software, which are not part of this repository."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from pydicom import dcmread

from texture_core.errors import ImageError
from texture_core.inputs.images.reading import read_images

pytestmark = pytest.mark.skipif(
    not os.environ.get("TEXTURE_CORE_SHARED"), reason="TEXTURE_CORE_SHARED is not set"
)
FORMATS = Path(os.environ.get("TEXTURE_CORE_SHARED", ""), "formats")
OBLONG = {"dicom/color-pl.dcm": 4 / 3}  # a pixel's height over its width


def test_public_files_have_their_planes_and_shapes():
    expected = json.loads((FORMATS / "public" / "expected.json").read_text())
    assert expected
    for name, facts in expected.items():
        axes = facts.get("axes", "").lower()
        channels = list(range(facts["shape"][axes.index("c")])) if "c" in axes else None
        planes = list(read_images(FORMATS / "public" / name, channel=channels))
        is_mask = facts.get("note", "").startswith("SEG ")
        assert len(planes) * len(channels or [0]) == (0 if is_mask else facts["frames"]), name
        for plane in planes:
            assert plane.source_shape == (facts["height"], facts["width"]), name
            rows = facts["height"] * OBLONG.get(name, 1)
            assert plane.pixels.shape[-2:] == (round(rows), facts["width"]), name


def test_a_public_segmentation_is_a_mask(tmp_path):
    np.save(tmp_path / "slice.npy", np.ones((512, 512)))
    (plane,) = read_images(tmp_path / "slice.npy", mask=FORMATS / "public/dicom/liver_1frame.dcm")
    assert_array_equal(plane.mask, dcmread(FORMATS / "public/dicom/liver_1frame.dcm").pixel_array)


def test_one_picture_in_many_forms(tmp_path):
    subprocess.run([sys.executable, FORMATS / "make_forms.py", tmp_path], check=True)
    reference = np.load(tmp_path / "reference.npy")
    for case in json.loads((tmp_path / "cases.json").read_text()):
        found = read_images(tmp_path / "images" / case["path"])
        if case["expect"] == "error":
            with pytest.raises(ImageError):
                list(found)
            continue
        planes, skip = list(found), case.get("invalid_rows", 0)
        assert len(planes) == case.get("frames", case["expect"] != "skip"), case
        for k, plane in enumerate(planes):
            wanted, valid = np.roll(reference, 8 * k, axis=1)[skip:], plane.pixels[skip:]
            likeness = np.corrcoef(wanted.ravel(), valid.ravel())[0, 1]
            assert likeness > (0.99 if case["expect"] == "close" else 1 - 1e-9), case
            assert np.ptp(plane.pixels) == np.ptp(valid), case
            assert (0 if plane.mask is None else (~plane.mask).sum()) == skip * wanted.shape[1]
