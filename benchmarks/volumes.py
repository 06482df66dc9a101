"""Volumes of 512 x 512 x 1,000 voxels: the memory that reading and running them takes. Also how
well `default` sorts small ones. Linux only.

python benchmarks/volumes.py [reading] [large] [rescaled] [sorting]
"""

from __future__ import annotations

import os
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import nibabel
import nrrd
import numpy as np
import pydicom
from commands import command, gigabytes, peak_memory, print_table, run_parts, write_job
from scipy.ndimage import gaussian_filter

from texture_core import read_images

SHAPE, SPACING = (1000, 512, 512), (1.0, 0.7, 0.7)
VOLUMES, MASKS = "volumes = true", 'masks = "masks"'
ADDED = '[[features]]\nkind = "radiomics"\nbins = 32\n[[features]]\nkind = "lbp"'
GRAINS = (1.0, 1.15, 1.3, 1.5)


def write_nifti(path: Path, voxels: np.ndarray) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    affine = np.diag([-SPACING[2], -SPACING[1], SPACING[0], 1])
    nibabel.save(nibabel.Nifti1Image(voxels.T, affine), path)


def write_mask(path: Path, *lesions: tuple[slice, ...]) -> Path:
    labels = np.zeros(SHAPE, np.uint8)
    for number, where in enumerate(lesions, 1):
        labels[where] = number
    write_nifti(path, labels)
    return path


def write_series(folder: Path, seed: int, slope: float = 1, is_padded: bool = True) -> None:
    """A noisy body in air, which hardly compresses, stored as uint16 with an intercept."""
    folder.mkdir(parents=True)
    random, radius = np.random.default_rng(seed), np.hypot(*np.ogrid[-256:256, -256:256])
    scan = pydicom.Dataset()
    scan.SOPClassUID, scan.Modality = pydicom.uid.CTImageStorage, "CT"
    scan.SeriesInstanceUID = pydicom.uid.generate_uid()
    scan.ImageOrientationPatient, scan.PixelSpacing = [1, 0, 0, 0, 1, 0], list(SPACING[1:])
    scan.RescaleSlope, scan.RescaleIntercept = slope, -2000
    if is_padded:
        scan.add_new("PixelPaddingValue", "US", 0)
    for z in range(SHAPE[0]):
        noise = random.integers(976, 1200, SHAPE[1:], dtype=np.uint16)
        scan.ImagePositionPatient = [0, 0, z * SPACING[0]]
        stored = (noise + np.uint16(1000) * (radius < 200)) * (radius < 256)
        scan.set_pixel_data(stored, "MONOCHROME2", 16)
        scan.save_as(folder / f"{z}.dcm", enforce_file_format=True)


def write_case(folder: Path, name: str, seed: int, **kind: float) -> None:
    write_series(folder / "scans" / name, seed, **kind)
    lesions = np.s_[400:460, 200:260, 200:260], np.s_[470:530, 250:310, 250:310]
    write_mask(folder / "masks" / f"{name}.nii.gz", *lesions)


def job(folder: Path, name: str, *lines: str, recipe: str = "radiomics") -> Path:
    lines = (VOLUMES, *lines, "[cluster]\nworkers = 1")
    return write_job(folder / f"{name}.toml", folder / "scans", *lines, recipe=recipe)


def row(title: str, *arguments: object) -> list[str]:
    done = command(*arguments)
    return [title, f"{done.seconds:.1f} s", *map(gigabytes, (done.worker_bytes, done.driver_bytes))]


def read(path: Path, mask: Path | None = None, objects: bool = False) -> list[str]:
    """The memory is the process's peak beyond what it had after its imports."""
    before, start = peak_memory(os.getpid()), time.process_time()
    for plane in read_images(path, mask=mask, volumes=True, objects=objects):
        assert plane.pixels.dtype == np.int16
    return [gigabytes(peak_memory(os.getpid()) - before), f"{time.process_time() - start:.1f} s"]


def reading(folder: Path) -> None:
    noise = np.random.default_rng(0).integers(900, 1100, (10, *SHAPE[1:]), np.uint16)
    stored, scan = np.tile(noise, (SHAPE[0] // 10, 1, 1)), folder / "a.nii.gz"
    image = nibabel.Nifti1Image(stored.T, np.diag([-SPACING[2], -SPACING[1], SPACING[0], 1]))
    image.header.set_slope_inter(1, -1024)
    nibabel.save(image, scan)
    header = {"space": "RAS", "space directions": np.eye(3)[::-1] * 0.8, "encoding": "raw"}
    nrrd.write(str(folder / "a.nrrd"), stored - np.float32(1024), header)
    lesion = write_mask(folder / "lesion.nii.gz", np.s_[400:460, 200:260, 200:260])
    body = write_mask(folder / "body.nii.gz", np.s_[:, 50:460, 50:460])
    spots = write_mask(folder / "spots.nii.gz", np.s_[30::230, 30::110, 30::110])
    cases = {
        "NIfTI, rescaled, with gzip": (scan,),
        "NRRD of float32, stored as sagittal slices": (folder / "a.nrrd",),
        "With a lesion's mask": (scan, lesion),
        "With a mask of the whole body": (scan, body),
        "Lesions all over the body, as objects": (scan, spots, True),
    }
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as alone:
        rows = [[title, *alone.submit(read, *case).result()] for title, case in cases.items()]
    print_table(["Reading one volume", "Memory", "CPU"], rows)


def large(folder: Path) -> None:
    for seed, name in enumerate("ab"):
        write_case(folder, name, seed)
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
    print_table(["Two series, one worker", "Time", "Worker's peak", "Driver's peak"], rows)


def rescaled(folder: Path) -> None:
    """A slope of 0.5 makes the voxels float32, as those of PET are."""
    write_case(folder, "a", 0, slope=0.5, is_padded=False)
    rows = [
        row("`run`, `default`", "run", job(folder, "whole", recipe="default")),
        row("`run`, `radiomics`, a mask", "run", job(folder, "masked", MASKS)),
    ]
    print_table(["One series of float32", "Time", "Worker's peak", "Driver's peak"], rows)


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
    run_parts(reading, large, rescaled, sorting)
