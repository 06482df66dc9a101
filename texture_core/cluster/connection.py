"""Start or join the cluster that a job names."""

from __future__ import annotations

import logging
import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

import dask
from distributed import Client, LocalCluster, Security

from texture_core.cluster import isolation
from texture_core.cluster.dashboard import offer_dashboard
from texture_core.cluster.forks import revive_dask
from texture_core.cluster.local import local_memory, local_workers
from texture_core.cluster.settings import (
    LOOPBACK_DASHBOARD,
    NO_TIMEOUTS,
    ClusterSettings,
    is_scheduler_file,
)
from texture_core.cluster.workers import DaskWorkers
from texture_core.errors import TextureError

# Our one worker only waits on pipes. Watching it closely would take CPU from the images.
_LIGHT_MONITORING = {
    "distributed.worker.profile.enabled": False,
    "distributed.admin.tick.interval": "1s",
    "distributed.admin.system-monitor.interval": "5s",
    "distributed.scheduler.work-stealing": False,
    "distributed.scheduler.active-memory-manager.start": False,
}


@contextmanager
def connect(
    settings: ClusterSettings,
    guard: isolation.Guard,
    *,
    client: Client | None,
    folder: str,
    expected_tasks: int,
    note: Callable[[str], None],
    check_in: Callable[[], None],
) -> Iterator[DaskWorkers]:
    """Yield the workers of the cluster that the settings name, once there is at least one.

    A ``client`` from the caller is used instead, and stays open. ``folder`` must be visible to all
    workers. ``check_in`` is called every few seconds, and may raise to stop the run.
    """
    revive_dask()
    with ExitStack() as stack:
        patience, checks = settings.wait, [check_in]
        if client is None:
            stack.enter_context(_quiet_dask())
        if client is None and settings.scheduler:
            client = stack.enter_context(join(settings.scheduler))
        elif client is None and settings.kind == "slurm":
            from texture_core.cluster.slurm import SlurmWorkers

            slurm = stack.enter_context(SlurmWorkers.start(settings, folder, guard.run, note))
            client = stack.enter_context(Client(slurm.cluster, set_as_default=False))
            patience = float("inf")  # queues can be long
            guard = guard.sharing(SlurmWorkers.memory(settings), settings.cores)
            checks.append(slurm.replace_lost)
        elif client is None:
            count = local_workers(settings)
            guard = guard.sharing(local_memory(), count)
            stack.callback(isolation.stop_children, guard.run)
            isolation.start_children(guard, min(count, expected_tasks))
            stack.enter_context(dask.config.set(_LIGHT_MONITORING | NO_TIMEOUTS))
            cluster = stack.enter_context(_local_cluster(count))
            client = stack.enter_context(Client(cluster, set_as_default=False))

        def run_checks() -> None:
            for check in checks:
                check()

        workers = DaskWorkers(client, guard, note, run_checks, patience)
        stack.callback(workers.close)
        note(f"Dashboard: {client.dashboard_link}")
        workers.wait_for_first()
        yield workers


def _local_cluster(workers: int) -> LocalCluster:
    # The work happens in each thread's child process, so Dask itself can stay in this one. That
    # starts faster, and a script needs no `if __name__ == "__main__"`. TLS with throwaway keys
    # keeps this machine's other users from sending it code.
    cluster = LocalCluster(
        n_workers=1,
        threads_per_worker=workers,
        processes=False,
        memory_limit=0,
        host="127.0.0.1",
        protocol="tls://",
        security=Security.temporary(),
        dashboard_address=LOOPBACK_DASHBOARD,
        scheduler_kwargs={"dashboard": False},
        silence_logs=logging.CRITICAL,
    )
    assert cluster.scheduler
    offer_dashboard(cluster.scheduler)
    return cluster


@contextmanager
def _quiet_dask() -> Iterator[None]:
    """Silence Dask's log, since its failures reach the user as exceptions already."""
    logger = logging.getLogger("distributed")
    level = logger.level
    logger.setLevel(logging.CRITICAL)
    try:
        yield
    finally:
        logger.setLevel(level)


def join(scheduler: str) -> Client:
    """Connect to a running scheduler, with the TLS keys and timeouts of Dask's configuration."""
    revive_dask()
    is_file = is_scheduler_file(scheduler)
    if is_file and not os.path.exists(scheduler):  # Dask would wait for it forever
        raise TextureError(f"the scheduler file {scheduler} does not exist. Is the scheduler up?")
    where = {"scheduler_file" if is_file else "address": scheduler}
    try:
        return Client(**where, set_as_default=False)
    except (OSError, TypeError, ValueError, RuntimeError) as error:
        raise TextureError(
            f"cannot connect to the Dask scheduler at {scheduler}: {error}\nCheck the address. For "
            "tls://, set distributed.comm.tls.ca-file, .client.cert and .client.key in Dask's "
            "configuration."
        ) from error
