"""An exported model's size and speed, and how often `explain` finds a planted patch.

python benchmarks/predicting.py DATA [carrying] [planting]
"""

from __future__ import annotations

import shutil
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pydicom
from commands import command, labels_from, print_table, run_parts, write_job
from PIL import Image
from timing import best_seconds, limit_threads

from texture_core import load_model, open_store, read_images, run
from texture_core.features import extract

SIDE, PATCH = 200, 56
PAIRS, TRIALS, LABELS = 5, 4, 20


def carrying(folder: Path) -> None:
    source, file = DATA / "radiographs/images", folder / "model.npz"
    job = write_job(folder / "job.toml", source, labels_from(DATA / "radiographs/labels.csv"))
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


def planting(folder: Path) -> None:
    """Each material's even photographs train the models, and its odd ones are explained."""
    random, labels = np.random.default_rng(1), pd.read_csv(DATA / "materials/labels.csv")
    photographs = {}
    for name, paths in labels.groupby("label")["path"]:
        images = (np.asarray(Image.open(DATA / "materials/images" / path)) for path in paths)
        photographs[name] = [image for image in images if image.shape == (SIDE, SIDE)]

    def draw(name: str, half: int) -> np.ndarray:
        return random.choice(photographs[name][half::2])

    def plant(ground: str, other: str, half: int) -> tuple[np.ndarray, np.ndarray]:
        image, (x, y) = draw(ground, half), random.integers(0, SIDE - PATCH + 1, 2)
        box = np.s_[y : y + PATCH, x : x + PATCH]
        image[box] = draw(other, half)[box]
        return image, np.array([x, y])

    def train(name: str, classes: dict[str, list[np.ndarray]]):
        for label, images in classes.items():
            (folder / name / label).mkdir(parents=True)
            for k, image in enumerate(images):
                Image.fromarray(image).save(folder / name / label / f"{k}.png")
        lines = "[labels]", "folders = true", "[evaluation]", 'protocol = "none"'
        run(job := write_job(folder / f"{name}.toml", folder / name, *lines))
        return load_model(job)

    materials = train("materials", {name: own[::2] for name, own in photographs.items()})
    hits, seconds = [], []
    for number, (ground, other) in enumerate(random.permutation([*photographs]).reshape(PAIRS, 2)):
        plain = [draw(ground, 0) for _ in range(LABELS)]
        patched = [plant(ground, other, 0)[0] for _ in range(LABELS)]
        finder = train(f"pair{number}", {"plain": plain, "patched": patched})
        for _ in range(TRIALS):
            image, corner = plant(ground, other, 1)
            for model, label in ((finder, "patched"), (materials, other), (materials, ground)):
                start = time.process_time()
                offset = np.array(model.explain(image, label=label).peak) - corner
                seconds.append(time.process_time() - start)
                hits.append(((offset >= 0) & (offset < PATCH)).all())
    readings = (
        "A class that the patch defines",
        "The patch's own material, among ten",
        "The material around it, which it speaks against",
    )
    print_table(
        ["Explained", "Peak inside the patch", "CPU time"],
        (
            [name, f"{sum(hits[k::3])} of {len(hits) // 3}", f"{np.median(seconds):.1f} s"]
            for k, name in enumerate(readings)
        ),
    )


if __name__ == "__main__":
    DATA = Path(sys.argv.pop(1)).resolve()
    run_parts(carrying, planting)
