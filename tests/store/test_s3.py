"""S3 as it is on a bad night, and under the settings that boto3 knows."""

import io
import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import boto3
import numpy as np
import pytest
import tifffile
import zarr
from PIL import Image

from tests.support.project import counts, texture
from tests.support.proxy import CUT, LOSE, Refusal, proxying
from tests.support.services import free_port, need
from texture_core import locations
from texture_core.store.backend import Files

BUSY = Refusal(503)
NOISE = np.random.default_rng(0).integers(256, size=(3, 1100, 1100), dtype=np.uint8)


@pytest.fixture
def files(bucket, proxy):
    return Files.at(bucket)


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setenv("AWS_MAX_ATTEMPTS", "1")


def encoded(save):
    save(buffer := io.BytesIO())
    return buffer.getvalue()


def upload(folder, files):
    for path in filter(lambda path: path.is_file(), folder.rglob("*")):
        files.write(path.relative_to(folder).as_posix(), path.read_bytes())


def test_a_burst_of_refusals_is_waited_out(files, proxy):
    files.write("a", b"content")
    for method, act in {
        "PUT": lambda: files.write("b", b""),
        "GET": lambda: files.read("a"),
        "LIST": lambda: list(files.walk()),
    }.items():
        proxy.fail(BUSY, method, times=5 if method == "PUT" else 2)
        act()


def test_an_outage_is_not_waited_out_for_each_object(files, proxy, monkeypatch):
    monkeypatch.setenv("AWS_MAX_ATTEMPTS", "5")
    proxy.fail(BUSY)
    for name in "ab":
        with pytest.raises(OSError, match="SlowDown"):
            files.read(name)
    assert [request.path[-1] for request in proxy.requests] == ["a"] * 5 + ["b"] * 4


@pytest.mark.parametrize("answer", [BUSY, Refusal(403, "ExpiredToken"), CUT, LOSE])
def test_every_fault_has_an_error_number(files, proxy, impatient, tmp_path, answer):
    zarr.create_array(tmp_path, data=NOISE[0, :64])
    upload(tmp_path, files)
    array = zarr.open(locations.zarr_store(files.location), mode="r")
    proxy.fail(answer)
    for act in (
        lambda: files.read("zarr.json"),
        lambda: files.read_ranges("zarr.json", [(0, 9)]),
        lambda: list(locations.list_s3(files.location)),
        lambda: locations.open_binary(f"{files.location}/zarr.json"),
        lambda: array[:],
    ):
        with pytest.raises(OSError) as caught:
            act()
        assert caught.value.errno and not isinstance(caught.value, FileNotFoundError)


def test_a_download_that_breaks_off_is_made_again(files, proxy):
    files.write("a", b"content")
    proxy.fail(CUT, "GET", times=2)
    assert files.read("a") == b"content"


@pytest.mark.slow
def test_faults_in_the_middle_of_files_are_not_taken_for_damage(project, files, proxy, impatient):
    def pages(file):
        with tifffile.TiffWriter(file) as writer:
            for plane in NOISE:
                writer.write(plane, metadata=None)

    upload(project.images, files)
    files.write("large/pages.tif", encoded(pages))
    files.write("large/a.png", encoded(lambda file: Image.fromarray(NOISE[0]).save(file, "png")))
    files.write("large/a.npy", encoded(lambda file: np.save(file, NOISE[1])))
    zarr.create_array(project.folder / "more/a.zarr", data=texture("down", 9))
    upload(project.folder / "more", files)

    def after_the_start(request):
        is_later = not request.headers.get("Range", "bytes=0-").startswith("bytes=0-")
        return BUSY if is_later or "a.zarr/c/" in request.path else None

    proxy.answer = after_the_start
    project.configure(images={"source": files.location}, labels=None)
    assert project.run(status=3)["items"] == 12
    causes = project.open().errors()["cause"]
    assert len(causes) == 4 and causes.str.contains("SlowDown").all()
    proxy.recover()
    assert counts(project.run(), "items", "failed") == (18, 0)


def test_a_conditional_write_outlasts_a_conflict_and_a_lost_reply(files, proxy):
    proxy.fail(Refusal(409, "ConditionalRequestConflict"), "PUT", times=2)
    assert files.create("a", b"mine") and files.read("a") == b"mine"
    proxy.fail(LOSE, "PUT", times=1)
    assert files.create("b", b"mine")
    assert not files.create("b", b"mine")


def test_only_what_is_asked_for_is_fetched(files, proxy):
    files.write("a", bytes(10_000))
    assert files.exists("a") and not proxy.matching("GET")
    files.read_ranges("a", [(0, 10), (10, 20), (21, 30), (9000, 9100)])
    assert (len(proxy.matching("GET")), proxy.downloaded("GET")) == (3, 129)


