"""The cost of the default recipe against DINOv2-small: ``python benchmarks/networks.py IMAGES``.

All start from decoded pixels and run on one thread, taking turns. The network's weights are
downloaded once.
"""

from __future__ import annotations

import argparse
from functools import partial
from pathlib import Path

import numpy as np
import quantised
from commands import print_table
from timing import best_seconds, limit_threads, setting

from texture_core import read_images
from texture_core.features import RECIPES, extract

FILES = 20


def main(folder: Path) -> None:
    files = sorted(path for path in folder.rglob("*") if path.is_file())
    chosen = files[:: max(len(files) // FILES, 1)][:FILES]
    planes = [plane for path in chosen for plane in read_images(path)]
    if not planes:
        raise SystemExit(f"there are no images in {folder}")
    limit_threads()
    quantised.export()
    *default, network = (feature.family for feature in RECIPES["hybrid"].features)
    extractors = {
        "`default`": partial(extract, default),
        "DINOv2-small with 8-bit weights, in ONNX Runtime": lambda p: [quantised.embed(p)],
        "`network`: DINOv2-small in PyTorch": partial(extract, [network]),
        "`hybrid`": partial(extract, [*default, network]),
    }
    images = [plane.pixels for plane in planes]
    widths = [sum(map(len, extractor(images[0]))) for extractor in extractors.values()]
    times = best_seconds(*(lambda e=e: [*map(e, images)] for e in extractors.values()))
    print_table(
        ["Features", "Values", "ms an image", "Relative cost"],
        (
            [name, f"{width:,}", f"{1e3 * seconds / len(images):.1f}", f"{seconds / times[0]:.1f}"]
            for name, width, seconds in zip(extractors, widths, times, strict=True)
        ),
    )
    pixels = np.median([image.size for image in images])
    print(f"\n{len(images)} images with a median of {pixels / 1e6:.2f} megapixels, on one thread.")
    print(setting(["numpy", "numba", "onnxruntime", "torch", "transformers"]))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="searched for images, subfolders too")
    main(parser.parse_args().folder)
