"""Large archives: a million images, nightly runs, training, search, and kills.

python benchmarks/archive.py [stack nightly training kills]
"""

from __future__ import annotations

import io
import os
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import zarr
from commands import command, gigabytes, labels_from, print_table, write_job
from PIL import Image
from skimage import data
from timing import setting

PICTURES = {"brick": data.brick(), "grass": data.grass(), "gravel": data.gravel()}
LABELS = np.array(list(PICTURES))
# 260 values, so that the search vectors have their full length.
CHEAP = '[[features]]\nkind = "lbp"\nbands = 10\npca = 20'


def crops(start: int, count: int, side: int) -> np.ndarray:
    """Image k is a noisy crop of picture k % 3."""
    random = np.random.default_rng(start)
    windows = np.lib.stride_tricks.sliding_window_view(
        np.stack(list(PICTURES.values())), (side, side), axis=(1, 2)
    )
    places = random.integers(512 - side, size=(2, count))
    noise = random.integers(4, size=(count, side, side), dtype=np.uint8)
    return windows[np.arange(start, start + count) % 3, *places] ^ noise


def in_new_process(function, *arguments):
    """The function's result, and the peak memory of a process that ran only it."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(_with_peak, function, *arguments).result()


def _with_peak(function, *arguments):
    return function(*arguments), 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def stack(folder: Path) -> None:
    rows, seconds = [], []
    for count in (100_000, 1_000_000):
        source = folder / f"stack-{count}.zarr"
        array = zarr.create_array(source, shape=(count, 32, 32), chunks=(1024, 32, 32), dtype="u1")
        for start in range(0, count, 10_240):
            array[start : start + 10_240] = crops(start, min(10_240, count - start), 32)
        table = folder / "labels.csv"
        table.write_text("path,label\n" + "".join(f"{k},{LABELS[k % 3]}\n" for k in range(900)))
        job = write_job(folder / f"job-{count}.toml", source, labels_from(table), CHEAP)
        run = command("run", job, "--workers", 2, "--json")
        assert run.json["predicted"] == count
        seconds.append(run.seconds)
        memory = map(gigabytes, (run.driver_bytes, run.worker_bytes))
        rows.append([f"{count:,}", f"{run.seconds:.1f} s", *memory])
    print_table(["Stack of 32 x 32 images", "`run`", "Driver", "Each worker"], rows)
    print(f"\nTen times the images take {seconds[1] / seconds[0]:.1f} times as long.")

    query, peak = in_new_process(_query_seconds, job)
    rows = [["A search, once the index is open", f"{query:.2f} s", gigabytes(peak)]]
    for name, arguments in {
        "`run` with no change": ("run", job),
        "`status`": ("status", job),
        "`search`": ("search", job, 5),
        "`export` of predictions to CSV": ("export", job, "predictions", folder / "out.csv"),
        "`export` of features to Parquet": ("export", job, "features", folder / "out.parquet"),
        "`verify`": ("verify", job),
        "`gc`": ("gc", job),
    }.items():
        done = command(*arguments)
        rows.append([name, f"{done.seconds:.1f} s", gigabytes(done.driver_bytes)])
    print_table(["On 1,000,000 images", "Time", "Memory"], rows)


def _query_seconds(job: Path) -> float:
    from texture_core import open_store

    store = open_store(job)
    store.search("0")
    start = time.perf_counter()
    for k in range(1, 6):
        store.search(str(k))
    return (time.perf_counter() - start) / 5


def nightly(folder: Path, count: int = 100_000, labelled: int = 900) -> None:
    source = folder / "images"

    def write(numbers, seed):
        for k in numbers:
            encoded = io.BytesIO()
            Image.fromarray(crops(k + 3 * seed, 1, 64)[0]).save(encoded, "PNG", compress_level=1)
            (source / f"{k // 1000:03}").mkdir(parents=True, exist_ok=True)
            (source / f"{k // 1000:03}/{k:06}.png").write_bytes(encoded.getvalue())

    def walk(path):
        for entry in os.scandir(path):
            walk(entry.path) if entry.is_dir() else entry.stat()

    write(range(count), 0)
    table = folder / "labels.csv"
    rows = (f"{k // 1000:03}/{k:06}.png,{LABELS[k % 3]}\n" for k in range(labelled))
    table.write_text("path,label\n" + "".join(rows))
    job = write_job(folder / "job.toml", source, labels_from(table), recipe="shape-texture")
    full = command("run", job, "--workers", 2).seconds
    start = time.perf_counter()
    walk(source)
    bare = time.perf_counter() - start
    idle = command("run", job, "--json")
    assert not idle.json["published"]
    write(range(0, count, 100), count)
    changed = command("run", job, "--workers", 2, "--json")
    assert changed.json["extracted"] == count // 100 and changed.json["trained"]
    extra = (changed.seconds - idle.seconds) / full
    print_table(
        [f"{count:,} files, `shape-texture`", "Time", ""],
        [
            ["First run", f"{full:.0f} s", ""],
            ["A bare `scandir` and `stat` walk", f"{bare:.2f} s", ""],
            [
                "No change",
                f"{idle.seconds:.2f} s",
                f"two walks and {idle.seconds - 2 * bare:.2f} s",
            ],
            [
                "1% changed, labelled ones too, so everything is predicted again",
                f"{changed.seconds:.1f} s",
                f"no change and {extra:.1%} of the first run",
            ],
        ],
    )


def training(folder: Path) -> None:
    rows = []
    for classifier in ("svm", "kernel-ridge"):
        seconds, peak = in_new_process(_training_seconds, classifier)
        rows.append([f"`{classifier}`", f"{seconds:.0f} s", gigabytes(peak)])
    print_table(["100,000 labelled rows of 2,830 features, 5 folds", "Time", "Memory"], rows)


def _training_seconds(classifier: str, count: int = 100_000) -> float:
    from texture_core.learning.examples import Block, Examples
    from texture_core.learning.settings import EvaluationSettings, ModelSettings
    from texture_core.learning.training import fit

    random = np.random.default_rng(0)
    labels = np.arange(count) % 10
    features = random.standard_normal((count, 2830), np.float32)
    for label, centre in enumerate(random.standard_normal((10, 2830), np.float32)):
        features[label::10] += 0.1 * centre
    blocks = Block("nstf", 2700, 240), Block("glcm", 52, 30), Block("lbp", 78, 20)
    blank, nowhere = np.full(count, ""), np.zeros(count, bool)
    examples = Examples(features, blocks, labels.astype(str), np.arange(count), blank, nowhere)
    start = time.perf_counter()
    fit(examples, ModelSettings(classifier=classifier), EvaluationSettings())
    return time.perf_counter() - start


def kills(folder: Path, count: int = 50) -> None:
    sys.path.insert(0, str(Path(__file__).parents[1]))
    from tests.support.kills import survive_kills
    from tests.support.services import minio

    rows = [["Disk", survive_kills(folder / "disk", "store.zarr", count)]]
    with minio(folder / "minio") as server:
        os.environ.update(server.environment)
        rows.append(["MinIO", survive_kills(folder / "s3", server.new_prefix(), count)])
    print_table([f"{count} kills of overlapping runs and `gc`", "Snapshot checks, all sound"], rows)
    print("\nBoth stores ended equal to an undisturbed build.")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (stack, nightly, training, kills)}
    print(setting(["texture-core", "dask", "zarr", "pandas"]))
    for name in sys.argv[1:] or parts:
        with tempfile.TemporaryDirectory() as scratch:
            parts[name](Path(scratch))
