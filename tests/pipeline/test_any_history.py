"""Whatever happened to a store of many partitions, one more run makes it equal a fresh build."""

import os
import random
import shutil
import tempfile
from contextlib import suppress
from itertools import count

import pytest
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, rule, run_state_machine_as_test

from tests.support.in_process import with_partitions_of
from tests.support.project import CLASSES, ROUGHNESS, Project, cli, texture
from texture_core.store.backend import LocalFiles

# They sort before, between and after the folders of the classes.
FOLDERS = st.sampled_from(["0", "b", "z"])
NAMES = st.builds("{}/{}.tif".format, FOLDERS, st.integers(0, 2))
LENIENT = ("--allow-unreadable", "--allow-removal", "--accept-model")


class Killed(BaseException):
    pass


class History(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.scratch = tempfile.TemporaryDirectory()
        self.project, self.top = Project(self.scratch.name), "top"
        self.labels = {}
        for label in CLASSES:
            for k in range(3):
                self.project.put(f"top/{label}/{k}.png", texture(label, k))
                self.labels[f"{label}/{k}.png"] = label
        for k in range(9):
            self.write(f"{'0bz'[k // 3]}/{k % 3}.tif", [k + 3])
        self.relabel("b/0.tif", "down")
        self.run("predict")

    def path(self, name):
        path = self.project.images / self.top / name
        path.parent.mkdir(exist_ok=True)
        return path

    @rule(name=NAMES, seeds=st.lists(st.integers(0, 12), min_size=1, max_size=3))
    def write(self, name, seeds):
        self.project.put_planes(f"{self.top}/{name}", seeds)

    @rule(name=NAMES)
    def write_many_planes(self, name):
        self.write(name, range(10, 30))

    @rule(name=NAMES)
    def delete(self, name):
        self.path(name).unlink(missing_ok=True)

    @rule(folder=FOLDERS)
    def delete_a_folder(self, folder):
        shutil.rmtree(self.path(folder), ignore_errors=True)

    @rule(name=NAMES, new=NAMES, action=st.sampled_from([os.replace, shutil.copy]))
    def rename_or_copy(self, name, new, action):
        if name != new and self.path(name).exists():
            action(self.path(name), self.path(new))

    @rule(top=st.sampled_from(["a", "top", "zz"]))
    def move_everything(self, top):
        (self.project.images / self.top).rename(self.project.images / top)
        self.top = top
        self.relabel("b/0.tif", "down")

    @rule(name=NAMES)
    def corrupt(self, name):
        self.path(name).write_bytes(b"")

    @rule(name=NAMES)
    def touch(self, name):
        self.path(name).touch()

    @rule(name=NAMES, label=st.sampled_from([*CLASSES, ""]))
    def relabel(self, name, label):
        self.labels[name] = label
        self.project.label(*(f"{self.top}/{path},{given}" for path, given in self.labels.items()))

    @rule(
        steps=st.sets(st.integers(1, 2), min_size=1),
        keep=st.booleans(),
        side=st.sampled_from([24, 64]),
    )
    def change_method(self, steps, keep, side):
        self.project.configure(
            features=[{**ROUGHNESS, "step": step} for step in sorted(steps)],
            images={"source": "images", "keep_pixels": keep, "max_side": side},
        )

    @rule(until=st.sampled_from(["ingest", "extract", "train"]))
    def run(self, until):
        self.project.run("--until", until, *LENIENT)

    @rule()
    def run_to_the_end(self):
        self.run("predict")

    @rule(last_write=st.integers(0, 40))
    def kill_a_run(self, last_write):
        """Nothing but the run's own record is written after the last write, as after a kill."""
        writes, write = count(), LocalFiles.write

        def write_or_die(files, path, content):
            if not path.startswith("runs/") and next(writes) >= last_write:
                raise Killed
            write(files, path, content)

        with pytest.MonkeyPatch.context() as patch, suppress(Killed):
            patch.setattr(LocalFiles, "write", write_or_die)
            self.run("predict")

    @rule(unused=st.booleans())
    def collect(self, unused):
        cli("gc", self.project.job, "--grace", 0, *["--unused-features"] * unused)

    @rule(seed=st.integers(0, 99))
    def lose_a_piece_and_repair(self, seed):
        patterns = ["tables/*", "models/*", "pixels/*/c.0", "features/*/*/c.0.0", "index/*/c.0.0"]
        pieces = [path for pattern in patterns for path in self.project.store.glob(pattern)]
        random.Random(seed).choice(sorted(pieces, key=os.path.getmtime)).unlink()
        cli("verify", self.project.job, "--repair")

    def teardown(self):
        with self.scratch:
            self.run("predict")
            assert not self.project.run(*LENIENT)["published"]
            self.collect(False)
            cli("verify", self.project.job)
            self.project.assert_as_fresh()


@pytest.mark.slow
def test_any_history_ends_equal_to_a_fresh_build(in_process, monkeypatch):
    with_partitions_of(monkeypatch, 3)
    options = settings(
        max_examples=int(os.environ.get("TEXTURE_CORE_HISTORIES", 12)),
        stateful_step_count=30,
        derandomize=True,
        deadline=None,
        database=None,
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(History, settings=options)
