"""A real `dask scheduler` and `dask worker` processes, under TLS."""

import ssl
from contextlib import ExitStack

import psutil
import pytest
from distributed import Client, Security

from tests.support import families
from tests.support.project import FRAGILE, ROOT, Project, cli, spawn, wait_until
from tests.support.services import DaskCluster
from texture_core import run
from texture_core.errors import TextureError
from texture_core.store.backend import Files


@pytest.fixture
def cluster(tmp_path):
    with ExitStack() as exits:
        yield DaskCluster.start(tmp_path, exits)


@pytest.fixture
def slow(tmp_path, monkeypatch):
    monkeypatch.setenv("SLOW_SECONDS", "0")
    return Project(tmp_path).with_images(40, families.SLOW).configure(features=[FRAGILE])


def state_of(project, run_id):
    return cli("status", project.job, run_id, "--json").json


@pytest.mark.slow
def test_a_worker_dies_mid_run_and_the_export_equals_a_local_one(slow, bucket, cluster):
    slow.configure(store=f"{bucket}/store.zarr")
    victim, survivor = (cluster.add_worker(SLOW_SECONDS="0.08") for _ in range(2))
    with cluster.client() as client:
        client.wait_for_workers(2, timeout=60)
        driver = spawn(
            "run", slow.job, "--scheduler", cluster.address, env=cluster.client_environment
        )
        wait_until(lambda: any(Files.at(slow.table["store"]).walk("receipts")) or driver.poll())
        assert driver.poll() is None, driver.communicate()
        victim.kill()
        _, said = driver.communicate(timeout=120)
        assert driver.returncode == 0, said
        wait_until(lambda: not any(client.has_what().values()))
    assert psutil.Process(survivor.pid).children() == []
    slow.assert_as_fresh()


def test_a_client_without_a_certificate_is_refused(project, cluster):
    with cluster.client():
        pass  # the scheduler is up, and takes a client that has one

    class Anonymous(Security):
        def get_connection_args(self, role):
            context = ssl.create_default_context(cafile=cluster.keys / "ca.crt")
            context.check_hostname = False
            return {"ssl_context": context}

    with pytest.raises(OSError):
        Client(cluster.address, security=Anonymous(), timeout=2)
    assert "distributed.comm.tls" in project.run("--scheduler", cluster.address, status=1)


@pytest.mark.slow
def test_a_worker_that_differs_is_named_before_any_work(project, cluster, bucket, tmp_path):
    theirs = tmp_path / "theirs"
    theirs.mkdir()
    source = (ROOT / "tests/support/families.py").read_text()
    (project.folder / "drifted.py").write_text(source)
    (theirs / "drifted.py").write_text(source.replace("plane.mean()", "plane.std()"))
    cluster.add_worker(PYTHONPATH=f"{theirs}:{ROOT}", AWS_SECRET_ACCESS_KEY="wrong")
    with cluster.client() as client:
        client.wait_for_workers(1, timeout=60)
        (address,) = client.nthreads()

        def refused(problem):
            with pytest.raises(TextureError, match=f"worker {address} {problem}"):
                run(project.job, client)

        Files.at(bucket).write("a/0.png", (project.images / "down/0.png").read_bytes())
        project.configure(images={"source": bucket})
        refused("does not see the same images")
        project.configure(images={"source": "images"}, store=f"{bucket}/store.zarr")
        refused("does not see the store")
        project.configure(store="store.zarr", features=[{"kind": "drifted:Roughness"}])
        refused("has another version of drifted:Roughness")

        release = theirs / "texture_core-9.9.dist-info"
        release.mkdir()
        (release / "METADATA").write_text(
            "Metadata-Version: 2.1\nName: texture-core\nVersion: 9.9\n"
        )
        refused(r"has texture-core 9\.9")
    assert not (project.store / "pixels").exists()


@pytest.mark.slow
def test_a_submitted_run_waits_for_workers_and_outlives_its_submitter(project, cluster):
    project.configure(cluster={"scheduler": cluster.address})
    submitter = spawn("submit", project.job, env=cluster.client_environment)
    run_id, said = (text.strip() for text in submitter.communicate(timeout=90))
    assert submitter.returncode == 0, said

    record = wait_until(lambda: (r := state_of(project, run_id))["state"] == "running" and r)
    assert psutil.Process(record["pid"]).ppid() == cluster.scheduler.pid
    cluster.add_worker()
    wait_until(lambda: state_of(project, run_id)["state"] != "running")
    said = cli("status", project.store, run_id).out
    assert "done" in said and "12 added" in said and "predict: 12" in said


@pytest.mark.slow
def test_a_submitted_run_can_be_cancelled(slow, monkeypatch):
    monkeypatch.setenv("SLOW_SECONDS", "1")
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    run_id = cli("submit", slow.job, "--json").json["run"]
    wait_until(lambda: state_of(slow, run_id)["stage"] == "extract")
    assert run_id in cli("cancel", slow.store).out
    wait_until(lambda: state_of(slow, run_id)["state"] == "cancelled")
    assert "no run is active" in cli("cancel", slow.job, status=1).err
