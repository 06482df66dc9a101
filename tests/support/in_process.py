"""Runs for tests of the store's own logic: with tiny partitions, and with no cluster to start."""

from texture_core.cluster.child import Watch
from texture_core.cluster.on_demand import Cluster
from texture_core.cluster.tasks import ThisProcess, current_watch
from texture_core.store.tables import partitions


class _Workers(ThisProcess):
    def __init__(self, guard):
        self.guard = guard

    def on_each(self, task, addresses=None, keeps_child=True):
        return {}


def without_cluster(monkeypatch):
    """The same tasks run one after the other, in this process and with no sandbox."""

    def workers(cluster, expected_tasks=1):
        current_watch.set(Watch(lambda unit: None, {}, careful=False))
        return _Workers(cluster.guard)

    monkeypatch.setattr(Cluster, "workers", workers)


def with_partitions_of(monkeypatch, size):
    monkeypatch.setenv("TEXTURE_CORE_PARTITION_SIZE", str(size))
    monkeypatch.setattr(partitions, "SIZE", size)
