"""Each recipe through each interface at three sizes, one huge image, and every command.

python benchmarks/interfaces.py SET     # a folder with images/ and labels.csv
"""

from __future__ import annotations

import argparse
import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from itertools import product
from pathlib import Path

import cv2
import numpy as np
import tifffile
from commands import command, gigabytes, labels_from, print_table, write_job
from timing import best_seconds, limit_threads, setting

from texture_core import TextureFeatures
from texture_core.features import RECIPES, extract

OURS = {name: recipe for name, recipe in RECIPES.items() if name != "hybrid"}
COUNTS = {128: 128, 512: 64, 2048: 16}


def resized(path: Path, side: int, bits: int) -> np.ndarray:
    """With fresh noise, so that an enlarged image is not unnaturally smooth."""
    image = cv2.resize(cv2.imread(str(path), 0).astype(np.float32), (side, side))
    image += np.random.default_rng(0).uniform(0, 2, image.shape)
    return (image / 258 * 2**bits).astype(f"uint{bits}")


def disc(side: int) -> np.ndarray:
    return np.hypot(*np.indices((side, side)) - side / 2) < 0.45 * side


def per_image(paths: list[Path], folder: Path):
    for (side, count), (bits, masked) in product(COUNTS.items(), ((8, False), (16, True))):
        place = folder / f"{side}-{bits}"
        images = [resized(path, side, bits) for path in paths[:: len(paths) // count][:count]]
        mask = disc(side) if masked else None
        for kind, arrays in (("images", images), ("masks", [mask] * count * masked)):
            (place / kind).mkdir(parents=True)
            for k, array in enumerate(arrays):
                tifffile.imwrite(place / kind / f"{k}.tif", array)

        for name, recipe in OURS.items():
            families = [feature.family for feature in recipe.features]
            extract(families, images[0], mask)
            start = time.perf_counter()
            for image in images:
                extract(families, image, mask)
            called = time.perf_counter()
            TextureFeatures(name).fit(images).transform(images, masks=[mask] * count)
            transformed = time.perf_counter()
            job = write_job(
                place / f"{name}.toml", place / "images", *['masks = "masks"'] * masked, recipe=name
            )
            command("run", job, "--workers", 1, "--until", "extract")
            stage = command("status", job, "--json").json["runs"][0]["seconds"]["extract"]
            times = called - start, transformed - called, stage
            what = f"{side} px, {bits} bits{', masked' * masked}"
            yield [f"`{name}`", what, *(f"{1e3 * seconds / count:.1f}" for seconds in times)]


def huge(path: Path, folder: Path):
    (folder / "huge").mkdir()
    image, quarter = resized(path, 4000, 16), resized(path, 2000, 16)
    tifffile.imwrite(folder / "huge/image.tif", image)
    for name, recipe in OURS.items():
        run = command("run", write_job(folder / f"huge-{name}.toml", folder / "huge", recipe=name))
        families = [feature.family for feature in recipe.features]
        seconds = best_seconds(*(partial(extract, families, pixels) for pixels in (quarter, image)))
        growth = f"{seconds[1] / seconds[0]:.1f}x"
        yield [f"`{name}`", f"{1e3 * seconds[1]:.0f} ms", growth, gigabytes(run.worker_bytes)]


def commands(data: Path, image: Path, folder: Path):
    job = write_job(folder / "job.toml", data / "images", labels_from(data / "labels.csv"))
    for name, arguments in {
        "`--help`": ["--help"],
        "`features`": ["features"],
        "`demo`": ["demo", folder / "demo"],
        "`demo` again": ["demo", folder / "demo"],
        "`run --dry-run`": ["run", job, "--dry-run"],
        "`run`": ["run", job],
        "`run` again": ["run", job],
        "`status`": ["status", job],
        "`export` of predictions": ["export", job, "predictions", folder / "out.csv"],
        "`export` of features to CSV": ["export", job, "features", folder / "out.csv"],
        "`search` by id": ["search", job, image.relative_to(data / "images")],
        "`search` by file": ["search", job, image],
        "`audit`": ["audit", job],
        "`report`": ["report", job, folder / "out.html"],
        "`inspect`": ["inspect", image, folder / "out.png"],
        "`suggest-distance`": ["suggest-distance", job],
        "`compare`": ["compare", job],
        "`verify`": ["verify", job],
        "`gc`": ["gc", job],
    }.items():
        yield [name, f"{command(*arguments).seconds:.2f} s"]

    script = "from texture_core.features import *; warm_up([f() for f in FAMILIES.values()])"
    start = time.perf_counter()
    cold = {**os.environ, "NUMBA_CACHE_DIR": str(folder / "kernels")}
    subprocess.run([sys.executable, "-c", script], env=cold, check=True)
    yield ["First-ever compilation of every kernel", f"{time.perf_counter() - start:.1f} s"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("set", type=Path)
    data = parser.parse_args().set.resolve()
    paths = sorted(path for path in (data / "images").rglob("*") if path.is_file())
    limit_threads()
    print(setting(["texture-core"]))
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        header = ["Recipe", "Images", "Call (ms)", "Transformer (ms)", "`run` (ms)"]
        print_table(header, per_image(paths, folder))
        header = ["4000 x 4000, 16 bits", "Time", "Over 2000 x 2000", "Worker's peak memory"]
        print_table(header, huge(paths[0], folder))
        print_table([f"Command, on {len(paths)} images", "Time"], commands(data, paths[0], folder))


if __name__ == "__main__":
    main()
