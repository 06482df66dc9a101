"""Families, recipes and sources through each interface, and every command.

python benchmarks/interfaces.py DATA [families recipes sources huge commands]

The first three give CPU milliseconds for each image, object or tile, from its file, on one thread.
The call is `read_images` and then the families. `run` also stores the pixels and the features, and
the cost of a job with one small image is taken off it. families.py times the papers' families.
"""

from __future__ import annotations

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import samples
from commands import command, gigabytes, labels_from, print_table, run_parts, write_job
from samples import Sample, Shape
from timing import best_seconds, limit_threads

from texture_core import TextureFeatures, read_images
from texture_core.features import COMPARED, FAMILIES, RECIPES, Family, extract, for_objects
from texture_core.inputs.images.reading import Plane

Writer = Callable[[Path, int, Shape], Sample]
# Each is the shapes of a small and a large input, with the number of files.
PLANES = {(75, 101): 600, (1201, 1603): 16}
FIELDS = {(149, 173): 60, (1201, 1603): 2}
SLIDES = {(601, 803): 20, (4001, 5003): 1}
VOLUMES = {(23, 75, 101): 60, (121, 401, 433): 2}
MASKED = "cells", "radiomics", "shape-texture", "glcm-gcm"
PATTERN = 'pattern = "{well}_w{channel}.tif"'


@dataclass
class Case:
    features: str
    """The name of a recipe, or of a family."""
    title: str
    write: Writer
    sizes: dict[Shape, int] = field(default_factory=PLANES.copy)
    settings: dict[str, object] = field(default_factory=dict)
    """Those under ``[images]``."""

    @property
    def families(self) -> list[Family]:
        if self.features not in RECIPES:
            return [FAMILIES[self.features]()]
        families = [feature.family for feature in RECIPES[self.features].features]
        return list(map(for_objects, families)) if "objects" in self.settings else families

    def read(self, some: list[Sample]) -> Iterator[Plane]:
        for files, mask in some:
            if len(files) == 1:
                yield from read_images(files[0], mask=mask, **self.settings)
            else:
                planes = [next(read_images(file)) for file in files]
                yield replace(planes[0], pixels=np.stack([plane.pixels for plane in planes]))

    def call(self, some: list[Sample]) -> None:
        families = self.families
        for plane in self.read(some):
            plane.measure(families)

    def transform(self, some: list[Sample]) -> None:
        """The transformer gives a row for each file, so it gets objects and tiles as planes."""
        if {"objects", "tile"} & self.settings.keys():
            TextureFeatures(self.families).transform(self.read(some))
        else:
            TextureFeatures(self.families, **self.settings).transform(*zip(*some, strict=True))

    def run(self, folder: Path, like: Sample) -> tuple[float, int]:
        """The CPU seconds of all of a job's processes, and its number of items."""
        lines = [f"{key} = {json.dumps(value)}" for key, value in self.settings.items()]
        lines += [f"masks = {json.dumps(str(folder / 'masks'))}"] * bool(like.mask)
        lines += [PATTERN] * (len(like.files) > 1)
        is_recipe = self.features in RECIPES
        lines += [f'[[features]]\nkind = "{self.features}"'] * (not is_recipe)
        with TemporaryDirectory() as scratch:
            recipe = self.features if is_recipe else "default"
            job = write_job(Path(scratch, "job.toml"), folder / "images", *lines, recipe=recipe)
            done = command("run", job, "--workers", 1, "--until", "extract", "--json")
        assert done.json["extracted"] == done.json["items"]
        return done.cpu, done.json["items"]


