"""The demo's job: tiles of the pictures that ship with scikit-image, classified by picture."""

from __future__ import annotations

import csv
from pathlib import Path

from PIL import Image

from texture_core.errors import UsageError
from texture_core.job.template import write_job

PICTURES = {
    "brick": "brick",
    "galaxies": "hubble_deep_field",
    "grass": "grass",
    "gravel": "gravel",
    "moon": "moon",
    "retina": "retina",
    "tissue": "immunohistochemistry",
}
_TILE = 64
# By column of the picture. The unlabelled one keeps training and test tiles from touching.
_SPLITS = ("train",) * 4 + (None,) + ("test",) * 3
_MARKER = "README.txt"
_ABOUT = (
    "Made by `texture-core demo`. The tiles are cut from pictures bundled with scikit-image,\n"
    "whose `skimage.data` page credits their authors. Each tile's label is its picture.\n"
)


def prepare_demo(folder: Path) -> Path:
    """Write the tiles, labels and job file where they are missing, and return the job file."""
    marker, job = folder / _MARKER, folder / "job.toml"
    is_ours = marker.is_file() and marker.read_bytes() == _ABOUT.encode()
    if not is_ours and folder.exists() and any(folder.iterdir()):
        raise UsageError(f"{folder} holds other files; give the demo a new folder")
    folder.mkdir(parents=True, exist_ok=True)
    marker.write_bytes(_ABOUT.encode())
    if not job.exists():
        with (folder / "labels.csv").open("w", newline="") as file:
            table = csv.writer(file)
            table.writerow(["path", "label", "group", "split"])
            for label in PICTURES:
                table.writerows(_write_tiles(folder / "images", label))
        write_job(job, {"source": str(folder / "images")}, {"file": str(folder / "labels.csv")})
    return job


def _write_tiles(images: Path, label: str) -> list[list[str]]:
    import skimage.data

    picture = Image.fromarray(getattr(skimage.data, PICTURES[label])()).convert("L")
    left, top = ((side - _TILE * len(_SPLITS)) // 2 for side in picture.size)
    (images / label).mkdir(parents=True, exist_ok=True)
    rows = []
    for row in range(len(_SPLITS)):
        for column, split in enumerate(_SPLITS):
            x, y = left + column * _TILE, top + row * _TILE
            path = f"{label}/{row}-{column}.png"
            picture.crop((x, y, x + _TILE, y + _TILE)).save(images / path)
            if split:
                rows.append([path, label, f"{label}, {split} strip {row}", split])
    return rows
