import errno
import fcntl
import os
import sys
from concurrent.futures import ThreadPoolExecutor

import boto3
import numpy as np
import pytest
import zarr

from tests.support.project import cli, counts, spawn, texture
from texture_core import locations
from texture_core.errors import UsageError
from texture_core.store.backend import Files


@pytest.fixture(params=["disk", "s3"])
def files(request, tmp_path):
    return Files.at(str(tmp_path) if request.param == "disk" else request.getfixturevalue("bucket"))


def test_one_of_many_racing_writers_creates_a_file(files):
    with ThreadPoolExecutor(6) as pool:
        for race in range(10):
            contents = [bytes([writer]) for writer in range(6)]
            won = list(pool.map(files.create, [f"races/{race}"] * 6, contents))
            assert sum(won) == 1 and files.read(f"races/{race}") == contents[won.index(True)]
    assert len(list(files.walk("races"))) == 10


def test_missing_files(files):
    files.delete("a/b")
    assert not files.exists("a/b") and not list(files.walk("a"))
    with pytest.raises(FileNotFoundError):
        files.read("a/b")


def test_ranges_of_a_file(files):
    content = bytes(range(100))
    files.write("a/b", content)
    for ranges in (
        [],
        [(5, 5)],
        [(50, 60), (0, 10), (10, 20), (15, 18), (30, 30), (0, 10)],
        [(90, 110), (110, 120), (120, 130)],
        [(3, 4), (100, 101), (200, 300)],
        [(200, 300)],
    ):
        assert files.read_ranges("a/b", ranges) == [content[a:b] for a, b in ranges]
        with pytest.raises(FileNotFoundError):
            files.read_ranges("a/missing", ranges)
    assert files.exists("a/b") and not files.exists("a/b/c")


def test_keys_are_listed_as_they_are_stored(bucket):
    name, prefix = locations.split_s3(bucket)
    keys = ["a b+%20.png", "bell\x07.png", "empty/", "z/über.png"]
    for key in ["", *keys]:
        boto3.Session().client("s3").put_object(Bucket=name, Key=f"{prefix}/{key}", Body=b"")
    assert [key for key, _, _ in locations.list_s3(bucket)] == keys
    assert [key for key, _, _ in locations.list_s3(bucket, keys[0])] == keys[1:]
    assert [entry.path for entry in Files.at(bucket).walk()] == [*keys[:2], keys[3]]
    assert [entry.path for entry in Files.at(bucket).walk("z")] == keys[3:]


def test_a_disk_without_hard_links_is_refused_with_the_cause(tmp_path, monkeypatch):
    def link(source, target):
        raise OSError(errno.EPERM, os.strerror(errno.EPERM))

    monkeypatch.setattr(os, "link", link)
    with pytest.raises(UsageError, match="hard links"):
        Files.at(str(tmp_path)).create("a", b"")
    assert not list(tmp_path.iterdir())


def test_macos_is_asked_to_empty_the_drives_cache(tmp_path, monkeypatch):
    commands = []
    monkeypatch.setattr(sys, "platform", "darwin")
    monkeypatch.setattr(fcntl, "F_FULLFSYNC", 51, raising=False)
    monkeypatch.setattr(fcntl, "fcntl", lambda descriptor, command: commands.append(command))
    Files.at(str(tmp_path)).write("a", b"")
    assert commands == [51, 51]  # the file and its folder


@pytest.mark.slow
def test_a_full_disk_is_a_clear_error_that_leaves_the_last_snapshot(project, monkeypatch):
    project.run()
    project.put("new.png", texture("down", 9))

    def full(descriptor):
        if list(project.store.glob("snapshots/*.partial")):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full)
        assert "is full" in project.run(status=1)
    assert len(project.open().items()) == 12 and not list(project.store.rglob("*.partial"))
    assert counts(project.run(), "added", "extracted") == (1, 0)


def upload(folder, prefix):
    for path in folder.rglob("*"):
        if path.is_file():
            Files.at(prefix).write(path.relative_to(folder).as_posix(), path.read_bytes())


@pytest.mark.slow
def test_a_source_and_a_store_on_s3(project, bucket):
    zarr.create_array(project.images / "down/x.zarr", data=texture("down", 9))
    project.put("down/über [1] #2+%20.tif", texture("down", 10))
    upload(project.images, bucket)
    expected = project.fresh_state()
    project.configure(store=f"{bucket}/store.zarr", images={"source": bucket}).run()
    assert project.open().features().equals(expected["features"])
    assert not project.run()["published"]

    Files.at(bucket).write(
        "down/0.png", project.put("down/0.png", texture("down", 11)).read_bytes()
    )
    Files.at(bucket).delete("down/1.png")
    assert counts(project.run(), "changed", "removed", "extracted") == (1, 1, 1)
    assert cli("gc", project.job, "--grace", 0, "--json").json["expired_snapshots"] == 2
    cli("verify", f"{bucket}/store.zarr")
    assert project.open().search(f"{bucket}/down/0.png", 1).index[0] == "down/0.png"


def test_a_stack_on_s3(project, bucket):
    planes = np.stack([texture("down", k) for k in range(5)])
    zarr.create_array(project.folder / "stack.zarr", data=planes, chunks=(2, 32, 32))
    upload(project.folder / "stack.zarr", bucket)
    assert project.configure(images={"source": bucket}, labels=None).run()["items"] == 5
    np.testing.assert_array_equal(project.open().pixels("3"), planes[3])


def test_wrong_s3_credentials_are_a_clear_error_that_does_not_show_them(project, bucket):
    project.configure(store=bucket)
    driver = spawn("run", project.job, env={"AWS_SECRET_ACCESS_KEY": "not-the-password"})
    _, said = driver.communicate()
    assert driver.returncode == 1 and "Traceback" not in said and "not-the-password" not in said
    assert "AWS" in said
