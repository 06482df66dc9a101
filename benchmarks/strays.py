"""How many predictions survive stray pixels, through `run`.

python benchmarks/strays.py DATA
"""

from __future__ import annotations

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import tifffile
from commands import command, labels_from, print_table, run_parts, write_job

from texture_core import open_store
from texture_core.features import RECIPES

VALUES, COUNTS = (16_383, 65_535, 0), (1, 5, 20)


def main(data: Path, folder: Path) -> None:
    data /= "fibroblasts"
    paths = pd.read_csv(data / "labels.csv")["path"]
    source = shutil.copytree(data / "images", folder / "images", copy_function=shutil.copyfile)
    random = np.random.default_rng(0)
    cases = [(value, count) for value in VALUES for count in COUNTS]
    for path in paths:
        clean = tifffile.imread(source / path)
        for value, count in cases:
            spotted = clean.copy()
            spotted.flat[random.choice(clean.size, count, replace=False)] = value
            target = folder / "spotted" / f"{value}-{count}" / path
            target.parent.mkdir(parents=True, exist_ok=True)
            tifffile.imwrite(target, spotted)

    rows = []
    for recipe in (name for name in RECIPES if name != "hybrid"):
        own = write_job(
            folder / f"{recipe}.toml", source, labels_from(data / "labels.csv"), recipe=recipe
        )
        borrowed = write_job(
            folder / f"{recipe}-spotted.toml",
            folder / "spotted",
            f'[model]\nfrom = "{recipe}.zarr"',
        )
        for job in (own, borrowed):
            command("run", job)
        before, after = (open_store(job).predictions()["prediction"] for job in (own, borrowed))
        kept = np.array(
            [after[f"{v}-{c}/" + paths].to_numpy() == before[paths].to_numpy() for v, c in cases]
        )
        rows.append([f"`{recipe}`", f"{kept.mean():.1%}", f"{kept.mean(axis=1).min():.1%}"])
    print_table(["Predictions kept", f"Of all {kept.size}", "In the worst of the nine cases"], rows)


if __name__ == "__main__":
    run_parts(main)
