"""What a real Dask scheduler sees of a run, and that the number of workers changes nothing."""

from collections import defaultdict
from urllib.request import ProxyHandler, build_opener

import pytest
from distributed import Client, LocalCluster, SchedulerPlugin

from tests.support.in_process import with_partitions_of
from tests.support.project import cli, texture
from texture_core import run
from texture_core.pipeline.events import Note


class Graph(SchedulerPlugin):
    name = "graph"

    def __init__(self):
        self.needs = defaultdict(set)

    def start(self, scheduler):
        self.scheduler = scheduler

    def transition(self, key, start, finish, *arguments, **details):
        if finish == "processing":
            self.needs[key[0]] |= {need.key[0] for need in self.scheduler.tasks[key].dependencies}


@pytest.mark.slow
def test_the_scheduler_sees_named_tasks_that_depend_on_each_other(project, monkeypatch):
    with_partitions_of(monkeypatch, 4)
    local = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": None}
    with (
        LocalCluster(n_workers=1, threads_per_worker=1, processes=False, **local) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        client.register_plugin(Graph())
        run(project.job, client)
        for command in ("verify", "gc"):
            cli(command, project.job, "--scheduler", cluster.scheduler_address)
        needs = cluster.scheduler.plugins["graph"].needs
    assert needs.keys() >= {"list", "reconcile", "extract", "fold", "predict", "verify", "compact"}
    assert needs["reconcile"] == {"list"}
    assert "model" in needs["predict"] and "predict" in needs["write-results"]


@pytest.mark.slow
def test_a_local_run_serves_the_dashboard_that_it_links_to(project):
    pages = []

    def follow(event):
        if isinstance(event, Note) and event.text.startswith("Dashboard: "):
            link = event.text.removeprefix("Dashboard: ")
            for address in (link, link, link.replace("status", "workers")):
                with build_opener(ProxyHandler({})).open(address, timeout=60) as page:
                    pages.append(page.read().decode())

    assert run(project.job, listener=follow).extracted
    assert len(pages) == 3 and all("Bokeh.embed" in page for page in pages)


@pytest.mark.slow
def test_sixteen_workers_give_what_one_does(project, monkeypatch):
    with_partitions_of(monkeypatch, 16)
    project.with_images(40).put_planes("series.tif", range(100, 200))
    project.put("copy.png", texture("down", 0))
    project.configure(cluster={"workers": 16, "memory": "1GB"}).run()
    project.assert_as_fresh()
