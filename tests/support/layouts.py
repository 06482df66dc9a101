"""Small copies of what users bring, laid out as the guides and the ready jobs expect them."""

import json

import numpy as np
import tifffile
from PIL import Image

from tests.inputs.samples import dicom
from tests.support.project import CLASSES, texture
from tests.support.volumes import Scan, write_nifti


def stained(kind, seed):
    """Cells lie at any angle, so the classes must differ in more than that."""
    return texture(kind, seed) // (1 + 2 * CLASSES.index(kind))


def save(path, pixels):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path)


def write_table(path, *rows):
    path.write_text("\n".join([*rows, ""]))
    return path


def plate(folder):
    """Returns the images and the labels, as the others do."""
    wells = [(f"{row}{k:02}", CLASSES[k % 2]) for row in "AB" for k in range(1, 7)]
    for seed, (well, kind) in enumerate(wells):
        for site in (1, 2):
            for channel in (1, 2):
                pixels = stained(kind, 100 * seed + 10 * site + channel)
                save(folder / f"plate/{well}_s{site}_w{channel}.tif", pixels)
    rows = (f"{well},{kind},10" for well, kind in wells)
    return folder / "plate", write_table(folder / "plate_map.csv", "well,treatment,dose", *rows)


def objects(folder):
    numbers, rows = np.zeros((32, 128), np.uint8), []
    for k in range(4):
        numbers[6:26, 32 * k + 6 : 32 * k + 26] = k + 1
    for field in range(6):
        cells = [stained(CLASSES[k % 2], 4 * field + k) for k in range(4)]
        save(folder / f"fields/{field}.png", np.hstack(cells))
        save(folder / f"masks/{field}_cp_masks.png", numbers)
        rows += [f"{field}.png,{k + 1},{CLASSES[k % 2]}" for k in range(4)]
    return folder / "fields", write_table(folder / "cells.csv", "image,object,label", *rows)


def slides(folder):
    for name in ("slides", "annotations"):
        (folder / name).mkdir()
    for number in range(6):
        halves = [np.tile(texture(kind, number), (8, 8)) for kind in CLASSES]
        tifffile.imwrite(folder / f"slides/{number}.svs", np.hstack(halves), tile=(128, 128))
        outlines = [
            {
                "type": "Feature",
                "properties": {"objectType": "annotation", "classification": {"name": kind}},
                "geometry": {
                    "type": "Polygon",
                    "coordinates": [[[x, 0], [x + 256, 0], [x + 256, 256], [x, 256], [x, 0]]],
                },
            }
            for x, kind in zip((0, 256), CLASSES, strict=True)
        ]
        (folder / f"annotations/{number}.geojson").write_text(json.dumps(outlines))
    return folder / "slides", folder / "annotations"


def pacs(folder):
    for study in range(12):
        path = folder / f"export/ST{study:03}/IM0001"
        path.parent.mkdir(parents=True)
        tags = {"AccessionNumber": f"A{study:05}", "PatientID": f"P{study}"}
        dicom(path, texture(CLASSES[study % 2], study), **tags)
    rows = (f"A{study:05},Dr Who,{CLASSES[study % 2]}" for study in range(12))
    table = write_table(folder / "studies.csv", "Accession Number,Reader,Finding", *rows)
    return folder / "export", table


def lesions(folder):
    inside = np.pad(np.ones((6, 24, 24), np.uint8), [(1, 1), (4, 4), (4, 4)])
    for name in ("scans", "masks"):
        (folder / name).mkdir()
    for case in range(12):
        slices = [stained(CLASSES[case % 2], 8 * case + z) for z in range(8)]
        write_nifti(folder / f"scans/case{case:02}.nii.gz", Scan(np.array(slices, np.int16)))
        write_nifti(folder / f"masks/case{case:02}.nii.gz", Scan(inside))
    rows = (f"case{case:02},{CLASSES[case % 2]}" for case in range(12))
    return folder / "scans", write_table(folder / "outcomes.csv", "id,label", *rows)


def pictures(folder, name="images"):
    for k in range(12):
        save(folder / f"{name}/{k}.png", stained(CLASSES[k % 2], k))
    rows = (f"{k}.png,{CLASSES[k % 2]}" for k in range(12))
    return folder / name, write_table(folder / "labels.csv", "path,label", *rows)
