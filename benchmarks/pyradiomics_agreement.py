"""`radiomics` beside PyRadiomics: ``python benchmarks/pyradiomics_agreement.py DATA``.

DATA/volumes holds pairs, such as ``brain1_image.nrrd`` and ``brain1_label.nrrd``. Each pair
of columns in docs/pyradiomics.md is compared, under the settings that the page gives as equal.
"""

from __future__ import annotations

import logging
import re
import sys
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from radiomics.featureextractor import RadiomicsFeatureExtractor
from scipy import ndimage

from texture_core.features import Radiomics

PAGE = Path(__file__).parents[1] / "docs/pyradiomics.md"
COLUMNS = dict(re.findall(r"^\| `([a-zD2]+_\w+)` \| `(\w+)`", PAGE.read_text(), re.MULTILINE))
FROM_MESH = re.compile("shape_(Mesh|Surface|Spher|Compact)")
# Ours are float32. The two packages cut some of the mesh's cubes along different diagonals.
TOLERANCE, MESH_TOLERANCE = 1e-5, 5e-3


def theirs(image: sitk.Image, mask: sitk.Image, **settings: object) -> dict[str, float]:
    extractor = RadiomicsFeatureExtractor(additionalInfo=False, **settings)
    wanted: dict[str, list[str]] = {}
    for group, name in (column.split("_") for column in COLUMNS):
        if group != ("shape2D" if image.GetDimension() == 3 else "shape"):
            wanted.setdefault(group, []).append(name)
    extractor.disableAllFeatures()
    extractor.enableFeaturesByName(**wanted)
    found = extractor.execute(image, mask)
    return {name.removeprefix("original_"): float(value.real) for name, value in found.items()}


def ours(image: sitk.Image, mask: sitk.Image, **parameters: object) -> dict[str, float]:
    """Under PyRadiomics' names, and with its conventions for kurtosis and axes."""
    family, inside = Radiomics(**parameters), sitk.GetArrayFromImage(mask) > 0
    values = family(sitk.GetArrayFromImage(image), inside, spacing=image.GetSpacing()[::-1])
    found = {
        tag.replace("2_5D", "3D"): value
        for tag, value in zip(family.names(), values.tolist(), strict=True)
    }
    found["stat_kurt"] += 3
    for axis in ("maj", "min", "least"):
        found[f"morph_pca_{axis}_axis"] *= np.sqrt(1 - 1 / inside.sum())
    return {column: found[tag] for column, tag in COLUMNS.items()}


def without_lone_voxels(mask: sitk.Image) -> sitk.Image:
    """Those with no neighbour in their slice count in PyRadiomics' ngtdm, but not in IBSI's."""
    inside = sitk.GetArrayFromImage(mask)
    kept = sitk.GetImageFromArray(inside * (ndimage.convolve(inside, np.ones((1, 3, 3))) > 1))
    kept.CopyInformation(mask)
    return kept


def compare(name: str, image: sitk.Image, mask: sitk.Image) -> bool:
    inside = sitk.GetArrayFromImage(mask) > 0
    values = sitk.GetArrayFromImage(image)[inside]
    width = 25 if np.ptp(values) > 100 else 0.5
    low, high = np.percentile(values, [5, 95]) // width * width
    fullest = int(inside.sum(axis=(1, 2)).argmax())
    bins, origin = {"binCount": 32}, float(values.min() // width * width)
    cases = {
        "32 bins": (bins, {"bins": 32}),
        "width": ({"binWidth": width}, {"bin_width": width, "value_range": (origin, np.inf)}),
        "range": (bins | {"resegmentRange": [low, high]}, {"bins": 32, "value_range": (low, high)}),
        "sigmas": (
            bins | {"resegmentRange": [-2, 2], "resegmentMode": "sigma"},
            {"bins": 32, "sigmas": 2},
        ),
        "in slices": (bins | {"force2D": True}, {"bins": 32, "approach": "2d"}),
        "a plane": (bins, {"bins": 32}),
    }
    agrees = True
    for case, (settings, parameters) in cases.items():
        pair = [one[:, :, fullest] if case == "a plane" else one for one in (image, mask)]
        if case == "in slices":
            pair[1] = without_lone_voxels(mask)
        found, gaps = ours(*pair, **parameters), ({}, {})
        for column, value in theirs(*pair, **settings).items():
            gaps[bool(FROM_MESH.match(column))][column] = abs(found[column] / value - 1)
        worst = [max(gap.values(), default=0) for gap in gaps]
        print(f"| {name} | {case} | {sum(map(len, gaps))} | {worst[0]:.1e} | {worst[1]:.1e} |")
        for gap, tolerance in zip(gaps, (TOLERANCE, MESH_TOLERANCE), strict=True):
            if beyond := {column: f"{g:.1e}" for column, g in gap.items() if not g <= tolerance}:
                print("  Beyond the tolerance:", beyond)
                agrees = False
    return agrees


def main(folder: Path) -> bool:
    logging.getLogger("radiomics").setLevel(logging.ERROR)
    print("| Volume | Settings | Columns | Largest relative difference | The same, from the mesh |")
    print("|---|---|---|---|---|")
    results = []
    for path in sorted(folder.glob("*_image.*")):
        name = path.name.partition("_image")[0]
        (mask,) = set(folder.glob(f"{name}_*")) - {path}
        results.append(compare(name, sitk.ReadImage(path), sitk.ReadImage(mask)))
    return bool(results) and all(results)


if __name__ == "__main__":
    sys.exit(0 if main(Path(sys.argv[1], "volumes")) else 1)
