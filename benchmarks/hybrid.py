"""`default`, DINOv2-small and `hybrid`: ``python benchmarks/hybrid.py DATA``.

DATA holds sets, each with ``images/`` and a ``labels.csv`` (path, label, group). The figures are
balanced accuracies with 15 labels a class, over 10 splits that keep groups apart. The network's
features are slow to extract, so they are kept in a cache.
"""

from __future__ import annotations

import argparse
import multiprocessing
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import quantised
from commands import CACHE, print_table
from quality import planes_of, read_labels
from sklearn.metrics import balanced_accuracy_score
from timing import limit_threads

from texture_core import TextureFeatures
from texture_core.features import RECIPES
from texture_core.inputs.options import ReadOptions
from texture_core.job.method import Method
from texture_core.learning.examples import Examples, link
from texture_core.learning.settings import EvaluationSettings, ModelSettings
from texture_core.learning.training import fit
from texture_core.store.manifest import StoredRecipe

SETS = ["radiographs", "materials", "mitosis", "fibroblasts", "busi", "knee", "blood", "plankton"]
HYBRID = RECIPES["hybrid"]
PER_CLASS, REPEATS = 15, 10


def kept(file: Path, compute: Callable[[], np.ndarray]) -> np.ndarray:
    if not file.exists():
        np.save(file, compute())
    return np.load(file)


def network_rows(folder: Path) -> tuple[np.ndarray, np.ndarray]:
    """From our own `network` family, and from the network's 8-bit form."""
    family = HYBRID.features[-1].family
    paths = [folder / "images" / path for path in read_labels(folder)["path"]]
    exact = kept(
        CACHE / f"{folder.name}-{family.key}.npy",
        lambda: TextureFeatures(family).transform(planes_of(folder)),
    )
    return exact, kept(
        CACHE / f"{folder.name}-8-bit.npy", lambda: np.array([*map(quantised.embed_file, paths)])
    )


def training_rows(labels: np.ndarray, groups: np.ndarray, seed: int) -> Iterator[int]:
    random = np.random.RandomState(seed)
    for label in np.unique(labels):
        members = np.flatnonzero(labels == label)
        order = list(random.permutation(np.unique(groups[members])))
        yield from sorted(members, key=lambda row: order.index(groups[row]))[:PER_CLASS]


def accuracy(folder: Path, features: tuple, rows: np.ndarray) -> float:
    labels, groups = (read_labels(folder)[name].to_numpy(str) for name in ("label", "group"))
    method = Method(StoredRecipe(), features, ReadOptions(), ModelSettings(**HYBRID.model))
    scores = []
    for seed in range(REPEATS):
        train = np.sort([*training_rows(labels, groups, seed)])
        test = ~np.isin(groups, groups[train])
        known = labels[train], link(groups[train]), groups[train], test[train]
        examples = Examples(rows[train], method.blocks(), *known, moves=method.moves())
        model = fit(examples, method.model, EvaluationSettings(protocol="none")).model
        predicted = model.predict(rows[test]).columns()["prediction"]
        scores.append(balanced_accuracy_score(labels[test], predicted))
    return 100 * float(np.mean(scores))


def line(folder: Path) -> list[str]:
    ours = TextureFeatures("default").transform(planes_of(folder))
    theirs, rounded = network_rows(folder)
    figures = [
        accuracy(folder, HYBRID.features[:-1], ours),
        accuracy(folder, HYBRID.features[-1:], theirs),
        accuracy(folder, HYBRID.features[-1:], rounded),
        accuracy(folder, HYBRID.features, np.hstack([ours, theirs])),
    ]
    return [f"`{folder.name}`", *(f"{figure:.1f}" for figure in figures)]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--sets", nargs="+", default=SETS)
    given = parser.parse_args()
    quantised.export()
    with multiprocessing.get_context("spawn").Pool(2, limit_threads) as pool:
        lines = pool.imap(line, [given.data / name for name in given.sets])
        print_table(["Set", "`default`", "`network`", "The network in 8 bits", "`hybrid`"], lines)
