"""`default` on turned, inverted and marked radiographs: ``python benchmarks/poses.py DATA``."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
from commands import print_table, run_parts
from hybrid import REPEATS, training_rows
from quality import RECIPE, load, planes_of, train
from sklearn.metrics import balanced_accuracy_score
from timing import limit_threads

from texture_core.features import extract
from texture_core.learning.examples import Examples
from texture_core.learning.poses import NAMES


def marked(image: np.ndarray) -> np.ndarray:
    place = image.shape[1] // 12, image.shape[0] // 7
    return cv2.putText(image.copy(), "R AP", place, cv2.FONT_HERSHEY_SIMPLEX, 1.3, 255, 3)


def collimated(value: int) -> Callable[[np.ndarray], np.ndarray]:
    """Bands beside the field, of other widths on each side."""
    return lambda image: np.pad(image, ((30, 70), (60, 40)), constant_values=value)


def covered(value: int) -> Callable[[np.ndarray], np.ndarray]:
    """Bands that hide the outer 40 pixels of the field."""
    return lambda image: np.pad(image[40:-40, 40:-40], 40, constant_values=value)


def posed(pose: int) -> Callable[[np.ndarray], np.ndarray]:
    return lambda image: np.rot90(255 - image if pose >= 4 else image, -pose)


CHANGES = {
    **{str(name): posed(pose) for pose, name in enumerate(NAMES)},
    "a burnt-in marker": marked,
    "black bands around it": collimated(0),
    "white bands around it": collimated(255),
    "black bands over its edges": covered(0),
    "white bands over its edges": covered(255),
}


def accuracy(examples: Examples, *variants: np.ndarray) -> np.ndarray:
    """With 15 labels a class, on each variant of the other groups' features."""
    scores = []
    for seed in range(REPEATS):
        rows = np.sort([*training_rows(examples.labels, examples.groups, seed)])
        aside = ~np.isin(np.arange(len(examples.labels)), rows)
        model = train(replace(examples, is_test=aside, links=examples.links * 2 + aside)).model
        test = ~np.isin(examples.links, examples.links[rows])
        found = (model.predict(features[test]).label for features in variants)
        scores.append([balanced_accuracy_score(examples.labels[test], one) for one in found])
    return 100 * np.mean(scores, axis=0)


def recognition(folder: Path) -> Iterator[tuple[str, float]]:
    examples, families = load(folder), [feature.family for feature in RECIPE.features]
    images = [plane.pixels for plane in planes_of(folder)]
    rows = {
        name: np.array([np.concatenate(extract(families, change(image))) for image in images])
        for name, change in CHANGES.items()
    }
    yield from zip(rows, accuracy(examples, *rows.values()), strict=True)
    is_changed = examples.links % 2 == 1
    for name in ("turned left", "upside down", "inverted"):
        mixed = np.where(is_changed[:, None], rows[name], examples.features)
        task = replace(examples, features=mixed, labels=is_changed.astype(str))
        yield f"upright against {name}, as classes", accuracy(task, mixed)[0]


def main(data: Path) -> None:
    limit_threads()
    figures = ([name, f"{value:.1f}"] for name, value in recognition(data / "radiographs"))
    print_table(["Trained on radiographs as they are", "Balanced accuracy"], figures)


if __name__ == "__main__":
    run_parts(main)