def test_a_large_object_reads_as_a_file(files):
    content = NOISE.tobytes()
    files.write("a", content)
    with locations.open_binary(f"{files.location}/a") as file:
        for start, length in [(5, 10), (3_000_000, 10), (1_000_000, 2_000_000), (3_629_990, 99)]:
            file.seek(start)
            assert file.read(length) == content[start : start + length]
        file.seek(0)
        assert file.read() == content


def test_a_zarr_group_with_shards_reads_as_on_disk(files, tmp_path):
    group = zarr.create_group(tmp_path)
    group.create_array("a b", data=NOISE[0, :64, :64], chunks=(8, 8), shards=(32, 32))
    upload(tmp_path, files)
    group = zarr.open(locations.zarr_store(files.location), mode="r")
    assert list(group) == ["a b"]
    np.testing.assert_array_equal(group["a b"][3:9, 40:], NOISE[0, 3:9, 40:64])


def test_temporary_credentials_are_renewed(files, proxy, s3_server, tmp_path, monkeypatch):
    def issue():
        keys = {
            "Version": 1,
            "AccessKeyId": next(names),
            "SecretAccessKey": s3_server.environment["AWS_SECRET_ACCESS_KEY"],
            "Expiration": (datetime.now(UTC) + timedelta(minutes=8)).isoformat(),
        }
        (tmp_path / "keys.json").write_text(json.dumps(keys))

    names = iter(["expired", s3_server.environment["AWS_ACCESS_KEY_ID"]])
    (tmp_path / "config").write_text(f"[default]\ncredential_process = cat {tmp_path}/keys.json")
    monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "config"))
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    issue()
    with pytest.raises(PermissionError):
        files.write("a", b"")
    issue()
    files.write("a", b"")


def test_each_bucket_is_asked_in_its_own_region(files, proxy, monkeypatch):
    def redirect(request):
        region = "ap-south-1" if request.path.startswith("/tests/") else "eu-west-2"
        if f"/{region}/s3/" not in request.headers["Authorization"]:
            return Refusal(301, "PermanentRedirect", {"x-amz-bucket-region": region})
        return None

    monkeypatch.setenv("AWS_REGION", "eu-west-2")
    proxy.answer = redirect
    assert not Files.at("s3://elsewhere").exists("a") and len(proxy.requests) == 1
    files.write("a", b"content")
    assert files.read("a") == b"content" and len(proxy.requests) == 4


@pytest.mark.parametrize("variable", ["AWS_CA_BUNDLE", "SSL_CERT_FILE"])
def test_a_self_signed_server_can_be_trusted(
    bucket, s3_server, impatient, tmp_path, monkeypatch, variable
):
    certificate, key = tmp_path / "certificate.pem", tmp_path / "key.pem"
    options = "-x509 -newkey rsa:2048 -nodes -subj /CN=s3 -addext subjectAltName=IP:127.0.0.1"
    command = [need("openssl"), "req", *options.split(), "-out", certificate, "-keyout", key]
    subprocess.run(command, check=True, capture_output=True)
    for name in ("AWS_CA_BUNDLE", "REQUESTS_CA_BUNDLE"):
        monkeypatch.delenv(name, raising=False)
    with proxying(s3_server.environment["AWS_ENDPOINT_URL"], certificate, key) as proxy:
        monkeypatch.setenv("AWS_ENDPOINT_URL", proxy.url)
        with pytest.raises(OSError, match="SSL"):
            Files.at(bucket).exists("a")
        monkeypatch.setenv(variable, str(certificate))
        monkeypatch.setenv("AWS_MAX_ATTEMPTS", "2")  # a change that makes a new client
        assert Files.at(bucket).create("a", b"content")
        assert Files.at(bucket).read("a") == b"content"


def test_a_proxy_is_used(files, proxy, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{free_port()}")
    monkeypatch.setenv("http_proxy", proxy.url)
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    files.write("a", b"content")
    assert files.read("a") == b"content"


def test_a_folder_made_in_a_console_can_become_a_store(project, bucket):
    name, prefix = locations.split_s3(bucket)
    boto3.Session().client("s3").put_object(Bucket=name, Key=f"{prefix}/", Body=b"")
    assert project.configure(store=f"{bucket}/").run()["items"] == 12


def test_a_forked_process_can_read(files):
    files.write("zarr.json", b'{"zarr_format": 3, "node_type": "group"}')
    script = f"""
import os, signal, zarr
from texture_core.locations import zarr_store
zarr.open(zarr_store("{files.location}"), mode="r")
if os.fork():
    raise SystemExit(os.wait()[1])
signal.alarm(30)
zarr.open(zarr_store("{files.location}"), mode="r")
"""
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.slow
def test_transfers_on_a_slow_link_arrive(files, proxy):
    content = bytes(16_000_000)
    files.write("down", content)
    proxy.bytes_per_second = len(content) / 40
    with ThreadPoolExecutor() as pool:
        download = pool.submit(files.read, "down")
        files.write("up", content)
        assert download.result() == content
    assert len(proxy.requests) == 3
