"""The `cells` recipe against cp_measure and DINOv2-small: ``python benchmarks/cells.py DATA``.

DATA holds ``tissue``, with ``images/``, label images in ``masks/``, and a ``cells.csv`` with the
columns image, object, label and group. The peers' features are slow, so they are kept in the cache.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import cache
from itertools import combinations, starmap
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
from commands import CACHE, print_table, run_parts
from quality import method_of
from scipy import ndimage
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import GroupKFold
from timing import limit_threads

from texture_core import read_images
from texture_core.features import (
    RECIPES,
    extract,
    surroundings,
)
from texture_core.inputs.images.reading import Plane
from texture_core.learning.examples import Block, Examples, link
from texture_core.learning.settings import EvaluationSettings, ModelSettings
from texture_core.learning.training import fit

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


@cache
def network():
    import torch
    from transformers import AutoModel

    torch.set_num_threads(1)
    return AutoModel.from_pretrained("facebook/dinov2-small").eval()


def dinov2(plane: Plane, labels: np.ndarray) -> np.ndarray:
    """Of a colour crop of 64 pixels around each object, enlarged to 224."""
    import torch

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


def train(rows: np.ndarray, blocks: list[Block], labels: np.ndarray, groups: np.ndarray):
    examples = Examples(
        rows, tuple(blocks), labels, link(groups), groups, np.zeros(len(rows), bool)
    )
    return fit(examples, ModelSettings(**RECIPE.model), EvaluationSettings(protocol="none")).model


def tissue(data: Path) -> None:
    table = pd.read_csv(data / "tissue/cells.csv")
    labels, groups = (table[column].to_numpy(str) for column in ("label", "group"))
    order = np.concatenate([rows.index for _, rows in table.groupby("image", sort=False)])

    def features(measure: Callable[[Plane, np.ndarray], np.ndarray]) -> np.ndarray:
        kept = CACHE / f"tissue-{measure.__name__}.npy"
        if kept.exists():
            return np.load(kept)
        parts = [measure(plane, marks)[n - 1] for plane, marks, n in fields(data / "tissue")]
        rows = np.concatenate(parts)[order.argsort()]
        if measure is not ours:
            CACHE.mkdir(exist_ok=True)
            np.save(kept, rows)
        return rows

    def line(name: str, measure: Callable[[Plane, np.ndarray], np.ndarray]) -> list[object]:
        rows = np.nan_to_num(features(measure), posinf=0, neginf=0).astype(np.float32)
        blocks = method_of("cells").blocks() if measure is ours else [Block(name, rows.shape[1])]
        found = np.empty_like(labels)
        for known, held in GroupKFold(5, shuffle=True, random_state=0).split(rows, groups=groups):
            model = train(rows[known], blocks, labels[known], groups[known])
            found[held] = model.predict(rows[held]).label
        scores = np.mean(found == labels), balanced_accuracy_score(labels, found)
        return [name, rows.shape[1], *(f"{score:.1%}" for score in scores)]

    limit_threads()
    measures = {"`cells`": ours, "cp_measure": cp_measure, "DINOv2-small": dinov2}
    header = ["Features", "Values", "Accuracy", "Balanced accuracy"]
    print_table(header, starmap(line, measures.items()))
    print(f"\n{len(table):,} nuclei in 5 folds, grouped by their {len(set(groups))} source tiles.")


if __name__ == "__main__":
    run_parts(tissue, packages=["cp_measure", "torch"])
