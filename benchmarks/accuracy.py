"""The two papers' recipes on four sets: ``python benchmarks/accuracy.py DATA``.

DATA holds the sets, each with ``images/`` and a ``labels.csv`` (path, label, group).
"""

from __future__ import annotations

from pathlib import Path

from commands import print_table, run_parts
from quality import PAPERS_SETS, load
from timing import limit_threads

from texture_core.features import RECIPES
from texture_core.learning.settings import EvaluationSettings, ModelSettings
from texture_core.learning.training import fit


def accuracies(folder: Path, recipe: str) -> str:
    examples, model = load(folder, recipe), ModelSettings(**RECIPES[recipe].model)
    results = (
        fit(examples, model, EvaluationSettings(protocol=protocol)).evaluation
        for protocol in ("per-class", "k-fold")
    )
    return " / ".join(f"{100 * result.balanced_accuracy:.1f}" for result in results)


def main(data: Path) -> None:
    limit_threads()
    rows = (
        [f"`{recipe}`", *(accuracies(data / name, recipe) for name in PAPERS_SETS)]
        for recipe in ("glcm-gcm", "shape-texture")
    )
    print_table(["15 labels a class / 5 folds", *(f"`{name}`" for name in PAPERS_SETS)], rows)


if __name__ == "__main__":
    run_parts(main)
