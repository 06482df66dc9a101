"""The `cells` recipe against its peers: ``python benchmarks/cells.py DATA [tissue screen speed]``.

DATA holds two folders. ``tissue`` has ``images/``, label images in ``masks/``, and a ``cells.csv``
with the columns image, object, label and group. ``screen`` is BBBC013, with a ``plate_map.csv``.
The peers are cp_measure, Nyxus and DINOv2-small; ``--cache`` keeps their features for another run.
"""

from __future__ import annotations

import os
import sys

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")
# This folder goes last, or its kernels.py would hide a package that transformers imports.
sys.path.append(sys.path.pop(0))

import argparse
from collections.abc import Callable, Iterator
from itertools import combinations
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
from scipy import ndimage, stats
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import GroupKFold
from timing import best_seconds, limit_threads, setting

from texture_core import TextureFeatures, read_images
from texture_core.features import (
    GLCM,
    RECIPES,
    Intensity,
    Region,
    Shape,
    extract,
    surroundings,
)
from texture_core.inputs.images.reading import Plane
from texture_core.inputs.options import ReadOptions
from texture_core.job.method import Method
from texture_core.learning.examples import Block, Examples, link
from texture_core.learning.settings import EvaluationSettings, ModelSettings
from texture_core.learning.training import fit
from texture_core.store.manifest import StoredRecipe

RECIPE = RECIPES["cells"]
FAMILIES = [feature.family for feature in RECIPE.features]
CROP = 64


def fields(folder: Path) -> Iterator[tuple[Plane, np.ndarray, np.ndarray]]:
    """Each image, its labels numbered from 1 without gaps, and those of its rows in the table."""
    for name, rows in pd.read_csv(folder / "cells.csv").groupby("image", sort=False):
        labels = next(read_images(next((folder / "masks").glob(f"{Path(name).stem}.*")))).pixels
        numbers = np.union1d(labels, 0)
        yield (
            next(read_images(folder / "images" / name)),
            numbers.searchsorted(labels).astype(np.int32),
            numbers.searchsorted(rows["object"]),
        )


def mosaic(folder: Path) -> tuple[np.ndarray, np.ndarray]:
    """One large field of 8-bit gray values and its labels, since the peers pay for each call."""
    tiles = [(plane.pixels, labels) for plane, labels, _ in fields(folder)][:36]
    starts = np.cumsum([0, *(labels.max() for _, labels in tiles)])
    parts = [(p.round(), np.where(m, m + n, 0)) for (p, m), n in zip(tiles, starts, strict=False)]
    pixels, labels = (
        np.block([list(side[k : k + 6]) for k in range(0, 36, 6)])
        for side in zip(*parts, strict=True)
    )
    return pixels.astype(np.uint8), labels.astype(np.int32)


def ours(plane: Plane, labels: np.ndarray, families: list = FAMILIES) -> np.ndarray:
    rows = []
    for number, box in enumerate(ndimage.find_objects(labels), 1):
        box = surroundings(box, labels.shape)
        colour = None if plane.colour is None else plane.colour[:, *box]
        values = extract(families, plane.pixels[box], labels[box] == number, colour)
        rows.append(np.concatenate(values))
    return np.array(rows)


def cp_measure(plane: Plane, labels: np.ndarray) -> np.ndarray:
    """All of its core measurements on red, green and blue, and their correlations."""
    from cp_measure import bulk

    channels, columns = plane.colour / 255, []
    for name, measure in bulk.get_core_measurements().items():
        for channel in channels[: 1 if name in ("sizeshape", "zernike", "feret") else 3]:
            columns += measure(labels, channel).values()
    for pair in combinations(channels, 2):
        columns += bulk.get_correlation_measurements()["pearson"](*pair, labels).values()
    return np.array(columns, float).T


