"""After a deletion, a run and `gc --grace 0`, no byte of the store tells of the patient."""

import io
import json
import zipfile

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import zarr

from tests.support.project import Project, cli
from tests.support.studies import KINDS, picture, scan, shuffled
from texture_core.pipeline.stages import index
from texture_core.store.tables import partitions

slow = pytest.mark.slow


def unpacked(path):
    """A file's bytes, and those of whatever it holds in compressed form."""
    content = path.read_bytes()
    yield content
    if content.startswith(b"PAR1"):
        for column in pq.read_table(pa.BufferReader(content)).columns:
            yield from map(bytes, filter(None, column.combine_chunks().buffers()))
    elif content.startswith(b"PK"):
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            yield from map(archive.read, archive.namelist())
    elif path.name == "zarr.json" and json.loads(content)["node_type"] == "array":
        yield zarr.open_array(path.parent, mode="r")[...].tobytes()


def found_in(project, traces):
    return {
        (kind, str(path.relative_to(project.store)))
        for path in project.store.rglob("*")
        if path.is_file() and path.name != "reserve"  # its random bytes spell short words
        for content in unpacked(path)
        for kind, trace in traces.items()
        if trace in content
    }


def traces_of(project, name, pixels):
    store = project.open()
    (item,) = store.item(name).to_pylist()
    return {
        "name": b"Doe",
        "patient": item["patient"].encode(),
        "study": item["study"].encode(),
        "digest": item["digest"][:12].encode(),
        "content": np.uint64(int(item["digest"][:16], 16)).tobytes(),
        "picture": np.int64(item["picture"]).tobytes(),
        "pixels": pixels[5].tobytes(),
        "features": store.features().loc[name].to_numpy().tobytes(),
    }


def clinic(folder, name):
    project, labels = Project(folder), {}
    for k in range(24):
        labels[f"m{k:02}.dcm"] = KINDS[k // 8]
        scan(project, f"m{k:02}.dcm", KINDS[k // 8], k, PatientID=f"P{k}")
    scan(project, name, "noise", 99, PatientID="gone", StudyInstanceUID="1.2.99")
    return project, labels


def write_labels(project, labels):
    rows = (f"{path},{label},of-{path}" for path, label in labels.items())
    return project.label(*rows, header="path,label,group")


def assert_erased(project, traces, status=0):
    assert {kind for kind, _ in found_in(project, traces)} == set(traces)
    project.run(status=status)
    cli("gc", project.job, "--grace", 0)
    assert not found_in(project, traces)
    cli("verify", project.job)


@pytest.mark.parametrize(
    ("name", "row_stays"),
    [
        ("A-Doe/1.dcm", True),
        pytest.param("m07-Doe/1.dcm", False, marks=slow),
        pytest.param("m11-Doe/1.dcm", True, marks=slow),
        pytest.param("z-Doe/1.dcm", False, marks=slow),
    ],
)
def test_a_labelled_patient_is_erased(tmp_path, monkeypatch, name, row_stays):
    monkeypatch.setenv("TEXTURE_CORE_PARTITION_SIZE", "8")
    monkeypatch.setattr(partitions, "SIZE", 8)
    project, labels = clinic(tmp_path, name)
    write_labels(project, labels | {name: "noise"}).run()
    traces = traces_of(project, name, picture("noise", 99))
    (project.images / name).unlink()
    if not row_stays:
        write_labels(project, labels)
    assert_erased(project, traces)


@slow
@pytest.mark.parametrize("history", ["damaged", "held back", "damaged and held back", "compared"])
def test_no_history_keeps_a_deleted_patient(tmp_path, history):
    name, status = "m11-Doe.dcm", 0
    project, labels = clinic(tmp_path, name)
    write_labels(project, labels | {name: "noise"}).run()
    traces = traces_of(project, name, picture("noise", 99))
    if "damaged" in history:
        (project.images / name).write_bytes(b"")
        status = 3
    if "held back" in history:
        write_labels(project, shuffled(labels) | {name: "noise"})
        status = 4
    if history == "compared":
        cli("compare", project.job, "--family", project.table["features"][0]["kind"])
    project.run(status=status)
    (project.images / name).unlink()
    assert_erased(project, traces, status=4 if status == 4 else 0)


@slow
def test_a_search_index_that_is_kept_forgets_the_digest_of_a_deleted_image(tmp_path, monkeypatch):
    monkeypatch.setattr(index, "SAMPLE_ROWS", 8)
    project = Project(tmp_path).with_images(10).configure(labels=None)
    project.run()
    digests, projection = project.open().items()["digest"], project.open().snapshot.index.path
    (project.images / digests.idxmin()).unlink()
    assert_erased(project, {"digest": digests.min()[:10].encode()})
    assert project.open().snapshot.index.path == projection
