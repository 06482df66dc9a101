"""The files in deploy/ pass strict validators, and the commands in them work."""

import os
import re
import shlex
import subprocess
from contextlib import ExitStack

import pytest
import yaml

from tests.support.project import ROOT, wait_until
from tests.support.services import PATH, free_port, make_keys, need, serving
from texture_core import load_job

DEPLOY = ROOT / "deploy"


def check(*command, **environment):
    done = subprocess.run(
        command, env={**os.environ, **environment}, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


def test_kubernetes_manifests_are_valid():
    said = check(need("kubernetes-validate"), "--strict", *DEPLOY.glob("kubernetes/*.yaml"))
    assert said.count("passed") == 6 and "WARN" not in said


def test_the_compose_file_is_valid_and_publishes_no_port(tmp_path):
    command = need("docker-compose"), "-f", DEPLOY / "compose.yaml", "config"
    services = yaml.safe_load(check(*command, DATA=str(tmp_path), OWNER="1000:1000"))["services"]
    assert len(services) == 3 and not any("ports" in service for service in services.values())


def test_the_systemd_units_are_valid():
    verify = need("systemd-analyze"), "verify", "--recursive-errors=no"
    assert "texture-core" not in check(*verify, *DEPLOY.glob("systemd/*"))


def compose_steps():
    services = yaml.safe_load((DEPLOY / "compose.yaml").read_text())["services"]
    return [
        (shlex.split(service["command"]), service["environment"]) for service in services.values()
    ]


def kubernetes_steps():
    files = sorted(DEPLOY.glob("kubernetes/*.yaml"))
    documents = [document for path in files for document in yaml.safe_load_all(path.read_text())]
    (settings,) = (document["data"] for document in documents if document["kind"] == "ConfigMap")
    steps = []
    for document in documents:
        spec = document.get("spec", {})
        pod = spec.get("jobTemplate", {}).get("spec", spec).get("template", {}).get("spec", {})
        for container in pod.get("containers", ()):
            steps.append((container["command"], settings if "envFrom" in container else {}))
    return steps


@pytest.mark.slow
@pytest.mark.parametrize("steps", [compose_steps, kubernetes_steps])
def test_the_containers_commands_run_a_job(project, tmp_path, steps):
    (project.images / "bad.png").write_bytes(b"")
    address = f"127.0.0.1:{free_port()}"
    places = {
        "scheduler:8786": address,
        "$(POD_IP):8786": address,
        "127.0.0.1:8787": "127.0.0.1:0",
        "/keys": str(make_keys(tmp_path / "keys")),
        "/data": str(project.folder),
    }

    def here(text):
        return re.sub("|".join(map(re.escape, places)), lambda match: places[match[0]], text)

    with ExitStack() as exits:
        for command, settings in steps():
            environment = {name: here(value) for name, value in settings.items()}
            environment |= {"PATH": PATH, "PYTHONPATH": str(ROOT)}
            if command[0] == "dask":
                exits.enter_context(serving(map(here, command), environment))
            else:
                check(*map(here, command), **environment)
    assert len(project.open().predictions()) == 12 and len(project.open().errors()) == 1


@pytest.mark.slow
def test_the_systemd_commands_run_a_job(project):
    (project.images / "bad.png").write_bytes(b"")
    unit = (DEPLOY / "systemd/texture-core.service").read_text()
    fine = {0, int(re.search(r"^SuccessExitStatus=(\d+)", unit, re.M)[1])}
    statuses = [
        subprocess.run(
            shlex.split(line.replace("/etc/texture-core", str(project.folder))),
            env={**os.environ, "PATH": PATH, "PYTHONPATH": str(ROOT)},
            capture_output=True,
        ).returncode
        for line in re.findall(r"^ExecStart=(.*)", unit, re.M)
    ]
    assert statuses == [3] and set(statuses) <= fine


def systemd_command():
    unit = (DEPLOY / "systemd/texture-core.service").read_text()
    assert "SuccessExitStatus=3\n" in unit
    return shlex.split(re.search(r"^ExecStart=(.*)", unit, re.M)[1])


def stand_in(folder, script):
    """An environment in which `texture-core` is this script, and notes its commands in `calls`."""
    (folder / "texture-core").write_text(f'#!/bin/sh\necho "$1" >> {folder}/calls\n{script}')
    (folder / "texture-core").chmod(0o755)
    return {**os.environ, "PATH": f"{folder}{os.pathsep}{PATH}"}


@pytest.mark.parametrize(
    "command",
    [
        systemd_command,
        lambda: compose_steps()[-1][0],
        lambda: kubernetes_steps()[-1][0],
        lambda: ["bash", DEPLOY / "texture-core.sbatch", "job.toml"],
    ],
)
@pytest.mark.parametrize(
    ("run", "gc", "calls", "status"),
    [(4, 0, "run gc", 4), (0, 0, "run gc", 0), (0, 1, "run gc", 1), (1, 0, "run", 1)],
)
def test_gc_follows_a_run_that_published_and_the_status_shows(
    tmp_path, command, run, gc, calls, status
):
    environment = stand_in(tmp_path, f'[ "$1" = run ] && exit {run} || exit {gc}')
    assert subprocess.run(command(), env=environment).returncode == status
    assert (tmp_path / "calls").read_text().split() == calls.split()


def test_a_stopped_night_waits_for_the_run_to_publish(tmp_path):
    script = (
        f"trap 'sleep 0.2; exit 130' TERM; touch {tmp_path}/ready; while sleep 0.05; do :; done"
    )
    with subprocess.Popen(systemd_command(), env=stand_in(tmp_path, script)) as night:
        wait_until((tmp_path / "ready").exists)
        night.terminate()
    assert night.returncode == 130 and (tmp_path / "calls").read_text() == "run\n"


@pytest.mark.slow
def test_the_dockerfile_warms_every_kernel(tmp_path):
    (warm,) = re.findall(r"^RUN (python .*)", (DEPLOY / "Dockerfile").read_text(), re.M)
    environment = {"PATH": PATH, "NUMBA_CACHE_DIR": str(tmp_path / "kernels")}
    check("sh", "-c", warm, **environment)
    compiled = sorted(tmp_path.rglob("*.nbc"))
    said = check("texture-core", "demo", tmp_path / "demo", **environment)
    assert compiled and sorted(tmp_path.rglob("*.nbc")) == compiled and "compile" not in said


def test_the_cluster_job_names_the_deployed_scheduler():
    scheduler = load_job(ROOT / "jobs/cluster.toml").cluster.scheduler
    assert all(scheduler in steps()[1][0] for steps in (compose_steps, kubernetes_steps))
