"""How much of this machine a run uses by default."""

from __future__ import annotations

from texture_core.cluster.settings import ClusterSettings

_MEMORY_PER_WORKER = 1_250_000_000


def local_workers(settings: ClusterSettings) -> int:
    """Return the job's number of workers, or else as many as the cores and the memory allow.

    Dask's counts are used because they respect CPU affinity and a container's limits.
    """
    from dask.system import CPU_COUNT
    from distributed.system import MEMORY_LIMIT

    fitting = MEMORY_LIMIT // (settings.memory or _MEMORY_PER_WORKER)
    return settings.workers or max(1, min(int(CPU_COUNT), fitting))


def local_memory() -> int:
    """Return the number of bytes that all the sandboxes may use together."""
    from distributed.system import MEMORY_LIMIT

    return int(0.9 * MEMORY_LIMIT)
