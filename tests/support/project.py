"""A folder with images and a job file, driven as a user would drive it."""

import contextlib
import io
import json
import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tifffile
from PIL import Image

from tests.support.in_process import with_partitions_of
from texture_core import open_store
from texture_core.cli import main

ROOT = Path(__file__).parents[2]
ROUGHNESS = {"kind": "tests.support.families:Roughness"}
FRAGILE = {"kind": "tests.support.families:Fragile"}
CLASSES = ("across", "down")


def texture(label, seed, width=32):
    """Noise that is smooth along one axis."""
    noise = np.random.default_rng([seed, CLASSES.index(label)]).normal(size=(32, width))
    smooth = np.cumsum(noise, axis=1 - CLASSES.index(label))
    return np.interp(smooth, (smooth.min(), smooth.max()), (0, 255)).astype(np.uint8)


def toml(table):
    def value(v):
        if isinstance(v, dict):
            return "{" + ", ".join(f"{k} = {value(x)}" for k, x in v.items()) + "}"
        return f"[{', '.join(map(value, v))}]" if isinstance(v, list) else json.dumps(v)

    return "".join(f"{key} = {value(v)}\n" for key, v in table.items() if v is not None)


@dataclass
class Result:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


def cli(*arguments, status=0):
    out, err = io.StringIO(), io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        try:
            main([str(argument) for argument in arguments])
        except SystemExit as exit:
            result = Result(exit.code or 0, out.getvalue(), err.getvalue())
    assert result.status == status, result.out + result.err
    return result


def spawn(*arguments, **options):
    environment = {**os.environ, "PYTHONPATH": str(ROOT), **options.pop("env", {})}
    return subprocess.Popen(
        [sys.executable, "-m", "texture_core", *map(str, arguments)],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        env=environment,
        **options,
    )


def wait_until(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.05)
    return value


def counts(summary, *names):
    return tuple(summary[name] for name in names)


class Project:
    def __init__(self, folder):
        self.folder = Path(folder)
        self.images, self.job = self.folder / "images", self.folder / "job.toml"
        self.images.mkdir(parents=True, exist_ok=True)
        self.table = {}
        self.configure(
            store="store.zarr",
            images={"source": "images"},
            labels={"folders": True},
            features=[ROUGHNESS],
            model={"classifier": "mahalanobis"},
            cluster={"workers": 1},
        )

    @property
    def store(self):
        return self.folder / self.table["store"]

    def configure(self, **tables):
        self.table |= tables
        self.job.write_text(toml(self.table))
        return self

    def with_images(self, count=6, width=32):
        for label in CLASSES:
            for k in range(count):
                self.put(f"{label}/{k}.png", texture(label, k, width))
        return self

    def put(self, name, pixels, folder="images"):
        path = self.folder / folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(path)
        return path

    def put_planes(self, name, seeds, width=32):
        """A TIFF with a page for each seed."""
        path = self.images / name
        path.parent.mkdir(parents=True, exist_ok=True)
        with tifffile.TiffWriter(path) as file:
            for seed in seeds:
                file.write(texture("down", seed, width), metadata=None)
        return path

    def label(self, *rows, header="path,label"):
        (self.folder / "labels.csv").write_text("\n".join([header, *rows, ""]), encoding="utf-8")
        return self.configure(labels={"file": "labels.csv"})

    def run(self, *options, status=0):
        result = cli("run", self.job, "--json", *options, status=status)
        return result.json if status in (0, 3, 4) else result.err

    def open(self):
        return open_store(self.job)

    def state(self):
        """Everything that users can read."""
        store = self.open()
        tables = {"items": store.items(), "features": store.features(), "errors": store.errors()}
        if store.model:
            tables["predictions"] = store.predictions()
        tables["index"] = pd.DataFrame(store.vectors.astype(float))
        return tables

    def fresh_state(self):
        """What a first run of the same job gives, on this machine alone and in one partition."""
        table, name = dict(self.table), f"fresh-{time.monotonic_ns()}.zarr"
        self.configure(store=name, cluster={"workers": 1})
        try:
            with pytest.MonkeyPatch.context() as patch:
                with_partitions_of(patch, 8192)
                self.run("--allow-unreadable")
            return self.state()
        finally:
            self.configure(**table)

    def assert_as_fresh(self):
        assert_same(self.state(), self.fresh_state())


def assert_same(state, expected):
    assert state.keys() == expected.keys()
    for name, table in state.items():
        pd.testing.assert_frame_equal(table, expected[name], check_exact=True, obj=name)
