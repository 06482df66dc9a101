"""`hybrid` against its two halves: ``python benchmarks/hybrid.py DATA [--cache FOLDER]``.

DATA holds sets, each with ``images/`` and a ``labels.csv`` (path, label, group). The figures are
balanced accuracies with 15 labels a class, over 10 splits that keep groups apart. The network's
features are slow to extract, so ``--cache`` keeps them; with all of them there it needs no PyTorch.
"""

from __future__ import annotations

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from commands import print_table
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


def network_rows(folder: Path, cache: Path | None) -> np.ndarray:
    family, kept = HYBRID.features[-1].family, cache and cache / f"{folder.name}.npz"
    if kept and kept.exists() and np.load(kept)["key"] == family.key:
        return np.load(kept)["features"]
    rows = TextureFeatures(family).transform(planes_of(folder))
    if kept:
        np.savez(kept, features=rows, key=family.key)
    return rows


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


def line(folder: Path, cache: Path | None) -> list[str]:
    ours = TextureFeatures("default").transform(planes_of(folder))
    theirs = network_rows(folder, cache)
    figures = [
        accuracy(folder, HYBRID.features[:-1], ours),
        accuracy(folder, HYBRID.features[-1:], theirs),
        accuracy(folder, HYBRID.features, np.hstack([ours, theirs])),
    ]
    lead = figures[2] - max(figures[:2])
    return [f"`{folder.name}`", *(f"{figure:.1f}" for figure in figures), f"{lead:+.1f}"]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--cache", type=Path)
    parser.add_argument("--sets", nargs="+", default=SETS)
    given = parser.parse_args()
    limit_threads()
    header = ["Set", "`default`", "`network`", "`hybrid`", "Lead over the better"]
    print_table(header, (line(given.data / name, given.cache) for name in given.sets))
