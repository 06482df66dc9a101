"""The job file's ``[cluster]`` table."""

from __future__ import annotations

from typing import Literal, Self

from pydantic import ByteSize, Field, model_validator

from texture_core.settings import Settings

LOOPBACK_DASHBOARD = "127.0.0.1:0"
"""Dask's HTTP servers have no TLS, and bind every interface unless they are told not to."""
NO_TIMEOUTS = dict.fromkeys(
    f"distributed.scheduler.{name}" for name in ("worker-ttl", "idle-timeout", "no-workers-timeout")
)
"""A scheduler of our own has no timeouts, or it would drop workers that are only suspended."""


class SlurmSettings(Settings):
    queue: str | None = None
    account: str | None = None
    walltime: str = "04:00:00"
    """For each worker job. One that runs out is replaced."""
    cores: int = Field(default=1, ge=1)
    """For each worker job, which measures this many images at once."""
    interface: str | None = None
    """The network interface between nodes, such as ``ib0``."""
    driver_memory: ByteSize = ByteSize(8 * 10**9)
    driver_walltime: str = "24:00:00"
    directives: tuple[str, ...] = ()
    """More ``sbatch`` options, such as ``--constraint=avx512``."""
    prologue: tuple[str, ...] = ()
    """Shell lines to run first in each job, such as ``module load python``."""


class ClusterSettings(SlurmSettings):
    kind: Literal["local", "slurm"] = "local"
    workers: int | None = Field(default=None, ge=1)
    """Local processes (by default, one a core), or Slurm worker jobs (by default, 4)."""
    scheduler: str | None = None
    """An existing Dask scheduler: its address, or its scheduler file."""
    memory: ByteSize | None = None
    """For each image being measured. By default, as much as its worker has."""
    timeout: float = Field(default=300, gt=0, le=1e6)
    """Seconds that one image may take."""
    wait: float = Field(default=600, gt=0)
    """Seconds to wait while an existing cluster has no workers."""

    @model_validator(mode="after")
    def _is_one_kind(self) -> Self:
        if self.scheduler and self.kind == "slurm":
            raise ValueError('choose either `scheduler` or `kind = "slurm"`')
        misplaced = sorted(self.model_fields_set & SlurmSettings.model_fields.keys())
        if misplaced and self.kind != "slurm":
            raise ValueError(f'`{misplaced[0]}` needs `kind = "slurm"`')
        return self


def is_scheduler_file(scheduler: str) -> bool:
    """Tell the path of a scheduler file from an address."""
    return "://" not in scheduler and not scheduler.rpartition(":")[2].isdigit()
