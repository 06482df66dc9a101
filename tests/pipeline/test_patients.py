"""Which DICOM files count as one patient's: in folds, in search and in an external test."""

import shutil
from pathlib import Path

import pytest

from tests.support.project import Project, cli, counts
from tests.support.studies import KINDS, scan, status_of

RELEASED = Path(__file__).parents[1] / "store/released/format-1"


def clinic(folder, tags, seed=0):
    """Twelve files labelled by folder, with the elements that ``tags`` gives for each number."""
    project = Project(folder)
    for k in range(12):
        scan(project, f"{KINDS[k % 2]}/{k:02}.dcm", KINDS[k % 2], seed + k, **tags(k))
    return project


def groups_in(summary):
    return summary["evaluation"]["independent_groups"]


def test_a_study_links_files_without_a_patient_unless_the_job_says_not(tmp_path):
    project = clinic(tmp_path, lambda k: {"PatientID": "", "StudyInstanceUID": f"1.2.{k // 2}"})
    assert groups_in(project.run()) == 6
    summary = project.run("--set", "images.group_by_study=false")
    assert (groups_in(summary), summary["extracted"]) == (12, 0)


def test_issuers_tell_patients_apart_and_a_file_without_one_links_with_all(tmp_path):
    project = clinic(
        tmp_path, lambda k: {"PatientID": str(k // 2), "IssuerOfPatientID": "AB"[k % 2]}
    )
    scan(project, "down/open.dcm", "down", 50, PatientID="0")
    assert groups_in(project.run()) == 11

    def left_out(query):
        store = project.open()
        return set(store.items().index) - set(store.search(query, 20, other_groups=True).index)

    assert left_out("across/02.dcm") == {"across/02.dcm"}
    assert left_out("across/00.dcm") == {"across/00.dcm", "down/open.dcm"}
    assert left_out("down/open.dcm") == {"across/00.dcm", "down/01.dcm", "down/open.dcm"}


@pytest.fixture
def pair(tmp_path):
    """The second has the first's file names, one of its pictures and one of its patients."""
    origin = clinic(tmp_path / "origin", lambda k: {"PatientID": f"P{k}", "IssuerOfPatientID": "A"})
    other = clinic(
        tmp_path / "other", lambda k: {"PatientID": f"P{k}", "IssuerOfPatientID": "B"}, seed=100
    )
    scan(other, "across/same-pixels.dcm", "across", 0, PatientID="Q")
    scan(other, "across/same-patient.dcm", "across", 200, PatientID="P2")
    scan(other, "across/mislabelled.dcm", "down", 201, PatientID="R")
    return origin, other.configure(features=None, model={"from": str(origin.store)})


def test_a_borrowed_model_is_tested_on_what_it_has_not_seen(pair):
    origin, other = pair
    origin.run()
    summary = other.run()
    evaluation = summary["evaluation"]
    assert counts(evaluation, "protocol", "images") == ("external", 13) and not summary["trained"]
    assert "leaves out 2 of the 15" in " ".join(summary["notes"])
    audit = cli("audit", other.job).out
    assert "1 of 13 checked labels" in audit and "mislabelled.dcm" in audit
    assert "external test" in cli("status", other.job).out
    assert not other.run()["published"]

    shutil.rmtree(origin.store)
    summary = other.run()
    assert counts(summary, "published", "evaluation") == (False, evaluation)
    assert "Cannot read" in summary["notes"][0]


@pytest.mark.slow
def test_patients_are_left_out_once_both_stores_have_one_key(pair, monkeypatch):
    origin, other = pair
    with monkeypatch.context() as elsewhere:
        elsewhere.setenv("TEXTURE_CORE_PATIENT_KEY", "another machine's")
        origin.run()
    summary = other.run()
    assert summary["evaluation"]["images"] == 14
    assert "another patient key" in " ".join(summary["notes"])
    origin.run()
    summary = other.run()
    assert summary["evaluation"]["images"] == 13
    assert "another patient key" not in " ".join(summary["notes"])


@pytest.mark.slow
def test_a_store_that_stops_borrowing_gets_a_model_of_its_own(project):
    project.run()
    own = dict(project.table)
    project.configure(store="second.zarr", features=None, model={"from": "store.zarr"})
    assert project.run()["evaluation"] is None
    summary = project.configure(**own | {"store": "second.zarr"}).run()
    assert summary["trained"] and summary["evaluation"]["images"] == 12
    assert status_of(project)["model"]["copied_from"] is None


def test_an_origin_of_format_1_whose_families_have_changed_is_left_for_its_own_upgrade(project):
    origin = shutil.copytree(RELEASED / "archive.zarr", project.folder / "origin.zarr")
    before = sorted(origin.rglob("*"))
    said = project.configure(features=None, model={"from": "origin.zarr"}).run(status=1)
    assert f"Run the job of {origin} with --upgrade" in said
    assert sorted(origin.rglob("*")) == before and not project.store.exists()
