"""Run the command line as users do, and measure it from outside."""

from __future__ import annotations

import json
import os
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


@dataclass
class Measured:
    seconds: float
    output: str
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
        start = time.perf_counter()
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
        seconds = time.perf_counter() - start
        out.seek(0), log.seek(0)
        if process.returncode:
            raise subprocess.SubprocessError(log.read())
        own = cpu.pop(process.pid, 0), peaks.pop(process.pid, 0)
        largest = max(peaks.values(), default=0)
        return Measured(seconds, out.read(), *own, largest, sorted(cpu.values(), reverse=True))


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


def run_parts(*parts: Callable[[Path], None]) -> None:
    """Those named on the command line, or all, each in a scratch folder."""
    print(setting(["texture-core", "dask", "zarr", "pandas", "pyarrow"]))
    by_name = {part.__name__: part for part in parts}
    for name in sys.argv[1:] or by_name:
        with tempfile.TemporaryDirectory() as scratch:
            by_name[name](Path(scratch))


def gigabytes(size: float) -> str:
    return f"{size / 1e9:.2f} GB"
