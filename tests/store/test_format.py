"""A store can be read without this package."""

import re

import numpy as np
import pytest

from tests.support.project import ROOT


@pytest.mark.usefixtures("in_process")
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
