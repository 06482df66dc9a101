"""Jobs whose items are objects or tiles."""

import numpy as np
import pytest
import tifffile
import zarr

from tests.support.project import Project, cli, counts, texture
from texture_core import run
from texture_core.errors import UsageError
from texture_core.features import Feature, extract, for_objects, surroundings
from texture_core.inputs import item
from texture_core.inputs.images.formats import png
from texture_core.inputs.sources import stack_run
from texture_core.pipeline.events import Progress

pytestmark = pytest.mark.usefixtures("in_process")
FAMILIES = [{"kind": "region"}, {"kind": "glcm"}]


def noise(seed, shape=(96, 128)):
    return np.random.default_rng(seed).integers(0, 256, shape, np.uint8)


def cells():
    """Six objects of different sizes, numbered from 300."""
    labels = np.zeros((96, 128), np.uint16)
    for k in range(6):
        top, left = 10 + k // 3 * 50, 4 + k % 3 * 44
        labels[top : top + 8 + k, left : left + 12] = 300 + k
    return labels


def with_cells(folder, images=3, **settings):
    project = Project(folder)
    for k in range(images):
        project.put(f"{k}.png", noise(k))
        project.put(f"{k}.png", cells(), "masks")
    settings = {"source": "images", "masks": "masks", "objects": True} | settings
    return project.configure(images=settings, labels=None)


def slide(seed):
    """Tissue in the left half and glass in the right."""
    pixels = noise(seed, (128, 256, 3))
    pixels[:, 128:] = 240 + pixels[:, 128:] % 4
    return pixels


def with_slides(folder, slides=2, **settings):
    project = Project(folder)
    for k in range(slides):
        tifffile.imwrite(project.images / f"{k}.tif", slide(k), tile=(48, 48), compression="zlib")
    return project.configure(images={"source": "images", "tile": 64} | settings, labels=None)


@pytest.mark.parametrize("keep_pixels", [True, False])
def test_an_object_has_the_values_of_its_own_crop_and_mask(tmp_path, keep_pixels):
    project = with_cells(tmp_path, 1, keep_pixels=keep_pixels).configure(features=FAMILIES)
    assert counts(project.run(), "items", "extracted") == (6, 6)
    store = project.open()
    assert store.items().loc["0.png@304", ["object", "x", "y"]].tolist() == [304, 53.5, 65.5]

    crop = surroundings(np.s_[60:72, 48:60], (96, 128))
    pixels, mask = noise(0)[crop], cells()[crop] == 304
    families = [for_objects(Feature.from_table(table).family) for table in FAMILIES]
    expected = np.concatenate(extract(families, pixels, mask))
    np.testing.assert_array_equal(store.features().loc["0.png@304"], expected)
    np.testing.assert_array_equal(store.pixels("0.png@304"), pixels)
    np.testing.assert_array_equal(store.mask("0.png@304"), mask)


def test_an_image_is_decoded_once_for_all_its_objects(tmp_path, monkeypatch):
    decode, decoded = png.imagecodecs.png_decode, []

    def counting(content):
        decoded.append(decode(content))
        return decoded[-1]

    monkeypatch.setattr(png.imagecodecs, "png_decode", counting)
    events = []
    run(with_cells(tmp_path, 5).job, listener=events.append)
    assert sum(values.dtype == np.uint8 for values in decoded) == 5
    totals = {event.stage: event.total for event in events if isinstance(event, Progress)}
    assert (totals["find objects"], totals["extract"]) == (5, 30)


def test_a_changed_mask_extracts_only_the_objects_that_changed(tmp_path):
    project = with_cells(tmp_path)
    project.run()
    labels = cells()
    labels[labels > 0] -= 299
    labels[10, 4] = 0
    project.put("0.png", labels, "masks")
    project.put("1.png", labels * 0, "masks")
    assert counts(project.run(), "items", "extracted", "failed") == (12, 1, 0)
    project.assert_as_fresh()

    for name in "012":
        project.put(f"{name}.png", labels * 0, "masks")
    assert "--allow-removal" in project.run(status=1)


def test_a_file_is_searched_for_by_one_of_its_objects(tmp_path):
    project = with_cells(tmp_path)
    project.run()
    store, image, mask = project.open(), project.images / "1.png", tmp_path / "masks/1.png"
    assert store.search(f"{image}@302", 1, mask=mask).index.tolist() == ["1.png@302"]
    assert store.search(noise(1), 1, mask=cells() == 302).index.tolist() == ["1.png@302"]
    with pytest.raises(UsageError, match=r"has 6 objects; name one, such as .*1.png@303"):
        store.search(image, mask=mask)
    with pytest.raises(UsageError, match="give the mask"):
        store.search(image)


def test_a_stack_is_cut_as_files_are(tmp_path):
    files = with_cells(tmp_path, 11)
    files.run()
    expected = files.open().features().rename(lambda name: name.replace(".png", ""))
    for name, planes in (("stack", list(map(noise, range(11)))), ("labels", [cells()] * 11)):
        zarr.create_array(tmp_path / name, data=np.stack(planes), chunks=(2, 96, 128))
    files.configure(store="other", images={"source": "stack", "masks": "labels", "objects": True})
    files.run()
    store = files.open()
    assert store.items().index[-7:-5].tolist() == ["9@305", "10@300"]
    assert store.features().sort_index().equals(expected.sort_index())
    assert store.mask("10@300").sum() == 96