def dinov2(plane: Plane, labels: np.ndarray) -> np.ndarray:
    """Of a colour crop of 64 pixels around each object, enlarged to 224."""
    import torch
    from networks import network

    padded = np.pad(np.moveaxis(plane.colour, 0, 2), [[CROP // 2]] * 2 + [[0]], "reflect")
    mean, deviation = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]
    rows = []
    for box in ndimage.find_objects(labels):
        y, x = ((side.start + side.stop) // 2 for side in box)
        crop = cv2.resize(
            padded[y : y + CROP, x : x + CROP], (224, 224), None, 0, 0, cv2.INTER_CUBIC
        )
        image = (torch.from_numpy(crop).permute(2, 0, 1) / 255 - mean) / deviation
        with torch.inference_mode():
            rows.append(network()(image[None]).pooler_output[0].numpy())
    return np.array(rows)


def recipe_blocks(channels: list[int] | None = None) -> list[Block]:
    options, settings = ReadOptions(channel=channels), ModelSettings()
    return list(Method(StoredRecipe(), RECIPE.features, options, settings).blocks())


def train(rows: np.ndarray, blocks: list[Block], labels: np.ndarray, groups: np.ndarray):
    examples = Examples(
        rows, tuple(blocks), labels, link(groups), groups, np.zeros(len(rows), bool)
    )
    return fit(examples, ModelSettings(**RECIPE.model), EvaluationSettings(protocol="none")).model


def tissue(data: Path, cache: Path | None) -> None:
    table = pd.read_csv(data / "tissue/cells.csv")
    labels, groups = (table[column].to_numpy(str) for column in ("label", "group"))
    order = np.concatenate([rows.index for _, rows in table.groupby("image", sort=False)])

    def features(measure: Callable[[Plane, np.ndarray], np.ndarray]) -> np.ndarray:
        kept = cache / f"tissue-{measure.__name__}.npy" if cache and measure is not ours else None
        if kept and kept.exists():
            return np.load(kept)
        parts = [measure(plane, marks)[n - 1] for plane, marks, n in fields(data / "tissue")]
        rows = np.concatenate(parts)[order.argsort()]
        if kept:
            np.save(kept, rows)
        return rows

    print("| Features | Values | Accuracy | Balanced accuracy |\n|---|--:|--:|--:|")
    for name, measure in [("`cells`", ours), ("cp_measure", cp_measure), ("DINOv2-small", dinov2)]:
        rows = np.nan_to_num(features(measure), posinf=0, neginf=0).astype(np.float32)
        blocks = recipe_blocks() if measure is ours else [Block(name, rows.shape[1])]
        found = np.empty_like(labels)
        for known, held in GroupKFold(5, shuffle=True, random_state=0).split(rows, groups=groups):
            model = train(rows[known], blocks, labels[known], groups[known])
            found[held] = model.predict(rows[held]).label
        scores = np.mean(found == labels), balanced_accuracy_score(labels, found)
        print(f"| {name} | {rows.shape[1]} | {scores[0]:.1%} | {scores[1]:.1%} |", flush=True)
    print(
        f"\n{len(table):,} nuclei in 5 folds, grouped by their {len(set(groups))} source tiles.\n"
    )


def screen(data: Path, cache: Path | None) -> None:
    wells = pd.read_csv(data / "screen/plate_map.csv", dtype={"column": str})
    images = (
        sorted((data / "screen/images").glob(f"*-{row}-{column}.tif"))
        for row, column in zip(wells["row"], wells["column"], strict=True)
    )
    stacks = (np.stack([next(read_images(file)).pixels for file in files]) for files in images)
    rows = TextureFeatures("cells").transform(stacks)
    known = (wells["role"] != "dose").to_numpy()
    roles, names = wells["role"].to_numpy(str), wells.index.to_numpy(str)
    model = train(rows[known], recipe_blocks([0, 1]), roles[known], names[known])
    wells["positive"] = model.predict(rows).probabilities[:, list(model.classes).index("positive")]
    print("| Drug | Wells | Spearman of dose step and probability |\n|---|--:|--:|")
    for drug, doses in wells[~known].groupby("treatment"):
        rising = stats.spearmanr(doses["dose_step"], doses["positive"]).statistic
        print(f"| {drug} | {len(doses)} | {rising:.2f} |")
    print(f"\nTrained on the {known.sum()} control wells.\n")


def speed(data: Path, cache: Path | None) -> None:
    """From decoded pixels and a label image to a table. Cutting out the objects is counted."""
    from cp_measure import bulk
    from nyxus import Nyxus

    pixels, labels = mosaic(data / "tissue")
    plane, unit = Plane(pixels, None, None, "array", pixels.shape), pixels / 255
    core = bulk.get_core_measurements()
    nyxus = Nyxus(["*ALL_INTENSITY*", "*ALL_MORPHOLOGY*", "*ALL_GLCM*"], n_feature_calc_threads=1)
    calls = {
        "`intensity`, `region`, `glcm`": lambda: ours(
            plane, labels, [Intensity(), Region(), GLCM()]
        ),
        "`intensity`, `shape`, `glcm`": lambda: ours(plane, labels, [Intensity(), Shape(), GLCM()]),
        "`cells`": lambda: ours(plane, labels),
        "cp_measure": lambda: [
            core[k](labels, unit) for k in ("intensity", "sizeshape", "texture")
        ],
        "Nyxus": lambda: nyxus.featurize(pixels, labels),
    }
    seconds = best_seconds(*calls.values(), rounds=5)
    print("| Features | ms an object | Share of the faster peer's |\n|---|--:|--:|")
    for name, taken in zip(calls, seconds, strict=True):
        print(f"| {name} | {1000 * taken / labels.max():.3f} | {taken / min(seconds[-2:]):.2f} |")
    print(f"\n{labels.max():,} nuclei, on one thread.")
    print(setting(["numpy", "numba", "cp_measure", "nyxus"]))


if __name__ == "__main__":
    parts = {part.__name__: part for part in (tissue, screen, speed)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", default=list(parts), help=", ".join(parts))
    parser.add_argument("--cache", type=Path, help="a folder for the peers' features")
    arguments = parser.parse_args()
    limit_threads()
    for name in arguments.parts:
        parts[name](arguments.data, arguments.cache)
