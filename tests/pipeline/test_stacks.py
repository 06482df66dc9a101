"""A Zarr array of shape (N, H, W) as the source."""

import numpy as np
import pytest
import zarr
from zarr.codecs import Crc32cCodec

from tests.support.project import CLASSES, Project, counts, texture
from texture_core import run
from texture_core.features import GLCM
from texture_core.pipeline.events import Progress

LABELS = [CLASSES[k % 2] for k in range(14)]
PLANES = np.stack([texture(label, k) for k, label in enumerate(LABELS)])


def stack_project(folder, **options):
    project = Project(folder)
    array = zarr.create_array(folder / "stack.zarr", data=PLANES, **options)
    np.save(folder / "labels.npy", LABELS)
    project.configure(images={"source": "stack.zarr"}, labels={"file": "labels.npy"})
    return project, array


@pytest.mark.parametrize(
    "layout",
    [{"chunks": (4, 16, 32), "zarr_format": 2}, {"chunks": (2, 32, 32), "shards": (4, 32, 32)}],
)
@pytest.mark.usefixtures("in_process")
def test_a_stack_is_read_in_place_and_watched_by_chunk(tmp_path, layout):
    project, array = stack_project(tmp_path, **layout)
    project.run()
    assert project.open().predictions()["prediction"].to_dict() == dict(
        zip(map(str, range(14)), LABELS, strict=True)
    )
    assert project.open().items().index.tolist() == [str(k) for k in range(14)]
    assert not (project.store / "pixels").exists()

    array[5] = texture("down", 99)
    array.append(PLANES[:1].transpose(0, 2, 1))
    np.save(tmp_path / "labels.npy", [*LABELS, ""])
    assert counts(project.run(), "added", "changed", "extracted") == (1, 1, 2)
    project.assert_as_fresh()


@pytest.mark.parametrize("damage", ["deleted", "emptied", "flipped"])
@pytest.mark.usefixtures("in_process")
def test_a_damaged_chunk_is_an_error_and_never_zeros(tmp_path, damage):
    project, _ = stack_project(tmp_path, chunks=(2, 32, 32), compressors=[Crc32cCodec()])
    project.run()
    before = project.open().features()
    chunk = tmp_path / "stack.zarr/c/1/0/0"
    content = chunk.read_bytes()
    if damage == "deleted":
        chunk.unlink()
    else:
        chunk.write_bytes(b"" if damage == "emptied" else bytes([content[0] ^ 1]) + content[1:])

    assert project.run(status=3)["changed"] == 0
    assert project.open().errors().index.tolist() == ["2", "3"]
    features = project.open().features()
    assert features.equals(before.loc[features.index])

    chunk.write_bytes(content)
    assert project.run()["unreadable"] == 0
    assert project.open().features().equals(before)


@pytest.mark.usefixtures("in_process")
def test_a_stack_of_masks(tmp_path):
    project, _ = stack_project(tmp_path, chunks=(4, 32, 32))
    zarr.create_array(tmp_path / "masks.zarr", data=PLANES > 100, chunks=(5, 32, 32))
    images = {"source": "stack.zarr", "masks": "masks.zarr"}
    project.configure(images=images, features=[{"kind": "glcm"}]).run()
    expected = [GLCM()(plane, plane > 100) for plane in PLANES]
    np.testing.assert_array_equal(project.open().features(), expected)
    assert project.configure(images={"source": "stack.zarr"}).run()["changed"] == 14


@pytest.mark.usefixtures("in_process")
def test_a_chunk_that_vanishes_during_a_run_is_not_read_as_zeros(tmp_path):
    project, array = stack_project(tmp_path, chunks=(2, 16, 32))
    array[0:2, :16] = 0  # Zarr does not store a blank chunk, and that is no fault
    chunk, away = tmp_path / "stack.zarr/c/1/0/0", tmp_path / "away"

    def lose_it(event):
        if isinstance(event, Progress) and event.stage == "extract" and not event.done:
            chunk.rename(away)

    assert list(run(project.job, listener=lose_it).failures) == ["2", "3"]
    away.rename(chunk)
    assert counts(project.run(), "added", "unreadable") == (2, 0)


@pytest.mark.usefixtures("in_process")
def test_a_zarr_image_that_loses_a_chunk_is_an_error_but_may_be_rewritten(project):
    path = project.images / "x.zarr"
    zarr.create_array(path, data=PLANES[0], chunks=(16, 16))
    project.run()
    (path / "c/0/0").unlink()
    assert counts(project.run(status=3), "changed", "items") == (0, 13)
    zarr.create_array(path, data=PLANES[1], chunks=(32, 32), overwrite=True)
    assert counts(project.run(), "changed", "unreadable") == (1, 0)
