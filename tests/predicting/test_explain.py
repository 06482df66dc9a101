"""`explain` finds a planted patch, for any classifier, and draws it safely."""

import numpy as np
import pytest
from PIL import Image

from tests.support.project import CLASSES, Project, cli, texture
from tests.support.studies import scan
from texture_core import load_model
from texture_core.errors import UsageError
from texture_core.predicting import evidence

pytestmark = pytest.mark.usefixtures("in_process")


def stripes(label, seed, side=64):
    waves = 40 * np.sin(np.arange(side) * 1.5)[:, None] + np.zeros(side)
    noise = np.random.default_rng(seed).normal(128, 8, (side, side))
    return (noise + (waves if label == "across" else waves.T)).astype(np.uint8)


def planted(x, y, side=64):
    image, box = stripes("across", x, side), np.s_[y : y + side // 4, x : x + side // 4]
    image[box] = stripes("down", y, side)[box]
    return image


def striped(folder):
    project = Project(folder)
    for label in CLASSES:
        for k in range(6):
            project.put(f"{label}/{k}.png", stripes(label, k))
    return project


def is_near(peak, x, y, side=16):
    return x <= peak[0] < x + side and y <= peak[1] < y + side


@pytest.mark.parametrize("classifier", ["linear", "pnn"])
def test_a_patch_speaks_for_its_own_class_and_against_the_other(tmp_path, classifier):
    project = striped(tmp_path).configure(model={"classifier": classifier})
    project.run()
    model = load_model(project.job)
    for x, y in np.random.default_rng(0).integers(0, 48, (3, 2)):
        assert is_near(model.explain(planted(x, y), label="down").peak, x, y)
        found = model.explain(planted(x, y))
        assert (found.label, found.speaks) == ("across", "against") and is_near(found.peak, x, y)


def test_numbers_masks_and_large_images(tmp_path, monkeypatch):
    rows = (f"{c}/{k}.png,{20 * n + k / 10}" for n, c in enumerate(CLASSES) for k in range(6))
    project = striped(tmp_path).label(*rows)
    project.configure(
        labels={"file": "labels.csv", "continuous": True}, model={"classifier": "linear"}
    )
    project.run()
    model, image = load_model(project.job), planted(40, 8)
    assert is_near(model.explain(image).peak, 40, 8)
    with pytest.raises(UsageError, match="no classes"):
        model.explain(image, label="down")
    mask = np.tri(64, k=-1, dtype=bool).T
    found = model.explain(image, mask)
    assert is_near(found.peak, 40, 8) and not found.heat[~mask].any()
    monkeypatch.setattr(evidence, "MOST_PIXELS", 100**2)
    found = model.explain(planted(20, 80, 128))
    assert found.heat.shape == (128, 128) and is_near(found.peak, 20, 80, 32)
    assert model.explain(np.eye(2, 3), workers=2).heat.shape == (2, 3)


def test_the_picture_has_training_images_where_there_is_a_store(trained, tmp_path):
    out, image = tmp_path / "why.png", trained.images / "down/1.png"
    by_id = cli("explain", trained.job, "down/1.png", out, "--json").json
    similar = {hit["id"]: hit["label"] for hit in by_id["similar"]}
    assert len(similar) == 6 and "down/1.png" not in similar and all(similar.values())
    height = Image.open(out).height
    by_file = cli("explain", trained.model, image, out, "--json").json
    assert by_file["peak"] == by_id["peak"] and not by_file["similar"]
    assert Image.open(out).height < height


def test_it_overwrites_no_image_and_asks_what_is_unclear(trained, tmp_path):
    Image.fromarray(texture("down", 0)).save(own := tmp_path / "own.png")
    for arguments, hint in (
        ((own, own), "not drawn by `explain`"),
        ((own, trained.images / "why.png"), "which runs read"),
        ((trained.images / "stack.tif", tmp_path / "why.png"), "stack.tif#0"),
        ((own, tmp_path / "why.png", "--label", "dawn"), "did you mean 'down'"),
    ):
        assert hint in cli("explain", trained.job, *arguments, status=2).err


def test_dicom_pixels_are_drawn_only_on_request(tmp_path):
    project = Project(tmp_path)
    for label in CLASSES:
        for k in range(3):
            scan(project, f"{label}/{k}.dcm", label, k)
    project.run()

    def dark_shares(*options):
        """Of the image itself, and of the row of similar ones."""
        cli("explain", project.job, "down/0.dcm", tmp_path / "why.png", *options)
        is_dark = np.asarray(Image.open(tmp_path / "why.png").convert("L")) < 200
        return is_dark[200:600, 100:500].mean(), is_dark[-230:-120].mean()

    assert max(dark_shares()) < 0.05 < 0.3 < min(dark_shares("--dicom-thumbnails"))
