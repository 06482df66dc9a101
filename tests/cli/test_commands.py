import json
import os
import pty
import subprocess
import sys
import tomllib

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from tests.support.project import ROOT, Project, cli, counts, texture
from texture_core import load_job
from texture_core.features import FAMILIES


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "texture_core", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "suggest-distance" in done.stdout and "typer" in imported
    assert not imported & {"dask", "numba", "sklearn", "numpy", "pydantic"}


def test_the_demo_classifies_held_out_tiles_and_keeps_edits(tmp_path):
    said = cli("demo", tmp_path / "demo").out
    assert "report.html" in said and "init my-job.toml" in said
    predictions = pd.read_csv(tmp_path / "demo/predictions.csv")
    tested = predictions[predictions["label"].notna() & ~predictions["in_training"]]
    assert len(tested) == 168 and (tested["prediction"] == tested["label"]).mean() > 0.9

    job = tmp_path / "demo/job.toml"
    job.write_text(edited := job.read_text() + "\n# mine\n")
    assert "Up to date" in cli("run", job).out and job.read_text() == edited
    assert "other files" in cli("demo", tmp_path, status=2).err


def test_init_finds_the_labels_and_never_overwrites(project):
    job = project.folder / "jobs/new.toml"
    assert "2 subfolders" in cli("init", job, "--images", project.images).out
    assert load_job(job).labels.folders and load_job(job).images.source == str(project.images)
    assert "exists already" in cli("init", job, "--images", project.images, status=2).err

    project.label("down/0.png,a")
    cli("init", job := project.folder / "table.toml", "--images", project.images)
    assert load_job(job).labels.file == str(project.folder / "labels.csv")
    assert (
        "does not exist"
        in cli("init", project.folder / "x.toml", "--images", "absent", status=2).err
    )


@pytest.mark.parametrize(
    "left_out",
    ["file dicom_tag match objects volumes", "folders dicom_tag path_column tile max_side"],
)
def test_every_commented_line_of_the_template_is_valid(project, left_out):
    """Each case leaves out the keys that cannot go with the rest."""
    cli("init", job := project.folder / "new.toml", "--images", project.images)
    lines = (line.removeprefix("# ") for line in job.read_text().splitlines())
    settings = (line for line in lines if line.startswith("[") or line.split()[1:2] == ["="])
    job.write_text("\n".join(one for one in settings if one.split()[0] not in left_out.split()))
    assert counts(vars(load_job(job).images), "level", "keep_pixels") == (1, False)


def test_features_lists_the_catalogue():
    assert [family["kind"] for family in cli("features", "--json").json] == list(FAMILIES)
    assert "shape-texture" in cli("features").out and "radius" in cli("features", "lbp").out
    assert "did you mean 'glcm'" in cli("features", "glmc", status=2).err


def test_status_before_and_after_a_run(project):
    assert "no store" in cli("status", project.job, status=1).err
    project.run()
    status = cli("status", project.store, "--json").json
    assert counts(status, "items", "labelled", "predicted", "snapshot") == (12, 12, 12, 1)
    assert {"extract", "train", "predict"} <= status["runs"][0]["seconds"].keys()
    assert "Balanced accuracy" in cli("status", project.job).out


@pytest.mark.skipif(os.name != "posix", reason="needs a pseudo-terminal")
def test_a_terminal_gets_bars_and_no_control_codes_from_file_names(project):
    (project.images / "\x1b]0;title\x07[red].png").write_bytes(b"")
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "texture_core", "run", project.job]
    environment = {**os.environ, "PYTHONPATH": str(ROOT), "TERM": "xterm", "PYTHONUTF8": "1"}
    with subprocess.Popen(command, stdout=theirs, stderr=theirs, env=environment) as driver:
        os.close(theirs)
        shown = b""
        with pytest.raises(OSError):  # the terminal closes
            while chunk := os.read(ours, 4096):
                shown += chunk
            raise OSError
    os.close(ours)
    assert driver.returncode == 3
    assert "━".encode() in shown and b"13/13" in shown
    assert b"\x1b]0;" not in shown and b"[red].png" in shown


@pytest.mark.slow
def test_compare_extracts_what_is_missing_and_prints_lines_that_run(project):
    project.put("unlabelled.png", texture("down", 30))
    project.run()
    result = cli("compare", project.job, "--family", "lbp", "--family", "roughness", "--json").json
    assert [len(table) for table in result["tables"]] == [2, 1]
    assert result["nested"]["balanced_accuracy"] > 0.8
    segments = project.store.glob("features/lbp-*/*/zarr.json")
    assert sum(json.loads(path.read_text())["shape"][0] for path in segments) == 12

    cli("report", project.job, project.folder / "report.html")
    assert "Single families" in (project.folder / "report.html").read_text()
    summary = project.configure(**tomllib.loads(result["job_lines"])).run()
    assert summary["extracted"] <= 1 and summary["evaluation"]["balanced_accuracy"] > 0.8
    assert "Pairs" in cli("compare", project.job, "--family", "hu", "--family", "lbp").out


def test_suggest_distance_finds_the_period(tmp_path):
    project, random = Project(tmp_path), np.random.default_rng(0)
    for k in range(3):
        pattern = np.tile(random.uniform(0, 200, (7, 7)), (12, 12))
        project.put(f"{k}.png", (pattern + random.uniform(0, 30, pattern.shape)).astype(np.uint8))
    found = cli("suggest-distance", project.job, "--max-distance", 12, "--json").json
    assert found["distance"] == 7 and "distances = [7]" in found["job_lines"]
    assert "Suggested distance: 7" in cli("suggest-distance", project.job).out


def test_inspect_draws_the_stages(project, monkeypatch):
    monkeypatch.chdir(project.folder)
    cli("inspect", "images/down/0.png")
    picture = np.asarray(Image.open("0.texture-core.png").convert("L"))
    assert min(picture.shape) > 1000 and picture.std() > 40
    cli("inspect", "images/down/1.png", "0.texture-core.png")
    assert "not drawn by" in cli("inspect", "images/down/0.png", "images/down/1.png", status=2).err
    assert "does not exist" in cli("inspect", "absent.png", status=2).err
