"""Start a process that outlives its caller, here or on a Dask scheduler's host."""

from __future__ import annotations

import asyncio
import os
import subprocess
import sys
import threading
from typing import TYPE_CHECKING

from texture_core.cluster.releases import installed_release, release_mismatch
from texture_core.errors import TextureError

if TYPE_CHECKING:
    from distributed import Scheduler

_STARTED = "started"


def detach(arguments: list[str], environment: dict[str, str] | None = None) -> None:
    """Run ``python ARGUMENTS``, and return when it has called ``confirm_start``."""
    process = subprocess.Popen(
        [sys.executable, *arguments],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        env={**os.environ, **(environment or {})},
        start_new_session=True,
        creationflags=getattr(subprocess, "DETACHED_PROCESS", 0),
    )
    threading.Thread(target=process.wait, daemon=True).start()  # leaves no zombie on a scheduler
    assert process.stdout
    with process.stdout as output:
        said = output.read().strip()
    if not said.endswith(_STARTED):
        raise TextureError(f"the driver did not start: {said}")


def confirm_start() -> None:
    """Tell the starter that all is well, and let go of its pipe."""
    print(_STARTED, flush=True)
    nowhere = os.open(os.devnull, os.O_WRONLY)
    for stream in (sys.stdout, sys.stderr):
        os.dup2(nowhere, stream.fileno())


def detach_on_scheduler(scheduler: str, arguments: list[str]) -> None:
    """Start ``python ARGUMENTS`` on the scheduler's host.

    The process is also given ``--scheduler ADDRESS``, and the TLS keys with which to connect.
    """
    from texture_core.cluster.connection import join

    with join(scheduler) as client:
        try:
            theirs = client.run_on_scheduler(installed_release)
        except ImportError:
            theirs = None
        if mismatch := release_mismatch(theirs):
            raise TextureError(f"the driver runs beside the scheduler, which {mismatch}")
        client.run_on_scheduler(_detach_here, arguments)


async def _detach_here(arguments: list[str], dask_scheduler: Scheduler) -> None:
    security = dask_scheduler.security
    keys = security.get_tls_config_for_role("client")
    if not keys["cert"]:
        keys = security.get_tls_config_for_role("scheduler")
    names = {"ca_file": "CA_FILE", "cert": "CLIENT__CERT", "key": "CLIENT__KEY"}
    environment = {
        f"DASK_DISTRIBUTED__COMM__TLS__{v}": keys[k] for k, v in names.items() if keys[k]
    }
    await asyncio.to_thread(
        detach, [*arguments, "--scheduler", dask_scheduler.address], environment
    )
