"""Which of a mask's values are inside, when it has no zero, is blurred, or holds labels."""

import cv2
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image
from scipy import ndimage
from skimage.measure import euler_number

from tests.inputs.samples import only
from tests.support.project import Project
from texture_core.errors import ImageError
from texture_core.inputs.images.mask_values import inside

ROWS, COLUMNS = np.mgrid[:96, :96]
RADIUS = np.hypot(ROWS - 48, COLUMNS - 48)
DISC = RADIUS <= 22
WHITE = DISC.astype(np.uint8) * 255
CORNER = (ROWS < 16) & (COLUMNS < 20)
NOISE = np.random.default_rng(0).integers(1, 256, DISC.shape, np.uint8)
RED, BLUE = np.array([[255, 0, 0], [0, 0, 255]], np.uint8)


@pytest.fixture
def read(tmp_path):
    np.save(tmp_path / "image.npy", NOISE)

    def read(values, format="PNG", mask_value=None, palette=False, **options):
        picture = Image.fromarray(values)
        (picture.quantize() if palette else picture).save(tmp_path / "mask", format, **options)
        return only(tmp_path / "image.npy", mask=tmp_path / "mask", mask_value=mask_value).mask

    return read


def is_disc(region):
    in_place = (abs(RADIUS - 22)[region ^ DISC] < 1.5).all()
    return in_place and abs(region.sum() / DISC.sum() - 1) <= 0.03 and euler_number(region) == 1


def through_jpeg(values, quality):
    return cv2.imdecode(cv2.imencode(".jpg", values, [cv2.IMWRITE_JPEG_QUALITY, quality])[1], -1)


def drawn_at(side, method, top=255, dtype=np.uint8):
    rows, columns = (np.mgrid[:side, :side] + 0.5) * 96 / side - 0.5
    disc = (top * (np.hypot(rows - 48, columns - 48) <= 22)).astype(dtype)
    return np.asarray(Image.fromarray(disc).resize((96, 96), method))


def test_a_mask_without_zero_is_refused_until_a_value_is_named(read):
    labels = DISC.astype(np.uint8) + 1 + 2 * CORNER.astype(np.uint8)
    with pytest.raises(ImageError, match=r"values are 1, 2 and 3.*images\.mask_value"):
        read(labels)
    assert_array_equal(read(labels, mask_value=2), DISC)
    assert_array_equal(read(labels, mask_value=[2, 3]), DISC | CORNER)
    assert not read(labels, mask_value=1000).any()


def test_a_mask_of_two_colours(read):
    colours = np.where(DISC[..., None], RED, BLUE)
    with pytest.raises(ImageError, match='"#0000ff" and "#ff0000"'):
        read(colours)
    with pytest.raises(ImageError, match=r"images\.mask_value"):
        read(colours, "JPEG")
    assert_array_equal(read(colours, mask_value="#FF0000"), DISC)
    assert_array_equal(read(colours, mask_value="#ff0000", palette=True), DISC)
    assert is_disc(read(colours, "JPEG", mask_value="#ff0000", subsampling=0))


@pytest.mark.parametrize("format", ["PNG", "JPEG"])
def test_black_on_white_and_all_white(read, format):
    assert is_disc(read(~WHITE, format, mask_value=0))
    assert is_disc(read(WHITE, format, mask_value=255))
    assert read(WHITE | 255, format) is None


@pytest.mark.parametrize("quality", [20, 35, 60, 75, 95, 100])
@pytest.mark.parametrize("colour", [255, 128, (255, 255, 255), (255, 0, 0)])
def test_jpeg_ringing_is_outside(read, quality, colour):
    values = np.multiply.outer(DISC, colour).astype(np.uint8)
    assert is_disc(read(values, "JPEG", quality=quality, subsampling=0))


SOFT = {
    **{f"once a JPEG of quality {q}": through_jpeg(WHITE, q) for q in (20, 35, 60, 75, 95, 100)},
    "once a gray JPEG": through_jpeg(WHITE // 2, 75),
    "antialiased": drawn_at(384, Image.Resampling.BOX),
    "halved": drawn_at(192, Image.Resampling.BOX),
    "Lanczos": drawn_at(300, Image.Resampling.LANCZOS),
    "enlarged": drawn_at(64, Image.Resampling.BILINEAR),
    "cubic floats": drawn_at(64, Image.Resampling.BICUBIC, 1, np.float32),
    "linear floats": drawn_at(64, Image.Resampling.BILINEAR, 1, np.float32),
    "feathered": ndimage.gaussian_filter(WHITE.astype(float), 2).round().astype(np.uint8),
    "feathered floats": ndimage.gaussian_filter(DISC.astype(float), 2),
    "16 bits": ndimage.gaussian_filter(WHITE.astype(np.uint16) * 257, 1),
    "green": np.dstack([0 * WHITE, drawn_at(384, Image.Resampling.BOX), 0 * WHITE]),
}


@pytest.mark.parametrize("form", SOFT)
def test_a_soft_edge_is_cut_halfway(form):
    assert is_disc(inside(SOFT[form]))


def test_a_soft_edge_in_a_palette_or_in_alpha(read):
    soft = SOFT["antialiased"]
    assert is_disc(read(soft, palette=True))
    assert is_disc(read(np.dstack([WHITE | 255, soft])))


def test_a_dim_label_survives_ringing_and_resampling(read):
    labels = WHITE + CORNER * np.uint8(80)
    faint = read(WHITE + CORNER * np.uint8(20), "JPEG")
    for region in faint, read(labels, "JPEG"), inside(ndimage.gaussian_filter(labels, 0.7)):
        assert region[CORNER].mean() > 0.97
        assert region.sum() < 1.15 * (labels != 0).sum()


CELLS = (ROWS // 6 * 16 + COLUMNS // 6).astype(np.uint8)
CRISP = {
    "1 and 255": WHITE + CORNER,
    "a thin rim of 1": np.where(RADIUS <= 21, WHITE, DISC),
    "a thin rim of 255": np.where(RADIUS <= 21, DISC, WHITE),
    "a speck of 1": WHITE + (ROWS + COLUMNS == 0),
    "evenly spread": np.digitize(-RADIUS, [-30, -20, -10]).astype(np.uint8) * 85,
    "touching cells": CELLS,
    "touching cells in floats": CELLS.astype(np.float32),
    "tiny touching cells": (ROWS // 2 * 48 + COLUMNS // 2) * DISC,
    "dots": CELLS * (ROWS % 6 + COLUMNS % 6 == 0),
    "dots and one large cell": np.where(DISC, 255, CELLS * (ROWS % 6 + COLUMNS % 6 == 0)),
    "a blanked picture": NOISE * DISC,
    "distances": ndimage.distance_transform_edt(DISC),
    "negative": -DISC.astype(np.int8),
}


@pytest.mark.parametrize("form", CRISP)
def test_every_label_is_inside_however_low(form):
    assert_array_equal(inside(CRISP[form]), CRISP[form] != 0)


@pytest.mark.usefixtures("in_process")
def test_a_job_follows_its_mask_value(tmp_path):
    project = Project(tmp_path).configure(labels={}, model={}, features=[{"kind": "region"}])
    del project.table["labels"]
    project.put("a.png", NOISE)
    project.put("a.png", DISC.astype(np.uint8) + 1, "masks")
    for value, region in ((2, DISC), (1, ~DISC)):
        project.configure(images={"source": "images", "masks": "masks", "mask_value": value}).run()
        assert project.open().features()["region_area"].item() == region.sum()
