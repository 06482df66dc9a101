"""Fashion-MNIST's 60,000 labels and its own test set: ``python benchmarks/many_labels.py``.

The images come from Debian's ``dataset-fashion-mnist``.
"""

from __future__ import annotations

import gzip
from pathlib import Path

import numpy as np
import zarr
from commands import command, gigabytes, labels_from, print_table, run_parts, write_job

DATA, TRAINING_IMAGES = Path("/usr/share/datasets/fashion-mnist"), 60_000


def read(kind: str, header: int) -> np.ndarray:
    files = (DATA / f"{part}-{kind}-ubyte.gz" for part in ("train", "t10k"))
    return np.hstack([np.frombuffer(gzip.decompress(f.read_bytes())[header:], "u1") for f in files])


def main(folder: Path) -> None:
    source, labels = folder / "images.zarr", folder / "labels.csv"
    images = read("images-idx3", 16).reshape(-1, 28, 28)
    zarr.create_array(source, data=images, chunks=(1000, 28, 28))
    lines = (
        f"{k},{label},{'train' if k < TRAINING_IMAGES else 'test'}\n"
        for k, label in enumerate(read("labels-idx1", 8))
    )
    labels.write_text("".join(["path,label,split\n", *lines]))
    run = command("run", write_job(folder / "job.toml", source, labels_from(labels)), "--json")
    accuracy = f"{run.json['evaluation']['balanced_accuracy']:.2%}"
    sizes = gigabytes(run.driver_bytes), gigabytes(run.worker_bytes)
    print_table(
        ["Accuracy", "CPU", "Driver", "Largest worker"], [[accuracy, f"{run.cpu:.0f} s", *sizes]]
    )


if __name__ == "__main__":
    run_parts(main)
