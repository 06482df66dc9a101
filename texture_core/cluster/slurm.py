"""Slurm: worker jobs through dask-jobqueue, and a job for the driver itself."""

from __future__ import annotations

import json
import logging
import math
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from texture_core.cluster.settings import LOOPBACK_DASHBOARD, NO_TIMEOUTS, ClusterSettings
from texture_core.errors import TextureError

if TYPE_CHECKING:
    from distributed import Security

PROLOGUE_VARIABLE = "TEXTURE_CORE_SLURM_PROLOGUE"
"""Hands the prologue to a submitted driver, for its workers, without going through the store."""
_WORKER_JOBS = 4
_MEMORY_PER_CORE = 2 * 10**9
_WORKER_OVERHEAD = 5 * 10**8
_ASK_SECONDS = 10
_FALSE_STARTS = 3
_ENDED = {
    *("BOOT_FAIL", "CANCELLED", "COMPLETED", "COMPLETING", "DEADLINE", "FAILED"),
    *("NODE_FAIL", "OUT_OF_MEMORY", "PREEMPTED", "TIMEOUT"),
}


def log_folder(folder: str) -> Path:
    logs = Path(folder, "texture-core-logs")
    logs.mkdir(mode=0o700, exist_ok=True)
    return logs


def _filters() -> list[str]:
    """Name the user's environment variables that would hide a job from squeue or scancel."""
    return [name for name in os.environ if name.startswith(("SQUEUE_", "SCANCEL_"))]


def _call(*command: str, script: str | None = None) -> str:
    environment = {name: os.environ[name] for name in os.environ.keys() - _filters()}
    try:
        done = subprocess.run(
            command, input=script, capture_output=True, text=True, check=True, env=environment
        )
    except FileNotFoundError:
        raise TextureError(
            f"`{command[0]}` was not found. Run this on a Slurm login node."
        ) from None
    except subprocess.CalledProcessError as error:
        raise TextureError(f"{command[0]} failed: {error.stderr.strip()}") from None
    return done.stdout


def live_jobs(jobs: Collection[str]) -> set[str] | None:
    """Return the jobs that have not ended, whoever owns them, or None if Slurm cannot be asked."""
    if not jobs:
        return set()
    which = "--all", "--states=all", f"--jobs={','.join(jobs)}"
    try:
        lines = _call("squeue", *which, "--noheader", "--format=%i %T").splitlines()
    except TextureError as error:
        return set() if "Invalid job id" in str(error) else None  # Slurm forgets old jobs
    return {line.split()[0] for line in lines if line.strip() and line.split()[-1] not in _ENDED}


def cancel_job(job: str) -> None:
    _call("scancel", job)


def submit_driver(settings: ClusterSettings, folder: str, run: str, arguments: list[str]) -> str:
    """Queue ``python ARGUMENTS`` and return its job id."""
    _cluster_class()  # better to fail now than after the queue
    options = [
        f"--job-name=texture-core-{run}",
        f"--output={log_folder(folder) / f'{run}-driver.log'}",
        f"--chdir={folder}",
        f"--mem={math.ceil(settings.driver_memory / 2**20)}M",
        f"--time={settings.driver_walltime}",
        *([f"--partition={settings.queue}"] if settings.queue else []),
        *([f"--account={settings.account}"] if settings.account else []),
    ]
    lines = [
        "#!/usr/bin/env bash",
        *(f"#SBATCH {directive}" for directive in settings.directives),
        *settings.prologue,
        f"export {PROLOGUE_VARIABLE}={shlex.quote(json.dumps(settings.prologue))}",
        f"exec {shlex.join([sys.executable, *arguments])}",
    ]
    return (
        _call("sbatch", "--parsable", *options, script="\n".join(lines) + "\n")
        .split(";")[0]
        .strip()
    )


def _cluster_class() -> Any:
    try:
        from dask_jobqueue.slurm import SLURMCluster, SLURMJob
    except ImportError:
        raise TextureError(
            'kind = "slurm" needs dask-jobqueue: install the `slurm` extra.'
        ) from None

    class Job(SLURMJob):
        cancel_command = shlex.join(["env", *(f"-u{name}" for name in _filters()), "scancel"])

        def __init__(self, *arguments: Any, security: Security, **options: Any) -> None:
            # dask-jobqueue puts the keys' paths into a shell script as they are.
            paths = security.get_tls_config_for_role("worker")
            quoted = _security(*(shlex.quote(paths[name]) for name in ("cert", "key")))
            super().__init__(*arguments, security=quoted, **options)  # type: ignore[no-untyped-call]

    return partial(SLURMCluster, job_cls=Job)  # type: ignore[arg-type]


