"""Stores of every released format open whole, with this package or without it."""

import re
import shutil

import numpy as np
import pandas as pd
import pytest

from tests.support.project import ROOT, cli
from texture_core import open_store

RELEASED = sorted((ROOT / "tests/store/released").glob("format-*"))


@pytest.fixture(params=RELEASED, ids=lambda folder: folder.name)
def released(request, tmp_path):
    return shutil.copytree(request.param, tmp_path / "released")


def test_a_released_store_opens_whole(released):
    store = open_store(released / "archive.zarr")
    cli("verify", released / "archive.zarr")
    for what in ("items", "features", "predictions", "errors"):
        expected = pd.read_parquet(released / f"{what}.parquet").set_index("id")
        pd.testing.assert_frame_equal(getattr(store, what)()[expected.columns], expected)
    first = store.items().index[0]
    assert store.pixels(first).ndim == 2
    assert store.search(first, 1).index[0] in store.items().index[1:]
    cli("report", released / "archive.zarr", released / "report.html")
    cli("gc", released / "archive.zarr", "--grace", 0)
    assert open_store(released / "archive.zarr").features().equals(store_features(released))


def store_features(released):
    return pd.read_parquet(released / "features.parquet").set_index("id")


def test_the_documented_snippet_reads_features_with_zarr_and_pandas_alone(project, monkeypatch):
    project.configure(store="archive.zarr", features=[{"kind": "lbp"}, *project.table["features"]])
    (project.images / "bad.png").write_bytes(b"")
    project.run(status=3)
    (snippet,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/store.md").read_text(), re.S)
    assert "texture_core" not in snippet

    monkeypatch.chdir(project.folder)
    exec(snippet, names := {})
    expected = project.open().features()
    np.testing.assert_array_equal(names["features"], expected)
    assert names["features"].index.equals(expected.index)
    assert names["features"].columns.equals(expected.columns)
