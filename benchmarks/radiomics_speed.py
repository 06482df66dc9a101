"""`radiomics` and its peers: ``python benchmarks/radiomics_speed.py DATA [PART ...]``.

DATA holds the ``tissue`` of cells.py. In it or beside it is ``ibsi``, with the CT phantom's
``ct_image.nii.gz`` and ``ct_mask.nii.gz``. The peers are PyRadiomics, Nyxus and pictologics, which
needs Python 3.12. A peer that is not installed is left out, and named at the end.
"""

from __future__ import annotations

import os

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", NUMBA_NUM_THREADS="1")

from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import cells
import nibabel
import numpy as np
from cells_speed import mosaic
from commands import print_table, run_parts
from timing import best_seconds, limit_threads

from texture_core.features import Radiomics, bounding_box
from texture_core.features.radiomics.texture import MATRICES
from texture_core.inputs.images.reading import Plane

BINS, SPACING = 32, (3.0, 0.977, 0.977)
PEERS = {"pictologics": "pictologics", "radiomics": "pyradiomics-bhklab", "nyxus": "nyxus"}
ABSENT = [package for module, package in PEERS.items() if not find_spec(module)]
Call = Callable[[], object]


def ct_phantom(data: Path) -> tuple[np.ndarray, np.ndarray]:
    folder = data / "ibsi" if (data / "ibsi").exists() else data / "../ibsi"
    files = (nibabel.load(folder / f"ct_{name}.nii.gz") for name in ("image", "mask"))
    image, mask = (np.asarray(file.dataobj).T for file in files)
    return np.ascontiguousarray(image, np.int16), np.ascontiguousarray(mask > 0)


def radiomics(image: np.ndarray, mask: np.ndarray, **parameters: object) -> Call:
    return partial(Radiomics(**parameters), image, mask, spacing=SPACING)


