"""Feature families, recipes, and the one path from an image to its values.

Importing this package loads no compiler and no imaging library; kernels load on first use.
"""

from texture_core.features.entropy import Entropy
from texture_core.features.family import Family, column_names, extract
from texture_core.features.feature import Feature
from texture_core.features.fisher import Fisher
from texture_core.features.gcm import GCM
from texture_core.features.glcm import GLCM
from texture_core.features.hu import Hu
from texture_core.features.image import Image
from texture_core.features.jets import Jets
from texture_core.features.layout import Layout
from texture_core.features.lbp import LBP
from texture_core.features.nstf import NSTF
from texture_core.features.patches import Patches
from texture_core.features.recipes import COMPARED, RECIPES, Recipe
from texture_core.features.region import Region
from texture_core.features.registry import FAMILIES
from texture_core.features.runtime import kernels_are_cached, limit_threads, warm_up
from texture_core.features.tamura import Tamura
from texture_core.features.wavelet import Wavelet

__all__ = [
    "COMPARED",
    "FAMILIES",
    "GCM",
    "GLCM",
    "LBP",
    "NSTF",
    "RECIPES",
    "Entropy",
    "Family",
    "Feature",
    "Fisher",
    "Hu",
    "Image",
    "Jets",
    "Layout",
    "Patches",
    "Recipe",
    "Region",
    "Tamura",
    "Wavelet",
    "column_names",
    "extract",
    "kernels_are_cached",
    "limit_threads",
    "warm_up",
]
