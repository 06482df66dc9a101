"""Time and memory for DICOM series, which at full size have 512 x 512 x 1,000 voxels.

python benchmarks/volumes.py [large rescaled]
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from pathlib import Path

import nibabel
import numpy as np
import pydicom
from commands import command, gigabytes, print_table, run_parts, scaled, write_job

SHAPE, SPACING = (scaled(1000, 20), 512, 512), (1.0, 0.7, 0.7)
VOLUMES, MASKS = "volumes = true", 'masks = "masks"'
ADDED = '[[features]]\nkind = "radiomics"\nbins = 32\n[[features]]\nkind = "lbp"'


def write_nifti(path: Path, voxels: np.ndarray) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    affine = np.diag([-SPACING[2], -SPACING[1], SPACING[0], 1])
    nibabel.save(nibabel.Nifti1Image(voxels.T, affine), path)
    return path


def write_slices(
    folder: Path, slices: Iterable[np.ndarray], slope: float = 1, is_padded: bool = False
) -> None:
    """A CT series, stored as uint16 with an intercept."""
    folder.mkdir(parents=True)
    scan = pydicom.Dataset()
    scan.SOPClassUID, scan.Modality = pydicom.uid.CTImageStorage, "CT"
    scan.SeriesInstanceUID = pydicom.uid.generate_uid()
    scan.ImageOrientationPatient, scan.PixelSpacing = [1, 0, 0, 0, 1, 0], list(SPACING[1:])
    scan.RescaleSlope, scan.RescaleIntercept = slope, -2000
    if is_padded:
        scan.add_new("PixelPaddingValue", "US", 0)
    for z, stored in enumerate(slices):
        scan.ImagePositionPatient = [0, 0, z * SPACING[0]]
        scan.set_pixel_data(stored, "MONOCHROME2", 16)
        scan.save_as(folder / f"{z}.dcm", enforce_file_format=True)


def body(seed: int) -> Iterator[np.ndarray]:
    """The slices of a noisy body in air, which hardly compresses."""
    random, radius = np.random.default_rng(seed), np.hypot(*np.ogrid[-256:256, -256:256])
    for _ in range(SHAPE[0]):
        noise = random.integers(976, 1200, SHAPE[1:], dtype=np.uint16)
        yield (noise + np.uint16(1000) * (radius < 200)) * (radius < 256)


def write_case(folder: Path, name: str, seed: int, **kind: float) -> None:
    write_slices(folder / "scans" / name, body(seed), **kind)
    upper, lower = (slice(SHAPE[0] * z // 100, SHAPE[0] * (z + 6) // 100) for z in (40, 47))
    lesions = np.zeros(SHAPE, np.uint8)
    lesions[upper, 200:260, 200:260], lesions[lower, 250:310, 250:310] = 1, 2
    write_nifti(folder / "masks" / f"{name}.nii.gz", lesions)


def job(folder: Path, name: str, *lines: str, recipe: str = "radiomics") -> Path:
    lines = (VOLUMES, *lines, "[cluster]\nworkers = 1")
    return write_job(folder / f"{name}.toml", folder / "scans", *lines, recipe=recipe)


def row(title: str, *arguments: object) -> list[str]:
    done = command(*arguments)
    return [title, f"{done.seconds:.1f} s", *map(gigabytes, (done.worker_bytes, done.driver_bytes))]


def large(folder: Path) -> None:
    for seed, name in enumerate("ab"):
        write_case(folder, name, seed, is_padded=True)
    whole = job(folder, "whole", recipe="default")
    rows = [
        row("`run --dry-run`, `default`", "run", whole, "--dry-run"),
        row("`run`, `default`", "run", whole),
        row(
            "`run`, `radiomics`, `objects`", "run", job(folder, "lesions", MASKS, "objects = true")
        ),
        row("`run`, `radiomics`, a mask", "run", job(folder, "masked", MASKS)),
    ]
    added = job(folder, "masked", MASKS, ADDED, recipe="default")
    rows += [
        row("`run`, adding `lbp` from stored pixels", "run", added),
        row("`report`", "report", added, folder / "report.html", "--dicom-thumbnails"),
        row("`verify`", "verify", added),
        row("`gc`", "gc", added, "--grace", 0),
    ]
    print_table(
        [
            f"Two series of {SHAPE[0]:,} slices, one worker",
            "Time",
            "Worker's peak",
            "Driver's peak",
        ],
        rows,
    )


def rescaled(folder: Path) -> None:
    """A slope of 0.5 makes the voxels float32, as those of PET are."""
    write_case(folder, "a", 0, slope=0.5)
    rows = [
        row("`run`, `default`", "run", job(folder, "whole", recipe="default")),
        row("`run`, `radiomics`, a mask", "run", job(folder, "masked", MASKS)),
    ]
    print_table(["One series of float32", "Time", "Worker's peak", "Driver's peak"], rows)


if __name__ == "__main__":
    run_parts(large, rescaled)