def pictologics(
    image: np.ndarray, mask: np.ndarray, width: float, everything: bool = False
) -> Call | None:
    """It gets the levels ready made, in the faster of two types. We discretise while timed."""
    if "pictologics" in ABSENT:
        return None
    from pictologics.features import intensity, morphology, texture
    from pictologics.loader import Image

    values, region = image[mask].astype(float), mask.astype(np.uint8)
    count = int(np.ceil(np.ptp(values) / width - 1e-9))
    levels = np.minimum((image - values.min()) // width + 1, count) * mask
    ways = [
        partial(texture.calculate_all_texture_features, levels.astype(kind), region, count)
        for kind in (np.float64, np.int32)
    ]
    for way in ways:
        way()
    calls = [ways[int(np.argmin(best_seconds(*ways)))]]
    if everything:  # Its morphology gets no image, which spares it Moran's I.
        calls += [
            partial(morphology.calculate_morphology_features, Image(region, SPACING, (0, 0, 0))),
            partial(intensity.calculate_intensity_features, values),
            partial(intensity.calculate_intensity_histogram_features, levels[mask], count),
        ]
    return lambda: [call() for call in calls]


def pyradiomics(
    image: np.ndarray, mask: np.ndarray, everything: bool = False, bare: bool = False
) -> Call | None:
    """Its extractor without diagnostics; or its ``bare`` classes, which need a cut-out image."""
    if "pyradiomics-bhklab" in ABSENT:
        return None
    import SimpleITK
    from radiomics import getFeatureClasses, logger
    from radiomics.featureextractor import RadiomicsFeatureExtractor

    logger.setLevel("ERROR")
    pair = [SimpleITK.GetImageFromArray(array.astype(np.int16)) for array in (image, mask)]
    for one in pair:
        one.SetSpacing(SPACING[::-1])
    names = ("glcm", "glrlm", "glszm", "ngtdm", "gldm")
    if bare:
        kinds = [getFeatureClasses()[name] for name in names]
        return lambda: [kind(*pair, binCount=BINS).execute() for kind in kinds]
    extractor = RadiomicsFeatureExtractor(binCount=BINS, additionalInfo=False)
    if not everything:
        extractor.disableAllFeatures()
        extractor.enableFeaturesByName(**{name: [] for name in names})
    return partial(extractor.execute, *pair)


def nyxus(pixels: np.ndarray, labels: np.ndarray) -> Call | None:
    if "nyxus" in ABSENT:
        return None
    from nyxus import Nyxus

    groups = ("INTENSITY", "MORPHOLOGY", "GLCM", "GLRLM", "GLSZM", "GLDZM", "NGTDM", "NGLDM")
    names = [f"*ALL_{group}*" for group in groups]
    peer = Nyxus(names, coarse_gray_depth=BINS, n_feature_calc_threads=1)
    return partial(peer.featurize, pixels, labels)


def compare(title: str, programs: dict[str, Call | None], count: int = 1) -> None:
    """Ours comes first. Times are divided by ``count``."""
    calls = {name: call for name, call in programs.items() if call}
    for call in calls.values():
        call()
    seconds = best_seconds(*calls.values(), rounds=5)
    rows = (
        [name, f"{1000 * taken / count:.3g}", f"{taken / seconds[0]:.1f}"]
        for name, taken in zip(calls, seconds, strict=True)
    )
    print_table([title, "ms", "Times ours"], rows)


def matrices(data: Path) -> None:
    """From the image, the targets are 2 times ours for pictologics, and 40 for PyRadiomics."""
    whole = ct_phantom(data)
    cut = [np.ascontiguousarray(array[bounding_box(whole[1])]) for array in whole]
    for start, (image, mask) in {"the image": whole, "the lesion's box": cut}.items():
        calls = {
            "`radiomics`: six, 136 values": radiomics(image, mask, bins=BINS, features=MATRICES),
            "pictologics: six, 95 values": pictologics(image, mask, np.ptp(image[mask]) / BINS),
            "PyRadiomics: five, 75 values": pyradiomics(image, mask, bare=image is cut[0]),
        }
        compare(f"The matrices of {mask.sum():,} voxels in {BINS} bins, from {start}", calls)


def family(data: Path) -> None:
    image, mask = ct_phantom(data)
    ours, width = partial(radiomics, image, mask, bins=BINS), np.ptp(image[mask]) / BINS
    calls = {
        "`radiomics`: 200 values": ours(),
        "pictologics: the same groups": pictologics(image, mask, width, everything=True),
        "PyRadiomics: its 107 values": pyradiomics(image, mask, everything=True),
        "`radiomics`, resampled linearly to 2 mm": ours(spacing=2),
        "`radiomics`, by a cubic spline": ours(spacing=2, interpolation="cubic"),
    }
    compare("The whole family on the CT lesion", calls)


def levels(data: Path) -> None:
    image, mask = ct_phantom(data)
    for width in (25, 5, 1):
        calls = {
            "`radiomics`": radiomics(image, mask, bin_width=width, features=MATRICES),
            "pictologics": pictologics(image, mask, width),
        }
        compare(f"The matrices in {np.ptp(image[mask]) // width + 1:,} levels", calls)


def nuclei(data: Path) -> None:
    """From pixels and a label image to a table. The target is 2 times ours."""
    pixels, labels = mosaic(data / "tissue")
    plane = Plane(pixels, None, None, "array", pixels.shape)
    calls = {
        "`radiomics`: 200 values": partial(cells.ours, plane, labels, [Radiomics(bins=BINS)]),
        "Nyxus: the same groups": nyxus(pixels, labels),
    }
    compare(f"Each of {labels.max():,} nuclei, with cutting it out", calls, labels.max())


if __name__ == "__main__":
    limit_threads()
    present = (name for name in PEERS.values() if name not in ABSENT)
    run_parts(matrices, family, nuclei, levels, packages=["numpy", "numba", *present])
    if ABSENT:
        print(f"Not installed, and so not timed: {', '.join(ABSENT)}.")
