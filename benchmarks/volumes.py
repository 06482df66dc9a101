"""Memory and time for two CT series of 512 x 512 x 1,000, and how well `default` sorts volumes.

python benchmarks/volumes.py [large] [sorting]
"""

from __future__ import annotations

from pathlib import Path

import nibabel
import numpy as np
import pydicom
from commands import command, print_table, run_parts, write_job
from scipy.ndimage import gaussian_filter

SIDE, SLICES, SPACING = 512, 1000, (1.0, 0.7, 0.7)
VOLUMES = "volumes = true"
ADDED = '[[features]]\nkind = "radiomics"\nbins = 32\n[[features]]\nkind = "lbp"'
GRAINS = (1.0, 1.15, 1.3, 1.5)


def write_nifti(path: Path, voxels: np.ndarray) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    affine = np.diag([-SPACING[2], -SPACING[1], SPACING[0], 1])
    nibabel.save(nibabel.Nifti1Image(voxels.T, affine), path)


def write_series(folder: Path, seed: int) -> None:
    """A noisy body in air, which hardly compresses, with declared padding around it."""
    folder.mkdir(parents=True)
    random, radius = np.random.default_rng(seed), np.hypot(*np.ogrid[-256:256, -256:256])
    scan = pydicom.Dataset()
    scan.SOPClassUID, scan.Modality = pydicom.uid.CTImageStorage, "CT"
    scan.SeriesInstanceUID = pydicom.uid.generate_uid()
    scan.ImageOrientationPatient, scan.PixelSpacing = [1, 0, 0, 0, 1, 0], list(SPACING[1:])
    scan.add_new("PixelPaddingValue", "SS", -2000)
    for z in range(SLICES):
        noise = random.integers(-24, 200, (SIDE, SIDE), dtype=np.int16)
        pixels = np.where(radius < 256, noise - np.int16(1000) * (radius > 200), np.int16(-2000))
        scan.ImagePositionPatient = [0, 0, z * SPACING[0]]
        scan.set_pixel_data(pixels, "MONOCHROME2", 16)
        scan.save_as(folder / f"{z}.dcm", enforce_file_format=True)


def large(folder: Path) -> None:
    lesions = np.zeros((SLICES, SIDE, SIDE), np.uint8)
    ball = np.linalg.norm(np.mgrid[-30:30, -30:30, -30:30], axis=0) < 30
    lesions[400:460, 200:260, 200:260], lesions[470:530, 250:310, 250:310] = ball, 2 * ball
    for seed, name in enumerate("ab"):
        write_series(folder / "scans" / name, seed)
        write_nifti(folder / "masks" / f"{name}.nii.gz", lesions)
    rows = []

    def measure(title: str, *arguments: object) -> None:
        done = command(*arguments)
        peaks = (f"{size / 1e9:.2f} GB" for size in (done.worker_bytes, done.driver_bytes))
        rows.append([title, f"{done.seconds:.1f} s", *peaks])

    def job(name: str, *lines: str, recipe: str = "radiomics") -> Path:
        lines = (VOLUMES, *lines, "[cluster]\nworkers = 1")
        return write_job(folder / f"{name}.toml", folder / "scans", *lines, recipe=recipe)

    masks = 'masks = "masks"'
    measure("`run --dry-run`, `default`", "run", job("whole", recipe="default"), "--dry-run")
    measure("`run`, `default`", "run", job("whole", recipe="default"))
    measure("`run`, `radiomics`, `objects`", "run", job("lesions", masks, "objects = true"))
    measure("`run`, `radiomics`, a mask", "run", job("masked", masks))
    added = job("masked", masks, ADDED, recipe="default")
    measure("`run`, adding `lbp` from stored pixels", "run", added)
    measure("`report`", "report", added, folder / "report.html", "--dicom-thumbnails")
    measure("`verify`", "verify", added)
    measure("`gc`", "gc", added, "--grace", 0)
    print_table(["Two series, one worker", "Time", "Worker's peak", "Driver's peak"], rows)


def sorting(folder: Path) -> None:
    """Bodies whose grain differs by 15%, under any padding, with any number of slices of air."""
    random, radius = np.random.default_rng(0), np.hypot(*np.ogrid[-64:64, -64:64])
    for grain in GRAINS:
        for number in range(20):
            depth, air = random.integers(8, 30), random.integers(0, 30, 2)
            tissue = gaussian_filter(random.normal(size=(depth, 128, 128)), grain)
            body = np.where(radius < random.uniform(35, 55), 60 * tissue / tissue.std(), -1000)
            scan = np.pad(body, [air, (0, 0), (0, 0)], constant_values=-1000)
            scan += random.normal(0, 10, scan.shape)
            scan[:, radius >= 64] = random.choice([-1024, -2048, -3024])
            write_nifti(folder / f"scans/{grain}/{number}.nii", scan.astype(np.int16))
    job = write_job(folder / "job.toml", folder / "scans", VOLUMES, "[labels]\nfolders = true")
    done = command("run", job, "--json")
    accuracy = done.json["evaluation"]["balanced_accuracy"]
    print_table(["Volumes", "Classes", "Balanced accuracy"], [[80, 4, f"{accuracy:.1%}"]])


if __name__ == "__main__":
    run_parts(large, sorting)
