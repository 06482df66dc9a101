"""What a newcomer is told after the usual slips."""

import os
import shlex

import pytest
import typer

from tests.support import layouts
from tests.support.project import cli
from texture_core.cli import app
from texture_core.cli.usage import EXAMPLES


def test_every_command_has_examples_that_it_accepts_and_a_summary_that_fits():
    commands = typer.main.get_command(app).commands
    assert commands.keys() == EXAMPLES.keys()
    for name, examples in EXAMPLES.items():
        for example in examples:
            commands[name].make_context(name, shlex.split(example))
            assert f"Example: texture-core {name} {example}\n" in cli(name, "-h").out
    assert "..." not in cli("-h").out.partition("Commands:")[2]


def test_a_forgotten_argument_gets_an_example_and_an_extra_one_a_hint():
    assert "export job.toml model model.npz" in cli("export", "job.toml", status=2).err
    said = cli("init", "job.toml", "--images", "PACS", "export", status=2).err
    assert "'export' was not expected" in said and "quotes" in said


def test_a_name_that_is_nearly_right_is_suggested(project, monkeypatch):
    monkeypatch.chdir(project.folder)
    assert "Did you mean job.toml?" in cli("run", "job", status=2).err
    assert "Did you mean images?" in cli("init", "new.toml", "--images", "imgaes", status=2).err


@pytest.mark.parametrize(
    ("name", "content"), [("labels.xlsx", b"PK\3\4\0\xff"), ("labels.csv", b"path,label\n")]
)
def test_another_file_is_not_taken_for_a_faulty_job(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    assert "is not a job file" in cli("run", tmp_path / name, status=2).err


def test_text_without_quotes_is_explained(tmp_path):
    (tmp_path / "job.toml").write_text("[labels]\nclasses = [DMSO, taxol]\n")
    assert "needs straight quotes" in cli("run", tmp_path / "job.toml", status=2).err
    (tmp_path / "job.toml").write_text("shared = True")
    assert "in lower case" in cli("run", tmp_path / "job.toml", status=2).err


def test_a_segments_name_is_no_mask_value(project):
    said = cli("run", project.job, "--set", "images.mask_value=Neoplasm", status=2).err
    assert "mask_value: it takes the number of a label or segment" in said


def test_results_say_when_the_labels_have_been_edited_since(project, in_process):
    project.label(*(f"{label}/{k}.png,{label}" for label in ("across", "down") for k in range(4)))
    assert "To see the results" in cli("run", project.job).err
    export = "export", project.job, "predictions", project.folder / "out.csv"
    assert not cli(*export).err

    os.utime(project.folder / "labels.csv")  # as after copying the folder
    assert not cli(*export).err

    project.label(*(f"{label}/{k}.png,{label}" for label in ("across", "down") for k in range(3)))
    cli("run", project.job, "--until", "extract")
    cli("gc", project.job)
    for command in (export, ("status", project.job), ("predict", project.job, project.images)):
        assert "older than your changes to labels.csv" in cli(*command).err
    assert "To see the results" not in cli("run", project.job).err
    assert not cli(*export).err


def test_pages_say_why_they_show_no_dicom_images(tmp_path, in_process):
    images, table = layouts.pacs(tmp_path)
    job, page = tmp_path / "job.toml", tmp_path / "page.html"
    cli("init", job, "--images", images, "--labels", table, "--recipe", "glcm-gcm")
    cli("run", job)
    for command in (("report", job, page), ("search", job, "ST000/IM0001", "--html", page)):
        assert "--dicom-thumbnails" in cli(*command).err
        assert "--dicom-thumbnails" not in cli(*command, "--dicom-thumbnails").err
