"""`predict` and `load_model` give the store's predictions, however the store read its images."""

import json
import os
import shutil
import subprocess
import sys

import boto3
import numpy as np
import pandas as pd
import pytest
import tifffile
import zarr
from PIL import Image

from tests.support.project import CLASSES, ROOT, Project, cli, texture
from tests.support.studies import scan
from texture_core import load_model
from texture_core.errors import ImageError, UsageError

pytestmark = pytest.mark.usefixtures("in_process")

OF_THE_STORE = ("label", "group", "in_training", "heldout_prediction")


def stored(project):
    table = project.open().predictions()
    return table[[name for name in table if not name.endswith(OF_THE_STORE)]]


def assert_as_stored(project, *options, images=None):
    """Through the exported file and the command. Returns the loaded model."""
    project.run()
    cli("export", project.job, "model", model := project.folder / "model.npz")
    result = cli("predict", model, images or project.images, "--json", "--trust", *options)
    table = pd.DataFrame(result.json).set_index("id")
    text = pd.StringDtype(na_value=np.nan)  # JSON gives no type to a column of blanks
    table = table.astype({name: text for name in table if name.endswith("pose")})
    pd.testing.assert_frame_equal(
        table.sort_index(), stored(project).sort_index(), check_exact=True
    )
    return load_model(model, trust=True)


def test_a_file_a_job_and_a_store_give_the_stores_table(trained):
    expected = stored(trained)
    assert expected["review"].any() and "stack.tif#1" in expected.index
    for model, workers in ((trained.model, 1), (trained.job, 2), (trained.store, 1)):
        table = load_model(model).predict(trained.images, workers=workers)
        pd.testing.assert_frame_equal(table, expected, check_exact=True)


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs CPU affinity")
def test_predict_starts_no_threads_when_it_may_use_one_core(trained):
    script = (
        "import os, sys; os.sched_setaffinity(0, [min(os.sched_getaffinity(0))]);"
        "from texture_core.predicting import loaded; loaded.ThreadPoolExecutor = None;"
        "import runpy; runpy.run_module('texture_core', run_name='__main__')"
    )
    arguments = ["predict", trained.model, trained.images, "--json"]
    printed = subprocess.check_output([sys.executable, "-c", script, *arguments], cwd=ROOT)
    assert len(json.loads(printed)) == len(stored(trained))


