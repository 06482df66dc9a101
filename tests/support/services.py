"""Real servers on loopback, started for the tests and stopped after them."""

import os
import secrets
import shutil
import socket
import subprocess
import sys
import urllib.request
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil
import pytest

from tests.support.project import ROOT, wait_until

BIN = Path(sys.executable).parent
PATH = os.pathsep.join([str(ROOT / "deploy/bin"), str(BIN), os.environ["PATH"]])


def need(*programs):
    """The first program's path. A missing one skips the test, or in CI fails it."""
    paths = [shutil.which(name, path=PATH) for name in programs]
    for name, path in zip(programs, paths, strict=True):
        require(path, f"{name} is not installed")
    return paths[0]


def require(condition, reason):
    if not condition:
        (pytest.fail if os.environ.get("TEXTURE_CORE_NO_SKIPS") else pytest.skip)(reason)


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def kill_tree(process):
    with suppress(psutil.NoSuchProcess):
        for member in [psutil.Process(process.pid), *psutil.Process(process.pid).children(True)]:
            with suppress(psutil.NoSuchProcess):
                member.kill()
    process.wait()


@contextmanager
def serving(command, environment=None, **options):
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    environment = {**os.environ, **(environment or {})}
    process = subprocess.Popen(list(map(str, command)), env=environment, **quiet | options)
    try:
        yield process
    finally:
        if process.poll() is None:
            kill_tree(process)


@dataclass
class S3Server:
    environment: dict

    def new_prefix(self):
        return f"s3://tests/{secrets.token_hex(4)}"


@contextmanager
def minio(folder):
    program, address = need("minio"), f"127.0.0.1:{free_port()}"
    (folder / "tests").mkdir(parents=True)  # becomes the bucket
    user, password = "tester", secrets.token_hex(12)
    settings = {"ROOT_USER": user, "ROOT_PASSWORD": password, "UPDATE": "off", "BROWSER": "off"}

    def is_ready():
        with suppress(OSError), urllib.request.urlopen(f"http://{address}/minio/health/cluster"):
            return True

    command = [program, "server", folder, "--address", address, "--quiet"]
    with serving(command, {f"MINIO_{name}": value for name, value in settings.items()}):
        wait_until(is_ready)
        yield S3Server(
            {
                "AWS_ENDPOINT_URL": f"http://{address}",
                "AWS_ACCESS_KEY_ID": user,
                "AWS_SECRET_ACCESS_KEY": password,
                "AWS_REGION": "us-east-1",
                "AWS_EC2_METADATA_DISABLED": "true",
            }
        )


def make_keys(folder):
    need("openssl")
    subprocess.run([ROOT / "deploy/make-keys.sh", folder], check=True, capture_output=True)
    return folder


def tls_environment(keys, *roles):
    prefix = "DASK_DISTRIBUTED__COMM__"
    environment = {f"{prefix}REQUIRE_ENCRYPTION": "true", f"{prefix}TLS__CA_FILE": f"{keys}/ca.crt"}
    for role in roles:
        environment[f"{prefix}TLS__{role.upper()}__CERT"] = f"{keys}/tls.crt"
        environment[f"{prefix}TLS__{role.upper()}__KEY"] = f"{keys}/tls.key"
    return environment


@dataclass
class DaskCluster:
    """`dask scheduler` and `dask worker` processes under TLS."""

    address: str
    keys: Path
    exits: object
    scheduler: subprocess.Popen = None

    @classmethod
    def start(cls, folder, exits):
        cluster = cls(f"tls://127.0.0.1:{free_port()}", make_keys(folder / "keys"), exits)
        cluster.scheduler = cluster._start("scheduler", "--host", cluster.address)
        return cluster

    @property
    def client_environment(self):
        return tls_environment(self.keys, "client")

    def client(self):
        from distributed import Client, Security

        cert, key = str(self.keys / "tls.crt"), str(self.keys / "tls.key")
        authority = str(self.keys / "ca.crt")
        security = Security(tls_ca_file=authority, tls_client_cert=cert, tls_client_key=key)
        return Client(self.address, security=security, timeout=60, set_as_default=False)

    def add_worker(self, **environment):
        options = ["--host", "127.0.0.1", "--protocol", "tls", "--nthreads", 1, "--no-nanny"]
        return self._start("worker", self.address, *options, **environment)

    def _start(self, role, *options, **environment):
        command = [BIN / "dask", role, *options, "--no-dashboard"]
        command += ["--dashboard-address", "127.0.0.1:0"]
        settings = {**tls_environment(self.keys, role), "PYTHONPATH": str(ROOT), **environment}
        return self.exits.enter_context(serving(command, settings))