def print_cases(cases: Iterable[Case], folder: Path) -> None:
    @cache
    def written(write: Writer, shape: Shape, count: int) -> tuple[Path, list[Sample]]:
        own = folder / f"{write.__name__}-{shape[0]}-{count}"
        return own, [write(own, k, shape) for k in range(count)]

    def rows(case: Case) -> Iterator[list[str]]:
        own, first = written(case.write, min(case.sizes), 1)
        case.call(first), case.transform(first)  # loads the kernels, and any network
        start, started_with = case.run(own, first[0])
        for shape, count in case.sizes.items():
            own, files = written(case.write, shape, count)
            some = files[: max(count // 16, 1)]
            ways = lambda some: list(case.read(some)), case.call, case.transform
            seconds = best_seconds(*(partial(way, some) for way in ways), rounds=2)
            whole, items = case.run(own, files[0])
            each = [one * count / len(some) / items for one in seconds]
            each.append((whole - start) / (items - started_with))
            what = f"{case.title}, {' x '.join(map(str, shape))}"
            yield [f"`{case.features}`", what, *(f"{1e3 * one:.2f}" for one in each)]

    header = ["Features", "Input", "Reading alone (ms)", "Call", "Transformer", "`run`"]
    print_table(header, (row for case in cases for row in rows(case)))


def families(folder: Path) -> None:
    """`network` and `radiomics` are timed as recipes."""
    kinds = (kind for kind in FAMILIES if kind not in (*COMPARED, *RECIPES, "network"))
    inputs = dict.fromkeys(("colour", "correlation"), ("Colour JPEG", samples.colour))
    usual = "Masked TIFF", samples.masked
    print_cases((Case(kind, *inputs.get(kind, usual)) for kind in kinds), folder)


def recipes(folder: Path) -> None:
    cases = [
        Case("default", "Gray TIFF", samples.gray),
        *(Case(name, "Colour JPEG", samples.colour) for name in ("default", "cells")),
        *(Case(name, "Masked TIFF", samples.masked) for name in MASKED),
        Case("hybrid", "Colour JPEG", samples.colour, dict.fromkeys(PLANES, 12)),
    ]
    print_cases(cases, folder)


def sources(folder: Path) -> None:
    volumes = VOLUMES, {"volumes": True}
    cases = [
        Case("cells", "An object of a colour field", samples.objects, FIELDS, {"objects": True}),
        Case("default", "A 200 px tile of a slide", samples.slide, SLIDES, {"tile": 200}),
        Case("cells", "Three channels' files", samples.channels, PLANES, {"channel": [*"123"]}),
        Case("radiomics", "NIfTI with gzip, and a lesion", samples.nifti, *volumes),
        Case("radiomics", "NRRD, and a lesion", samples.raw_nrrd, *volumes),
        Case("radiomics", "DICOM series, and a lesion", samples.series, *volumes),
        Case("default", "ImageJ z-stack", samples.z_stack, *volumes),
    ]
    print_cases(cases, folder)


def huge(folder: Path) -> None:
    samples.gray(folder, 0, (4000, 4000))
    images = [samples.twelve_bits(0, (side, side)) for side in (2000, 4000)]

    def row(name: str) -> list[str]:
        run = command("run", write_job(folder / f"{name}.toml", folder / "images", recipe=name))
        families = [feature.family for feature in RECIPES[name].features]
        quarter, whole = best_seconds(*(partial(extract, families, image) for image in images))
        growth = f"{whole / quarter:.1f}x"
        return [f"`{name}`", f"{1e3 * whole:.0f} ms", growth, gigabytes(run.worker_bytes)]

    header = ["4000 x 4000, 16 bits", "Time", "Over 2000 x 2000", "Worker's peak memory"]
    print_table(header, map(row, ("default", "cells", "shape-texture", "glcm-gcm")))


def commands(data: Path, folder: Path) -> None:
    """labelling_page.py times `label`, and parts.py times `map`."""
    images, labels = data / "radiographs/images", data / "radiographs/labels.csv"
    image = min(path for path in images.rglob("*") if path.is_file())
    job, model = write_job(folder / "job.toml", images, labels_from(labels)), folder / "model.npz"
    steps = {
        "`--help`": ["--help"],
        "`features`": ["features"],
        "`demo`": ["demo", folder / "demo"],
        "`demo` again": ["demo", folder / "demo"],
        "`init`": ["init", folder / "new.toml", "--images", images, "--labels", labels],
        "`run --dry-run`": ["run", job, "--dry-run"],
        "`run`": ["run", job],
        "`run` again": ["run", job],
        "`status`": ["status", job],
        **{
            f"`export` of {table}": ["export", job, table, folder / f"{table}.csv"]
            for table in ("predictions", "probabilities", "changes", "features")
        },
        "`export` of groups": ["export", job, "groups", folder / "groups.csv", "--by", "group"],
        "`export` of the model": ["export", job, "model", model],
        "`predict`, one file": ["predict", model, image],
        "`predict`, the folder": ["predict", model, images],
        "`explain`": ["explain", model, image, folder / "why.png"],
        "`search` by id": ["search", job, image.relative_to(images)],
        "`search` by file": ["search", job, image],
        "`audit`": ["audit", job],
        "`report`": ["report", job, folder / "out.html"],
        "`inspect`": ["inspect", image, folder / "out.png"],
        "`suggest-distance`": ["suggest-distance", job],
        "`compare`": ["compare", job],
        "`verify`": ["verify", job],
        "`gc`": ["gc", job],
    }
    done = ((name, command(*arguments)) for name, arguments in steps.items())
    rows = ([name, f"{one.seconds:.2f} s", f"{one.cpu:.2f} s"] for name, one in done)
    print_table(["Command, on `radiographs`", "Time", "CPU"], rows)

    script = "from texture_core.features import *; warm_up([f() for f in FAMILIES.values()])"
    start = time.perf_counter()
    cold = {**os.environ, "NUMBA_CACHE_DIR": str(folder / "kernels")}
    subprocess.run([sys.executable, "-c", script], env=cold, check=True)
    print(f"\nThe first compilation of every kernel takes {time.perf_counter() - start:.0f} s.")


if __name__ == "__main__":
    limit_threads()
    run_parts(families, recipes, sources, huge, commands)
