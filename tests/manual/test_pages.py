"""The commands and job files of the tutorial and of every guide work as they are written."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

from tests.support import layouts
from tests.support.in_process import without_cluster
from tests.support.manual import follow
from tests.support.project import ROOT, cli
from tests.support.services import free_port, need
from texture_core import open_store
from texture_core.labelling.server.serving import Server

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    without_cluster(monkeypatch)


def assert_learnt(job, classes):
    status = cli("run", job, "--json").json
    assert status["classes"] == classes and status["evaluation"]["balanced_accuracy"] > 0.8


def assert_both_jobs_learn(name, each):
    """The job that `init` wrote, and then the ready one that the guide offers in its place."""
    assert_learnt(name, {"across": each, "down": each})
    assert_learnt(shutil.copy(ROOT / "jobs" / name, name), {"across": each, "down": each})


def test_every_guide_is_followed():
    for guide in (ROOT / "docs/guides").iterdir():
        assert guide.name == "README.md" or f"test_{guide.stem}" in globals()


def test_tutorial(tmp_path, monkeypatch):
    def label_as_told(server):
        page = server.session.labeller
        for name in ("galaxies", "moon", "retina", "tissue"):
            page.give([f"{name}/{k}-{k}.png" for k in (0, 2, 4, 6, 7)], name, "cluster")
        for offer in page.offers().items:
            page.give([offer.id], offer.id.split("/")[0])

    monkeypatch.setattr(Server, "open_browser", lambda server: None)
    monkeypatch.setattr(Server, "serve", label_as_told)
    follow("tutorial.md", {"/home/you": tmp_path})
    first = pd.read_csv("predictions.csv", index_col="id")
    assert list(first["prediction"][["brick/0-1.png", "moon/0-0.png"]]) == ["brick", "grass"]
    last = open_store("job.toml").predictions()["prediction"]
    assert (last == last.index.str.split("/").str[0]).mean() > 0.9


def test_pacs(tmp_path):
    _, table = layouts.pacs(tmp_path)
    pd.read_csv(table).to_excel("studies.xlsx", index=False)
    shutil.copy("export/ST000/IM0001", "new-scan.dcm")
    follow("guides/pacs.md")
    assert Path("similar.html").read_text().count("<img") == 11
    assert len(pd.read_csv("results.csv")) == 12 and "SOPInstanceUID" in pd.read_csv("images.csv")
    assert_both_jobs_learn("pacs.toml", 6)


def test_plate(tmp_path):
    layouts.plate(tmp_path)
    follow("guides/plate.md", {"DMSO": "across", "positive": "down"})
    assert list(pd.read_csv("wells.csv")["down_probability"].round()) == [1, 0] * 6
    assert pd.read_csv("features.csv")["id"].equals(pd.read_csv("items.csv")["id"])
    assert_both_jobs_learn("plate.toml", 12)


def test_objects(tmp_path):
    layouts.objects(tmp_path)
    follow("guides/objects.md", {"a.tif": "0.png"})
    assert (
        len(pd.read_csv("objects.csv")) == 24
        and list(pd.read_csv("fields.csv")["items"]) == [4] * 6
    )
    assert_both_jobs_learn("objects.toml", 12)


def test_slide(tmp_path):
    layouts.slides(tmp_path)
    follow("guides/slide.md", {"a.svs": "0.svs"})
    assert list(pd.read_csv("shares.csv")["items"]) == [2] * 6
    assert_both_jobs_learn("slides.toml", 6)


def test_radiomics(tmp_path):
    layouts.lesions(tmp_path)
    follow("guides/radiomics.md")
    assert Path("masks.html").read_text().count("<img") == 12
    assert len(pd.read_csv("features.csv")["radiomics_morph_volume"]) == 12
    assert_learnt("lesions.toml", {"across": 6, "down": 6})
    assert cli("run", "lesions.toml", "--json").json["evaluation"]["p_value"] < 0.05


def test_nightly(tmp_path):
    layouts.pictures(tmp_path, "archive")
    follow("guides/nightly.md")
    assert list(pd.read_csv("changes.csv")["change"]) == ["added"] * 12
    fixed, trained = (open_store(job).predictions() for job in ("fixed.toml", "job.toml"))
    assert fixed["prediction"].equals(trained["prediction"])


def test_cluster(tmp_path):
    """The section on Slurm is followed in tests/cluster/test_slurm.py, which starts one."""
    need("openssl")
    layouts.pictures(tmp_path)
    Path("deploy").symlink_to(ROOT / "deploy")
    places = {"head:8786": f"127.0.0.1:{free_port()}", ":8787": ":0"}
    follow("guides/cluster.md#On Dask", places, in_this_process=False)
    assert len(open_store("job.toml").predictions()) == 12
