"""This code against release 0.1.0, taking turns: ``python benchmarks/release.py DATA [PART ...]``.

DATA holds ``radiographs`` and ``mitosis``. The old code comes from this repository's history.
"""

from __future__ import annotations

import compileall
import os
import statistics
import subprocess
import sys
from pathlib import Path

import numpy as np
from commands import ROOT, command, labels_from, print_table, run_parts, scaled, write_job
from crops import CHEAP, file_name, write_files, write_labels

RELEASE = "d45be89"
ONE_THREAD = dict.fromkeys(("OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"), "1")
TIMED = """
import cv2, sys, time, timeit
from texture_core.features import RECIPES, extract
families = [feature.family for feature in RECIPES["default"].features]
images = [cv2.imread(path, cv2.IMREAD_GRAYSCALE) for path in sys.argv[1:]]
run = lambda: [extract(families, image) for image in images]
print(1000 * min(timeit.repeat(run, timer=time.process_time, number=1, repeat=4)) / len(images))
"""


def releases(folder: Path) -> tuple[Path, Path]:
    """The folders of the old package and of this one, both with their bytecode, as if installed."""
    (old := folder / "release").mkdir()
    archived = subprocess.check_output(["git", "-C", ROOT, "archive", RELEASE, "texture_core"])
    subprocess.run(["tar", "-x", "-C", old], input=archived, check=True)
    for code in (old, ROOT):
        compileall.compile_dir(code / "texture_core", quiet=1)
    return old, ROOT


def milliseconds(images: Path, code: Path) -> float:
    files = sorted(path for path in images.rglob("*") if path.is_file())[::35]
    environment = {**os.environ, **ONE_THREAD, "PYTHONPATH": str(code)}
    arguments = [sys.executable, "-P", "-c", TIMED, *files]
    return float(subprocess.check_output(arguments, env=environment))


def extraction(data: Path, folder: Path, rounds: int = scaled(3)) -> None:
    codes, rows = releases(folder), []
    for name in ("radiographs", "mitosis"):
        images = data / name / "images"
        turns = [[milliseconds(images, code) for code in codes] for _ in range(rounds)]
        old, new = np.min(turns, axis=0)
        rows.append([f"`{name}`", f"{old:.1f}", f"{new:.1f}", f"{old / new:.1f}"])
    print_table(["`default`, ms an image", "0.1.0", "Now", "Times as fast"], rows)


def nightly(folder: Path, count: int = scaled(100_000, 120), rounds: int = scaled(7, 3)) -> None:
    codes = releases(folder)
    write_files(folder / "many", range(count))
    write_files(folder / "few", range(120), side=64)
    table = write_labels(folder / "labels.csv", range(120), file_name)

    def median_seconds(source: str, *lines: str, fresh: bool) -> list[float]:
        seconds: dict[Path, list[float]] = {code: [] for code in codes}
        for turn in range(rounds + 1):  # the first compiles the kernels, or fills the store
            for code, own in seconds.items():
                name = f"{source}-{code.name}-{len(lines)}-{turn * fresh}.toml"
                job = write_job(folder / name, folder / source, labels_from(table), *lines)
                own.append(command("run", job, "--workers", 2, code=code).seconds)
        return [statistics.median(own[1:]) for own in seconds.values()]

    cases = {
        "A first run on 120 files, `default`": median_seconds("few", fresh=True),
        "A first run on 120 files, `lbp`": median_seconds("few", CHEAP, fresh=True),
        "No change to 120 files": median_seconds("few", fresh=False),
        f"No change to {count:,} files": median_seconds("many", CHEAP, fresh=False),
    }
    rows = (
        [name, f"{old:.2f} s", f"{new:.2f} s", f"{new / old:.2f}"]
        for name, (old, new) in cases.items()
    )
    print_table([f"Median of {rounds}", "0.1.0", "Now", "Ratio"], rows)


if __name__ == "__main__":
    run_parts(extraction, nightly)
