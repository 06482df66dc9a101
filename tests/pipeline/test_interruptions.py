"""Signals, kills and overlapping runs, on real processes."""

import os
import signal

import psutil
import pytest

from tests.support import families
from tests.support.kills import survive_kills
from tests.support.project import FRAGILE, Project, cli, counts, spawn, texture, wait_until
from texture_core import run
from texture_core.pipeline.events import Progress


@pytest.fixture
def slow(tmp_path):
    return Project(tmp_path).with_images(40, families.SLOW).configure(features=[FRAGILE])


def start_and_let_work(project, **options):
    driver = spawn("run", project.job, env={"SLOW_SECONDS": "0.06"}, **options)
    wait_until(lambda: len(list(project.store.glob("receipts/*.parquet"))) >= 2)
    return driver, psutil.Process(driver.pid).children(recursive=True)


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.slow
def test_a_signal_publishes_finished_work_and_leaves_no_process(slow, stop, monkeypatch):
    driver, children = start_and_let_work(
        slow,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    listening = [c.laddr.ip for c in psutil.Process(driver.pid).net_connections() if not c.raddr]
    assert set(listening) == {"127.0.0.1"}
    os.killpg(driver.pid, stop)  # as a terminal or a service manager does
    _, said = driver.communicate(timeout=60)
    assert driver.returncode == 1 and "Traceback" not in said
    assert children and all(map(is_gone, children))

    published = len(slow.open().features())
    assert 40 <= published < 80
    monkeypatch.setenv("SLOW_SECONDS", "0")
    assert slow.run()["extracted"] <= 80 - published
    slow.assert_as_fresh()


@pytest.mark.slow
def test_work_is_adopted_after_a_kill_unless_its_file_changed(slow, monkeypatch):
    driver, children = start_and_let_work(slow)
    driver.kill()
    driver.communicate()
    wait_until(lambda: all(map(is_gone, children)))
    assert cli("status", slow.job, "--json").json["runs"][0]["state"] == "dead"

    slow.put("across/0.png", texture("across", 99))
    monkeypatch.setenv("SLOW_SECONDS", "0")
    summary = slow.run()
    assert summary["added"] == 80 and 1 <= summary["extracted"] <= 21
    assert not list(slow.store.glob("receipts/*.parquet"))
    slow.assert_as_fresh()


@pytest.mark.parametrize("rival", [("run",), ("gc", "--grace", 0)])
@pytest.mark.slow
def test_the_loser_of_a_race_plans_again_and_keeps_its_work(project, rival):
    project.run()
    project.put("down/new.png", texture("down", 20))
    rivals = [rival]

    def overtake(event):
        if isinstance(event, Progress) and event.stage == "train" and rivals:
            project.put("across/newer.png", texture("across", 20))
            command, *options = rivals.pop()
            cli(command, project.job, *options)

    summary = run(project.job, listener=overtake).model_dump()
    assert counts(summary, "items", "extracted") == (14, 1 if rival == ("run",) else 2)
    cli("verify", project.job)
    project.assert_as_fresh()


@pytest.mark.slow
def test_kills_at_random_moments_on_a_disk(tmp_path):
    assert sum(survive_kills(tmp_path, "stores", kills=20).values()) >= 20


@pytest.mark.slow
def test_kills_at_random_moments_on_s3(tmp_path, bucket):
    assert sum(survive_kills(tmp_path, bucket, kills=10).values()) >= 10
