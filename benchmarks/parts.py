"""Time and memory for a 60,000 x 60,000 slide, and for a million objects.

python benchmarks/parts.py [slide objects]

At full size the slide has 220,000 tiles of 128 pixels, and the objects lie in 250 images. Each is
also run at about a tenth of that. The slide has no pyramid, which is the slowest case for `map`.
"""

from __future__ import annotations

from pathlib import Path

import imagecodecs
import numpy as np
import tifffile
from commands import (
    SCALE,
    Measured,
    command,
    gigabytes,
    labels_from,
    print_table,
    run_parts,
    scaled,
    write_job,
)
from crops import CHEAP, LABELS, PICTURES, write_labels
from skimage import data

FAMILIES = "".join(f'[[features]]\nkind = "{kind}"\n' for kind in ("intensity", "region", "glcm"))
SCANNED = 240
"""The side of the slide's own tiles, which as in an SVS file is not that of the job's."""


def write_slide(path: Path, side: int) -> Path:
    """Tissue repeats in no pattern, and the last quarter of each row is glass."""
    random, count = np.random.default_rng(0), -(-side // SCANNED)
    tissue = data.immunohistochemistry()
    pieces = [tissue[y:, x:][:SCANNED, :SCANNED] for y, x in random.integers(272, size=(63, 2))]
    pieces.append(random.normal(242, 1, (SCANNED, SCANNED, 3)).astype(np.uint8))
    encoded = [imagecodecs.jpeg8_encode(piece, level=50) for piece in pieces]
    chosen = np.where(np.arange(count) < 0.75 * count, random.integers(63, size=(count, count)), 63)
    layout = {"shape": (side, side, 3), "dtype": "u1", "tile": (SCANNED, SCANNED)}
    tiles = (encoded[k] for k in chosen.flat)
    tifffile.imwrite(path, tiles, **layout, compression="jpeg", photometric="ycbcr", bigtiff=True)
    return path


def write_cells(folder: Path, images: int) -> None:
    """Each image has 4,000 discs of 10 to 22 pixels across."""
    rows, columns = np.indices((50 * 25, 80 * 25))
    numbers, random = rows // 25 * 80 + columns // 25 + 1, np.random.default_rng(0)
    is_inside = np.hypot(rows % 25 - 12, columns % 25 - 12) <= 5 + numbers % 7
    mask = imagecodecs.png_encode((numbers * is_inside).astype(np.uint16))
    for name in ("images", "masks"):
        (folder / name).mkdir(parents=True)
    for k in range(images):
        pixels = np.tile(PICTURES[LABELS[k % 3]], (3, 4))[: len(rows), : rows.shape[1]]
        pixels = pixels ^ random.integers(4, size=pixels.shape, dtype=np.uint8)
        (folder / f"images/{k}.png").write_bytes(imagecodecs.png_encode(pixels, level=0))
        (folder / f"masks/{k}.png").write_bytes(mask)


def timed(job: Path) -> list[str]:
    first, again = (command("run", job, "--workers", 2, "--json") for _ in range(2))
    items = first.json["items"]
    assert first.json["extracted"] == items and not again.json["published"]
    each = f"{1000 * sum(first.worker_cpu) / items:.2f} ms"
    return [f"{items:,}", seconds(first), each, *memory(first), seconds(again)]


def seconds(done: Measured) -> str:
    return f"{done.seconds:.1f} s"


def memory(done: Measured) -> list[str]:
    return [gigabytes(done.driver_bytes), gigabytes(done.worker_bytes)]


HEADER = ["`run`", "Workers' CPU for each", "Driver", "Each worker", "`run` with no change"]


def slide(folder: Path) -> None:
    rows, table = [], folder / "labels.csv"
    for side in (round(full * SCALE**0.5) for full in (20_000, 60_000)):
        source = write_slide(folder / f"{side}.tif", side)
        tiles = [f"{source.name}@x{128 * x}y{128 * y}" for x, y in np.ndindex(4, 6)]
        write_labels(table, range(len(tiles)), tiles.__getitem__)
        job = write_job(folder / f"{side}.toml", source, "tile = 128", labels_from(table), CHEAP)
        rows.append([f"{side:,} x {side:,}", *timed(job)])
    print_table(["Slide", "Tiles of tissue", *HEADER], rows)
    drawn = {
        "`map` to GeoJSON": command("map", job, source.name, folder / "map.geojson"),
        "`map` to PNG": command("map", job, source.name, folder / "map.png"),
        "`report`": command("report", job, folder / "report.html"),
    }
    rows = [[name, seconds(done), gigabytes(done.driver_bytes)] for name, done in drawn.items()]
    print_table(["On the larger slide", "Time", "Memory"], rows)


def objects(folder: Path) -> None:
    rows, table = [], folder / "labels.csv"
    labelled = (f"{k}.png,{n},{LABELS[k % 3]}\n" for k in range(3) for n in range(1, 4000, 13))
    table.write_text("path,object,label\n" + "".join(labelled))
    for images in (scaled(25, 3), scaled(250, 6)):
        write_cells(own := folder / str(images), images)
        settings = 'masks = "masks"', "objects = true", labels_from(table), FAMILIES
        rows.append([f"{images:,}", *timed(write_job(own / "job.toml", own / "images", *settings))])
    print_table(["Images", "Objects", *HEADER], rows)


if __name__ == "__main__":
    run_parts(slide, objects)
