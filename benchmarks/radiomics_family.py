"""All of `radiomics` on IBSI's CT lesion: ``python benchmarks/radiomics_family.py DATA``.

DATA and the peers are those of radiomics_speed.py. The target is 2 times ours.
"""

from __future__ import annotations

import os

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", NUMBA_NUM_THREADS="1")

import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import radiomics_speed
from radiomics_speed import BINS, compare, ct_phantom
from timing import limit_threads, setting

from texture_core.features import Radiomics

SPACING = (3.0, 0.977, 0.977)


def pictologics(image: np.ndarray, mask: np.ndarray) -> Callable[[], object]:
    """It gets the levels ready made. Its morphology gets no image, which spares it Moran's I."""
    from pictologics.features import intensity, morphology
    from pictologics.loader import Image

    values = image[mask].astype(float)
    width = np.ptp(values) / BINS
    levels = np.minimum((values - values.min()) // width + 1, BINS)
    region = Image(mask.astype(np.uint8), SPACING, (0, 0, 0))
    calls = (
        partial(morphology.calculate_morphology_features, region),
        partial(intensity.calculate_intensity_features, values),
        partial(intensity.calculate_intensity_histogram_features, levels, BINS),
        radiomics_speed.pictologics(image, mask, width),
    )
    return lambda: [call() for call in calls]


def pyradiomics(image: np.ndarray, mask: np.ndarray) -> Callable[[], object]:
    import radiomics
    import SimpleITK
    from radiomics.featureextractor import RadiomicsFeatureExtractor

    radiomics.logger.setLevel("ERROR")
    pair = [SimpleITK.GetImageFromArray(array.astype(np.int16)) for array in (image, mask)]
    for one in pair:
        one.SetSpacing(SPACING[::-1])
    return partial(RadiomicsFeatureExtractor(binCount=BINS, additionalInfo=False).execute, *pair)


if __name__ == "__main__":
    limit_threads()
    image, mask = ct_phantom(Path(sys.argv[1]))

    def ours(**parameters: object) -> Callable[[], object]:
        return partial(Radiomics(bins=BINS, **parameters), image, mask, spacing=SPACING)

    calls = {
        "`radiomics`: 200 values": ours(),
        "pictologics: the same groups": pictologics(image, mask),
        "PyRadiomics: its 107 values": pyradiomics(image, mask),
        "`radiomics`, resampled linearly to 2 mm": ours(spacing=2),
        "`radiomics`, by a cubic spline": ours(spacing=2, interpolation="cubic"),
    }
    compare(calls, "ms")
    print(f"\n{setting(['numpy', 'numba', 'pictologics', 'pyradiomics-bhklab'])}")
