"""Run the command line as users do, and measure it from outside."""

from __future__ import annotations

import argparse
import inspect
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil
from timing import setting

PROGRAM = str(Path(sys.executable).with_name("texture-core"))
ROOT = Path(__file__).parents[1]
CACHE = ROOT / ".benchmark_cache"
"""For the peers' features, which are slow to compute and never change."""
SCALE = float(os.environ.get("SCALE") or 0.05)
"""The share of their full size that generated inputs get. The docs report SCALE=1."""


@dataclass
class Measured:
    seconds: float
    output: str
    cpu: float
    """Of all its processes."""
    driver_cpu: float
    """Of the process that holds the driver, the scheduler and, locally, Dask's worker threads."""
    driver_bytes: int
    worker_bytes: int
    """Peak resident memory of the largest process that measures images."""
    worker_cpu: list[float]

    @property
    def json(self):
        return json.loads(self.output)


def command(*arguments: object, code: Path | None = None) -> Measured:
    """``code`` is a folder with another release of the package."""
    environment = {**os.environ, "PYTHONPATH": str(code)} if code else None
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as log:
        start, used = time.perf_counter(), _children_cpu()
        process = psutil.Popen(
            [PROGRAM, *map(str, arguments)], stdout=out, stderr=log, env=environment
        )
        cpu, peaks, listed = {}, {}, start
        watched = [process]
        while process.poll() is None:
            with suppress(psutil.Error, OSError, StopIteration):
                if time.perf_counter() - listed > 0.5:
                    watched, listed = [process, *process.children()], time.perf_counter()
                for member in watched:
                    peaks[member.pid] = peak_memory(member.pid)
                    cpu[member.pid] = sum(member.cpu_times()[:2])
            time.sleep(0.01 if time.perf_counter() - start < 3 else 0.1)
        seconds, used = time.perf_counter() - start, _children_cpu() - used
        out.seek(0), log.seek(0)
        if process.returncode:
            raise subprocess.SubprocessError(f"{arguments}: {log.read()}{out.read()}")
        own = cpu.pop(process.pid, 0), peaks.pop(process.pid, 0)
        largest = max(peaks.values(), default=0)
        busiest = sorted(cpu.values(), reverse=True)
        return Measured(seconds, out.read(), used, *own, largest, busiest)


def _children_cpu() -> float:
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def scaled(full: int, least: int = 1) -> int:
    return max(round(full * SCALE), least)


def peak_memory(pid: int) -> int:
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return 1024 * int(next(line for line in lines if line.startswith("VmHWM")).split()[1])


def write_job(path: Path, source: Path, *lines: str, recipe: str = "default") -> Path:
    """``lines`` go on from ``[images]``. The store is named after the job."""
    head = [f'store = "{path.stem}.zarr"', f'recipe = "{recipe}"', "[images]"]
    path.write_text("\n".join([*head, f"source = {json.dumps(str(source))}", *lines, ""]))
    return path


def labels_from(table: Path) -> str:
    return f"[labels]\nfile = {json.dumps(str(table))}"


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print(f"\n| {' | '.join(header)} |\n|{'---|' * len(header)}", flush=True)
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)


def run_parts(*parts: Callable[..., None], packages: Sequence[str] = ()) -> None:
    """Run the parts that the command line names, or else all, and say on what they ran.

    A part's parameter ``data`` gets the folder of labelled sets, and ``folder`` a scratch folder.
    """
    by_name = {part.__name__: part for part in parts}
    wanted = {name: inspect.signature(part).parameters for name, part in by_name.items()}
    parser = argparse.ArgumentParser(description=sys.modules["__main__"].__doc__)
    if any("data" in parameters for parameters in wanted.values()):
        parser.add_argument("data", type=lambda path: Path(path).resolve())
    parser.add_argument("parts", nargs="*", default=list(by_name), help=", ".join(by_name))
    arguments = parser.parse_args()
    for name in arguments.parts:
        with tempfile.TemporaryDirectory() as scratch:
            offered = vars(arguments) | {"folder": Path(scratch)}
            by_name[name](**{key: offered[key] for key in wanted[name] if key in offered})
    print(f"\n{setting(['texture-core', *packages])}")


def gigabytes(size: float) -> str:
    return f"{size / 1e9:.2f} GB"
