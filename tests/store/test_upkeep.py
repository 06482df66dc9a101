"""`verify`, `verify --repair` and `gc`."""

import contextlib
import os
import shutil
import subprocess

import numpy as np
import pytest
import zarr

from tests.support.project import Project, assert_same, cli, texture
from tests.support.services import require
from texture_core.errors import DamagedStoreError, TextureError
from texture_core.store import runs
from texture_core.store.backend import Files

PIECES = [
    "pixels/*/c.0",
    "features/*/*/c.0.0",
    "features/*/*/zarr.json",
    "index/*/c.0.0",
    "tables/*.parquet",
    "tables/*.json",
    "models/*",
    "snapshots/*",
]


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("built")).with_images()
    project.run()
    return project


@pytest.fixture
def copy(built, tmp_path):
    """A project with its own copy of the store, and the same source."""
    project = Project(tmp_path).configure(images={"source": str(built.images)})
    shutil.copytree(built.store, project.store)
    return project


def harm(path, how):
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.unlink() if how == "deleted" else path.write_bytes(content if how == "flipped" else b"")


@pytest.mark.parametrize("how", ["deleted", "emptied", "flipped"])
@pytest.mark.parametrize("pattern", PIECES[:-1])
def test_damage_is_named_and_never_read(copy, pattern, how):
    paths = sorted(copy.store.glob(pattern))
    for path in paths:
        harm(path, how)
    said = cli("verify", copy.job, status=1).out
    for path in paths:
        piece = path if path.parent.name in ("tables", "models") else path.parent
        assert piece.relative_to(copy.store).as_posix() in said
    with pytest.raises(DamagedStoreError, match="verify --repair"):
        copy.state()
        copy.open().search(copy.open().pixels("down/0.png"))


@pytest.mark.parametrize(
    "patterns", [PIECES[:1], PIECES[1:2] + PIECES[5:7], PIECES[3:5], PIECES[7:]]
)
def test_repair_lets_the_next_run_rebuild(built, copy, patterns):
    for pattern in patterns:
        for path in copy.store.glob(pattern):
            harm(path, "flipped")
    assert cli("verify", copy.job, "--repair", "--json").json["repaired"]
    cli("verify", copy.job)
    summary = copy.run()
    if patterns == PIECES[:1]:
        assert (summary["extracted"], summary["trained"]) == (0, False)
    assert_same(copy.state(), built.state())
    np.testing.assert_array_equal(copy.open().pixels("down/0.png"), texture("down", 0))


def test_a_newer_format_is_refused(copy):
    (copy.store / "texture-core.json").write_text('{"format": 99}')
    with pytest.raises(TextureError, match="Upgrade texture-core"):
        copy.open()
    assert "format 99" in copy.run(status=1)


def holds_pixels(store, pixels):
    arrays = (zarr.open_array(path.parent, mode="r")[:] for path in store.glob("pixels/*/c.0"))
    return any(pixels.tobytes() in array.tobytes() for array in arrays)


def test_gc_spares_readers_and_runs_and_then_really_deletes(project):
    project.put("copy.png", texture("down", 1))
    project.put("deep.png", texture("down", 8).astype(np.uint16) * 200)
    project.run()
    reader, expected = project.open(), project.open().features()
    (project.images / "down/0.png").unlink()
    project.run()
    state = project.state()
    (project.store / "pixels/notes.txt").write_text("not ours")

    assert cli("gc", project.job, "--json").json["freed_bytes"] == 0
    assert reader.features().equals(expected)

    reader = project.open()
    with runs.maintenance(Files.at(str(project.store)), "run"):
        cli("gc", project.job, "--grace", 0)
        assert reader.features().equals(state["features"])
        assert cli("verify", project.job, "--json").json["snapshots"] == 2

    collected = cli("gc", project.job, "--grace", 0, "--json").json
    assert collected["waiting_bytes"] == 0
    assert not holds_pixels(project.store, texture("down", 0))
    assert holds_pixels(project.store, texture("down", 1))
    assert (project.store / "pixels/notes.txt").exists()
    assert len(list(project.store.glob("snapshots/*"))) == collected["snapshot"] == 5
    assert_same(project.state(), state)
    np.testing.assert_array_equal(project.open().pixels("deep.png") // 200, texture("down", 8))
    assert not project.run()["published"]


@pytest.mark.slow
def test_gc_joins_the_small_segments_of_many_nights(project):
    for night in range(3):
        project.put(f"night{night}.png", texture("down", 20 + night))
        project.run()
    assert len(list(project.store.glob("features/*/*/c.*"))) == 3
    cli("gc", project.job, "--grace", 0)
    for column in ("features/*", "pixels", "index"):
        assert len(list(project.store.glob(f"{column}/*/c.*"))) == 1
    project.assert_as_fresh()


def test_damage_to_unpublished_work_is_found_and_repaired(project):
    project.label("down/0.png,only")
    project.run(status=2)
    harm(next(project.store.glob("features/*/*/c.0.0")), "flipped")
    cli("verify", project.job, status=1)
    cli("verify", project.job, "--repair")
    assert project.configure(labels={"folders": True}).run()["extracted"] == 12


@pytest.mark.slow
def test_gc_frees_a_really_full_disk(project):
    require(os.geteuid() == 0, "mounting a small disk needs root")
    disk = project.folder / "disk"
    disk.mkdir()
    project.with_images(30, 2000).configure(store="disk/store.zarr", labels=None)
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=12m", "tmpfs", disk], check=True)
    try:
        project.run()
        project.with_images(30, 2001).run()
        (project.images / "down/0.png").unlink()
        project.run()
        with contextlib.suppress(OSError):
            (disk / "filler").write_bytes(bytes(12 << 20))
        assert "is full" in project.run(status=1)
        assert cli("gc", project.job, "--grace", 0, "--json").json["freed_bytes"] > 10**6
        cli("verify", project.job)
        assert project.run()["items"] == 59
    finally:
        subprocess.run(["umount", disk], check=True)
