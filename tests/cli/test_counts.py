"""What `run` and `status` count, and how little `status` loads to do so."""

import json
from pathlib import Path

import numpy as np
import zarr

from tests.support.project import CLASSES, Project, cli, counts, spawn, texture
from tests.support.studies import picture, status_of, three_classes
from texture_core.store.tables.rows import read_table

RELEASED = Path(__file__).parents[1] / "store/released/format-1/archive.zarr"


def test_run_and_status_count_labels_classes_companions_and_unfamiliar_images(tmp_path):
    project = three_classes(tmp_path).configure(model={"classifier": "pnn", "review_below": 0.01})
    rows = [
        f"{path},{'' if path.endswith('9.png') else label},{'train' if path[-5] < '6' else 'test'}"
        for path, label in project.labels.items()
    ]
    project.label(*rows, header="path,label,split")
    project.put("down/0_mask.png", np.tri(32, dtype=np.uint8) * 255)
    for k in (0, 1):
        project.put(f"across/{k}_thumb.png", picture("across", k)[::4, ::4])
    project.put("odd.png", (np.indices((32, 32)).sum(axis=0) % 2 * 255).astype(np.uint8))

    said = cli("run", project.job).out
    assert "trained with 18 labels" in said and "give no label: 3." in said
    predictions = project.open().predictions()
    marked = int(predictions["unfamiliar"].sum())
    assert predictions.loc["odd.png", "review"]
    assert predictions["review"].equals(predictions["unfamiliar"])
    for text in (said, cli("status", project.job).out):
        assert "Classes: across (6), down (6), noise (6)." in text
        assert "not images to measure: 3 (1 mask, 2 thumbnails)." in text
        assert f"in training: {marked}. Marked for review: {marked}." in text

    sizes = {"across": 6, "down": 6, "noise": 6}
    names = ("items", "labelled", "classes", "unfamiliar", "held_back", "masks", "thumbnails")
    for shown in (project.run(), status_of(project)):
        assert counts(shown, *names) == (31, 27, sizes, marked, False, 1, 2)


def test_only_the_labelled_images_of_a_stack_are_gathered_for_labelling(tmp_path):
    planes = np.stack([texture(CLASSES[k % 2], k) for k in range(40)])
    zarr.create_array(tmp_path / "stack.zarr", data=planes, chunks=(8, 32, 32))
    np.save(tmp_path / "labels.npy", [CLASSES[k % 2] * (k % 5 < 1) for k in range(40)])
    project = Project(tmp_path)
    project.configure(images={"source": "stack.zarr"}, labels={"file": "labels.npy"})
    assert counts(project.run(), "labelled", "blank_labels", "predicted") == (8, 32, 40)
    store = project.open()
    gathered = read_table(store.files, store.snapshot.labels.path)["id"].to_pylist()
    assert gathered == [str(k) for k in range(0, 40, 5)]


def test_a_label_array_is_refused_for_a_folder_of_files(project):
    np.save(project.folder / "labels.npy", ["a", "b"] * 6)
    project.configure(labels={"file": "labels.npy"})
    assert "only label a Zarr stack" in project.run("--dry-run", status=2)


def test_status_of_a_store_of_format_1_loads_little():
    process = spawn("status", RELEASED, "--json", env={"PYTHONPROFILEIMPORTTIME": "1"})
    out, imports = process.communicate()
    status = json.loads(out)
    assert counts(status, "items", "labelled", "predicted", "unfinished") == (12, 8, 12, False)
    assert status["classes"] == {"across": 4, "down": 4}
    loaded = {line.rpartition("|")[2].strip() for line in imports.splitlines()}
    assert "pydantic" in loaded and not loaded & {"pandas", "zarr", "dask", "numba", "sklearn"}
