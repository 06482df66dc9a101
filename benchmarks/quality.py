"""How far to trust the default recipe's by-products: ``python benchmarks/quality.py DATA``.

DATA holds the folders ``radiographs`` and ``materials``. Each has ``images/`` and a ``labels.csv``
with the columns path, label and group. No group is on both sides of any split or search.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from commands import print_table, run_parts
from sklearn.metrics import roc_auc_score
from timing import limit_threads

from texture_core.features import RECIPES, extract
from texture_core.inputs.images.reading import Plane, read_images
from texture_core.inputs.options import ReadOptions
from texture_core.job.method import Method
from texture_core.learning.examples import Examples, link
from texture_core.learning.search.similarity import Projection, nearest
from texture_core.learning.settings import EvaluationSettings, ModelSettings
from texture_core.learning.training import Fitted, fit
from texture_core.store.manifest import StoredRecipe

RECIPE = RECIPES["default"]
PAPERS_SETS = ["fibroblasts", "materials", "mitosis", "radiographs"]
REPEATS = 5
PROTOCOLS = {"k-fold": "5 folds", "per-class": "15 labels a class"}


def read_labels(folder: Path) -> pd.DataFrame:
    return pd.read_csv(folder / "labels.csv", dtype=str, keep_default_na=False)


def planes_of(folder: Path) -> Iterator[Plane]:
    return (next(read_images(folder / "images" / path)) for path in read_labels(folder)["path"])


def method_of(recipe: str) -> Method:
    return Method(StoredRecipe(), RECIPES[recipe].features, ReadOptions(), ModelSettings())


def load(folder: Path, recipe: str = "default") -> Examples:
    table, method = read_labels(folder), method_of(recipe)
    families = [feature.family for feature in RECIPES[recipe].features]
    rows = np.array(
        [np.concatenate(extract(families, p.pixels, p.mask, p.colour)) for p in planes_of(folder)]
    )
    labels, groups = (table[column].to_numpy(str) for column in ("label", "group"))
    known = labels, link(groups), groups, np.zeros(len(rows), bool)
    return Examples(rows, method.blocks(), *known, moves=method.moves())


def train(examples: Examples, protocol: str = "none") -> Fitted:
    return fit(examples, ModelSettings(**RECIPE.model), EvaluationSettings(protocol=protocol))


def swaps_found(examples: Examples, seed: int) -> float:
    """Give 5% of the images another class's label: the share of them in the audit's top 10%."""
    random, count = np.random.default_rng(seed), len(examples.labels)
    swapped = random.choice(count, round(count / 20), replace=False)
    classes, codes = np.unique(examples.labels, return_inverse=True)
    codes[swapped] += random.integers(1, len(classes), len(swapped))
    fitted = train(replace(examples, labels=classes[codes % len(classes)]))
    return float(np.isin(swapped, np.argsort(fitted.label_probability)[: count // 10]).mean())


def unfamiliarity_auc(known: Examples, strange: Examples) -> float:
    """Train on two thirds of the known groups; tell the other third from the strange images."""
    aside = known.links % 3 == 0
    model = train(replace(known, is_test=aside)).model
    scores = model.predict(np.vstack([known.features[aside], strange.features])).unfamiliarity
    return float(roc_auc_score(np.arange(len(scores)) >= aside.sum(), scores))


def first_hits(examples: Examples) -> tuple[float, float, float]:
    """The share of nearest images with the right label: by the index, then by the full vectors.

    The full vectors are compared with the blocks scaled as the model starts, and as stored.
    """
    projection = Projection.fit(examples.features, examples.blocks)
    index = projection.embed(examples.features)
    others = examples.links[:, None] != examples.links
    hits = [[nearest(index, row, 1, ok)[0][0] for row, ok in zip(index, others, strict=True)]]
    for vectors in (projection.scaling(examples.features), examples.features):
        products = vectors.astype(np.float64) @ vectors.T
        hits.append(np.where(others, np.diag(products) - 2 * products, np.inf).argmin(axis=1))
    return tuple((examples.labels[np.array(hits)] == examples.labels).mean(axis=1))


def measures(folder: Path) -> Iterator[tuple[str, str]]:
    sets = {name: load(folder / name) for name in ("radiographs", "materials")}
    for name, examples in sets.items():
        for protocol, title in PROTOCOLS.items():
            error = train(examples, protocol).evaluation.calibration_error
            yield f"Expected calibration error, {name}, {title}", f"{error:.3f}"
    radiographs, materials = sets.values()
    found = [swaps_found(radiographs, seed) for seed in range(REPEATS)]
    yield (
        f"Of 5% swapped radiograph labels, those in `audit`'s top 10%; mean of {REPEATS} draws",
        f"{np.mean(found):.1%} (least {min(found):.1%})",
    )
    for title, pair in [
        ("materials, after training on radiographs", (radiographs, materials)),
        ("radiographs, after training on materials", (materials, radiographs)),
    ]:
        yield f"AUC of `unfamiliarity` for {title}", f"{unfamiliarity_auc(*pair):.3f}"
    searches = ("`search`", "exact, on the scaled features", "exact, on the stored features")
    for title, share in zip(searches, first_hits(radiographs), strict=True):
        yield f"The nearest other patient has the same body part: {title}", f"{share:.1%}"


def main(data: Path) -> None:
    limit_threads()
    print_table(["Measure", "`default`"], measures(data))


if __name__ == "__main__":
    run_parts(main)
