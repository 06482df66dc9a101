"""The examples in docstrings, run in the folder that the package's own docstring describes."""

import doctest
import shutil
from importlib import import_module

import numpy as np
import pytest
from PIL import Image
from scipy.ndimage import gaussian_filter

import texture_core
from tests.support.in_process import without_cluster
from tests.support.project import ROOT, Project, cli, toml

MODULES = sorted(
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")
    for path in (ROOT / "texture_core").rglob("*.py")
    if ">>> " in path.read_text(encoding="utf-8")
)


def picture(label, seed):
    noise = np.random.default_rng(seed).normal(size=(32, 32))
    noise = gaussian_filter(noise, 2 * (label == "smooth"))
    return np.interp(noise, (noise.min(), noise.max()), (0, 255)).astype(np.uint8)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("examples")).configure(
        features=[{"kind": "lbp", "points": 8, "radius": 1, "bands": 1}],
        model={"classifier": "linear"},
    )
    for label, count in {"rough": 6, "smooth": 5}.items():
        for k in range(count):
            project.put(f"{label}/{k}.png", picture(label, [count, k]))
    shutil.copy(project.images / "smooth/0.png", project.images / "smooth/copy.png")
    (project.images / "rough/empty.png").touch()
    Image.fromarray(picture("rough", 20)).save(project.folder / "new.png")
    tiles = {"store": "tiles.zarr", "images": {"source": "images", "tile": 16}}
    (project.folder / "tiles.toml").write_text(toml(project.table | tiles))
    with pytest.MonkeyPatch.context() as patch:
        without_cluster(patch)
        texture_core.run(project.folder / "tiles.toml")
        texture_core.run(project.job)
        project.put("rough/misfiled.png", picture("smooth", 21))
        texture_core.run(project.job, accept_model=True)
    cli("export", project.job, "model", project.folder / "model.npz")
    return project.folder


@pytest.mark.parametrize("name", MODULES)
def test_the_examples_give_what_they_show(name, folder, monkeypatch):
    monkeypatch.chdir(folder)
    without_cluster(monkeypatch)
    module = import_module(name)
    public = {name: getattr(texture_core, name) for name in texture_core.__all__}
    result = doctest.testmod(
        module, globs=public | vars(module), optionflags=doctest.ELLIPSIS, verbose=False
    )
    assert result.attempted and not result.failed
