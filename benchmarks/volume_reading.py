"""The memory and time that a large volume takes: ``python benchmarks/volume_reading.py``.

Each case reads 512 x 512 x 1,000 voxels of int16, which are 524 MB, in a process of its own.
The memory is its peak beyond what it had after its imports. Linux only.
"""

from __future__ import annotations

import re
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import nibabel
import nrrd
import numpy as np

from texture_core.inputs.images.reading import read_images

SHAPE = 1000, 512, 512
CASES: dict[str, tuple[str, dict[str, Any]]] = {
    "NIfTI, rescaled and flipped": ("a.nii", {}),
    "The same with gzip": ("a.nii.gz", {}),
    "NRRD of float32, stored as sagittal slices": ("a.nrrd", {}),
    "NIfTI with a lesion's mask": ("a.nii", {"mask": "lesion.nii.gz"}),
    "NIfTI with a mask of the whole body": ("a.nii", {"mask": "body.nii.gz"}),
    "Lesions all over the body, as objects": ("a.nii", {"mask": "spots.nii.gz", "objects": True}),
}


def write(folder: Path) -> None:
    noise = np.random.default_rng(0).integers(900, 1100, (10, *SHAPE[1:]), np.uint16)
    stored, affine = np.tile(noise, (SHAPE[0] // 10, 1, 1)), np.diag([0.8, 0.8, 0.8, 1])
    for name in ("a.nii", "a.nii.gz"):
        image = nibabel.Nifti1Image(stored.T, affine)
        image.header.set_slope_inter(1, -1024)
        nibabel.save(image, folder / name)
    header = {"space": "RAS", "space directions": np.eye(3)[::-1] * 0.8, "encoding": "raw"}
    nrrd.write(str(folder / "a.nrrd"), stored - np.float32(1024), header)
    marked = {
        "lesion": np.s_[400:460, 200:260, 200:260],
        "body": np.s_[:, 50:460, 50:460],
        "spots": np.s_[30::230, 30::110, 30::110],
    }
    for name, where in marked.items():
        mask = np.zeros(SHAPE, np.uint8)
        mask[where] = 1
        nibabel.save(nibabel.Nifti1Image(mask.T, affine), folder / f"{name}.nii.gz")


def peak_megabytes() -> float:
    return int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) * 1.024e-3


def measure(folder: Path, name: str, options: dict[str, Any]) -> tuple[float, float]:
    if "mask" in options:
        options = {**options, "mask": folder / options["mask"]}
    before, start = peak_megabytes(), time.process_time()
    for plane in read_images(folder / name, volumes=True, **options):
        assert plane.pixels.dtype == np.int16
    return peak_megabytes() - before, time.process_time() - start


def main() -> None:
    with (
        tempfile.TemporaryDirectory() as scratch,
        ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as alone,
    ):
        alone.submit(write, Path(scratch)).result()
        print("| Case | Memory, MB | CPU, s |\n|---|---|---|")
        for title, case in CASES.items():
            megabytes, seconds = alone.submit(measure, Path(scratch), *case).result()
            print(f"| {title} | {megabytes:,.0f} | {seconds:.1f} |")


if __name__ == "__main__":
    main()
