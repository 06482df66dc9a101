"""The whole job on 5,000 images, against library glue and a network, and where its time goes.

    python benchmarks/whole_job.py SET    # holds images/ and labels.csv (path, label, group)

The set's images keep their labels, and shifted, unlabelled copies make up the number.
"""

from __future__ import annotations

import argparse
import multiprocessing
import os
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import quantised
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


def in_two_processes(function: Callable, arguments: list, at_a_time: int = 1) -> list:
    with multiprocessing.get_context("spawn").Pool(2, limit_threads) as pool:
        return pool.map(function, arguments, at_a_time)


def peer_job(extract: Callable, model, paths: list[Path], labels: pd.DataFrame) -> float:
    """Seconds to extract, cross-validate, train and predict. Nothing is stored."""
    from sklearn.model_selection import StratifiedGroupKFold, cross_val_predict

    start = time.perf_counter()
    features = np.array(in_two_processes(extract, paths, at_a_time=16))
    known = features[: len(labels)], labels["label"]
    cross_val_predict(model, *known, groups=labels["group"], cv=StratifiedGroupKFold())
    model.fit(*known).predict(features)
    return time.perf_counter() - start


def peers() -> dict[str, tuple[str, Callable, object]]:
    """By recipe, its peer's name, extractor and model."""
    import glue
    from sklearn.compose import make_column_transformer
    from sklearn.decomposition import PCA
    from sklearn.linear_model import RidgeClassifier
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler
    from sklearn.svm import SVC

    quantised.export()
    blocks = {240: slice(0, 2700), 30: slice(2700, 2752), 20: slice(2752, None)}
    reduce = ((make_pipeline(StandardScaler(), PCA(k)), columns) for k, columns in blocks.items())
    machine = make_pipeline(make_column_transformer(*reduce), SVC(C=100))
    return {
        "shape-texture": ("Library glue", glue.shape_texture, machine),
        "default": ("8-bit DINOv2-small", quantised.embed_file, RidgeClassifier()),
    }


def bare_seconds(recipe: str, paths: list[Path]) -> tuple[float, float]:
    """Decoding, and features, in a plain loop."""
    from texture_core import features, read_images

    families = [feature.family for feature in features.RECIPES[recipe].features]
    features.warm_up(families)
    start, measuring = time.perf_counter(), 0.0
    for path in paths:
        for plane in read_images(path):
            decoded = time.perf_counter()
            features.extract(families, plane.pixels, plane.mask)
            measuring += time.perf_counter() - decoded
    return time.perf_counter() - start - measuring, measuring


def ours(recipe: str, workers: int, table: Path, folder: Path) -> tuple[float, dict[str, float]]:
    """Seconds from start to exit, and those of each stage."""
    job = folder / f"{recipe}-{workers}.toml"
    write_job(job, folder / "images", labels_from(table), recipe=recipe)
    seconds = command("run", job, "--workers", workers).seconds
    return seconds, command("status", job, "--json").json["runs"][0]["seconds"]


def column(recipe: str, peer: tuple, paths: list[Path], table: Path, folder: Path) -> dict:
    halves = in_two_processes(partial(bare_seconds, recipe), [paths[::2], paths[1::2]])
    decoding, measuring = np.mean(halves, axis=0)
    (two, stages), (one, _) = (ours(recipe, workers, table, folder) for workers in (2, 1))
    name, extract, model = peer
    theirs = peer_job(extract, model, paths, pd.read_csv(table))
    parts = {
        "Decoding": decoding,
        "Features": measuring,
        "Hashing, compressing and storing": stages["extract"] - decoding - measuring,
        "Training, five folds and the search index": stages["gather"] + stages["train"],
        "Predicting and indexing": stages["predict"],
    }
    parts["Starting Python, Dask and the workers; listing; publishing"] = two - sum(parts.values())
    return {
        "`run` with two workers": f"{two:.1f} s",
        "The peer, in two processes": f"{name}: {theirs:.0f} s",
        "Times as fast as the peer": f"{theirs / two:.1f}",
        "`run` with one worker": f"{one:.1f} s",
        "Two workers over one": f"{one / two:.2f}",
        "All but decoding and features": f"{1 - (decoding + measuring) / two:.0%}",
    } | {part: f"{seconds:.1f} s" for part, seconds in parts.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("set", type=Path)
    parser.add_argument("--images", type=int, default=5000)
    arguments = parser.parse_args()
    table, count = arguments.set.resolve() / "labels.csv", arguments.images
    labels = pd.read_csv(table)

    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        paths = write_images(arguments.set / "images", labels, folder / "images", count)
        os.sync()
        columns = {
            f"`{recipe}`": column(recipe, peer, paths, table, folder)
            for recipe, peer in peers().items()
        }
        # The slope between two sizes leaves start-up out.
        few, many = (driver_cpu(folder, *lines) for lines in (['exclude = ["copies/"]'], []))

    print(setting(["texture-core", "dask", "zarr", "scikit-learn", "onnxruntime"]))
    rows = pd.DataFrame(columns).itertuples()
    print_table([f"{count:,} images, {len(labels)} labelled", *columns], rows)
    each = 1e3 * (many - few) / (count - len(labels))
    print(f"\nThe driver and the scheduler take {each:.2f} ms of CPU for each further image.")


def driver_cpu(folder: Path, *lines: str) -> float:
    """With a model from another store, since training's CPU time varies by more than the rest."""
    model = '[model]\nfrom = "shape-texture-1.zarr"'
    job = folder / f"applied-{len(lines)}.toml"
    write_job(job, folder / "images", *lines, model, recipe="shape-texture")
    return command("run", job, "--workers", 2).driver_cpu


if __name__ == "__main__":
    main()
