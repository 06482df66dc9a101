import os
from importlib.util import find_spec

import pytest

from tests.support.in_process import with_partitions_of, without_cluster
from tests.support.project import Project
from tests.support.proxy import proxying
from tests.support.services import minio

os.environ["TEXTURE_CORE_PATIENT_KEY"] = "only for tests"
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Tests of every family or recipe also meet those that need PyTorch."""
    for item in items:
        case = item.callspec.id if hasattr(item, "callspec") else ""
        if case in ("hybrid", "network") or case.startswith("network-"):
            item.add_marker("networks")
        if item.get_closest_marker("networks") and not find_spec("torch"):
            item.add_marker(pytest.mark.skip("needs the extra `networks`"))


@pytest.fixture
def project(tmp_path):
    """Two classes of six small textures each, labelled by folder, under a cheap family."""
    return Project(tmp_path).with_images()


@pytest.fixture
def in_process(monkeypatch):
    """Runs start no cluster, and cut a store into partitions of about four images."""
    without_cluster(monkeypatch)
    with_partitions_of(monkeypatch, 4)


@pytest.fixture(scope="session")
def s3_server(tmp_path_factory):
    with minio(tmp_path_factory.mktemp("minio")) as server:
        yield server


@pytest.fixture
def bucket(s3_server, monkeypatch):
    """The address of a new prefix in a real MinIO, with the AWS settings that reach it."""
    for name, value in s3_server.environment.items():
        monkeypatch.setenv(name, value)
    return s3_server.new_prefix()


@pytest.fixture
def proxy(s3_server, bucket, monkeypatch):
    """Stands between this test, with the processes that it starts, and its `bucket`."""
    with proxying(s3_server.environment["AWS_ENDPOINT_URL"]) as proxy:
        monkeypatch.setenv("AWS_ENDPOINT_URL", proxy.url)
        yield proxy
