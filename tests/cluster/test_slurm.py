"""On a real Slurm. The outer test starts one, and runs the inner ones beside it."""

import os
import subprocess
import sys
import tempfile
from functools import partial

import pytest

from tests.support import families, layouts, slurm
from tests.support.manual import follow
from tests.support.project import FRAGILE, ROOT, Project, cli, spawn, wait_until
from tests.support.services import PATH, need, require
from texture_core.cluster.slurm import live_jobs

pytestmark = pytest.mark.slow


def slurm_says(*command):
    return subprocess.check_output(command, text=True).split()


def state_of(project, run_id):
    return cli("status", project.job, run_id, "--json").json


class BesideSlurm:
    def test_a_submitted_run_replaces_a_cancelled_worker_and_finishes(self, tmp_path):
        project = Project(tmp_path / "with space").with_images(60, families.SLOW)
        project.label(
            *(f"{p.parent.name}/{p.name},{p.parent.name}" for p in project.images.glob("*/*"))
        )
        cluster = {"kind": "slurm", "workers": 2, "interface": "lo", "walltime": "00:10:00"}
        project.configure(features=[FRAGILE], cluster=cluster)
        filters = {"SQUEUE_STATES": "PENDING", "SCANCEL_STATE": "PENDING"}
        submitter = spawn("submit", project.job, env={"SLOW_SECONDS": "0.4", **filters})
        run_id, said = (text.strip() for text in submitter.communicate(timeout=60))
        assert submitter.returncode == 0, said

        def workers():
            name = f"--name=texture-core-{run_id}-worker"
            return slurm_says("squeue", "--noheader", "--format=%i", "--states=RUNNING", name)

        wait_until(lambda: state_of(project, run_id)["stage"] == "extract" and len(workers()) == 2)
        first = workers()
        assert "tls://" in " ".join(slurm_says("scontrol", "write", "batch_script", first[0], "-"))
        slurm_says("scancel", first[0])
        wait_until(lambda: set(workers()) - set(first))
        wait_until(lambda: state_of(project, run_id)["state"] != "running", 240)
        record = state_of(project, run_id)
        assert (record["state"], record["summary"]["predicted"]) == ("done", 120), record

        wait_until(lambda: not slurm_says("squeue", "--noheader"))
        assert not list(project.folder.glob("texture-core-logs/keys-*"))
        project.assert_as_fresh()

    def test_a_queued_driver_can_be_cancelled_and_a_vanished_one_is_dead(self, project):
        project.configure(cluster={"kind": "slurm", "directives": ["--begin=now+1hour"]})
        run_id = cli("submit", project.job).out.strip()
        assert state_of(project, run_id)["state"] == "queued"
        cli("cancel", project.job)
        assert state_of(project, run_id)["state"] == "cancelled"
        assert not slurm_says("squeue", "--noheader")

        run_id = cli("submit", project.job).out.strip()
        slurm_says("scancel", f"--name=texture-core-{run_id}")
        assert state_of(project, run_id)["state"] == "dead"

    def test_a_queued_driver_is_found_whatever_the_environment(self, project, monkeypatch):
        cluster = {"kind": "slurm", "queue": "hidden", "directives": ["--begin=now+1hour"]}
        run_id = cli("submit", project.configure(cluster=cluster).job).out.strip()
        (job,) = slurm_says("squeue", "--noheader", "--all", "--format=%i")
        with monkeypatch.context() as patch:
            for name in ("SQUEUE_STATES", "SCANCEL_STATE"):
                patch.setenv(name, "RUNNING")
            patch.setenv("SQUEUE_PARTITION", "main")
            assert state_of(project, run_id)["state"] == "queued"
            with monkeypatch.context() as colleague:
                colleague.setattr(subprocess, "run", partial(subprocess.run, user="nobody"))
                assert live_jobs([job, "999"]) == {job} and live_jobs(["999"]) == set()
            cli("cancel", project.job)
        assert not slurm_says("squeue", "--noheader", "--all")

    def test_the_guide(self, tmp_path, monkeypatch):
        layouts.pictures(tmp_path)
        monkeypatch.chdir(tmp_path)
        follow("guides/cluster.md#On Slurm")
        wait_until(lambda: not slurm_says("squeue", "--noheader"))
        assert cli("status", "job.toml", "--json").json["runs"][0]["state"] == "cancelled"

    def test_the_sbatch_script_succeeds_despite_an_unreadable_file(self, project):
        (project.images / "bad.png").write_bytes(b"")
        script = ROOT / "deploy/texture-core.sbatch"
        options = ["--wait", "--cpus-per-task=2", f"--chdir={project.folder}"]
        slurm_says("sbatch", *options, script, project.job)
        assert len(project.open().predictions()) == 12


if os.environ.get("TEXTURE_CORE_BESIDE_SLURM"):
    TestBesideSlurm = BesideSlurm
else:

    def test_on_a_real_slurm():
        need(*slurm.PROGRAMS)
        require(os.geteuid() == 0, "starting Slurm needs root")
        environment = {
            "TEXTURE_CORE_BESIDE_SLURM": "1",
            "PYTHONPATH": str(ROOT),
            "PATH": PATH,
        }
        with tempfile.TemporaryDirectory() as folder:  # short, since it holds a socket
            os.chmod(folder, 0o755)  # for a second user
            done = subprocess.run(
                slurm.beside_slurm(folder, sys.executable, "-m", "pytest", "-q", __file__),
                env={**os.environ, **environment},
                cwd=ROOT,
                capture_output=True,
                text=True,
                timeout=600,
            )
        assert done.returncode == 0 and "5 passed" in done.stdout, done.stdout + done.stderr
