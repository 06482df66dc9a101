"""The two papers' recipes on four sets: ``python benchmarks/accuracy.py DATA``.

DATA holds the sets, each with ``images/`` and a ``labels.csv`` (path, label, group).
"""

from __future__ import annotations

import argparse
from pathlib import Path

from commands import print_table
from quality import load

from texture_core.features import RECIPES
from texture_core.learning.settings import EvaluationSettings, ModelSettings
from texture_core.learning.training import fit

SETS = ["fibroblasts", "materials", "mitosis", "radiographs"]


def accuracies(folder: Path, recipe: str) -> str:
    examples, model = load(folder, recipe), ModelSettings(**RECIPES[recipe].model)
    results = (
        fit(examples, model, EvaluationSettings(protocol=protocol)).evaluation
        for protocol in ("per-class", "k-fold")
    )
    return " / ".join(f"{100 * result.balanced_accuracy:.1f}" for result in results)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    data = parser.parse_args().data
    rows = (
        [f"`{recipe}`", *(accuracies(data / name, recipe) for name in SETS)]
        for recipe in ("glcm-gcm", "shape-texture")
    )
    print_table(["15 labels a class / 5 folds", *(f"`{name}`" for name in SETS)], rows)
