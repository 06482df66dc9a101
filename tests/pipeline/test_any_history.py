"""Whatever happened to a store, one more run makes it equal to a fresh build."""

import os
import tempfile
import time

import pytest
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, rule, run_state_machine_as_test

from tests.support.project import CLASSES, ROUGHNESS, Project, cli, spawn, texture
from tests.support.services import kill_tree

NAMES = st.sampled_from([f"extra{k}.png" for k in range(4)])
LENIENT = ("--allow-unreadable", "--allow-removal")


class History(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.scratch = tempfile.TemporaryDirectory()
        self.project = Project(self.scratch.name).with_images(3)
        self.labels = {f"{label}/{k}.png": label for label in CLASSES for k in range(3)}
        for k in range(3):
            self.write(f"extra{k}.png", "down", k + 3)
        self.relabel("extra0.png", "down")
        self.run("predict")

    @rule(name=NAMES, label=st.sampled_from(CLASSES), seed=st.integers(0, 6))
    def write(self, name, label, seed):
        self.project.put(name, texture(label, seed))

    @rule(name=NAMES)
    def delete(self, name):
        (self.project.images / name).unlink(missing_ok=True)

    @rule(name=NAMES)
    def corrupt(self, name):
        (self.project.images / name).write_bytes(b"")

    @rule(name=NAMES)
    def touch(self, name):
        (self.project.images / name).touch()

    @rule(name=NAMES, label=st.sampled_from([*CLASSES, ""]))
    def relabel(self, name, label):
        self.labels[name] = label
        self.project.label(*map(",".join, self.labels.items()))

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

    @rule(until=st.sampled_from(["predict", "predict", "ingest", "extract", "train"]))
    def run(self, until):
        self.project.run("--until", until, *LENIENT)

    @rule(seconds=st.sampled_from([1.0, 1.4, 1.8, 2.2]))
    def kill_a_run(self, seconds):
        driver = spawn("run", self.project.job, *LENIENT)
        time.sleep(seconds)
        kill_tree(driver)
        driver.communicate()

    @rule(unused=st.booleans())
    def collect(self, unused):
        cli("gc", self.project.job, "--grace", 0, *["--unused-features"] * unused)

    def teardown(self):
        with self.scratch:
            self.run("predict")
            cli("verify", self.project.job)
            self.project.assert_as_fresh()


@pytest.mark.slow
def test_any_history_ends_equal_to_a_fresh_build():
    options = settings(
        max_examples=int(os.environ.get("TEXTURE_CORE_HISTORIES", 8)),
        stateful_step_count=20,
        derandomize=True,
        deadline=None,
        database=None,
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(History, settings=options)
