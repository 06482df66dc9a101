"""Timing on one thread, and saying on what."""

from __future__ import annotations

import platform
import time
from collections.abc import Callable, Iterable
from importlib.metadata import version
from pathlib import Path

_SHORTEST_SAMPLE = 0.02


def limit_threads() -> None:
    """One thread for OpenCV and BLAS in this process, as a job's workers have."""
    import cv2
    import scipy.linalg  # noqa: F401  (it has a BLAS of its own, and only loaded ones are limited)
    from threadpoolctl import threadpool_limits

    cv2.setNumThreads(1)
    threadpool_limits(1)


def best_seconds(*calls: Callable[[], object], rounds: int = 3) -> list[float]:
    """Each call's least CPU time. The calls take turns, so that all meet the same conditions."""
    samples = [[_seconds(call) for call in calls] for _ in range(rounds)]
    return [min(column) for column in zip(*samples, strict=True)]


def _seconds(call: Callable[[], object]) -> float:
    start, count = time.process_time(), 0
    while (elapsed := time.process_time() - start) < _SHORTEST_SAMPLE:
        call()
        count += 1
    return elapsed / count


def setting(packages: Iterable[str]) -> str:
    """The processor, the Python and these packages' versions, as one sentence."""
    details = Path("/proc/cpuinfo")
    lines = details.read_text().splitlines() if details.exists() else []
    names = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    versions = ", ".join(f"{package} {version(package)}" for package in packages)
    return f"{next(names, platform.processor())}; Python {platform.python_version()}; {versions}."