def _throwaway_keys(folder: Path) -> Security:
    from distributed import Security

    contents = Security.temporary().get_tls_config_for_role("worker")
    for name in ("cert", "key"):
        (folder / name).write_text(contents[name])
    return _security(str(folder / "cert"), str(folder / "key"))


def _security(cert: str, key: str) -> Security:
    from distributed import Security

    roles = ("scheduler", "worker", "client")
    paths = {f"tls_{role}_cert": cert for role in roles} | {
        f"tls_{role}_key": key for role in roles
    }
    return Security(require_encryption=True, tls_ca_file=cert, **paths)


@dataclass
class SlurmWorkers:
    cluster: Any
    jobs: int
    logs: Path
    note: Callable[[str], None]
    _asked: float = 0
    _false_starts: int = 0
    _any_worked: bool = False

    @staticmethod
    def memory(settings: ClusterSettings) -> int:
        """Return the number of bytes that the sandboxes of one worker job may use together."""
        return settings.cores * (settings.memory or _MEMORY_PER_CORE)

    @classmethod
    @contextmanager
    def start(
        cls, settings: ClusterSettings, folder: str, run: str, note: Callable[[str], None]
    ) -> Iterator[SlurmWorkers]:
        import dask

        if shutil.which("sbatch") is None:
            raise TextureError("`sbatch` was not found. Run this on a Slurm login node.")
        logs = log_folder(folder)
        # Workers read this run's throwaway TLS keys from a private folder that they share.
        with (
            tempfile.TemporaryDirectory(prefix="keys-", dir=logs) as keys,
            dask.config.set(NO_TIMEOUTS),
            _cluster_class()(
                job_name=f"texture-core-{run}-worker",
                queue=settings.queue,
                account=settings.account,
                walltime=settings.walltime,
                cores=settings.cores,
                processes=1,
                memory=f"{cls.memory(settings) + _WORKER_OVERHEAD}B",
                nanny=False,
                interface=settings.interface,
                security=_throwaway_keys(Path(keys)),
                python=shlex.quote(sys.executable),
                job_extra_directives=[f'--output="{logs}/{run}-%j.log"', *settings.directives],
                job_script_prologue=list(settings.prologue),
                worker_extra_args=["--no-dashboard", "--dashboard-address", LOOPBACK_DASHBOARD],
                scheduler_options={"dashboard_address": LOOPBACK_DASHBOARD},
                silence_logs=logging.CRITICAL,
            ) as cluster,
        ):
            workers = cls(cluster, settings.workers or _WORKER_JOBS, logs, note)
            workers._top_up([])
            yield workers

    def replace_lost(self) -> None:
        """Replace jobs that were cancelled or timed out, which dask-jobqueue does not notice."""
        self._any_worked |= bool(self.cluster.scheduler.workers)
        if time.monotonic() - self._asked < _ASK_SECONDS:
            return
        jobs = {name: job.job_id for name, job in dict(self.cluster.workers).items()}
        if (live := live_jobs([job for job in jobs.values() if job])) is None:
            self._asked = time.monotonic()
            return
        lost = [name for name, job in jobs.items() if job not in live]
        if lost and not self._any_worked:
            self._false_starts += 1
            if self._false_starts >= _FALSE_STARTS:
                raise TextureError(f"worker jobs end before they connect. See {self.logs}.")
        if lost:
            self.note(f"Replacing {len(lost)} lost worker job(s)")
        self._top_up(lost)

    def _top_up(self, lost: list[str]) -> None:
        async def resubmit() -> None:
            await self.cluster.scale_down(lost)
            self.cluster.scale(jobs=self.jobs)
            await self.cluster

        try:
            self.cluster.sync(resubmit)
        except RuntimeError as error:
            raise TextureError(f"cannot submit worker jobs: {error.__cause__ or error}") from error
        self._asked = time.monotonic()
