"""Fashion-MNIST's 60,000 labels and its own test set: ``python benchmarks/many_labels.py FOLDER``.

The images come from Debian's ``dataset-fashion-mnist``. The job and its store are kept in FOLDER,
so only the first run extracts, which takes about ten minutes on two cores. Each run trains again.
"""

from __future__ import annotations

import argparse
import gzip
from pathlib import Path

import numpy as np
import zarr
from commands import command, gigabytes, labels_from, print_table, write_job

TRAINING_IMAGES = 60_000


def read(data: Path, kind: str, header: int) -> np.ndarray:
    files = (data / f"{part}-{kind}-ubyte.gz" for part in ("train", "t10k"))
    return np.hstack([np.frombuffer(gzip.decompress(f.read_bytes())[header:], "u1") for f in files])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--data", type=Path, default=Path("/usr/share/datasets/fashion-mnist"))
    folder, data = vars(parser.parse_args()).values()
    source, labels = folder.resolve() / "images.zarr", folder.resolve() / "labels.csv"
    if not source.exists():
        images = read(data, "images-idx3", 16).reshape(-1, 28, 28)
        zarr.create_array(source, data=images, chunks=(1000, 28, 28))
        lines = (
            f"{k},{label},{'train' if k < TRAINING_IMAGES else 'test'}\n"
            for k, label in enumerate(read(data, "labels-idx1", 8))
        )
        labels.write_text("".join(["path,label,split\n", *lines]))
    job = folder / "store.toml"
    command("run", write_job(job, source))  # a job without labels drops the model
    run = command("run", write_job(job, source, labels_from(labels)), "--json")
    accuracy = f"{run.json['evaluation']['balanced_accuracy']:.2%}"
    cpu = f"{run.driver_cpu + sum(run.worker_cpu):.0f} s"
    sizes = gigabytes(run.driver_bytes), gigabytes(run.worker_bytes)
    print_table(
        ["Accuracy", "Training and predicting", "CPU", "Driver", "Largest worker"],
        [[accuracy, f"{run.seconds:.0f} s", cpu, *sizes]],
    )
