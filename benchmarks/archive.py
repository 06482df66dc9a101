"""Nights on an archive: on S3, with one huge file, and under `kill -9`.

python benchmarks/archive.py [requests gathering sharing training kills]
"""

from __future__ import annotations

import os
import resource
import sys
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import psutil
import tifffile
from commands import (
    ROOT,
    command,
    gigabytes,
    labels_from,
    print_table,
    run_parts,
    scaled,
    write_job,
)
from crops import CHEAP, LABELLED, crops, file_name, write_files, write_labels, write_stack

sys.path.insert(0, str(ROOT))


def in_new_process(function, *arguments):
    """The function's result, and the peak memory of a process that ran only it."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(_with_peak, function, *arguments).result()


def _with_peak(function, *arguments):
    return function(*arguments), 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def requests(folder: Path) -> None:
    """The source and the store are both on MinIO, behind a proxy that counts."""
    from tests.support.proxy import proxying
    from tests.support.services import minio
    from texture_core.store.backend import Files

    rows = []
    with (
        minio(folder / "minio") as server,
        proxying(server.environment["AWS_ENDPOINT_URL"]) as proxy,
    ):
        for count in (scaled(10_000, 1000), scaled(40_000, 2000)):
            os.environ.update(server.environment)
            source, job = server.new_prefix(), folder / f"{count}.toml"

            def upload(numbers: range, source: str = source) -> None:
                write_files(folder / "images", numbers)
                for name in map(file_name, numbers):
                    Files.at(source).write(name, (folder / "images" / name).read_bytes())

            def night(job: Path = job) -> Counter[str]:
                os.environ["AWS_ENDPOINT_URL"], proxy.requests = proxy.url, []
                command("run", job, "--workers", 2)
                os.environ.update(server.environment)
                # A run's heartbeat depends on how long it takes.
                seen = (r for r in proxy.requests if "/runs/" not in r.path)
                return Counter("pages" if r.method == "LIST" else "other" for r in seen)

            upload(range(count))
            table = write_labels(folder / "labels.csv", range(LABELLED), file_name)
            write_job(job, source, labels_from(table), CHEAP)
            job.write_text(job.read_text().replace(f"{count}.zarr", server.new_prefix()))
            command("run", job, "--workers", 2)
            nights = [night()]
            for new in (range(count, count + 100), range(count + 1000, count + 1400)):
                upload(new)
                nights.append(night())
            rows.append([f"{count:,}", *(f"{n['pages']} + {n['other']}" for n in nights)])
    print_table(["Files; pages listed + other requests", "No change", "100 new", "400 new"], rows)


def gathering(folder: Path, count: int = scaled(200_000, 2000)) -> None:
    from texture_core import open_store
    from texture_core.store.places import Vectors
    from texture_core.store.tables.rows import joined, read_table

    source, rows = write_stack(folder / "stack.zarr", count), []
    chosen = np.sort(np.random.default_rng(0).choice(count, count // 1000, replace=False))
    for kind in ("gcm", "lbp"):
        job = write_job(folder / f"{kind}.toml", source, f'[[features]]\nkind = "{kind}"')
        command("run", job, "--until", "extract")
        store = open_store(job)
        items = joined([read_table(store.files, p.items) for p in store.snapshot.partitions])
        vectors = Vectors.of(items, store.feature_columns)[chosen]
        before = psutil.Process().io_counters().read_chars
        values = vectors.read(store.files)  # what a `gather` task does
        read = psutil.Process().io_counters().read_chars - before
        np.testing.assert_array_equal(values, store.features().to_numpy()[chosen])
        stored = sum(path.stat().st_size for path in folder.glob(f"{kind}.zarr/features/*/*/*"))
        rows.append([f"`{kind}`, {values.shape[1]} values", f"{read / stored:.1%}"])
    print_table([f"A random 0.1% of {count:,} rows", "Of the features' bytes, read"], rows)


def sharing(folder: Path, planes: int = scaled(20_000, 1000)) -> None:
    from tests.support.project import assert_same
    from texture_core import open_store

    (folder / "images").mkdir()
    tifffile.imwrite(folder / "images/pages.tif", crops(0, planes, 128), photometric="minisblack")
    table = write_labels(folder / "labels.csv", range(LABELLED), "pages.tif#{}".format)
    rows, states = [], []
    for workers in (1, 2, 16):
        job = write_job(
            folder / f"{workers}.toml", folder / "images", labels_from(table), recipe="glcm-gcm"
        )
        run, store = command("run", job, "--workers", workers), open_store(job)
        rows.append(
            [workers, f"{run.seconds:.1f} s", ", ".join(f"{s:.1f}" for s in run.worker_cpu[:2])]
        )
        tables = {name: getattr(store, name)() for name in ("items", "features", "predictions")}
        states.append(tables | {"search": store.search("pages.tif#7", planes)})
        assert_same(states[-1], states[0])
    print_table(
        [f"Workers, on one TIFF of {planes:,} planes", "`run`", "The busiest two's CPU seconds"],
        rows,
    )
    print("\nAll gave the same items, features, predictions and search distances.")


def training(count: int = scaled(100_000, 1000)) -> None:
    rows = []
    for classifier in ("svm", "kernel-ridge"):
        seconds, peak = in_new_process(_training_seconds, classifier, count)
        rows.append([f"`{classifier}`", f"{seconds:.0f} s", gigabytes(peak)])
    print_table([f"{count:,} labelled rows of 2,830 features, 5 folds", "Time", "Memory"], rows)


def _training_seconds(classifier: str, count: int) -> float:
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


def kills(folder: Path, count: int = scaled(500, 5)) -> None:
    """The disk and MinIO take a core each."""
    with ProcessPoolExecutor(2, get_context("spawn")) as pool:
        places = {"Disk": False, "MinIO": True}
        started = {k: pool.submit(_kills, folder / k, count, on_s3) for k, on_s3 in places.items()}
        done = {name: future.result() for name, future in started.items()}
    kinds = sorted(set().union(*done.values()))
    rows = ([name, *(kills.get(kind, 0) for kind in kinds)] for name, kills in done.items())
    print_table(["Kills", *kinds], rows)
    print("\nEvery snapshot verified, and every store ended equal to an undisturbed build.")


def _kills(folder: Path, count: int, on_s3: bool) -> dict[str, int]:
    from tests.support.kills import survive_kills
    from tests.support.services import minio

    if not on_s3:
        return survive_kills(folder, "stores", count, seed=1)
    with minio(folder / "minio") as server:
        os.environ.update(server.environment)
        return survive_kills(folder, server.new_prefix(), count, seed=2)


if __name__ == "__main__":
    run_parts(requests, gathering, sharing, training, kills)
