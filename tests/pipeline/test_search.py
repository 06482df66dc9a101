import numpy as np
import pytest
from PIL import Image
from skimage.data import brick, camera, grass

from tests.support.project import Project, cli
from texture_core.errors import UsageError

PICTURES = {"brick": brick(), "grass": grass()}


def tile(label, k):
    y, x = (96 * side for side in divmod(k, 5))
    return PICTURES[label][y : y + 96, x : x + 96]


@pytest.fixture(scope="module")
def tiles(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("tiles")).configure(features=None, model=None)
    rows = []
    for label in PICTURES:
        for k in range(14):
            project.put(f"{label}{k}.png", tile(label, k))
            given = "brick" if (label, k) == ("grass", 3) else label
            rows.append(f"{label}{k}.png,{given if k < 12 else ''},{label}{k // 2}")
    project.put("copy.bmp", tile("brick", 1))
    Image.fromarray(tile("grass", 5)).save(project.images / "resaved.jpg", quality=98)
    project.put("stranger.png", camera()[:96, 200:296])
    project.label(*rows, header="path,label,group").run()
    return project


def test_a_file_an_array_and_an_id_find_the_same_images(tiles):
    store = tiles.open()
    by_file = store.search(tiles.images / "brick0.png", 6)
    assert (by_file.index[0], by_file["distance"].iloc[0]) == ("brick0.png", 0)
    assert by_file["distance"].is_monotonic_increasing
    assert set(by_file["prediction"]) == {"brick"}
    assert store.search(tile("brick", 0), 6).equals(by_file)
    assert store.search("brick0.png", 5).equals(by_file.iloc[1:])
    listed = cli("search", tiles.store, "brick0.png", "-k", 5, "--json").json
    assert [hit["id"] for hit in listed] == list(by_file.index[1:])


def test_a_search_can_keep_to_a_class_or_to_other_groups(tiles):
    store = tiles.open()
    hits = store.search("brick0.png", 99, label="grass")
    assert "grass13.png" in hits.index and not hits.index.str.startswith("brick").any()
    assert "brick1.png" not in store.search("brick0.png", 99, other_groups=True).index
    with pytest.raises(UsageError, match="did you mean 'grass'"):
        store.search("brick0.png", label="gras")
    assert "neither an id" in cli("search", tiles.job, "absent.png", status=2).err


def test_audit_finds_the_wrong_label_and_the_copies(tiles):
    found = cli("audit", tiles.job, "--json").json
    assert (found["suspects"][0]["id"], found["suspects"][0]["suggested_label"]) == (
        "grass3.png",
        "grass",
    )
    sets = {}
    for row in found["duplicates"]:
        sets.setdefault((row["set"], row["kind"]), []).append(row["id"])
    assert sets == {
        (1, "exact"): ["brick1.png", "copy.bmp"],
        (2, "near"): ["grass5.png", "resaved.jpg"],
    }
    assert "grass3.png" in cli("audit", tiles.job).out


def test_an_image_unlike_the_training_ones_is_flagged(tiles):
    predictions = tiles.open().predictions()
    assert predictions["unfamiliarity"].idxmax() == "stranger.png"
    assert predictions.loc["stranger.png", "unfamiliar"]


def test_each_run_updates_the_index_even_without_labels(project):
    project.configure(labels=None, images={"source": "images", "keep_pixels": False}).run()
    (project.images / "down/0.png").rename(project.images / "moved.png")
    project.run()
    store = project.open()
    hits = store.search(project.images / "moved.png", 99)
    assert hits.index[0] == "moved.png" and "down/0.png" not in hits.index
    np.testing.assert_array_equal(
        store.pixels("moved.png"), Image.open(project.images / "moved.png")
    )
    (project.images / "moved.png").unlink()
    cli("search", project.job, "moved.png", "--html", project.folder / "sheet.html")
    assert (project.folder / "sheet.html").read_text().count("no thumbnail") == 1


def test_a_name_that_is_both_an_id_and_another_file_is_refused(tiles, tmp_path, monkeypatch):
    Image.fromarray(tile("grass", 0)).save(tmp_path / "brick0.png")
    monkeypatch.chdir(tmp_path)
    assert "./brick0.png" in cli("search", tiles.job, "brick0.png", status=2).err
    assert tiles.open().search("./brick0.png", 1).index[0] == "grass0.png"
