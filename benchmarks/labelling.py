"""A simulated user of the labelling page: ``python benchmarks/labelling.py DATA``.

DATA holds ``radiographs`` and ``plankton``, each with ``images/`` and a ``labels.csv``. The user
labels every image that is offered, the random ones too.
"""

from __future__ import annotations

import json
import shutil
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
from commands import print_table, run_parts
from quality import read_labels
from timing import limit_threads

import texture_core
from texture_core.job.loading import load_job
from texture_core.job.method import resolve_method
from texture_core.labelling.labeller import Labeller
from texture_core.learning.examples import Examples, link
from texture_core.learning.predictor import Predictor


def job_in(folder: Path, source: Path, seed: int = 0, rest: str = "") -> Path:
    """A job with no labels, whose store is up to date. ``rest`` goes under [images]."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "job.labelling.csv").unlink(missing_ok=True)
    job = folder / "job.toml"
    images = f"[images]\nsource = {json.dumps(str(source.resolve()))}\nkeep_pixels = false"
    job.write_text(f'store = "store.zarr"\n[model]\nseed = {seed}\n{images}\n{rest}')
    texture_core.run(job, allow_removal=True, upgrade=True)
    return job


def offered(whole: Path, truth: pd.Series, seed: int) -> Iterator[str]:
    """The ids that the page offers, in order, where the collection is the images of ``truth``."""
    job, folder = load_job(whole), whole.parent.with_name("part")
    shutil.rmtree(folder, ignore_errors=True)
    shutil.copytree(job.store, folder / "store.zarr")
    others = {*texture_core.open_store(whole).items().index} - {*truth.index}
    excluded = f"exclude = {json.dumps([f'/{name}' for name in others])}"
    page = Labeller(job_in(folder, Path(job.images.source), seed, excluded))
    while ids := [item.id for item in page.offers().items]:
        yield from ids
        for label, own in truth[ids].groupby(truth[ids]):
            page.give(list(own.index), str(label))


def accuracies(whole: Path, table: pd.DataFrame, seeds: int) -> list[str]:
    """Of the model that `run` trains, on a quarter set aside, and on the collection's rest."""
    store = texture_core.open_store(whole)
    method = resolve_method(load_job(whole), store.snapshot)
    labels, groups = (table[column].to_numpy(str) for column in ("label", "group"))
    known = labels, link(groups), groups, np.zeros(len(table), bool)
    features = store.features().loc[table.index].to_numpy()
    examples = Examples(features, method.blocks(), *known, moves=method.moves())
    links, classes = examples.links, np.unique(labels)

    def scores(train: np.ndarray, aside: np.ndarray) -> list[float]:
        model = Predictor.train(examples, np.sort(train), method.model)
        right = pd.Series(model.test(examples, np.arange(len(table))).prediction == labels)
        parts = aside, ~aside & ~np.isin(links, links[train])
        return [right[part].groupby(labels[part]).mean().mean() for part in parts]

    ours, theirs = [], []
    for seed in range(seeds):
        random = np.random.default_rng(seed)
        aside = random.permutation(links.max() + 1)[links] % 4 == 0
        ids = islice(offered(whole, table["label"][~aside], seed), 10 * len(classes))
        ours.append(scores(table.index.get_indexer(list(ids)), aside))
        for _ in range(2):
            order = random.permutation(np.flatnonzero(~aside))
            chosen = np.concatenate([order[labels[order] == name][:15] for name in classes])
            theirs.append(scores(chosen, aside))
    gaps = np.array(ours) - np.reshape(theirs, (seeds, 2, 2)).mean(axis=1)
    errors = gaps.std(axis=0) / max(seeds - 1, 1) ** 0.5
    figures = zip(np.mean(ours, axis=0), np.mean(theirs, axis=0), errors, strict=True)
    return [f"{a:.1%} against {b:.1%} (±{100 * error:.1f})" for a, b, error in figures]


def finding(whole: Path, truth: pd.Series) -> list[str]:
    """Each class in turn is cut to 1%. How many images are looked at until one is of it?"""
    looks, chance = [], []
    for seed, (_, own) in enumerate(truth.groupby(truth)):
        others = truth.drop(own.index)
        rare = own.sample(round(len(others) / 99), random_state=seed)
        ids = offered(whole, pd.concat([others, rare]), seed)
        looks.append(next(k for k, name in enumerate(ids, 1) if name in rare.index))
        order = np.random.default_rng(0).random((2000, len(others) + len(rare))).argsort(axis=1)
        chance.append((order < len(rare)).argmax(axis=1) + 1)
    again = np.random.default_rng(0).choice(looks, (1000, len(looks)))  # for standard errors
    return [
        f"{f(looks):.0f} (±{f(again, axis=1).std():.0f}) against {f(chance):.0f}"
        for f in (np.median, np.mean)
    ]


def main(data: Path, folder: Path, seeds: int = 10) -> None:
    limit_threads()
    lines = []
    for name in ("radiographs", "plankton"):
        table = read_labels(data / name).set_index("path")
        whole = job_in(folder / name, data / name / "images")
        lines.append([name, *accuracies(whole, table, seeds), *finding(whole, table["label"])])
    offers = "10 offers a class against 15 random labels"
    header = [f"{offers}: on a quarter set aside", "on the rest of the collection"]
    print_table(["Set", *header, "Looks to find 1%, against chance: median", "mean"], lines)


if __name__ == "__main__":
    run_parts(main)
