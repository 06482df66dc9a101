import shutil

import pytest

from tests.support.project import ROOT, Project, cli, texture
from texture_core import load_job
from texture_core.errors import UsageError
from texture_core.job.method import resolve_method
from texture_core.store.manifest import Snapshot

MINIMAL = 'store = "s.zarr"\n[images]\nsource = "scans"\n'


def load(tmp_path, text, *overrides, **options):
    (tmp_path / "job.toml").write_bytes(text.encode())
    return load_job(tmp_path / "job.toml", overrides, **options)


def test_paths_are_relative_to_the_file_however_it_was_saved(tmp_path):
    job = load(tmp_path, "\ufeff" + MINIMAL.replace("\n", "\r\n").replace('"scans"', r"'a\b'"))
    assert (job.store, job.images.source) == (str(tmp_path / "s.zarr"), str(tmp_path / "a/b"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (MINIMAL + "max_sied = 3", "did you mean 'max_side'"),
        (MINIMAL + "[modle]", "did you mean 'model'"),
        (MINIMAL + 'recipe = "default"', "above the first"),
        (MINIMAL + '[model]\nclassifier = "SVN"', "did you mean 'svm'"),
        (MINIMAL + "[labels]", "exactly one"),
        (MINIMAL + '[labels]\ndicom_tag = "BodyPartExamind"', "BodyPartExamined"),
        (MINIMAL + '[cluster]\nqueue = "long"', 'needs `kind = "slurm"`'),
        (MINIMAL + r'masks = "D:\new"', "single quotes"),
        (MINIMAL + r'masks = "C:\Users"', "single quotes"),
        (MINIMAL.replace("s.zarr", "."), "must not be, or contain"),
        (MINIMAL.replace("s.zarr", "gs://bucket"), "neither a path nor"),
        ('store = "s.zarr"', "images"),
        (MINIMAL + "[features]", "two brackets"),
        (MINIMAL + "channel = []", "an index from 0"),
        (MINIMAL + "masks = \u201cm\u201d", "LEFT DOUBLE QUOTATION MARK"),
    ],
)
def test_a_mistake_is_named(tmp_path, text, message):
    with pytest.raises(UsageError, match=message):
        load(tmp_path, text)


def test_overrides(tmp_path):
    text = MINIMAL + '[[features]]\nkind = "lbp"\n[cluster]\nkind = "slurm"\ncores = 4\ntimeout = 9'
    job = load(tmp_path, text, "model.classifier=pnn", "features.0.radius=2", scheduler="host:8786")
    assert (job.model.classifier, job.features) == ("pnn", ({"kind": "lbp", "radius": 2},))
    assert (job.cluster.kind, job.cluster.scheduler, job.cluster.timeout) == (
        "local",
        "host:8786",
        9,
    )


@pytest.mark.parametrize(
    "line, classifier, gamma",
    [
        ("ridge = 0.1", "linear", 0.125),
        ("gamma = 0.5", "kernel-ridge", 0.5),
        ('classifier = "kernel-ridge"', "kernel-ridge", 0.125),
        ('classifier = "svm"', "svm", 0.25),
    ],
)
def test_the_default_recipe_is_linear_unless_a_job_asks_for_a_kernel(
    tmp_path, line, classifier, gamma
):
    job = load(tmp_path, f'store = "s"\n[images]\nsource = "i"\n[model]\n{line}')
    model = resolve_method(job, Snapshot()).model
    assert (model.classifier, model.gamma) == (classifier, gamma)


def test_a_mistaken_job_leaves_no_store(project):
    assert "radius" in project.configure(features=[{"kind": "lbp", "raduis": 2}]).run(status=2)
    assert not project.store.exists()


def test_a_folder_of_other_files_is_not_taken_for_a_store(project):
    project.put("holiday.png", texture("down", 0), "store.zarr")
    assert "not a texture-core store" in project.run(status=2)
    assert [path.name for path in project.store.iterdir()] == ["holiday.png"]


def test_a_family_beside_the_job_file_is_found(project):
    source = (ROOT / "tests/support/families.py").read_text()
    (project.folder / "beside_the_job.py").write_text(source)
    assert (
        project.configure(features=[{"kind": "beside_the_job:Roughness"}]).run()["extracted"] == 12
    )


@pytest.mark.slow
def test_the_ready_made_jobs_run(tmp_path):
    project = Project(tmp_path).with_images(18)
    project.label(
        *(f"{p.parent.name}/{p.name},{p.parent.name}" for p in project.images.glob("*/*"))
    )
    shutil.copytree(ROOT / "jobs", tmp_path, dirs_exist_ok=True)
    for job in (ROOT / "jobs").iterdir():
        load_job(job)

    said = cli("run", tmp_path / "terzopoulos-zucker.toml").out
    assert "resubstitution" in said and "held out" in said
    summary = cli("run", tmp_path / "mohammadi-helfroush-kazemi.toml", "--json").json
    assert summary["evaluation"]["protocol"] == "per-class"
    assert summary["evaluation"]["balanced_accuracy"] > 0.9
    assert cli("run", tmp_path / "nightly.toml", "--json").json["predicted"] == 36
