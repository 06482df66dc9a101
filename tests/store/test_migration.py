"""A store of format 1 is read as it lies, and migrated by whatever writes to it."""

import json
import shutil

import pytest

from tests.support.project import cli
from tests.support.released import RELEASED, assert_exports_as_released
from texture_core import open_store

pytestmark = pytest.mark.usefixtures("in_process")
every_release = pytest.mark.parametrize("release", sorted(p.name for p in RELEASED.iterdir()))


@pytest.fixture
def release():
    return "format-1-default"


@pytest.fixture
def folder(release, tmp_path):
    return shutil.copytree(RELEASED / release, tmp_path / "released")


@pytest.fixture
def store(folder):
    return folder / "archive.zarr"


def stamps(store):
    return {p: (p.stat().st_mtime_ns, p.is_file() and p.read_bytes()) for p in store.rglob("*")}


def segments(store):
    return {path.relative_to(store) for path in store.glob("[cfmp]*/**/c.*")}


def formats(store):
    paths = [store / "texture-core.json", max(store.glob("snapshots/*.json"))]
    return {json.loads(path.read_text())["format"] for path in paths}


@every_release
def test_reading_changes_nothing(folder, store):
    before = stamps(store)
    assert_exports_as_released(store, folder)
    first = open_store(store).items().index[0]
    assert open_store(store).pixels(first).ndim == 2
    for what in ("items", "features", "predictions", "errors"):
        cli("export", store, what, folder / f"{what}.csv")
    assert cli("search", store, first).out
    cli("report", store, folder / "report.html")
    for command in ("status", "verify", "audit"):
        cli(command, store)
    if (folder / "job.toml").exists():
        cli("run", folder / "job.toml", "--dry-run", "--upgrade")
    assert stamps(store) == before


@every_release
def test_gc_migrates(folder, store):
    before = open_store(store)
    first, old_segments = before.items().index[0], segments(store)
    pixels, hits = before.pixels(first), before.search(first)
    for grace in (12, 0):
        cli("gc", store, "--grace", grace)
        assert formats(store) == {2}
        assert old_segments <= segments(store) or not grace
        cli("verify", store)
        assert_exports_as_released(store, folder)
        assert (open_store(store).pixels(first) == pixels).all()
        assert open_store(store).search(first).equals(hits)


@every_release
def test_a_repair_migrates(folder, store):
    next(store.glob("pixels/*/c.0")).unlink()
    cli("verify", store, "--repair")
    assert formats(store) == {2}
    cli("verify", store)
    assert_exports_as_released(store, folder)


def test_an_upgrade_migrates_and_extracts_only_the_families_that_changed(folder, store):
    old, before = open_store(store), segments(store)
    summary = cli("run", folder / "job.toml", "--upgrade", "--allow-unreadable", "--json").json
    new = open_store(store)
    assert formats(store) == {2} and (summary["added"], summary["removed"]) == (0, 0)
    assert new.items()["digest"].equals(old.items()["digest"])
    assert new.errors().index.equals(old.errors().index)

    written = {"/".join(path.parts[:-2]) for path in segments(store) - before}
    assert written == {"colour", *set(new.feature_columns) - set(old.feature_columns)}
    assert not cli("run", folder / "job.toml", "--json").json["published"]


def test_compare_migrates(folder, store):
    job = folder / "job.toml"
    job.write_text(job.read_text() + '[[features]]\nkind = "tests.support.families:Roughness"\n')
    cli("compare", job, "--family", "lbp", status=3)
    assert formats(store) == {2}
