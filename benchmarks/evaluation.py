"""Permutation tests and predicted numbers: ``python benchmarks/evaluation.py DATA``.

DATA holds ``bone_age``, with ``images/`` and a ``labels.csv`` whose labels are ages in months.
"""

from __future__ import annotations

import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from commands import command, labels_from, print_table, run_parts, write_job
from quality import method_of
from timing import limit_threads

from texture_core.learning.evaluation.permutations import of_features
from texture_core.learning.examples import Block, Examples

EXPERIMENTS = 200
BLOCKS = (Block("wide", 40), Block("narrow", 8), Block("other", 8))
DESIGNS = {
    "3 dishes against 3": ([10] * 3, [10] * 3),
    "5 against 5": ([10] * 5, [10] * 5),
    "10 against 10": ([10] * 10, [10] * 10),
    "5 dishes of 1 or 2 images against 15 of 20": ([1, 2, 1, 2, 1], [20] * 15),
    "8 against 8, of 2 to 40 images": ([2, 40, 5, 20, 9, 30, 3, 12], [25, 4, 2, 35, 8, 15, 6, 20]),
    "8 donors, with a dish of each class": ([5] * 8, [10] * 8),
}


def experiment(design: str, effect: float, seed: int) -> Examples:
    """Dishes differ as much as their images do. The class moves 8 columns by ``effect`` of that."""
    random, (controls, treated) = np.random.default_rng(seed), DESIGNS[design]
    dishes = np.repeat(np.arange(len(controls + treated)), controls + treated)
    is_treated = dishes >= len(controls)
    images, of_dish, of_donor = random.normal(size=(3, len(dishes), 56))
    features, links = images + of_dish[dishes], dishes
    if "donors" in design:
        links = dishes % len(controls)
        features += 2 * of_donor[links]
    features[is_treated, 40:48] += effect
    labels, none = is_treated.astype(str), np.zeros(len(dishes), bool)
    return Examples(features.astype(np.float32), BLOCKS, labels, links, links.astype(str), none)


def p_values(design: str, effect: float, count: int) -> np.ndarray:
    experiments = (experiment(design, effect, seed) for seed in range(count))
    return np.array([of_features(e, np.arange(len(e.labels)), 199, 0).p_value for e in experiments])


def rejections() -> Iterator[list[str]]:
    for design in DESIGNS:
        found = [p_values(design, 0, EXPERIMENTS), *(p_values(design, e, 50) for e in (1, 2))]
        shares = [f"{(p < 0.05).mean():.1%}" for p in found]
        yield [design, *shares, f"{min(p.min() for p in found):.3f}"]


def bone_age(ages: Path, folder: Path) -> Iterator[tuple[str, str]]:
    lines = [labels_from(ages / "labels.csv"), "continuous = true"]
    job = write_job(folder / "job.toml", ages / "images", *lines)
    result = command("run", job, "--json").json["evaluation"]
    low, high = result["mae_interval"]
    yield "Mean error in months, 5 folds", f"{result['mae']:.1f} ({low:.1f} to {high:.1f})"
    yield "That of always guessing the median", f"{result['baseline_mae']:.1f}"
    yield "R2, rank correlation", f"{result['r2']:.2f}, {result['rank_correlation']:.2f}"
    yield "Labels in their 90% interval", f"{result['coverage']:.1%}"


def seconds_for_999(count: int) -> float:
    """With as many blocks and columns as ``default``, and ten classes."""
    blocks = method_of("default").blocks()
    shape = count, sum(block.width for block in blocks)
    features = np.random.default_rng(0).standard_normal(shape, np.float32)
    rows, start = np.arange(count), time.process_time()
    examples = Examples(features, blocks, (rows % 10).astype(str), rows, rows.astype(str), rows < 0)
    of_features(examples, rows, 999, 0)
    return time.process_time() - start


def main(data: Path, folder: Path) -> None:
    limit_threads()
    header = ["Share with p < 0.05", "No effect", "Effect 1", "Effect 2", "Least p"]
    print_table(header, rejections())
    timed = ([f"{count:,}", f"{seconds_for_999(count):.1f} s"] for count in (300, 3000))
    print_table(["Images", "999 permutations"], timed)
    print_table(["`bone_age`", "`default`"], bone_age(data / "bone_age", folder))


if __name__ == "__main__":
    run_parts(main)
