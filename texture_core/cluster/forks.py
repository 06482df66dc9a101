"""Let Dask work in a process that was forked from one that had used it."""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor

import distributed.utils


def revive_dask() -> None:
    """Replace Dask's helper thread if a fork has lost it, or Dask would wait for it for ever."""
    if not all(thread.is_alive() for thread in distributed.utils._offload_executor._threads):
        distributed.utils._offload_executor = ThreadPoolExecutor(1, "Dask-Offload")
