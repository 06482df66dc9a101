"""The cost of the default recipe against DINOv2-small: ``python benchmarks/networks.py IMAGES``.

Both sides start from decoded pixels and run on one thread, taking turns. The network gets one
224 x 224 image at a time, in float32, and its resizing is not counted. The network's weights
are downloaded once.
"""

from __future__ import annotations

import os
import sys

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")
# This folder goes last, or its kernels.py would hide a package that transformers imports.
sys.path.append(sys.path.pop(0))

import argparse
from functools import cache
from pathlib import Path

import cv2
import numpy as np
import torch
from timing import best_seconds, limit_threads, setting
from transformers import AutoModel

from texture_core.features import RECIPES, extract, warm_up
from texture_core.inputs.images.reading import read_images

NETWORK = "facebook/dinov2-small"
FILES = 40


def network_input(pixels: np.ndarray) -> torch.Tensor:
    """Stretched to 0..1, then normalised as the network's own processor does."""
    square = cv2.resize(pixels.astype(np.float32), (224, 224), interpolation=cv2.INTER_AREA)
    unit = torch.from_numpy((square - square.min()) / (np.ptp(square) or 1))
    mean, deviation = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]
    return ((unit - mean) / deviation)[None]


@cache
def network() -> torch.nn.Module:
    torch.set_num_threads(1)
    return AutoModel.from_pretrained(NETWORK).eval()


def main(folder: Path) -> None:
    files = sorted(path for path in folder.rglob("*") if path.is_file())
    chosen = files[:: max(len(files) // FILES, 1)][:FILES]
    planes = [plane for path in chosen for plane in read_images(path)]
    if not planes:
        raise SystemExit(f"there are no images in {folder}")
    limit_threads()
    families = [feature.family for feature in RECIPES["default"].features]
    warm_up(families)
    hybrid = [feature.family for feature in RECIPES["hybrid"].features]
    extract(hybrid, planes[0].pixels)
    model = network()
    inputs = [network_input(plane.pixels) for plane in planes]
    with torch.inference_mode():
        ours, theirs, both = best_seconds(
            lambda: [extract(families, plane.pixels, plane.mask) for plane in planes],
            lambda: [model(image) for image in inputs],
            lambda: [extract(hybrid, plane.pixels, plane.mask) for plane in planes],
        )

    width = sum(len(family.columns) for family in families)
    print("| Features | Values | ms an image | Relative cost |\n|---|--:|--:|--:|")
    for name, values, seconds in [
        ("`default`", width, ours),
        (f"`{NETWORK}`", model.config.hidden_size, theirs),
        ("`hybrid`", sum(len(family.columns) for family in hybrid), both),
    ]:
        print(
            f"| {name} | {values:,} | {1000 * seconds / len(planes):.1f} | {seconds / ours:.1f} |"
        )
    pixels = np.median([plane.pixels.size for plane in planes])
    print(f"\n{len(planes)} images with a median of {pixels / 1e6:.2f} megapixels, on one thread.")
    print(setting(["numpy", "numba", "opencv-python-headless", "torch", "transformers"]))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="searched for images, subfolders too")
    main(parser.parse_args().folder)
