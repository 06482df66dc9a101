"""Collections with three classes that `Roughness` tells apart, as PNG or as DICOM files."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd

from tests.inputs.samples import dicom
from tests.support.project import Project, cli, texture

KINDS = ("across", "down", "noise")


def picture(kind, seed):
    if kind == "noise":
        return np.random.default_rng(seed).integers(0, 256, (32, 32), np.uint8)
    return texture(kind, seed)


def three_classes(folder, count=10):
    """Its ``labels`` map each path to its class."""
    project = Project(folder)
    project.labels = {}
    for kind in KINDS:
        for k in range(count):
            project.put(f"{kind}/{k}.png", picture(kind, k))
            project.labels[f"{kind}/{k}.png"] = kind
    return relabel(project, project.labels)


def relabel(project, labels):
    return project.label(*(f"{path},{label}" for path, label in labels.items()))


def shuffled(labels):
    """Every class gets an equal share of each label."""
    return {path: KINDS[k % 3] for k, path in enumerate(labels)}


def copy_of(original, folder):
    shutil.copytree(original.folder, folder, dirs_exist_ok=True)
    project = Project(folder).configure(**original.table)
    project.labels = dict(original.labels)
    return project


def scan(project, name, kind, seed, **tags):
    path = project.images / name
    path.parent.mkdir(parents=True, exist_ok=True)
    return dicom(path, picture(kind, seed), **tags)


def exported(project, what):
    target = Path(project.folder, f"{what}.parquet")
    cli("export", project.job, what, target)
    return pd.read_parquet(target).set_index("id")


def status_of(project):
    return cli("status", project.job, "--json").json


def report_of(project):
    cli("report", project.job, project.folder / "report.html")
    return (project.folder / "report.html").read_text()
