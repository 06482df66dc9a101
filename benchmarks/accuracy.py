"""Every recipe against DINOv2-small, on the same splits: ``python benchmarks/accuracy.py DATA``.

DATA holds sets, each with ``images/`` and a ``labels.csv`` (path, label, group). The frozen
network's class token goes to the same classifier as the default recipe's features.
"""

from __future__ import annotations

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
from commands import print_table
from networks import NETWORK, embed
from quality import load, planes_of

from texture_core.features import RECIPES
from texture_core.learning.examples import Block, Examples
from texture_core.learning.settings import EvaluationSettings, ModelSettings
from texture_core.learning.training import fit


def accuracies(examples: Examples, recipe: str) -> str:
    model = ModelSettings(**RECIPES[recipe].model)
    results = (
        fit(examples, model, EvaluationSettings(protocol=protocol)).evaluation
        for protocol in ("per-class", "k-fold")
    )
    return " / ".join(f"{100 * result.balanced_accuracy:.1f}" for result in results)


def column(folder: Path) -> list[str]:
    cells = []
    for recipe in reversed(RECIPES):
        examples = load(folder, recipe)
        cells.append(accuracies(examples, recipe))
    tokens = np.array([embed(plane.pixels) for plane in planes_of(folder)])
    block = Block("network", tokens.shape[1], standardize=False)
    return [
        *cells,
        accuracies(replace(examples, features=tokens, blocks=(block,), moves=None), "default"),
    ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    folders = sorted(path.parent for path in parser.parse_args().data.glob("*/labels.csv"))
    names = [f"`{name}`" for name in (*reversed(RECIPES), NETWORK)]
    header = ["15 labels a class / 5 folds", *(f"`{folder.name}`" for folder in folders)]
    print_table(header, zip(names, *map(column, folders), strict=True))
