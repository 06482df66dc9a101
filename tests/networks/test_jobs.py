"""A network in a store, on workers and in a model file."""

import shutil
from contextlib import ExitStack

import numpy as np
import pytest

import texture_core
from tests.support.project import ROOT, cli, spawn, texture
from tests.support.services import DaskCluster
from texture_core.features.networks import weights

pytestmark = pytest.mark.networks


@pytest.fixture
def tuned(project, save_network):
    """A project on a network of its own, in a folder beside the job."""
    save_network(project.folder / "nets/tuned")
    features = [{"kind": "network", "model": "nets/tuned"}]
    return project.configure(features=features, model={"classifier": "nearest-mean"})


def copies(project):
    return list(project.store.glob("models/*.safetensors"))


def test_workers_need_no_hub_and_a_quiet_night_needs_no_pytorch(project, tmp_path, monkeypatch):
    offline = {"HF_HUB_OFFLINE": "1", "HF_HOME": str(tmp_path / "empty"), "PYTHONPATH": str(ROOT)}
    project.configure(recipe="hybrid", features=None, model=None, cluster=None)
    with ExitStack() as exits:
        cluster = DaskCluster.start(tmp_path, exits)
        cluster.add_worker(**offline)
        with cluster.client() as client:
            assert texture_core.run(project.job, client=client).extracted == 12
    night = spawn("run", project.job, env=offline | {"PYTHONPROFILEIMPORTTIME": "1"})
    imported = {line.rpartition("|")[2].strip() for line in night.communicate()[1].splitlines()}
    assert night.returncode == 0
    assert "numpy" in imported
    assert not {"torch", "transformers", "huggingface_hub"} & imported


def test_a_store_stays_on_its_weights_until_it_is_upgraded(tuned, in_process, save_network, forget):
    tuned.run()
    before = tuned.open().features()
    save_network(tuned.folder / "nets/tuned", seed=1)
    tuned.put("down/moved.png", texture("down", 0) + np.uint16(7))
    forget()
    summary = tuned.run()
    assert (summary["extracted"], "other weights" in summary["notes"][0]) == (1, True)
    after = tuned.open().features()
    np.testing.assert_allclose(after.loc["down/moved.png"], before.loc["down/0.png"], atol=1e-5)

    assert tuned.run("--upgrade")["extracted"] == 13
    assert not np.allclose(tuned.open().features(), after, atol=1e-2)
    tuned.run()
    cli("gc", tuned.job, "--grace", 0)
    assert len(copies(tuned)) == 1


def test_a_store_needs_the_folder_no_more(tuned, in_process, forget):
    tuned.run()
    (tuned.folder / "nets").rename(tuned.folder / "elsewhere")
    query = tuned.put("new.png", texture("down", 9), "queries")
    for command in ("predict", "search"):
        forget()
        cli(command, tuned.job, query)
    assert tuned.run()["extracted"] == 0
    tuned.configure(features=[{"kind": "network", "model": "elsewhere/tuned"}])
    assert (tuned.run()["extracted"], len(copies(tuned))) == (0, 1)


def test_a_damaged_copy_is_found_and_replaced(tuned, in_process):
    tuned.run()
    copies(tuned)[0].write_bytes(b"damaged")
    cli("verify", tuned.job, status=1)
    cli("verify", tuned.job, "--repair")
    tuned.run()
    cli("verify", tuned.job)


def test_a_model_file_downloads_nothing_unless_it_is_trusted(
    tuned, in_process, tmp_path, forget, monkeypatch
):
    tuned.run()
    (sent := tmp_path / "sent").mkdir()
    assert "nets/tuned" in cli("export", tuned.job, "model", sent / "model.npz").err
    predict = "predict", sent / "model.npz", tuned.images, "--json"
    expected = cli("predict", tuned.job, tuned.images, "--json").json
    downloads, from_hub = [], weights.from_hub

    def hub(name, revision, *, download=True):
        if not download:
            return from_hub(name, revision, download=False)
        downloads.append(name)
        return tuned.folder / name

    monkeypatch.setattr(weights, "from_hub", hub)
    forget()
    assert "--trust" in cli(*predict, status=2).err
    assert not downloads
    assert (cli(*predict, "--trust").json, downloads) == (expected, ["nets/tuned"])
    forget()
    shutil.copytree(tuned.folder / "nets/tuned", sent / "tuned")
    assert (cli(*predict).json, len(downloads)) == (expected, 1)


def test_compare_tries_a_network_beside_a_recipe(project, in_process):
    project.run()
    found = cli("compare", project.job, "--family", "glcm-gcm", "--family", "network", "--json")
    tried = [[set(trial["features"]) for trial in table] for table in found.json["tables"]]
    assert tried == [[{"glcm-gcm"}, {"network"}], [{"glcm-gcm", "network"}]]
    assert project.run()["extracted"] == 0