def test_files_keep_their_names_and_arrays_are_read_as_files_are(trained, tmp_path, monkeypatch):
    monkeypatch.chdir(trained.folder)
    model, gray = load_model(trained.model), texture("down", 2)
    colour = np.dstack([gray, texture("across", 1), gray // 2])
    Image.fromarray(colour).save(tmp_path / "colour.png")
    given = ["images/down/2.png", gray, tmp_path / "colour.png", colour, "images/stack.tif#1"]
    table = model.predict(given)
    assert [*table.index[:2], table.index[4]] == [given[0], "1", given[4]]
    expected = stored(trained).loc[["down/2.png", "down/2.png", "stack.tif#1"]]
    assert table.iloc[[0, 1, 4]].to_numpy().tolist() == expected.to_numpy().tolist()
    assert table.iloc[2].tolist() == table.iloc[3].tolist()

    chances = model.predict_proba(given)
    assert tuple(chances.columns) == CLASSES and np.allclose(chances.sum(axis=1), 1, atol=1e-5)
    assert chances.max(axis=1).equals(table["confidence"])
    forms = gray, colour, Image.fromarray(gray), np.stack([gray] * 3), []
    assert [len(model.predict(one)) for one in forms] == [1, 1, 1, 3, 0]
    assert model.predict(["images/down", "images/across/"]).index[6] == "images/across/0.png"


def test_bad_images_are_listed_and_stop_nothing(trained, tmp_path):
    folder = shutil.copytree(trained.images / "down", tmp_path / "new")
    (folder / "0.png").write_bytes((folder / "0.png").read_bytes()[:200])
    (folder / "notes.txt").write_text("not an image")
    result = cli("predict", trained.model, folder, tmp_path / "gone.png", "--json", status=3)
    assert len(result.json) == 5 and len(result.err.splitlines()) == 2
    assert "0.png" in result.err and "gone.png: there is no such file" in result.err
    assert "not an image" in cli("predict", trained.model, folder / "notes.txt", status=1).err

    model, causes = load_model(trained.model), {}
    with pytest.raises(ImageError, match=r"0\.png"):
        model.predict(folder)
    assert len(model.predict(folder, on_error=causes.__setitem__)) == 5 and [*causes] == ["0.png"]


def test_the_table_goes_to_the_terminal_or_to_a_file_of_its_own(trained, tmp_path):
    image = shutil.copy(trained.images / "down/0.png", tmp_path / "=1+1.png")
    header, row = cli("predict", trained.model, image).out.splitlines()
    assert header.split()[:2] == ["id", "prediction"] and row.split()[1] == "down"
    for name in ("p.csv", "p.csv", "p.parquet", "p.json"):
        cli("predict", trained.model, tmp_path, "--output", tmp_path / name)
    assert pd.read_csv(tmp_path / "p.csv")["id"].tolist() == ["'=1+1.png"]
    as_json = json.loads((tmp_path / "p.json").read_text())
    assert pd.read_parquet(tmp_path / "p.parquet").to_dict("records") == as_json
    (labels := tmp_path / "labels.csv").write_text("path,label\n")
    cli("predict", trained.model, image, "--output", labels, status=2)
    assert labels.read_text() == "path,label\n"


def test_one_prediction_imports_no_heavy_library(trained):
    script = (
        "import atexit, sys; from texture_core.cli import main; "
        "atexit.register(lambda: print(*sys.modules, file=sys.stderr)); main(sys.argv[1:])"
    )
    command = [
        sys.executable,
        "-c",
        script,
        "predict",
        trained.model,
        trained.images / "down/0.png",
    ]
    modules = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True).stderr
    heavy = {"pandas", "pyarrow", "dask", "zarr", "scipy.linalg", "sklearn", "matplotlib", "boto3"}
    assert not heavy & set(modules.split())


def test_several_targets_and_numbers(project):
    rows = [f"{c}/{k}.png,{c},{10 * n + k / 2}" for n, c in enumerate(CLASSES) for k in range(6)]
    project.label(*rows, header="path,way,age")
    labels = {"file": "labels.csv", "label_column": ["way", "age"], "continuous": ["age"]}
    model = assert_as_stored(project.configure(labels=labels, model={"classifier": "linear"}))
    assert tuple(model.predict_proba(project.images, target="way")) == CLASSES
    with pytest.raises(UsageError, match="no classes"):
        model.predict_proba(project.images, target="age")


def test_the_dicom_elements_that_the_job_names_are_columns(tmp_path):
    project = Project(tmp_path)
    for label in CLASSES:
        for k in range(3):
            scan(project, f"{label}/{k}.dcm", label, k, AccessionNumber=f"00{k}" if k else "")
    images = {"source": "images", "tags": ["AccessionNumber"]}
    table = assert_as_stored(project.configure(images=images)).predict(project.images)
    pd.testing.assert_frame_equal(table, stored(project))
    assert table.loc["down/1.dcm", "AccessionNumber"] == "001"


def test_a_model_and_images_on_s3(trained, bucket):
    name, _, prefix = bucket.removeprefix("s3://").partition("/")
    for path in (trained.model, trained.images / "stack.tif", *trained.images.glob("down/*")):
        key = f"{prefix}/{path.relative_to(trained.folder).as_posix()}"
        boto3.client("s3").upload_file(str(path), name, key)
    model, expected = load_model(f"{bucket}/model.npz"), stored(trained)
    table = model.predict(f"{bucket}/images")
    assert len(table) == 8 and table.equals(expected.loc[table.index])
    for own in ("down/1.png", "stack.tif#1"):
        table = model.predict(f"{bucket}/images/{own}")
        assert table.loc[f"{bucket}/images/{own}"].tolist() == expected.loc[own].tolist()
    lacking = cli("predict", trained.model, f"{bucket}/images/down", f"{bucket}/a.png", status=3)
    assert "a.png: there is no such file" in lacking.err
    assert "cannot read the model" in cli("predict", f"{bucket}/b.npz", "a.png", status=2).err


def with_masks(project, mask):
    for image in project.images.rglob("*.png"):
        project.put(image.relative_to(project.images), mask, "masks")
    return project.folder / "masks"


def test_masks_are_found_as_in_the_job_and_their_lack_is_told(project):
    mask = np.repeat(np.uint8([0, 1, 2, 2]), 8)[:, None].repeat(32, axis=1)
    masks = with_masks(project, mask)
    project.configure(images={"source": "images", "masks": "masks", "mask_value": 2})
    model = assert_as_stored(project, "--masks", masks)
    image, expected = project.images / "down/3.png", stored(project).loc["down/3.png"].tolist()
    for table in (
        model.predict(image, masks),
        model.predict(image, masks / "down/3.png"),
        model.predict([texture("down", 3)], [mask]),
        load_model(project.job).predict(image),
    ):
        assert table.iloc[0].tolist() == expected
    assert "trained with masks" in cli("predict", model.portable.location, image, "--trust").err
    with pytest.warns(UserWarning, match="trained with masks"):
        model.predict(image)


def test_objects(project):
    mask = np.zeros((32, 32), np.uint8)
    mask[2:14, 2:14], mask[18:30, 10:28] = 3, 7
    masks = with_masks(project, mask)
    project.configure(images={"source": "images", "masks": "masks", "objects": True})
    model = assert_as_stored(project, "--masks", masks)
    expected = stored(project).loc["down/3.png@7"].tolist()
    assert model.predict(texture("down", 3), mask).loc["0@7"].tolist() == expected
    assert model.predict(f"{project.images}/down/3.png@7", masks).to_numpy().tolist() == [expected]
    command = "predict", model.portable.location, project.images, "--trust", "--json"
    assert "--no-objects" in cli(*command, status=2).err
    assert len(cli(*command, "--no-objects").json) == 12


@pytest.mark.slow
def test_tiles(project):
    project.put("half.png", np.hstack([texture("down", 9), np.zeros((32, 32), np.uint8)]))
    model = assert_as_stored(project.configure(images={"source": "images", "tile": 16}))
    assert len(model.predict(project.images, tile=None)) == 13


def test_channel_files(tmp_path):
    project = Project(tmp_path)
    for label in CLASSES:
        for k in range(4):
            for channel in (1, 2):
                project.put(f"{label}/A{k}_w{channel}.png", texture(label, 10 * channel + k))
    project.configure(images={"source": "images", "pattern": "{well}_w{channel}.png"})
    model, folder = assert_as_stored(project), project.images / "down"
    expected = [stored(project).loc["down/A1_w*.png"].tolist()]
    for given in (sorted(folder.glob("A1_*")), folder / "A1_w2.png", folder / "A1_w*.png"):
        assert model.predict(given).to_numpy().tolist() == expected
    array = np.stack([texture("down", 11), texture("down", 21)])
    assert model.predict(array).to_numpy().tolist() == [expected[0][1:]]


@pytest.mark.slow
def test_named_channels_and_a_pattern_that_new_names_need_not_fit(tmp_path):
    project = Project(tmp_path)

    def save(path, label, k, names=("dna", "actin", "other")):
        path.parent.mkdir(exist_ok=True)
        planes = np.stack([texture(label, 10 * n + k) for n in range(3)])
        metadata = {"axes": "CYX", "Channel": {"Name": list(names)}}
        tifffile.imwrite(path, planes, ome=True, photometric="minisblack", metadata=metadata)

    for label in CLASSES:
        for k in range(4):
            save(project.images / label / f"dish{k}.tif", label, k)
    images = {"source": "images", "channel": ["actin", "dna"], "pattern": "dish{dish}.tif"}
    model = assert_as_stored(project.configure(images=images)).portable.location
    save(new := tmp_path / "new.tif", "down", 1, ("DAPI", "GFP", "other"))
    options = "--channel", "GFP", "--channel", "DAPI", "--trust", "--json"
    (row,) = cli("predict", model, new, *options).json
    assert row["unfamiliarity"] == stored(project).loc["down/dish1.tif", "unfamiliarity"]


@pytest.mark.slow
def test_a_zarr_stack(tmp_path):
    stack = np.stack([texture(CLASSES[k % 2], k) for k in range(12)])
    zarr.create_array(tmp_path / "stack.zarr", data=stack, chunks=(5, 32, 32))
    project = Project(tmp_path).label(*(f"{k},{CLASSES[k % 2]}" for k in range(12)))
    project.configure(images={"source": "stack.zarr"})
    assert_as_stored(project, images=tmp_path / "stack.zarr")
