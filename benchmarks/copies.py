"""How many altered copies stay with their original: ``python benchmarks/copies.py DATA``.

One kind of copy of 40 random images (10 in a small set) is added to each set. A copy counts if no
split could part it from its original.
"""

from __future__ import annotations

from pathlib import Path

import cv2
import numpy as np
from commands import print_table, run_parts
from quality import RECIPE, load, planes_of
from timing import limit_threads

from texture_core.features import extract
from texture_core.learning.copies import link_copies
from texture_core.learning.examples import Examples

SETS = ["radiographs", "materials", "mitosis", "fibroblasts"]


def in_8_bits(image: np.ndarray, percent: float = 0) -> np.ndarray:
    low, high = np.percentile(image, [percent, 100 - percent])
    return ((image - low) * (255 / (high - low))).clip(0, 255).round().astype(np.uint8)


def jpeg(image: np.ndarray, quality: int) -> np.ndarray:
    encoded = cv2.imencode(".jpg", in_8_bits(image), [cv2.IMWRITE_JPEG_QUALITY, quality])[1]
    return cv2.imdecode(encoded, cv2.IMREAD_GRAYSCALE)


def resized(image: np.ndarray, scale: float) -> np.ndarray:
    return cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)


COPIES = {
    "JPEG, quality 90": lambda image: jpeg(image, 90),
    "JPEG, quality 75": lambda image: jpeg(image, 75),
    "Resized to 75%": lambda image: resized(image, 0.75),
    "Resized to 50%": lambda image: resized(image, 0.5),
    "Windowed to the 1st and 99th percentiles, in 8 bits": lambda image: in_8_bits(image, 1),
    "Gamma 0.8": lambda image: (image - image.min()) ** 0.8,
    "Mirrored": np.fliplr,
    "Turned a quarter": np.rot90,
    "Inverted": lambda image: image.max() - image,
}


def column(folder: Path) -> list[str]:
    known, images = load(folder), [plane.pixels for plane in planes_of(folder)]
    families, count = [feature.family for feature in RECIPE.features], len(images)
    chosen = np.random.default_rng(0).permutation(count)[: 40 if count > 100 else 10]
    rows, cells = np.arange(count + len(chosen)), []
    for copy in COPIES.values():
        added = [np.concatenate(extract(families, copy(images[k]))) for k in chosen]
        labels = np.append(known.labels, known.labels[chosen])
        features = np.vstack([known.features, added])
        examples = Examples(
            features, known.blocks, labels, rows, labels, rows < 0, moves=known.moves
        )
        links = link_copies(examples, 0).links
        cells.append(f"{(links[count:] == links[chosen]).sum()}")
    return [*cells, f"{count - len(np.unique(links[:count]))}"]


def main(data: Path) -> None:
    limit_threads()
    columns = [column(data / name) for name in SETS]
    names = [*COPIES, "Links among the set's own images"]
    print_table(["Copy", *(f"`{name}`" for name in SETS)], zip(names, *columns, strict=True))


if __name__ == "__main__":
    run_parts(main)
