"""The cost of an object, against cp_measure and Nyxus: ``python benchmarks/cells_speed.py DATA``.

DATA holds the ``tissue`` of cells.py.
"""

from __future__ import annotations

import os

os.environ.update(NUMBA_NUM_THREADS="1")

from pathlib import Path

import numpy as np
from cells import fields, ours
from commands import print_table, run_parts
from timing import best_seconds, limit_threads

from texture_core.features import GLCM, Intensity, Region, Shape
from texture_core.inputs.images.reading import Plane


def mosaic(folder: Path) -> tuple[np.ndarray, np.ndarray]:
    """One large field of 8-bit gray values and its labels, since the peers pay for each call."""
    tiles = [(plane.pixels, labels) for plane, labels, _ in fields(folder)][:36]
    starts = np.cumsum([0, *(labels.max() for _, labels in tiles)])
    parts = [(p.round(), np.where(m, m + n, 0)) for (p, m), n in zip(tiles, starts, strict=False)]
    pixels, labels = (
        np.block([list(side[k : k + 6]) for k in range(0, 36, 6)])
        for side in zip(*parts, strict=True)
    )
    return pixels.astype(np.uint8), labels.astype(np.int32)


def main(data: Path) -> None:
    """From decoded pixels and a label image to a table. Cutting out the objects is counted."""
    from cp_measure import bulk
    from nyxus import Nyxus

    limit_threads()
    pixels, labels = mosaic(data / "tissue")
    plane, unit = Plane(pixels, None, None, "array", pixels.shape), pixels / 255
    core = bulk.get_core_measurements()
    nyxus = Nyxus(["*ALL_INTENSITY*", "*ALL_MORPHOLOGY*", "*ALL_GLCM*"], n_feature_calc_threads=1)
    calls = {
        "`intensity`, `region`, `glcm`": lambda: ours(
            plane, labels, [Intensity(), Region(), GLCM()]
        ),
        "`intensity`, `shape`, `glcm`": lambda: ours(plane, labels, [Intensity(), Shape(), GLCM()]),
        "`cells`": lambda: ours(plane, labels),
        "cp_measure": lambda: [
            core[k](labels, unit) for k in ("intensity", "sizeshape", "texture")
        ],
        "Nyxus": lambda: nyxus.featurize(pixels, labels),
    }
    seconds = best_seconds(*calls.values(), rounds=5)
    rows = (
        [name, f"{1000 * taken / labels.max():.3f}", f"{taken / min(seconds[-2:]):.2f}"]
        for name, taken in zip(calls, seconds, strict=True)
    )
    print_table([f"{labels.max():,} nuclei", "ms an object", "Share of the faster peer's"], rows)


if __name__ == "__main__":
    run_parts(main, packages=["numpy", "numba", "cp_measure", "nyxus"])
