"""`radiomics` and its peers: ``python benchmarks/radiomics_speed.py DATA [lesion nuclei levels]``.

DATA holds ``ibsi``, with the CT phantom's ``ct_image.nii.gz`` and ``ct_mask.nii.gz``, and the
``tissue`` of cells.py. The peers are pictologics, which needs Python 3.12, PyRadiomics and Nyxus.
"""

from __future__ import annotations

import os

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", NUMBA_NUM_THREADS="1")

import argparse
from collections.abc import Callable
from functools import partial
from pathlib import Path

import nibabel
import numpy as np
from cells import mosaic, ours
from timing import best_seconds, limit_threads, setting

from texture_core.features import Grid, Radiomics, bounding_box, extract
from texture_core.features.radiomics.texture import MATRICES
from texture_core.inputs.images.reading import Plane

BINS = 32


def ct_phantom(data: Path) -> tuple[np.ndarray, np.ndarray]:
    files = (nibabel.load(data / f"ibsi/ct_{name}.nii.gz") for name in ("image", "mask"))
    image, mask = (np.asarray(file.dataobj).T for file in files)
    return np.ascontiguousarray(image, np.int16), np.ascontiguousarray(mask > 0)


def matrices(image: np.ndarray, mask: np.ndarray, **parameters: float) -> Callable[[], object]:
    family = Radiomics(features=MATRICES, **parameters)
    return partial(extract, [family], image, mask, grid=Grid((1, 1, 1)))


def pictologics(image: np.ndarray, mask: np.ndarray, width: float) -> Callable[[], object]:
    """It gets the levels ready made, in the faster of two types. We discretise while timed."""
    from pictologics.features.texture import calculate_all_texture_features

    low, high = image[mask].min(), image[mask].max()
    count = int(np.ceil((high - low) / width - 1e-9))
    levels = np.minimum((image - low) // width + 1, count) * mask
    calls = [
        partial(calculate_all_texture_features, levels.astype(kind), mask.astype(np.uint8), count)
        for kind in (np.float64, np.int32)
    ]
    for call in calls:
        call()
    return calls[int(np.argmin(best_seconds(*calls)))]


def pyradiomics(image: np.ndarray, mask: np.ndarray, bare: bool) -> Callable[[], object]:
    """Its extractor without diagnostics; or its ``bare`` classes, which need a cut-out image."""
    import radiomics
    import SimpleITK
    from radiomics.featureextractor import RadiomicsFeatureExtractor

    radiomics.logger.setLevel("ERROR")
    pair = [SimpleITK.GetImageFromArray(array.astype(np.int16)) for array in (image, mask)]
    names = ("glcm", "glrlm", "glszm", "ngtdm", "gldm")
    if bare:
        kinds = [radiomics.getFeatureClasses()[name] for name in names]
        return lambda: [kind(*pair, binCount=BINS).execute() for kind in kinds]
    extractor = RadiomicsFeatureExtractor(binCount=BINS, additionalInfo=False)
    extractor.disableAllFeatures()
    extractor.enableFeaturesByName(**{name: [] for name in names})
    return partial(extractor.execute, *pair)


def compare(calls: dict[str, Callable[[], object]], unit: str, count: int = 1) -> None:
    for call in calls.values():
        call()
    seconds = best_seconds(*calls.values(), rounds=7)
    print(f"| Program | {unit} | Times ours |\n|---|--:|--:|")
    for name, taken in zip(calls, seconds, strict=True):
        print(f"| {name} | {1000 * taken / count:.3g} | {taken / seconds[0]:.1f} |")


def lesion(data: Path) -> None:
    """From the image, the targets are 2 times ours for pictologics, and 40 for PyRadiomics."""
    whole = ct_phantom(data)
    cut = [np.ascontiguousarray(array[bounding_box(whole[1])]) for array in whole]
    for start, (image, mask) in {"the image": whole, "the lesion's box": cut}.items():
        calls = {
            "`radiomics`: six matrices, 136 values": matrices(image, mask, bins=BINS),
            "pictologics: six, 95 values": pictologics(image, mask, np.ptp(image[mask]) / BINS),
            "PyRadiomics: five, 75 values": pyradiomics(image, mask, bare=image is cut[0]),
        }
        compare(calls, "ms")
        print(f"\nThe CT lesion's {mask.sum():,} voxels in {BINS} bins, from {start}.\n")


def levels(data: Path) -> None:
    image, mask = ct_phantom(data)
    print("| Bin width | Levels | `radiomics`, ms | pictologics, ms |\n|--:|--:|--:|--:|")
    for width in (25, 5, 1):
        calls = matrices(image, mask, bin_width=width), pictologics(image, mask, width)
        own, other = (1000 * taken for taken in best_seconds(*calls))
        print(f"| {width} | {np.ptp(image[mask]) // width + 1:,} | {own:.1f} | {other:.1f} |")
    print()


def nuclei(data: Path) -> None:
    """From pixels and a label image to a table. The target is 2 times ours."""
    from nyxus import Nyxus

    pixels, labels = mosaic(data / "tissue")
    plane, family = Plane(pixels, None, None, "array", pixels.shape), Radiomics(bins=BINS)
    groups = ("INTENSITY", "MORPHOLOGY", "GLCM", "GLRLM", "GLSZM", "GLDZM", "NGTDM", "NGLDM")
    nyxus = Nyxus(
        [f"*ALL_{group}*" for group in groups], coarse_gray_depth=BINS, n_feature_calc_threads=1
    )
    calls = {
        f"`radiomics`: {len(family.names())} values": partial(ours, plane, labels, [family]),
        "Nyxus: the same groups": partial(nyxus.featurize, pixels, labels),
    }
    compare(calls, "ms an object", labels.max())
    print(f"\n{labels.max():,} nuclei in {BINS} bins. Cutting out the objects is counted.\n")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (lesion, nuclei, levels)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", default=list(parts), help=", ".join(parts))
    arguments = parser.parse_args()
    limit_threads()
    for name in arguments.parts:
        parts[name](arguments.data)
    print(setting(["numpy", "numba", "pictologics", "pyradiomics-bhklab", "nyxus"]))
