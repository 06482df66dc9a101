"""Run the command line as users do, and measure it from outside."""

from __future__ import annotations

import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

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

    @property
    def json(self):
        return json.loads(self.output)


def command(*arguments: object) -> Measured:
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as log:
        start = time.perf_counter()
        process = psutil.Popen([PROGRAM, *map(str, arguments)], stdout=out, stderr=log)
        cpu, peaks, listed = 0.0, {}, start
        watched = [process]
        while process.poll() is None:
            with suppress(psutil.Error, OSError, StopIteration):
                if time.perf_counter() - listed > 0.5:
                    watched, listed = [process, *process.children()], time.perf_counter()
                cpu = sum(process.cpu_times()[:2])
                for member in watched:
                    peaks[member.pid] = _peak_memory(member.pid)
            time.sleep(0.01 if time.perf_counter() - start < 3 else 0.1)
        seconds = time.perf_counter() - start
        out.seek(0), log.seek(0)
        if process.returncode:
            raise subprocess.SubprocessError(log.read())
        own = peaks.pop(process.pid, 0)
        return Measured(seconds, out.read(), cpu, own, max(peaks.values(), default=0))


def _peak_memory(pid: int) -> int:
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


def gigabytes(size: float) -> str:
    return f"{size / 1e9:.2f} GB"
