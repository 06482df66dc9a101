"""Named lists of features, each with the classifier that suits it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from texture_core.features.families.colour import Colour
from texture_core.features.families.correlation import Correlation
from texture_core.features.families.entropy import Entropy
from texture_core.features.families.fisher import Aligned, Fisher
from texture_core.features.families.gcm import GCM
from texture_core.features.families.glcm import GLCM, TERZOPOULOS_ZUCKER
from texture_core.features.families.hu import Hu
from texture_core.features.families.intensity import Intensity
from texture_core.features.families.jets import Jets
from texture_core.features.families.layout import Layout
from texture_core.features.families.lbp import LBP
from texture_core.features.families.network import Network
from texture_core.features.families.nstf import NSTF
from texture_core.features.families.patches import Patches
from texture_core.features.families.radiomics import Radiomics
from texture_core.features.families.region import Region
from texture_core.features.families.shape import Shape
from texture_core.features.families.spots import Spots
from texture_core.features.families.tamura import Tamura
from texture_core.features.families.wavelet import Wavelet
from texture_core.features.feature import Feature


@dataclass(frozen=True)
class Recipe:
    features: tuple[Feature, ...]
    model: dict[str, Any]
    """Defaults for the job's ``[model]`` section."""


# The families of the x-ray paper's Table 3 with its settings, and the 1982 paper's gcm.
COMPARED: Mapping[str, Feature] = {
    "nstf": Feature(NSTF(), pca=240),
    "glcm": Feature(GLCM(size=512, distances=(50,), diagonal="euclidean"), pca=30),
    "lbp": Feature(LBP(size=512, bands=3), pca=20),
    "hu": Feature(Hu()),
    "region": Feature(Region()),
    "tamura": Feature(Tamura(size=512)),
    "entropy": Feature(Entropy(size=512)),
    "wavelet": Feature(Wavelet(), pca=25),
    "gcm": Feature(GCM(size=128)),
}

GLCM_1982 = GLCM(
    size=128,
    quantize="equal-probability",
    distances=(8,),
    statistics=TERZOPOULOS_ZUCKER,
    aggregate="mean-range",
)

_SHAPE_TEXTURE = Recipe(
    (COMPARED["nstf"], COMPARED["glcm"], COMPARED["lbp"]), {"classifier": "svm"}
)

# The weights are where learning starts; docs/default-recipe.md says why each block is here.
_DEFAULT = Recipe(
    (
        Feature(Fisher(handed="both")),
        Feature(Aligned(), weight=0.25),
        Feature(Patches(), weight=0.7),
        Feature(Jets(), weight=0.5),
        Feature(Layout(), weight=0.3),
        Feature(Colour(), weight=0.5),
    ),
    {"classifier": "linear", "gamma": 0.125},  # gamma is for jobs that ask for kernel-ridge
)

# The first four see an object's own pixels, and the last two what lies around it as well.
_CELLS = Recipe(
    (
        Feature(Intensity(mend_strays=True)),
        Feature(Shape(), weight=0.7),
        Feature(GLCM(distances=(1, 3), aggregate="merged"), weight=0.7),
        Feature(Correlation()),
        Feature(Spots(context=True), weight=2),
        Feature(Colour(context=True), weight=1.5),
    ),
    _DEFAULT.model,
)

# A number of bins needs no calibrated units, and no one spacing would suit both PET and cells.
_RADIOMICS = Recipe((Feature(Radiomics(bins=32)),), _DEFAULT.model)

RECIPES: Mapping[str, Recipe] = {
    "default": _DEFAULT,
    "hybrid": Recipe((*_DEFAULT.features, Feature(Network(), weight=1.25)), _DEFAULT.model),
    "cells": _CELLS,
    "radiomics": _RADIOMICS,
    "shape-texture": _SHAPE_TEXTURE,
    "glcm-gcm": Recipe((Feature(GLCM_1982), COMPARED["gcm"]), {"classifier": "mahalanobis"}),
}
