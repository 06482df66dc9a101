"""The whole job on 5,000 images, against library glue in a process pool, and on 1 and 2 workers.

    python benchmarks/whole_job.py SET    # holds images/ and labels.csv (path, label, group)

The set's images keep their labels, and shifted, unlabelled copies make up the number.
"""

from __future__ import annotations

import argparse
import multiprocessing
import os
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from commands import command, labels_from, print_table, write_job
from PIL import Image
from timing import limit_threads, setting


def write_images(source: Path, labels: pd.DataFrame, folder: Path, count: int) -> list[Path]:
    paths = []
    for k in range(count):
        copy, row = divmod(k, len(labels))
        name = labels["path"][row]
        paths.append(folder / (f"copies/{copy}/{name}" if copy else name))
        paths[-1].parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(np.roll(Image.open(source / name), 3 * copy, axis=1)).save(paths[-1])
    return paths


def glue_job(paths: list[Path], labels: pd.DataFrame) -> float:
    """Seconds to extract, cross-validate, train and predict with the fastest libraries."""
    import glue
    from sklearn.compose import make_column_transformer
    from sklearn.decomposition import PCA
    from sklearn.model_selection import StratifiedGroupKFold, cross_val_predict
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler
    from sklearn.svm import SVC

    start = time.perf_counter()
    with multiprocessing.get_context("spawn").Pool(2, limit_threads) as pool:
        features = np.array(pool.map(glue.shape_texture, paths, chunksize=16))
    blocks = {240: slice(0, 2700), 30: slice(2700, 2752), 20: slice(2752, None)}
    reduce = ((make_pipeline(StandardScaler(), PCA(k)), columns) for k, columns in blocks.items())
    model = make_pipeline(make_column_transformer(*reduce), SVC(C=100))
    known = features[: len(labels)], labels["label"]
    cross_val_predict(model, *known, groups=labels["group"], cv=StratifiedGroupKFold())
    model.fit(*known).predict(features)
    return time.perf_counter() - start


def bare_seconds(paths: list[Path]) -> float:
    """Decoding and features alone, in a plain loop."""
    from texture_core import read_images
    from texture_core.features import RECIPES, extract, warm_up

    families = [feature.family for feature in RECIPES["shape-texture"].features]
    warm_up(families)
    start = time.perf_counter()
    for path in paths:
        for plane in read_images(path):
            extract(families, plane.pixels, plane.mask)
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("set", type=Path)
    parser.add_argument("--images", type=int, default=5000)
    parser.add_argument("--no-glue", action="store_true")
    arguments = parser.parse_args()
    table, count = arguments.set.resolve() / "labels.csv", arguments.images
    labels = pd.read_csv(table)

    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        paths = write_images(arguments.set / "images", labels, folder / "images", count)
        os.sync()
        with multiprocessing.get_context("spawn").Pool(1, limit_threads) as pool:
            bare = pool.apply(bare_seconds, [paths])

        def ours(recipe: str, workers: int):
            job = folder / f"{recipe}-{workers}.toml"
            write_job(job, folder / "images", labels_from(table), recipe=recipe)
            measured = command("run", job, "--workers", workers)
            return measured, command("status", job, "--json").json["runs"][0]["seconds"]

        runs = {
            key: ours(*key) for key in (("shape-texture", 1), ("shape-texture", 2), ("default", 2))
        }
        glued = None if arguments.no_glue else glue_job(paths, labels)

        # The slope between two sizes leaves start-up and training out.
        small = write_job(
            folder / "small.toml",
            folder / "images",
            'exclude = ["copies/"]',
            labels_from(table),
            recipe="shape-texture",
        )
        cpu = {job: driver_cpu(job, folder) for job in (small, folder / "shape-texture-2.toml")}

    print(setting(["texture-core", "dask", "zarr", "scikit-learn"]))
    rows = [
        [f"`{recipe}`, {workers} worker(s)", f"{run.seconds:.1f} s", f"{stages['extract']:.1f} s"]
        for (recipe, workers), (run, stages) in runs.items()
    ]
    rows += [["Library glue, 2 processes", f"{glued:.1f} s", ""]] if glued else []
    print_table([f"{count:,} images, {len(labels)} labelled", "Whole job", "Extraction"], rows)

    (one, one_stages), (two, two_stages) = runs["shape-texture", 1], runs["shape-texture", 2]
    per_image = one_stages["extract"] + one_stages["predict"]
    few, many = cpu.values()
    ratios = [
        [
            "Two workers over one: extraction",
            f"{one_stages['extract'] / two_stages['extract']:.2f}x",
        ],
        ["Two workers over one: whole job", f"{one.seconds / two.seconds:.2f}x"],
        ["Not decoding or features: extraction and prediction", f"{1 - bare / per_image:.1%}"],
        ["Not decoding or features: whole job", f"{1 - bare / one.seconds:.1%}"],
        [
            "Driver and scheduler CPU for each further image",
            f"{1e3 * (many - few) / (count - len(labels)):.3f} ms",
        ],
    ]
    against = [["`shape-texture` against the glue", f"{glued / two.seconds:.1f}x"]] if glued else []
    print_table(["Ratio", ""], against + ratios)


def driver_cpu(job: Path, folder: Path) -> float:
    """With a model from another store, since training's CPU time varies by more than the rest."""
    text = job.read_text().partition("[labels]")[0].replace('.zarr"', '-applied.zarr"')
    applied = job.with_stem(f"{job.stem}-applied")
    applied.write_text(f'{text}[model]\nfrom = "{folder / "shape-texture-1.zarr"}"\n')
    return command("run", applied, "--workers", 2).driver_cpu


if __name__ == "__main__":
    main()