@pytest.mark.parametrize("kind", ["objects", "tiles"])
def test_an_image_and_its_copies_stay_on_one_side_of_a_split(tmp_path, kind):
    project = with_cells(tmp_path, 4) if kind == "objects" else with_slides(tmp_path, 4)
    suffix = ".png" if kind == "objects" else ".tif"
    for folder in ["images", "masks"] if kind == "objects" else ["images"]:
        (tmp_path / folder / f"4{suffix}").write_bytes(
            (tmp_path / folder / f"0{suffix}").read_bytes()
        )
    project.run()
    ids = project.open().items().index
    # The copy's labelled parts are not those of the original.
    chosen = [
        name for k, name in enumerate(ids) if name[0] not in "04" or k % 2 == (name[0] == "4")
    ]
    project.label(*(f"{name},{'ab'[k % 2]}" for k, name in enumerate(chosen)))
    assert project.run()["evaluation"]["independent_groups"] == 4


def test_blank_tiles_are_passed_over_once(tmp_path):
    project = with_slides(tmp_path)
    assert counts(project.run(), "items", "failed") == (8, 0)
    store = project.open()
    assert store.items().loc["1.tif@x64y0", ["x", "y"]].tolist() == [64, 0]
    assert not (project.store / "pixels").exists()
    np.testing.assert_array_equal(
        np.moveaxis(store.colour("1.tif@x64y0"), 0, 2), slide(1)[:64, 64:128]
    )
    tile = project.put("tile.png", slide(1)[:64, 64:128], "elsewhere")
    for query in (tile, f"{project.images}/1.tif@x64y0"):
        assert store.search(query, 1).index.tolist() == ["1.tif@x64y0"]

    events = []
    run(project.job, listener=events.append)
    assert {event.stage for event in events if isinstance(event, Progress)} <= {"list"}

    project.configure(images={"source": "images", "tile": 128})
    assert counts(project.run(), "items", "removed") == (2, 6)
    project.assert_as_fresh()


def test_a_damaged_tile_spares_its_slide_and_too_many_tiles_are_refused(tmp_path, monkeypatch):
    project = with_slides(tmp_path, 1)
    path, pixels = project.images / "0.tif", noise(0, (192, 128))
    tifffile.imwrite(path, pixels, tile=(64, 64), compression="zlib")
    with tifffile.TiffFile(path) as file:
        start = file.pages[0].dataoffsets[2]
    path.write_bytes(path.read_bytes()[:start] + bytes(9) + path.read_bytes()[start + 9 :])
    project.put("1.png", noise(1, (128, 512)))
    monkeypatch.setattr(item, "MOST_PARTS", 15)
    summary = project.run(status=3)
    assert summary["items"] == 4 and "raise images.tile" in summary["failures"].pop("1.png")
    assert set(summary["failures"]) == {"0.tif@x0y64", "0.tif@x64y64"}


def test_a_distance_is_suggested_from_tiles(tmp_path):
    project = with_slides(tmp_path, 1, max_pixels=64 * 64)
    assert "from 4 images" in cli("suggest-distance", project.job).out


def test_a_stacks_huge_planes_are_read_by_region(tmp_path, monkeypatch):
    monkeypatch.setattr(stack_run, "BLOCK_BYTES", 64 * 64)
    planes = np.stack([noise(k, (64, 128)) for k in range(3)])
    zarr.create_array(tmp_path / "stack", data=planes, chunks=(2, 64, 64))
    images = {"source": "stack", "tile": 64, "max_pixels": 64 * 64}
    project = Project(tmp_path).configure(images=images, labels=None)
    assert project.run()["items"] == 6
    np.testing.assert_array_equal(project.open().pixels("2@x64y0"), planes[2, :, 64:])


@pytest.mark.slow
@pytest.mark.parametrize(("make", "items"), [(with_cells, 18), (with_slides, 8)])
def test_a_dry_run_counts_objects_and_tiles(tmp_path, make, items):
    plan = make(tmp_path).run("--dry-run")
    assert counts(plan, "items", "added", "extracted") == (items, items, items)


def test_an_image_far_larger_than_any_in_training_is_unfamiliar(project):
    project.configure(images={"source": "images", "max_side": 32})
    for name, times in (("twice.png", 2), ("slide.png", 8)):
        project.put(name, np.kron(texture("down", 0), np.ones((times, times), np.uint8)))
    project.run()
    found = project.open().predictions().loc[["twice.png", "slide.png"]]
    assert found["unfamiliar"].tolist() == found["review"].tolist() == [False, True]


def test_a_plane_whose_mask_is_empty_is_passed_over(tmp_path):
    project = Project(tmp_path).configure(
        images={"source": "images", "masks": "masks"}, labels=None
    )
    project.put_planes("a.tif", range(3))
    (tmp_path / "masks").mkdir()
    np.save(tmp_path / "masks/a.npy", np.multiply.outer([1, 0, 1], np.tri(32)))
    assert counts(project.run(), "items", "failed") == (2, 0)
    assert project.open().items().index.tolist() == ["a.tif#0", "a.tif#2"]
