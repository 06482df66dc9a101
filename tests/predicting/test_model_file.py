"""The exported model: what it holds, what is refused, and `model.from` with it."""

import pickle
import shutil
import sys
import zipfile

import numpy as np
import pytest

from tests.support.project import Project, cli, counts, texture
from tests.support.released import RELEASED
from texture_core import TextureError, load_model
from texture_core.features import Jets

pytestmark = pytest.mark.usefixtures("in_process")


def rewritten(model, path, **changes):
    with np.load(model) as arrays:
        kept = {name: v for name, v in (dict(arrays) | changes).items() if v is not None}
    np.savez_compressed(path, **kept)
    return path


def test_the_file_is_private_and_names_no_image_group_or_place(project):
    names = [f"{label}/{k}.png" for label in ("across", "down") for k in range(6)]
    rows = (f"{name},{name[0]},patient-{k % 4}" for k, name in enumerate(names))
    project.label(*rows, header="path,label,group").run()
    cli("export", project.job, "model", out := project.folder / "model.npz")
    with np.load(out, allow_pickle=False) as arrays:
        text = " ".join(str(v.tolist()) for v in arrays.values() if v.dtype.kind == "U")
    for private in (".png", "patient-", "labels.csv", "store.zarr", project.folder.name):
        assert private not in text
    assert project.open().snapshot.recipe.features[0].key in text
    assert sys.platform == "win32" or out.stat().st_mode & 0o077 == 0


@pytest.mark.parametrize("classifier", ["pnn", "kernel-ridge"])
def test_a_classifier_that_keeps_rows_needs_a_flag(project, classifier):
    project.configure(model={"classifier": classifier}).run()
    export = "export", project.job, "model", project.folder / "model.npz"
    assert "--include-training-rows" in cli(*export, status=2).err
    assert not export[-1].exists()
    assert "training images" in cli(*export, "--include-training-rows").err
    ours = load_model(export[-1], trust=True).predict(project.images)
    assert ours.equals(project.open().predictions()[ours.columns])


def test_a_store_whose_families_have_changed_must_be_upgraded_first(tmp_path):
    store = RELEASED / "format-1/archive.zarr"
    assert "--upgrade" in cli("export", store, "model", tmp_path / "model.npz", status=1).err


def test_a_class_of_two_images_needs_the_flag_too(project):
    project.put("odd/0.png", texture("down", 30)), project.put("odd/1.png", texture("down", 31))
    project.configure(model={"classifier": "linear"}).run()
    assert (
        "fewer than 3"
        in cli("export", project.job, "model", project.folder / "m.npz", status=2).err
    )


def test_only_an_earlier_model_is_replaced(trained, tmp_path):
    np.savez(own := tmp_path / "labels.npz", labels=[1, 2])
    assert "not an exported model" in cli("export", trained.job, "model", own, status=2).err
    assert ".npz" in cli("export", trained.job, "model", tmp_path / "a.csv", status=2).err
    cli("export", trained.store, "model", again := shutil.copy(trained.model, tmp_path))
    assert load_model(again).targets == [""]


def test_every_cut_and_changed_byte_is_refused_or_harmless(trained, tmp_path):
    content, path = trained.model.read_bytes(), tmp_path / "model.npz"
    features = np.random.default_rng(0).random((1, len(trained.open().feature_names)))
    expected = load_model(trained.model).portable.fitted("").predict(features).probabilities
    for place in np.random.default_rng(0).integers(128, len(content), 40):
        path.write_bytes(content[:place])
        with pytest.raises(TextureError, match="damaged or cut short"):
            load_model(path)
        path.write_bytes(content[:place] + bytes([content[place] ^ 4]) + content[place + 1 :])
        try:
            model = load_model(path).portable.fitted("")
        except TextureError:
            continue
        assert (model.predict(features).probabilities == expected).all()


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


def test_foreign_newer_edited_and_swollen_files_each_get_their_error(trained, tmp_path):
    path, trap = tmp_path / "model.npz", Trap(tmp_path / "sprung")

    def error():
        return cli("predict", path, trained.images, status=1).err

    for write in (
        lambda: path.write_bytes(b""),
        lambda: path.write_bytes(pickle.dumps(trap)),
        lambda: np.savez(path, weights=np.ones(3)),
    ):
        write()
        assert "not a texture-core model" in error()
    rewritten(trained.model, path, texture_core_model_format=2)
    assert "Upgrade texture-core" in error()
    for change in ({"0.classes": np.array([trap])}, {"0.classes": ["b", "a"]}, {"0.kind": None}):
        rewritten(trained.model, path, **change)
        assert "damaged" in error()
    assert not trap.path.exists()
    with zipfile.ZipFile(shutil.copy(trained.model, path), "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("more.npy", bytes(30_000_000))
    assert "would unpack to 30 MB" in error()
    cli("predict", rewritten(trained.model, path), trained.images)  # only compressed


def test_another_version_of_a_family_is_named(trained, monkeypatch):
    monkeypatch.setattr(Jets, "version", (old := Jets.version) + 1)
    error = cli("predict", trained.model, trained.images, status=1).err
    assert f"`jets` version {old}" in error and f"here it is version {old + 1}" in error


def test_a_users_family_is_imported_only_when_trusted(project, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    (project.folder / "own_family.py").write_text(
        "from tests.support.families import Roughness\nclass Own(Roughness): pass\n"
    )
    project.configure(features=[{"kind": "own_family:Own"}]).run()
    cli("export", project.job, "model", model := project.folder / "model.npz")
    del sys.modules["own_family"]
    other = Project(tmp_path / "other").with_images(1)
    other.configure(labels=None, features=None, model={"from": str(model)})
    assert "--trust" in cli("predict", model, project.images, status=2).err
    assert "model.trust" in other.run(status=1)
    assert "own_family" not in sys.modules
    cli("predict", model, project.images, "--trust")
    assert other.configure(model={"from": str(model), "trust": True}).run()["predicted"] == 2


def test_a_job_follows_a_model_file_and_outlives_it(trained, project, tmp_path):
    model = shutil.copy(trained.model, tmp_path / "model.npz")
    other = Project(tmp_path / "other").with_images(3)
    summary = other.configure(features=None, model={"from": "../model.npz"}).run()
    assert counts(summary, "trained", "predicted") == (False, 6) and summary["evaluation"]
    assert any("cannot tell which images it was trained on" in note for note in summary["notes"])
    ours, same = other.open().predictions(), ["prediction", "confidence", "model"]
    assert ours[same].equals(trained.open().predictions().loc[ours.index, same])
    assert other.run()["predicted"] == 0

    project.configure(features=[{"kind": "lbp"}]).run()
    cli("export", project.job, "model", model)
    assert other.run()["predicted"] == 6
    assert set(other.open().predictions()["model"]) == {project.open().model.key}

    model.unlink()
    other.put("late.png", texture("down", 50))
    assert other.run()["predicted"] == 1
