"""An exported model's size and speed: ``python benchmarks/predicting.py DATA``."""

from __future__ import annotations

import shutil
from pathlib import Path

import pandas as pd
import pydicom
from commands import command, labels_from, print_table, run_parts, write_job
from timing import best_seconds, limit_threads

from texture_core import load_model, open_store, read_images
from texture_core.features import extract


def main(data: Path, folder: Path) -> None:
    source, file = data / "radiographs/images", folder / "model.npz"
    job = write_job(folder / "job.toml", source, labels_from(data / "radiographs/labels.csv"))
    command("run", job)
    command("export", job, "model", file)
    stored = open_store(job).predictions()
    shutil.rmtree(folder / "job.zarr")
    everything = command("predict", file, source, "--json")
    table = pd.DataFrame(everything.json).set_index("id")
    same = (table == stored.loc[table.index, table.columns]).all(axis=1).sum()
    png, dicom = source / table.index[0], folder / "scan.dcm"
    scan, pixels = pydicom.Dataset(), next(read_images(png)).pixels
    scan.SOPClassUID = pydicom.uid.ComputedRadiographyImageStorage
    scan.set_pixel_data(pixels, "MONOCHROME2", 8)
    scan.save_as(dicom, enforce_file_format=True)

    limit_threads()
    model = load_model(file)

    def added(image, read) -> str:
        alone, whole = best_seconds(
            lambda: extract(model.families, read()), lambda: model.predict(image), rounds=50
        )
        return f"{1e3 * (whole - alone):.1f} ms"

    rows = [
        ["The model's file", f"{file.stat().st_size / 1e6:.2f} MB"],
        ["Rows equal to the store's in every column", f"{same} of {len(stored)}"],
        ["`predict`, the folder", f"{everything.seconds:.1f} s"],
        ["`model.predict` of an array, beyond extraction", added(pixels, lambda: pixels)],
    ]
    for kind, path in (("PNG", png), ("DICOM", dicom)):
        one = min(command("predict", file, path).seconds for _ in range(5))
        beyond = added(path, lambda path=path: next(read_images(path)).pixels)
        rows.append([f"`predict`, one {kind} file", f"{one:.2f} s"])
        rows.append([f"`model.predict` of a {kind} file, beyond reading and extraction", beyond])
    rows.append(["`explain`", f"{command('explain', file, png, folder / 'why.png').seconds:.1f} s"])
    print_table(["Radiographs", "Measured"], rows)


if __name__ == "__main__":
    run_parts(main)
