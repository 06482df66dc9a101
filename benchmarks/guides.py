"""The four guides on real images, each from `init` to a report.

python benchmarks/guides.py DATA

The plate is then trained on its controls alone, to see whether probabilities rise with the dose.
The slide's outlines are two arbitrary boxes, and the PACS export is made from radiographs.
"""

from __future__ import annotations

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pydicom
from commands import command, print_table, run_parts
from PIL import Image


def plate(data: Path, out: Path) -> tuple[Path, Path]:
    return data / "screen/images", data / "screen/plate_map.csv"


def objects(data: Path, out: Path) -> tuple[Path, Path]:
    return data / "tissue/images", data / "tissue/cells.csv"


def slide(data: Path, out: Path) -> tuple[Path, Path]:
    outlines = [
        {
            "type": "Feature",
            "properties": {"objectType": "annotation", "classification": {"name": name}},
            "geometry": {
                "type": "Polygon",
                "coordinates": [[[0, y], [2220, y], [2220, y + 1024], [0, y + 1024], [0, y]]],
            },
        }
        for name, y in (("upper", 256), ("lower", 1792))
    ]
    drawn = out / "drawn.geojson"
    drawn.write_text(json.dumps({"type": "FeatureCollection", "features": outlines}))
    return data / "slide", drawn


def pacs(data: Path, out: Path) -> tuple[Path, Path]:
    table = pd.read_csv(data / "radiographs/labels.csv").groupby("label").head(12)
    table["Accession No."] = [f"{k + 1:08}" for k in range(len(table))]
    for path, patient, accession in table[["path", "group", "Accession No."]].to_numpy():
        scan = pydicom.Dataset()
        pixels = np.asarray(Image.open(data / "radiographs/images" / path).convert("L"))
        scan.SOPClassUID = pydicom.uid.ComputedRadiographyImageStorage
        scan.PatientID, scan.AccessionNumber = patient, accession
        scan.set_pixel_data(pixels, "MONOCHROME2", 8)
        target = out / f"export/ST{accession[-3:]}/SE000/IM000"
        target.parent.mkdir(parents=True)
        scan.save_as(target, enforce_file_format=True)
    studies = table.rename(columns={"label": "Body part"})[["Accession No.", "Body part"]]
    studies.to_csv(out / "studies.csv", index=False)
    return out / "export", out / "studies.csv"


def doses(data: Path, job: Path) -> None:
    controls = "labels.label_column=role", 'labels.classes=["negative", "positive"]'
    command("run", job, *(word for setting in controls for word in ("--set", setting)))
    command("export", job, "groups", table := job.with_name("wells.csv"), "--by", "well")
    wells = pd.read_csv(data / "screen/plate_map.csv", dtype={"column": str})
    wells["well"] = wells["row"] + "-" + wells["column"]
    dosed = wells[wells["role"] == "dose"].merge(pd.read_csv(table), on="well")
    rows = (
        [drug, len(own), f"{own['dose_step'].corr(own['positive_probability'], 'spearman'):.2f}"]
        for drug, own in dosed.groupby("treatment")
    )
    print_table(["Drug", "Wells", "Spearman of dose step and probability"], rows)


def main(data: Path, folder: Path) -> None:
    rows = []
    for guide in (plate, objects, slide, pacs):
        name, (images, labels) = guide.__name__, guide(data, folder)
        job = folder / f"{name}.toml"
        init = command("init", job, "--images", images, "--labels", labels)
        run = command("run", job, "--json")
        report = command("report", job, job.with_suffix(".html"))
        accuracy = (run.json["evaluation"] or {}).get("balanced_accuracy")
        seconds = (f"{step.seconds:.1f}" for step in (init, run, report))
        shown = f"{accuracy:.1%}" if accuracy else "none"
        rows.append([name, run.json["items"], run.json["labelled"], shown, *seconds])
    header = ["Guide", "Items", "Labelled", "Balanced accuracy", "`init`, s", "`run`", "`report`"]
    print_table(header, rows)
    doses(data, folder / "plate.toml")


if __name__ == "__main__":
    run_parts(main)
