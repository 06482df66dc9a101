"""The child processes in which tasks run: their limits, and what must not count against them."""

import os
import pickle
import secrets
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

import psutil
import pytest

from tests.support import families, tasks
from tests.support.project import FRAGILE, ROOT, Project, counts, spawn, texture, wait_until
from texture_core.cluster.isolation import Guard, run_isolated, stop_children
from texture_core.store.backend import Files

MB = 10**6


@pytest.fixture
def guard():
    guard = Guard(secrets.token_hex(4), pickle.dumps(bool), (str(ROOT),), 60, None)
    yield guard
    stop_children(guard.run)


def call(guard, task, *arguments):
    return pickle.loads(run_isolated(guard, pickle.dumps(partial(task, *arguments))))


def test_each_fatal_unit_is_named_with_its_kind_of_death(guard):
    guard = replace(guard, timeout=1, memory=100 * MB)
    fatal = call(guard, tasks.work, ["fine", "crash", "hang", "hoard 200", "killed"])
    kinds = {unit: death.kind for unit, death in fatal.items()}
    assert kinds == {"crash": "crash", "hang": "timeout", "hoard 200": "memory", "killed": "memory"}


def test_a_unit_is_blamed_only_when_all_the_memory_is_not_enough(guard):
    fatal = call(guard.sharing(300 * MB, 3), tasks.work, ["hoard 200", "hoard 400"])
    assert list(fatal) == ["hoard 400"] and "0.3 GB" in fatal["hoard 400"].cause
    guard = replace(guard, memory=100 * MB)
    assert call(guard.sharing(300 * MB, 3), tasks.work, ["hoard 200"])


def test_a_task_with_all_the_memory_runs_alone(guard):
    guard = guard.sharing(300 * MB, 3)
    with ThreadPoolExecutor(2) as pool:
        large = pool.submit(call, guard, tasks.timed, ["hoard 200"])
        spans = []
        while not large.done():
            spans.append(call(guard, tasks.timed, ["nap"]))
    start, end = large.result()
    assert spans and all(after < start or end < before for before, after in spans)


def test_libraries_in_a_child_use_one_thread(guard):
    assert call(guard, tasks.thread_counts) == {1}


@pytest.mark.slow
def test_a_child_that_is_stopped_is_not_late(guard, tmp_path):
    with ThreadPoolExecutor(1) as pool:
        result = pool.submit(call, replace(guard, timeout=1), tasks.stop_itself, tmp_path / "pids")
        child = int(wait_until(lambda: tasks.read(tmp_path / "pids")))
        time.sleep(2)
        os.kill(child, signal.SIGCONT)
        assert result.result() == child


@pytest.mark.slow
def test_a_slow_download_is_not_late(guard, bucket, proxy):
    Files.at(bucket).write("a", bytes(500_000))
    proxy.bytes_per_second = 100_000
    assert not call(replace(guard, timeout=3), tasks.work, [f"read {bucket}/a"])


@pytest.mark.slow
def test_a_hung_child_ends_with_its_parent(tmp_path):
    script = f"""
import functools, pickle
from tests.support import tasks
from texture_core.cluster.isolation import Guard, run_isolated
task = functools.partial(tasks.announce_and_hang, "{tmp_path}/pid")
run_isolated(Guard("run", pickle.dumps(bool), (), 600, None), pickle.dumps(task))
"""
    with subprocess.Popen([sys.executable, "-c", script], cwd=ROOT) as parent:
        child = psutil.Process(int(wait_until(lambda: tasks.read(tmp_path / "pid"))))
        parent.kill()
    wait_until(lambda: not child.is_running() or child.status() == psutil.STATUS_ZOMBIE, 10)


@pytest.mark.slow
def test_an_image_may_need_more_than_a_cores_share(project, monkeypatch):
    monkeypatch.setattr("distributed.system.MEMORY_LIMIT", 2000 * MB)
    project.put("down/large.png", texture("down", 9, families.LARGE))
    project.configure(features=[FRAGILE], cluster={"workers": 4})
    assert counts(project.run(), "items", "failed") == (13, 0)


@pytest.mark.slow
def test_a_suspended_run_goes_on(tmp_path):
    project = Project(tmp_path).with_images(width=families.SLOW)
    project.configure(features=[FRAGILE], cluster={"workers": 1, "timeout": 5})
    environment = {"SLOW_SECONDS": "1", "DASK_DISTRIBUTED__SCHEDULER__WORKER_TTL": "1s"}
    log = tmp_path / "slow.log"
    driver = spawn("run", project.job, env=environment | {"SLOW_LOG": str(log)}, process_group=0)
    wait_until(log.exists)
    os.killpg(driver.pid, signal.SIGSTOP)
    time.sleep(17)
    os.killpg(driver.pid, signal.SIGCONT)
    _, said = driver.communicate(timeout=90)
    assert driver.returncode == 0, said
    assert len(project.open().predictions()) == len(log.read_text().split()) == 12


@pytest.mark.slow
def test_a_forked_process_can_run_after_its_parent(tmp_path):
    jobs = [str(Project(tmp_path / name).with_images().job) for name in "ab"]
    script = """
import multiprocessing, sys, texture_core
def count(job):
    return texture_core.run(job).items
count(sys.argv[1])
with multiprocessing.get_context("fork").Pool(1) as pool:
    assert pool.apply_async(count, sys.argv[2:]).get(60) == 12
"""
    subprocess.run([sys.executable, "-c", script, *jobs], cwd=ROOT, check=True)
