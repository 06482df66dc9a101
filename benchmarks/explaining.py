"""How often `explain` finds a planted patch: ``python benchmarks/explaining.py DATA``."""

from __future__ import annotations

import time
from pathlib import Path

import numpy as np
import pandas as pd
from commands import print_table, run_parts, write_job
from PIL import Image
from timing import limit_threads

from texture_core import load_model, run

SIDE, PATCH = 200, 56
PAIRS, TRIALS, LABELS = 5, 4, 20


def main(data: Path, folder: Path) -> None:
    """Each material's even photographs train the models, and its odd ones are explained."""
    limit_threads()
    random, labels = np.random.default_rng(1), pd.read_csv(data / "materials/labels.csv")
    photographs = {}
    for name, paths in labels.groupby("label")["path"]:
        images = (np.asarray(Image.open(data / "materials/images" / path)) for path in paths)
        photographs[name] = [image for image in images if image.shape == (SIDE, SIDE)]

    def draw(name: str, half: int) -> np.ndarray:
        return random.choice(photographs[name][half::2])

    def plant(ground: str, other: str, half: int) -> tuple[np.ndarray, np.ndarray]:
        image, (x, y) = draw(ground, half), random.integers(0, SIDE - PATCH + 1, 2)
        box = np.s_[y : y + PATCH, x : x + PATCH]
        image[box] = draw(other, half)[box]
        return image, np.array([x, y])

    def train(name: str, classes: dict[str, list[np.ndarray]]):
        for label, images in classes.items():
            (folder / name / label).mkdir(parents=True)
            for k, image in enumerate(images):
                Image.fromarray(image).save(folder / name / label / f"{k}.png")
        lines = "[labels]", "folders = true", "[evaluation]", 'protocol = "none"'
        run(job := write_job(folder / f"{name}.toml", folder / name, *lines))
        return load_model(job)

    materials = train("materials", {name: own[::2] for name, own in photographs.items()})
    hits, seconds = [], []
    for number, (ground, other) in enumerate(random.permutation([*photographs]).reshape(PAIRS, 2)):
        plain = [draw(ground, 0) for _ in range(LABELS)]
        patched = [plant(ground, other, 0)[0] for _ in range(LABELS)]
        finder = train(f"pair{number}", {"plain": plain, "patched": patched})
        for _ in range(TRIALS):
            image, corner = plant(ground, other, 1)
            for model, label in ((finder, "patched"), (materials, other), (materials, ground)):
                start = time.process_time()
                offset = np.array(model.explain(image, label=label).peak) - corner
                seconds.append(time.process_time() - start)
                hits.append(((offset >= 0) & (offset < PATCH)).all())
    readings = (
        "A class that the patch defines",
        "The patch's own material, among ten",
        "The material around it, which it speaks against",
    )
    print_table(
        ["Explained", "Peak inside the patch", "CPU time"],
        (
            [name, f"{sum(hits[k::3])} of {len(hits) // 3}", f"{np.median(seconds):.1f} s"]
            for k, name in enumerate(readings)
        ),
    )


if __name__ == "__main__":
    run_parts(main)
